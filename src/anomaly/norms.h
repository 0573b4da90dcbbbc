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
    float *wild; /* in training only: how far from its place's centre a reading is left out */
    Regression *within; /* among the departures from a place's centres */
} Norms;

Norms norms_fit(Sample *sample, Names places, int64 step);
void norms_transfer(Codec *codec, Norms *norms, int width);

/* By sensor: the fences and the median of the places' centres. */
typedef struct FleetRange {
    float *low, *middle, *high;
} FleetRange;

FleetRange norms_fleet_range(const Norms *norms);

/* A place's centre or, if that is unlike the rest, theirs. */
static inline float ordinary_centre(FleetRange range, Size sensor, float centre)
{
    return centre < range.low[sensor] || centre > range.high[sensor] ? range.middle[sensor]
                                                                     : centre;
}

/* Among the sample's departures from their place's centres: alone, or plus its ordinary centres. */
Regression *norms_regression(const Norms *norms, const Sample *sample, bool within_places);

void norms_scale(const Norms *norms, const double *readings, float *scaled);
void norms_daily(const Norms *norms, TimestampTz time, float *offsets);

/* NaN for what the place lacked. One that training did not see, -1, gets "unknown" throughout. */
void norms_place(const Norms *norms, int place, float unknown, float *centres);

#endif
