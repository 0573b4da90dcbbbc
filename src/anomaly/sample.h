/* The rows that a detector is fitted to: an equal share from each place, drawn evenly over time. */
#ifndef RASFP_ANOMALY_SAMPLE_H
#define RASFP_ANOMALY_SAMPLE_H

#include "telemetry/snapshots.h"

/* Larger readings count as this. */
#define MAX_READING 1e30

/* Rows lie by place, and in time order within each. */
typedef struct Sample {
    int width;
    int count;
    int places;
    int *first_row; /* by place, and one more for the end */
    int64 eligible; /* the snapshots that could have been drawn */

    TimestampTz *buckets;
    double *readings;
    bool *is_faulty; /* as far as training can tell; such rows teach nothing */

    double *wild_squares; /* by sensor: the squared departures of readings that were left out */

    double *column, *spare; /* room for a value from each row */
} Sample;

static inline double clipped_reading(double reading)
{
    return reading > MAX_READING ? MAX_READING : reading < -MAX_READING ? -MAX_READING : reading;
}

/* Leaves out snapshots that are labelled abnormal or have no reading. Refuses too few. */
Sample *sample_draw(Snapshots *snapshots, uint64 seed);

/* Fills "column" with a sensor's readings in a range of rows, faulty or not. Returns how many. */
int sample_readings(Sample *sample, int sensor, int from, int to);

/* Of the first values in "column", which it overwrites. NaN if there are none. */
double sample_quantile(Sample *sample, int count, double fraction);

#endif
