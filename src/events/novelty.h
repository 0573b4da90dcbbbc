/* The kinds of event that are new in a period, or far more frequent than before it. */
#ifndef RASFP_EVENTS_NOVELTY_H
#define RASFP_EVENTS_NOVELTY_H

#include "events/mined_kinds.h"

typedef struct Novelty {
    int kind; /* among the mined kinds */
    bool is_new;
    int64 events;
    double expected;
    double p_value; /* adjusted for the number of kinds in the period */
    int places;
    Event first; /* in the period */
} Novelty;

/* "usual" ends where "recent" starts; both are finite. New kinds come first. Returns how many. */
int find_novelties(const EventLog *log, const MinedKinds *kinds, Period usual, Period recent,
                   Novelty **novelties);

#endif
