/* The second half of calibration: from the sizes of training's rows to gauges and thresholds. */
#ifndef RASFP_ANOMALY_THRESHOLDS_H
#define RASFP_ANOMALY_THRESHOLDS_H

#include "anomaly/calibrate.h"

/* What the tracker said of each sampled row: a value a sensor for each view, and for these. */
enum {
    TRACE_DEPARTURE = VIEWS,
    TRACE_SHIFT,
    TRACE_REPEATS,
    TRACES
};

typedef struct Fit {
    AutoModel result;
    Sample *sample;
    int width;
    float *traces; /* rows x TRACES x width */

    int stretch_count;
    int *stretch_starts;   /* and one more for the end */
    float (*sizes)[SIZES]; /* by row */
    double *values;        /* a row */
    bool *is_faulty;
} Fit;

static inline float *trace_of(const Fit *fit, Size row, int trace)
{
    return fit->traces + (row * TRACES + trace) * fit->width;
}

/* Needs the traces and the sizes. Returns the share of rows that it set aside as faults. */
double fit_alarms(Fit *fit, double false_alarms, int64 step);

#endif
