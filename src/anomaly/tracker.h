/*
 * Follows a fleet through time. Each reading is held against several expectations, its views, and
 * what comes out is how large the error of each has lately been. Training and scoring share this.
 */
#ifndef RASFP_ANOMALY_TRACKER_H
#define RASFP_ANOMALY_TRACKER_H

#include "anomaly/norms.h"

#define MIN_FLEET 3

/* Their order is stored. */
typedef enum View {
    VIEW_WEEK,   /* the place's own median of the last week, at this time of day */
    VIEW_DAY,    /* its median of the last day */
    VIEW_CHANGE, /* its previous reading */
    VIEW_OTHERS, /* its other sensors */
    OWN_VIEWS,
    VIEW_FLEET = OWN_VIEWS, /* the median of all places now */
    VIEW_FLEET_OTHERS,      /* how its other sensors differ from that */
    VIEWS,

    /* VIEW_OTHERS works from the place's week. These work from other centres, and share its noise.
     */
    VIEW_OTHERS_TODAY = VIEWS,
    VIEW_OTHERS_TRAINED,
    ALL_VIEWS
} View;

/* Arrays have a value a sensor, and last until the next bucket. */
typedef struct Observation {
    TelemetrySnapshot snapshot;
    int trained_place; /* or -1 */
    bool has_readings;
    bool is_first; /* of its place, or after a long gap */
    float *scaled;
    const float *week;     /* the median of VIEW_WEEK, without the time of day */
    const float *ordinary; /* its centres in training, or the fleet's where they were odd */
    const float *averages; /* VIEWS x sensors: see view_energies */
    const float *present;  /* ALL_VIEWS x sensors: the energies that count for this snapshot */
    const float *repeats;  /* how many readings in a row were the same */
} Observation;

/* Recent squared errors, 0 where there is none. Some views look for a lasting offset, and square
 * the average of the error. */
static inline const float *view_energies(const Observation *observation, View view, Size width)
{
    bool is_offset = view == VIEW_WEEK || view >= OWN_VIEWS;

    return (is_offset ? observation->present : observation->averages) + view * width;
}

/* A large fleet's arrays don't stay in the cache from one use to the next. */
static pg_attribute_always_inline void prefetch_floats(const float *values, Size count)
{
    for (Size i = 0; i < count; i += 64 / sizeof(float))
        __builtin_prefetch(values + i);
}

typedef struct Bucket {
    TimestampTz start;
    int count;
    Observation *observations; /* by place */

    const float *daily;  /* the time of day's offsets */
    const float *middle; /* the expectation of VIEW_FLEET */
    const float *shift;  /* the median of all places' errors in VIEW_WEEK; 0 if too few report */
} Bucket;

typedef struct Tracker Tracker;

/*
 * "across" is NULL for a model of fewer than MIN_FLEET places, which has no fleet views. Training
 * passes the norms' "wild", and then such readings are missing, as are those labelled abnormal.
 */
Tracker *tracker_begin(const Norms *norms, Regression *across, const float *wild,
                       Snapshots *snapshots);

/* NULL at the end. */
const Bucket *tracker_next(Tracker *tracker);

/* Before the first bucket, or after the last. */
void tracker_transfer(const Carry *carry, Tracker *tracker);

/* Older rows have no effect on a bucket, beyond rounding. */
int64 tracker_reach(int64 step);

/* For how long a run of equal readings, or of silence, can be followed within that reach. */
int64 tracker_week(int64 step);

#endif
