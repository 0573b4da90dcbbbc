/* The kinds of event that come before incidents more often than before other moments. */
#ifndef RASFP_EVENTS_PRECURSORS_H
#define RASFP_EVENTS_PRECURSORS_H

#include "events/incidents.h"
#include "events/mined_kinds.h"

/* A finding is reported if chance would give one as strong, among all kinds, this seldom. */
#define SIGNIFICANCE 0.05

typedef struct PrecursorSearch {
    const EventLog *log;
    const Incidents *incidents;
    const MinedKinds *kinds;
    Period period; /* finite; no row after it is used */
    int64 horizon;
    int64 min_lead;
} PrecursorSearch;

typedef struct Precursor {
    int kind;      /* among the mined kinds */
    int support;   /* the incidents that it came before */
    int same_part; /* those for which its last row was on the board or host that failed */
    int64 median_lead;
    double lift;
    double p_value; /* adjusted for the number of kinds tried */
} Precursor;

/* Every kind that came before an incident, the most significant first. Returns how many. */
int find_precursors(const PrecursorSearch *search, Precursor **precursors);

#endif
