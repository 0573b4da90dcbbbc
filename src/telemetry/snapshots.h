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
#include "base/dictionary.h"
#include "base/options.h"
#include "telemetry/carry.h"

#define MAX_SENSORS 1000000
#define MAX_RELATIONS 256

/* Values of SnapshotSettings.step. */
#define STEP_INFERRED (-1) /* the usual gap between a sensor's readings */
#define STEP_EXACT 0       /* no alignment: a snapshot for each distinct timestamp */

typedef struct Names {
    int count;
    const char **items;
} Names;

/* Numbers the names in their order. Refuses one that is listed twice. */
Dictionary *dictionary_of(Names names, const char *what);
void names_describe(StringInfo json, const char *key, Names names);

typedef struct SnapshotSettings {
    int64 step;         /* the length of a bucket */
    bool centred;       /* buckets lie around the multiples of step, not between them */
    int64 hold;         /* a missing reading takes the last one, if that is at most this old */
    bool whole_machine; /* one snapshot a bucket, whose sensors are named place/sensor */
    bool complete_only; /* drop snapshots that lack a reading */

    int sentinel_count; /* values that mean "no reading" */
    double *sentinels;

    bool find_counters; /* add those that behave like counters to the next list */
    Names counters;     /* given as their rise a second */

    /* If any are listed: these, in this order, and no others. One that is absent is missing. */
    Names sensors;

    bool is_unchecked; /* both lists come from options, not from a model, and may be misspelt */
} SnapshotSettings;

typedef struct TelemetrySnapshot {
    TimestampTz bucket; /* its start */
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
    bool *is_read;   /* by sensor: whether it has any reading, as one that is listed may not */
    Names places;    /* in bytewise order; "" for NULL, for no column, and for the whole machine */
    bool has_place;  /* some relation has a place column, and snapshots are by place */
    bool has_labels; /* some relation has the column "abnormal" */
    Names relations; /* their bare names */
    Period span;     /* from the first row's time to just after the last; empty with no row */

    /* For the whole machine, the place in each sensor's name, or NULL if it has no row. */
    const char **sensor_places;

    /* The caller may set this: a place with no row for longer starts afresh. 0 for never. */
    int64 memory;

    struct Aligner *aligner;
} Snapshots;

/*
 * The defaults, changed by the options step, hold, per, complete_only, sentinels, counters,
 * find_counters and sensors. "options" may be NULL.
 */
SnapshotSettings snapshot_settings(Options *options);

/* With STEP_EXACT, and only the last four of those options. */
SnapshotSettings reading_settings(Options *options);

void snapshot_settings_transfer(Codec *codec, SnapshotSettings *settings);
void snapshot_settings_describe(StringInfo json, const SnapshotSettings *settings);

/* Rows with no finite time are left out. Everything lives in the current context. */
Snapshots *snapshots_open(const Oid *relations, int relation_count, Period period,
                          const SnapshotSettings *settings);

/*
 * After the last snapshot, writes what the next pass needs, and lists the places in "carry": those
 * with a row within "memory".
 */
void snapshots_carry(Snapshots *snapshots, Carry *carry);

/* Opens the rows from the position of such a carry to the start of a bucket. Don't rewind these. */
Snapshots *snapshots_continue(Oid relation, TimestampTz until, const SnapshotSettings *settings,
                              Carry *carry);

/*
 * Also calls a snapshot abnormal when an ERROR, FATAL or failure event lies in its bucket, at its
 * place, in a part of it, or in something that it is part of. Call this before the first snapshot.
 */
void snapshots_label(Snapshots *snapshots, Oid events);

/* By bucket, then place; NULL at the end. The result lasts until the next call. */
const TelemetrySnapshot *snapshots_next(Snapshots *snapshots);

/* A sensor's name without the place that the whole machine's snapshots put before it. */
const char *placeless_name(const Snapshots *snapshots, int sensor);

/* Starts again, without reading the relations again. */
void snapshots_rewind(Snapshots *snapshots);

/* Releases temporary files and the sorted rows. Names and settings stay. */
void snapshots_close(Snapshots *snapshots);

/*
 * Gives one place's raw rows (count x sensors, in time order) the values that snapshots would
 * have: sentinels and infinities become NaN, and counters become rates.
 */
void clean_readings(const SnapshotSettings *settings, Names sensors, const TimestampTz *times,
                    double *readings, int64 count);

/* The start of the snapshot's bucket that holds a finite time. */
static inline TimestampTz snapshot_bucket(const SnapshotSettings *settings, TimestampTz time)
{
    int64 early = settings->centred ? settings->step / 2 : 0;

    return bucket_start(time + early, settings->step) - early;
}

#endif
