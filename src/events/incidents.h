/* Incidents: the temporal clusters of a log's failure rows, scope by scope. */
#ifndef RASFP_EVENTS_INCIDENTS_H
#define RASFP_EVENTS_INCIDENTS_H

#include "events/event_log.h"

typedef struct Incident {
    Event first; /* its ts is the onset */
    TimestampTz ended;
    TimestampTz previous_ended; /* in its scope, or DT_NOBEGIN */
    int64 events;
    int scope;
    int next_in_scope; /* or NO_INCIDENT */
} Incident;

#define NO_INCIDENT (-1)

typedef struct Incidents {
    Incident *items; /* in order of onset */
    int count;
    int *first_in_scope;
} Incidents;

Incidents incidents_find(const EventLog *log, int64 gap);

/* Refuses a least warning that leaves nothing of the horizon. */
void require_lead_within(int64 min_lead, int64 horizon);

/* How many incidents began before a time. */
int incidents_before(const Incidents *incidents, TimestampTz ts);

#endif
