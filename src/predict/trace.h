/*
 * Scores kept moment by moment, so that thresholds can be tried on them.
 *
 * Past a share of the memory budget, a trace keeps every point that is above the floor in some
 * column, and a random sample of the rest. Thresholds above the floor are then still exact.
 */
#ifndef RASFP_PREDICT_TRACE_H
#define RASFP_PREDICT_TRACE_H

#include "learn/calibration.h"
#include "learn/metrics.h"
#include "predict/alarms.h"

typedef struct Trace {
    int columns;
    int horizon; /* its positive points are kept too, while they are few */
    bool thins_positives;
    int64 count;
    Point *points; /* in time order */
    int64 point_capacity;
    float *scores; /* count x columns */
    int64 score_capacity;
    int halvings; /* of the points below every floor */
    float floors[METHOD_AUTO * MAX_HORIZONS];
} Trace;

void trace_add(Trace *trace, const Point *point, const float *scores);

void report_sampled_scores(void);
void trace_free(Trace *trace);

/* Of the points whose horizon ends before a time: how many there are, and how many are positive. */
int64 trace_known(const Trace *trace, const Settings *settings, int horizon, TimestampTz until,
                  int64 *positives);

/* Raises the alarms of the points that score at least the threshold, in place of any before. */
void trace_alarms(const Trace *trace, int column, float threshold, Alarms *alarms);

/* The scores, highest first, with the labels of a horizon. */
Ranked *trace_ranked(const Trace *trace, int column, int horizon);

/*
 * Thresholds worth trying, highest first: each lets a few per cent more points through than the one
 * before, and the last lets all through, or all above the floor. Returns how many.
 */
#define MAX_THRESHOLDS 256
int trace_thresholds(const Trace *trace, int column, const Ranked *ranked, float *thresholds);

/* What each of these thresholds, highest first, would have given. Uses "alarms" as it likes. */
void trace_tallies(const Trace *trace, int column, const float *thresholds, int count,
                   Alarms *alarms, Tally *tallies);

/* From the first "count" points. */
Calibration trace_calibration(const Trace *trace, int64 count, int column, int horizon);

#endif
