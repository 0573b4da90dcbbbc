/* Scores kept moment by moment, so that any threshold can be tried on them. */
#ifndef RASFP_PREDICT_TRACE_H
#define RASFP_PREDICT_TRACE_H

#include "learn/calibration.h"
#include "learn/metrics.h"
#include "predict/alarms.h"

typedef struct Trace {
    int columns;
    int64 count;
    Point *points; /* in time order */
    int64 point_capacity;
    float *scores; /* count x columns */
    int64 score_capacity;
} Trace;

/* Returns the room for the point's scores. */
float *trace_add(Trace *trace, const Point *point);

void trace_free(Trace *trace);

/* Raises the alarms of the points that score at least the threshold, in place of any before. */
void trace_alarms(const Trace *trace, int column, float threshold, Alarms *alarms);

/* The scores, highest first, with the labels of a horizon. */
Ranked *trace_ranked(const Trace *trace, int column, int horizon);

/*
 * Thresholds worth trying, highest first: each lets a few per cent more points through than the one
 * before, and the last lets all through. Returns how many.
 */
#define MAX_THRESHOLDS 256
int list_thresholds(const Ranked *ranked, int64 count, float *thresholds);

/* What each of these thresholds, highest first, would have given. Uses "alarms" as it likes. */
void trace_tallies(const Trace *trace, int column, const float *thresholds, int count,
                   Alarms *alarms, Tally *tallies);

/* By the settings' rule. Uses "alarms" as it likes. */
float choose_threshold(const Trace *trace, int column, Alarms *alarms);

Calibration trace_calibration(const Trace *trace, int column, int horizon);

#endif
