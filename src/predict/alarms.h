/* Scoring by incident: which alarms are raised, and what they catch (docs/backtests.md). */
#ifndef RASFP_PREDICT_ALARMS_H
#define RASFP_PREDICT_ALARMS_H

#include "predict/features.h"

typedef struct Alarm {
    TimestampTz ts;
    int scope;
    int first_caught; /* it catches this incident and the next ones of its scope */
    int caught;
} Alarm;

typedef struct Alarms {
    const Task *task;
    Period period; /* incidents outside it don't count */
    Alarm *raised;
    int64 count;
    int64 capacity;
    TimestampTz *stands_until; /* by scope */
} Alarms;

Alarms alarms_start(const Task *task, Period period);
void alarms_clear(Alarms *alarms);

/* Offer points in time order. True if this one raised an alarm: none stood, and no storm was on. */
bool alarms_offer(Alarms *alarms, const Point *point);

typedef struct Tally {
    double incidents;
    double caught;
    double alarms;
    double true_alarms;
} Tally;

Tally alarms_tally(const Alarms *alarms);
double tally_precision(const Tally *tally);
double tally_recall(const Tally *tally);
double tally_f1(const Tally *tally);

/* The days in a period, less the machine's maintenance. */
double watched_days(const Task *task, Period period);

/*
 * Tallies of the period resampled in blocks of time. Every call draws the same blocks for the same
 * period, so the results for two sets of alarms are paired.
 */
#define RESAMPLES 1000
Tally *alarms_resample(const Alarms *alarms);

/* How many incidents lie a block or more apart, and so count as separate evidence. */
int separate_incidents(const Task *task, Period period);

/* The share of paired resamples with incidents in which the first has the higher F1. */
double share_won(const Tally *first, const Tally *second);

#endif
