#include "postgres.h"

#include <math.h>

#include "common/pg_prng.h"
#include "miscadmin.h"

#include "anomaly/sample.h"
#include "base/errors.h"
#include "base/memory.h"
#include "learn/select.h"

#define WHAT "a detector's training sample"
#define MIN_ROWS 30
#define MAX_ROWS 100000
#define MAX_CELLS 6000000
#define MIN_SHARE 8

/* What training holds for each reading of the sample, with as much again for the rest of it. */
#define BYTES_A_CELL 100

static bool is_eligible(const TelemetrySnapshot *snapshot, int width)
{
    for (int i = 0; i < width && !snapshot->abnormal; i++)
        if (!isnan(snapshot->readings[i]))
            return true;
    return false;
}

static void share_out(Sample *sample, const int64 *counts)
{
    int64 cells = Min(MAX_CELLS, (int64)memory_limit_kb * 1024 / BYTES_A_CELL);
    int64 wanted = Min(MAX_ROWS, cells / sample->width);
    int64 share = sample->eligible <= wanted ? wanted : Max(MIN_SHARE, wanted / sample->places);

    if (sample->eligible > wanted && wanted < Min(MAX_ROWS, MAX_CELLS / sample->width))
        ereport(NOTICE, errmsg("rasfp.memory_limit holds the training sample to %lld snapshots",
                               (long long)wanted));
    sample->first_row = budget_array(int, sample->places + 1, WHAT);
    for (int place = 0; place < sample->places; place++)
        sample->first_row[place + 1] = sample->count += (int)Min(counts[place], share);
}

Sample *sample_draw(Snapshots *snapshots, uint64 seed)
{
    Sample *sample = palloc0(sizeof(Sample));
    int width = sample->width = snapshots->sensors.count;
    int places = sample->places = snapshots->places.count;
    int64 *unseen = budget_array(int64, places, WHAT);
    int *drawn = budget_array(int, places, WHAT);
    const TelemetrySnapshot *snapshot;
    pg_prng_state random;

    while ((snapshot = snapshots_next(snapshots)) != NULL)
        if (is_eligible(snapshot, width))
            unseen[snapshot->place]++, sample->eligible++;
    if (sample->eligible < MIN_ROWS)
        refuse(ERRCODE_NO_DATA_FOUND,
               errmsg("too few rows to train a detector: %d snapshots, and it needs %d",
                      (int)sample->eligible, MIN_ROWS),
               errdetail("Rows with no reading do not count, nor do those labelled abnormal."),
               errhint("Check \"since\" and \"until\"."));

    share_out(sample, unseen);
    sample->buckets = budget_array(TimestampTz, sample->count, WHAT);
    sample->readings = budget_alloc((Size)sample->count * width, sizeof(double), WHAT);
    sample->is_faulty = budget_array(bool, sample->count, WHAT);
    sample->wild_squares = budget_array(double, width, WHAT);
    sample->column = budget_array(double, sample->count, WHAT);
    sample->spare = budget_array(double, sample->count, WHAT);

    pg_prng_seed(&random, seed);
    snapshots_rewind(snapshots);
    while ((snapshot = snapshots_next(snapshots)) != NULL) {
        int place = snapshot->place, row = sample->first_row[place] + drawn[place];

        if (!is_eligible(snapshot, width) ||
            pg_prng_double(&random) * (double)unseen[place]-- >= sample->first_row[place + 1] - row)
            continue;
        drawn[place]++;
        sample->buckets[row] = snapshot->bucket;
        for (int i = 0; i < width; i++)
            sample->readings[(Size)row * width + i] = clipped_reading(snapshot->readings[i]);
    }
    return sample;
}

int sample_readings(Sample *sample, int sensor, int from, int to)
{
    int count = 0;

    for (int row = from; row < to; row++) {
        sample->column[count] = sample->readings[(Size)row * sample->width + sensor];
        count += !isnan(sample->column[count]);
    }
    return count;
}

double sample_quantile(Sample *sample, int count, double fraction)
{
    CHECK_FOR_INTERRUPTS();
    if (count == 0)
        return NAN;
    return select_double(sample->column, sample->spare, count, (int)(fraction * (count - 1) + 0.5));
}
