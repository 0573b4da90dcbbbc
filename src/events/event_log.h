/* An events relation, read once into compact rows in time order. */
#ifndef RASFP_EVENTS_EVENT_LOG_H
#define RASFP_EVENTS_EVENT_LOG_H

#include "base/relation.h"
#include "events/event_store.h"
#include "events/location.h"
#include "events/maintenance.h"
#include "events/severity.h"

#define MAX_EVENT_COUNT 1000000000

/* The optional columns of an events relation. These numbers are stored, as bits. */
typedef enum EventColumn {
    EVENT_LOCATION,
    EVENT_SEVERITY,
    EVENT_COMPONENT,
    EVENT_CATEGORY,
    EVENT_MESSAGE,
    EVENT_COUNT,
    EVENT_FAILURE,
    EVENT_COLUMNS,
} EventColumn;

extern const Role *const EVENT_ROLES[EVENT_COLUMNS];

/* A place that is judged from a time on, even without events: it gets a row whose count is 0. */
typedef struct Watched {
    const char *location;
    TimestampTz since;
} Watched;

typedef struct EventSource {
    Oid events;
    Oid failures;             /* if valid, failures come from this relation alone */
    Oid maintenance;          /* if valid, rows inside its periods are left out */
    const char *failure_kind; /* if not NULL, a regular expression that a failure's kind matches */
    Level per;
    Period period;
    bool failures_only;   /* read no other rows */
    bool failures_unused; /* accept a relation that can't tell which rows are failures */
    bool places_unused;   /* leave EventLog.places NULL */
    bool timed_only;      /* don't look for rows with a null time, to report them */
    int required_columns; /* bits of EventColumn */
    int ignored_columns;
    const Watched *watched;
    int watched_count;
    TimestampTz watched_until; /* the log reaches at least this far, if any place is watched */
    /*
     * Scopes are to be judged from a time within the period, as if all earlier rows had been read.
     * Where that matters, the last such row of each location is added, with a count of 0.
     */
    bool recalls_earlier;
    TimestampTz judged_since;
    struct EventLog *tail; /* or NULL; from log_tail_read, and becomes the log */
} EventSource;

typedef struct Kind {
    Span name;     /* severity|component|category|template */
    Span template; /* the end of the name */
    TimestampTz first_seen;
    Span pair; /* from pair_name */
    Severity severity;
    bool is_failure;
} Kind;

typedef struct EventLog {
    const char *name;
    const Source *events;
    const Source *failures; /* the same, unless they have a relation of their own */
    int columns;            /* bits of EventColumn */
    EventStore *store;
    int64 rows;
    int64 skipped_rows; /* for their time or count */
    Period span; /* from the first row of "events" to just after its last; empty without rows */
    TimestampTz
        newest_event; /* among those read from "events", even under maintenance; or DT_NOBEGIN */
    Period watched;   /* by telemetry, or empty; the span includes it */

    Kind *kinds;
    int kind_count;
    Dictionary *keys; /* by kind; see kind_key.h */
    Dictionary *locations;
    Place *places;      /* by location */
    int *scope_of;      /* by location */
    Dictionary *scopes; /* numbered in bytewise order */
    Maintenance *maintenance;
} EventLog;

EventLog *event_log_read(const EventSource *source);
void event_log_close(EventLog *log);

#endif
