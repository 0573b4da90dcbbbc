/*
 * Telemetry as a stream of snapshots: every sensor of one place, or of the whole machine, at one
 * time. Relations may be wide or long, and their rows may come in any order.
 *
 *     SnapshotSettings settings = snapshot_settings(options);
 *     Snapshots *snapshots = snapshots_open(&relation, 1, period, &settings);
 *     while ((snapshot = snapshots_next(snapshots)) != NULL) ...
 *     snapshots_close(snapshots);
 *
 * Opening reads and sorts the rows, in memory or on disk as the budget allows. A model stores
 * snapshots->settings, in which nothing is left to infer. Under those settings no snapshot
 * depends on a row later than its own time.
 */
#ifndef RASFP_TELEMETRY_SNAPSHOTS_H
#define RASFP_TELEMETRY_SNAPSHOTS_H

#include "base/arguments.h"
#include "base/codec.h"
#include "base/options.h"

#define MAX_SENSORS 1000000
#define MAX_RELATIONS 256

/* Values of SnapshotSettings.step. */
#define STEP_INFERRED (-1) /* the usual gap between a sensor's readings */
#define STEP_EXACT 0       /* no alignment: a snapshot for each distinct timestamp */

typedef struct Names {
    int count;
    const char **items;
} Names;

typedef struct SnapshotSettings {
    int64 step;         /* the length of a bucket */
    int64 hold;         /* a missing reading takes the last one, if that is at most this old */
    bool whole_machine; /* one snapshot a bucket, whose sensors are named place/sensor */
    bool complete_only; /* drop snapshots that lack a reading */

    int sentinel_count; /* values that mean "no reading" */
    double *sentinels;

    bool find_counters; /* add those that behave like counters to the next list */
    Names counters;     /* given as their rise a second */

    /* If any are listed: these, in this order, and no others. One that is absent is missing. */
    Names sensors;
} SnapshotSettings;

typedef struct TelemetrySnapshot {
    TimestampTz bucket; /* its start; buckets are aligned to 1970-01-01 UTC */
    TimestampTz time;   /* of its latest row */
    int place;          /* an index into "places" */
    bool labelled;      /* some row's "abnormal" is not NULL */
    bool abnormal;      /* some row's is true */

    /* A sensor's latest reading in the bucket, and the greatest of a tie. Finite, or NaN. */
    const double *readings;
} TelemetrySnapshot;

typedef struct Snapshots {
    SnapshotSettings settings;

    /*
     * Those listed in the settings; otherwise those with a reading, in bytewise order. With
     * several relations a name is relation.sensor.
     */
    Names sensors;
    Names places;    /* in bytewise order; "" for NULL, for no column, and for the whole machine */
    bool has_place;  /* some relation has a place column, and snapshots are by place */
    bool has_labels; /* some relation has the column "abnormal" */
    Period span;     /* from the first row's time to just after the last; empty with no row */

    struct Aligner *aligner;
} Snapshots;

/*
 * The defaults, changed by the options step, hold, per, complete_only, sentinels, counters,
 * find_counters and sensors. "options" may be NULL.
 */
SnapshotSettings snapshot_settings(Options *options);
void snapshot_settings_transfer(Codec *codec, SnapshotSettings *settings);

/* Rows with no finite time are left out. Everything lives in the current context. */
Snapshots *snapshots_open(const Oid *relations, int relation_count, Period period,
                          const SnapshotSettings *settings);

/* By bucket, then place; NULL at the end. The result lasts until the next call. */
const TelemetrySnapshot *snapshots_next(Snapshots *snapshots);

/* Starts again, without reading the relations again. */
void snapshots_rewind(Snapshots *snapshots);

/* Releases temporary files and the sorted rows. Names and settings stay. */
void snapshots_close(Snapshots *snapshots);

/* The start of the bucket that holds a finite time. */
TimestampTz bucket_start(TimestampTz time, int64 step);

#endif
