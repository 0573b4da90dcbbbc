/* A log and its incidents, seen through a predictor's settings. */
#ifndef RASFP_PREDICT_TASK_H
#define RASFP_PREDICT_TASK_H

#include "base/memory.h"
#include "events/incidents.h"
#include "predict/settings.h"

/* As in events/timeline.h. */
typedef struct Clock {
    int64 tick;
    int patience;
} Clock;

#define LONG_PATIENCE 4096
#define SHORT_PATIENCE 4

typedef struct Task {
    const Settings *settings;
    EventLog *log;
    Incidents incidents;
    Clock clock;
    Snapshots *telemetry; /* or NULL */
} Task;

/* A scope with no row and no sensor. It has inputs, but no moments. */
static inline int quiet_scope(const Task *task)
{
    return task->log->scopes->count;
}

/* Each scope's first incident after a time that never goes back. */
typedef struct Lookahead {
    const Incidents *incidents;
    int *next_in_scope;
} Lookahead;

static inline Lookahead lookahead_start(const Task *task)
{
    int scopes = task->log->scopes->count;
    Lookahead lookahead = {&task->incidents, budget_array(int, scopes, "scopes")};

    memcpy(lookahead.next_in_scope, task->incidents.first_in_scope, scopes * sizeof(int));
    return lookahead;
}

/* Or NO_INCIDENT. */
static inline int incident_after(Lookahead *lookahead, int scope, TimestampTz ts)
{
    int *next = &lookahead->next_in_scope[scope];

    while (*next != NO_INCIDENT && lookahead->incidents->items[*next].first.ts <= ts)
        *next = lookahead->incidents->items[*next].next_in_scope;
    return *next;
}

/* DT_NOEND for NO_INCIDENT. */
static inline TimestampTz onset_of(const Task *task, int incident)
{
    return incident == NO_INCIDENT ? DT_NOEND : task->incidents.items[incident].first.ts;
}

static inline int incidents_within(const Task *task, Period period)
{
    return incidents_before(&task->incidents, period.until) -
           incidents_before(&task->incidents, period.since);
}

#endif
