/* Each anomalous reading, with what the sensor's peers and the network say about it. */
#ifndef RASFP_ANOMALY_VERDICTS_H
#define RASFP_ANOMALY_VERDICTS_H

#include "anomaly/findings.h"

#define NO_SENSOR (-1)

typedef enum Verdict {
    VERDICT_COMPONENT,
    VERDICT_CLUSTER_LOCAL,
    VERDICT_SYSTEM_GLOBAL,
    VERDICT_CORRELATED,
    VERDICT_NO_PEERS,
    VERDICTS
} Verdict;

extern const char *const VERDICT_NAMES[];

/* Who counts as a peer: a correlated sensor, or a member of the Markov blanket. */
typedef enum Kinship {
    BY_CORRELATION,
    BY_NETWORK,
    KINSHIPS
} Kinship;

/* Whether there is any such peer. */
typedef struct Peers {
    bool inside; /* the sensor's group */
    bool outside;
} Peers;

typedef enum Answer {
    ANSWER_UNKNOWN,
    ANSWER_NO,
    ANSWER_YES
} Answer;

typedef struct AnomalyPoint {
    TimestampTz time;
    int place;
    int sensor; /* NO_SENSOR for silence */
    int rank;   /* by blame within its snapshot, from 1 */
    Cause cause;
    bool is_in_crowd; /* its cause is the fleet, though most places did not move */
    double score;     /* the snapshot's */

    double reading;
    double expected; /* or NaN */
    int given[2];    /* the sensors that "expected" rests on most, or NO_SENSOR */

    Peers reporting[KINSHIPS]; /* at its time */
    Peers anomalous[KINSHIPS]; /* near its time */
    double surprise;           /* given its Markov blanket, or NaN */
    Answer to_blame;           /* by that surprise */
} AnomalyPoint;

typedef struct PlaceTotals {
    int64 snapshots;
    int64 anomalous;
    double score_sum;
    double peak_score;
    TimestampTz last_heard; /* DT_NOBEGIN if never */
    Cause last_cause;
} PlaceTotals;

typedef struct Verdicts {
    int64 count;
    AnomalyPoint *points; /* by place, time and rank */
    PlaceTotals *totals;  /* by place */
} Verdicts;

/* Peers count as anomalous together when their times are at most "near" apart. */
Verdicts find_verdicts(const Detector *detector, Snapshots *snapshots, TimestampTz since,
                       int64 near);

Verdict point_verdict(const AnomalyPoint *point, Kinship kinship);

/* Such as "cpu0_temp 81, expected 62 given cpu1_temp and fan0". */
char *point_sentence(const Detector *detector, const AnomalyPoint *point);

#endif
