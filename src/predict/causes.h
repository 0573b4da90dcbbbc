/* What a scope's inputs at one moment are made of, in parts that can be left out of them. */
#ifndef RASFP_PREDICT_CAUSES_H
#define RASFP_PREDICT_CAUSES_H

#include "predict/closeness.h"
#include "predict/features.h"

#define RECENT_ROWS 5

typedef enum CauseType {
    CAUSE_ROWS, /* those of the scope that the model does not tell apart */
    CAUSE_FAILURES_ELSEWHERE,
    CAUSE_LAST_FAILURE, /* for windows, which hold no failure rows */
    CAUSE_SENSOR,       /* its departure from its usual level */
    CAUSE_STALE_SENSORS,
} CauseType;

typedef struct Cause {
    CauseType type;
    bool is_left_out;
    int number; /* of a sensor, or of a class of rows in a window */

    int64 rows;
    Event recent[RECENT_ROWS]; /* a ring of the last of them */
    bool is_mixed;             /* they have more than one kind */
    double events[MAX_SPANS];  /* by span; a window is one span */
    double incidents[MAX_SPANS];
    double closeness[CLOSENESS_MEASURES];
    TimestampTz latest;
    TimestampTz latest_onset;
} Cause;

typedef struct Causes {
    Moment moment;
    Cause *items;
    int count;
    int64 capacity;
    TimestampTz latest_elsewhere; /* of any row */
    float *calm_sensors;          /* the inputs from telemetry, with every sensor left out */
    float *sensors;               /* and with none */
} Causes;

/* Fills in the causes of some scopes, whose "moment" is set and has had its inputs filled. */
void causes_find(Features *features, Causes *scopes, int count);

/* The moment's inputs, without the causes that are left out. */
void causes_inputs(Features *features, const Causes *causes, float *inputs);

Cause *cause_add(Causes *causes, CauseType type, int number);

/* 0 for the latest; "back" is under "rows" and RECENT_ROWS. */
static inline const Event *cause_row(const Cause *cause, int back)
{
    return &cause->recent[(cause->rows - 1 - back) % RECENT_ROWS];
}

/* "mined" numbers the log's kinds, as MinedKinds.of_kind does. */
static inline void cause_take_row(Cause *cause, const Event *row, const int *mined)
{
    cause->is_mixed |= cause->rows > 0 && mined[cause_row(cause, 0)->kind] != mined[row->kind];
    cause->recent[cause->rows++ % RECENT_ROWS] = *row;
    cause->latest = row->ts;
}

/* The part of both calls that concerns counts. The scopes share one time. */
void count_causes_find(const struct Counts *counts, const int *mined, Causes *scopes, int count);
void count_causes_inputs(const struct Counts *counts, const Causes *causes, float *inputs);

#endif
