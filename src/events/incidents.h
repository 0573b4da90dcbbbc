/* Incidents: the temporal clusters of a log's failure rows, scope by scope. */
#ifndef RASFP_EVENTS_INCIDENTS_H
#define RASFP_EVENTS_INCIDENTS_H

#include "events/event_log.h"

typedef struct Incident {
    Event first; /* its ts is the onset */
    TimestampTz ended;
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

/* How many incidents began before a time. */
int incidents_before(const Incidents *incidents, TimestampTz ts);

#endif
