/*
 * What training says is usual. Detectors work on scaled readings: (reading - centre) / scale, where
 * the scale is how much the sensor varies within a place.
 */
#ifndef RASFP_ANOMALY_NORMS_H
#define RASFP_ANOMALY_NORMS_H

#include "anomaly/regression.h"
#include "anomaly/sample.h"

#define MAX_SCALED 1e4f
#define MAX_PLACES 1000000

typedef struct Norms {
    int width;
    double *centres;
    double *scales;
    Dictionary *places;

    /* These are scaled. */
    float *place_centres; /* places x width; past MAX_SCALED where a place lacks the sensor */
    float *daily;         /* 24 x width: what to add in each hour, UTC */
    Regression *within;   /* among the departures from a place's centres */
} Norms;

Norms norms_fit(Sample *sample, Names places, int64 step);
void norms_transfer(Codec *codec, Norms *norms, int width);

/* Among the sample's scaled readings: less their place's centres, or as they are. */
Regression *norms_regression(const Norms *norms, const Sample *sample, bool within_places);

void norms_scale(const Norms *norms, const double *readings, float *scaled);
void norms_daily(const Norms *norms, TimestampTz time, float *offsets);

/* NaN for what the place lacked. One that training did not see, -1, gets "unknown" throughout. */
void norms_place(const Norms *norms, int place, float unknown, float *centres);

#endif
