/* The places that have telemetry, which are judged even while their log is silent. */
#ifndef RASFP_PREDICT_WATCH_H
#define RASFP_PREDICT_WATCH_H

#include "predict/task.h"

typedef struct Watch {
    MemoryContext context;
    Dictionary *places;
    int known;      /* the first places were watched before this reading of the log */
    Watched *items; /* the others */
    int64 capacity;
    TimestampTz until; /* just after the last reading */
} Watch;

/* "known" may be NULL. */
Watch *watch_create(Dictionary *known);

/* Refuses too many sensors, and none with a reading, unless there is no row and that may be. */
Snapshots *predictor_telemetry(Oid relation, const Settings *settings, Period period,
                               bool may_be_empty);

/* The time of the snapshots without strays, such as a row dated 1970. Gives a notice of those. */
Period telemetry_body(Snapshots *telemetry);

/* Adds each place from its first snapshot within a period. Rewinds the snapshots. */
void watch_snapshots(Watch *watch, Snapshots *telemetry, Period within);

/* The same from a relation's rows, of which it reads only the time and the place. */
void watch_rows(Watch *watch, Oid telemetry, Period within);

/* Whether some place is watched, and each from before a time. */
bool watch_began_before(const Watch *watch, TimestampTz ts);

/* Tells the events reader where each new place begins. */
void watch_apply(const Watch *watch, EventSource *source);

#endif
