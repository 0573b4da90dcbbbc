#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"

#include "base/errors.h"
#include "base/memory.h"
#include "filter/experiment.h"

#define WHAT "the labels of snapshots"

Experiment *experiment_create(Options *options, uint64 seed)
{
    Experiment *experiment = palloc0(sizeof(Experiment));

    experiment->max_samples = option_int(options, "max_samples", 200000, 100, 100000000);
    experiment->svm = svm_settings(options, seed);
    return experiment;
}

/* Pairs each snapshot with its place's first one a lead time later, unless a gap lies between. */
static void look_ahead(Experiment *experiment, int64 lead)
{
    Instance *instances = experiment->instances;
    int places = experiment->snapshots->places.count;
    int64 latest = lead + Max(lead, experiment->snapshots->settings.step);
    int64 *next = budget_array(int64, experiment->count, WHAT);
    int64 *at = budget_array(int64, places, WHAT);

    for (int place = 0; place < places; place++)
        at[place] = -1;
    for (int64 i = experiment->count - 1; i >= 0; i--) {
        next[i] = at[instances[i].place];
        at[instances[i].place] = i;
    }
    for (int64 i = 0; i < experiment->count; i++) {
        int64 *ahead = &at[instances[i].place];

        while (*ahead >= 0 && instances[*ahead].bucket < instances[i].bucket + lead)
            *ahead = next[*ahead];
        instances[i].ahead = *ahead >= 0 && instances[*ahead].labelled &&
                                     instances[*ahead].bucket <= instances[i].bucket + latest
                                 ? *ahead
                                 : -1;
    }
    pfree(next);
}

void experiment_load(Experiment *experiment, Snapshots *snapshots, int64 lead)
{
    const TelemetrySnapshot *snapshot;
    int64 capacity = 0, abnormal = 0;

    require_labels(snapshots, "a filter cannot be evaluated");
    experiment->snapshots = snapshots;
    snapshots_rewind(snapshots);
    while ((snapshot = snapshots_next(snapshots)) != NULL) {
        budget_reserve(experiment->instances, capacity, experiment->count + 1, WHAT);
        experiment->instances[experiment->count++] = (Instance){
            snapshot->bucket, -1, snapshot->place, snapshot->labelled, snapshot->abnormal};
        abnormal += snapshot->abnormal;
    }
    if (abnormal == 0)
        refuse(ERRCODE_NO_DATA_FOUND,
               errmsg("a filter cannot be evaluated on %lld snapshots of which none is abnormal",
                      (long long)experiment->count));
    look_ahead(experiment, lead);
}

TimestampTz experiment_split(const Experiment *experiment, double share)
{
    int64 last = experiment->count - 1;

    return experiment->instances[Min((int64)(share * (double)experiment->count), last)].bucket;
}

typedef struct Spread {
    double count, mean, squares;
} Spread;

static void spread_add(Spread *spread, double count, double mean, double squares)
{
    double apart = mean - spread->mean, before = spread->count;

    spread->count += count;
    spread->mean += apart * (count / spread->count);
    spread->squares += squares + apart * apart * (before * count / spread->count);
}

void experiment_standardise(Experiment *experiment, TimestampTz until)
{
    Snapshots *snapshots = experiment->snapshots;
    Size width = snapshots->sensors.count, cells = width * snapshots->places.count;
    Spread *own = budget_array(Spread, cells + width, "each place's sensors"),
           *pooled = own + cells;
    const TelemetrySnapshot *snapshot;

    snapshots_rewind(snapshots);
    while ((snapshot = snapshots_next(snapshots)) != NULL && snapshot->bucket < until)
        for (Size i = 0; !snapshot->abnormal && i < width; i++)
            if (fabs(snapshot->readings[i]) < LARGEST_READING)
                spread_add(&own[snapshot->place * width + i], 1, snapshot->readings[i], 0);
    for (Size i = 0; i < cells; i++)
        if (own[i].count > 0)
            spread_add(&pooled[i % width], own[i].count, own[i].mean, own[i].squares);

    experiment->centre = budget_array(double, cells, "each place's sensors");
    experiment->scale = budget_array(double, cells, "each place's sensors");
    for (Size i = 0; i < cells; i++) {
        const Spread *spread = own[i].count > 1 ? &own[i] : &pooled[i % width];
        experiment->centre[i] = spread->mean;
        experiment->scale[i] =
            spread->count > 1 ? 1 / (sqrt(spread->squares / spread->count) + 1 / LARGEST_READING)
                              : 0;
    }
    pfree(own);
}

/* In a table of a timestamp, a place and a double precision column for each sensor. */
static int64 row_bytes(const char *place, int sensors)
{
    return sizeof(ItemIdData) + MAXALIGN(SizeofHeapTupleHeader) + sizeof(TimestampTz) +
           MAXALIGN(VARHDRSZ_SHORT + strlen(place)) + sensors * sizeof(double);
}

Savings measure_savings(const Experiment *experiment, const Filter *filter, const bool *keep,
                        Period period)
{
    const Snapshots *snapshots = experiment->snapshots;
    double rows[2] = {0, 0}, abnormal[2] = {0, 0}; /* all, and kept */
    Savings savings = {.fsr = (double)filter->kept.count / snapshots->sensors.count};

    for (int64 i = 0; i < experiment->count; i++) {
        const Instance *instance = &experiment->instances[i];
        const char *place = snapshots->places.items[instance->place];

        if (instance->bucket < period.since || instance->bucket >= period.until)
            continue;
        rows[0]++;
        rows[1] += keep[i];
        abnormal[0] += instance->abnormal;
        abnormal[1] += instance->abnormal && keep[i];
        savings.raw_bytes += row_bytes(place, snapshots->sensors.count);
        savings.bytes += keep[i] ? row_bytes(place, filter->kept.count) : 0;
    }
    savings.isr = rows[1] / rows[0];
    savings.space_savings = 1 - savings.isr * savings.fsr;
    savings.time_preservation = abnormal[1] / abnormal[0];
    return savings;
}
