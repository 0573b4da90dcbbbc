/* Runs a detector over snapshots. Every call that scores reads what this finds. */
#ifndef RASFP_ANOMALY_FINDINGS_H
#define RASFP_ANOMALY_FINDINGS_H

#include "anomaly/detector.h"

typedef enum Cause {
    CAUSE_NONE,
    CAUSE_HISTORY,
    CAUSE_PEERS,
    CAUSE_FLEET,
    CAUSE_STUCK,
    CAUSE_SILENT,
    CAUSES
} Cause;

extern const char *const CAUSE_NAMES[];

/* Arrays have a value a sensor. Nothing outlasts the handler's call. */
typedef struct Finding {
    TelemetrySnapshot snapshot; /* "readings" is NULL when there are none */
    double score;               /* finite; 1 or more just when there is a cause */
    Cause cause;
    TimestampTz
        last_heard;     /* for a snapshot with no readings: the bucket of the last that had any */
    const float *blame; /* 0 or more, and NaN for a missing reading */

    /* These are set when there is a cause and there are readings. */
    const bool *is_culprit;
    const float *scaled;
    const float *centres;   /* scaled: what the regression works from */
    const float *usual;     /* scaled: what to expect without it */
    Regression *regression; /* or NULL */
} Finding;

typedef void (*FindingHandler)(const Finding *finding, void *state);

typedef struct Pass {
    const Detector *detector;
    Snapshots *snapshots; /* none has been taken yet */
    TimestampTz since;
    FindingHandler handler;
    void *state;

    /* For a step; otherwise NULL. The snapshots have already read their part of "from". */
    const Carry *from;
    Carry *to;
} Pass;

/* Hands over each snapshot from "since" on, and the silent places, bucket by bucket. */
void detector_scan(const Pass *pass);

/* How long before a row the rows that its score depends on can lie. */
int64 detector_reach(const Detector *detector);

/* Writes at most "most" sensors that have a reading, most to blame first. Returns how many. */
int rank_blame(const float *blame, int width, int most, int *sensors);

/* The scans of the method "auto", and of those that look at each sensor alone. */
void scan_auto(const Pass *pass);
void scan_each_sensor(const Pass *pass);

#endif
