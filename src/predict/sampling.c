#include "postgres.h"

#include "common/pg_prng.h"

#include "base/job.h"
#include "predict/sampling.h"

/* Negative moments with news in them are harder to judge than ticks, so each get their share. */
typedef enum Stratum {
    STRATUM_POSITIVE,
    STRATUM_NEWS,
    STRATUM_TICK,
    STRATA,
} Stratum;

#define NOT_SAMPLED STRATA
#define MIN_NOVELTY 0.25
#define MOMENTS_BETWEEN_REPORTS 4096

static Stratum stratum_of(const Features *features, int horizon)
{
    if (features->point.in_storm || !label_is_known(features->task->settings, &features->point,
                                                    horizon, features->period.until))
        return NOT_SAMPLED;
    if (point_is_positive(&features->point, horizon))
        return STRATUM_POSITIVE;
    return features->moment.on_clock ? STRATUM_TICK : STRATUM_NEWS;
}

/* Equal shares of the room; what a small stratum leaves goes to the others. */
static void share_room(const int64 *sizes, double room, double *rates)
{
    double low = 0;
    double high = room;

    for (int step = 0; step < 50; step++) {
        double share = (low + high) / 2;
        double taken = 0;
        for (int i = 0; i < STRATA; i++)
            taken += Min(share, (double)sizes[i]);
        *(taken > room ? &high : &low) = share;
    }
    for (int i = 0; i < STRATA; i++)
        rates[i] = Min(1, high / (double)Max(sizes[i], 1));
}

/* A flurry of moments says little more than one of them. */
static double novelty(const Features *features)
{
    double since_previous = (double)elapsed(features->moment.previous, features->moment.ts);

    return Max(MIN_NOVELTY, Min(1, since_previous / (double)features->task->clock.tick));
}

static void scale_weights(Samples *samples, double incidents)
{
    double positive = 0;

    for (int64 i = 0; i < samples->count; i++)
        positive += samples->labels[i] == 0 ? samples->weights[i] : 0;
    for (int64 i = 0; i < samples->count; i++)
        samples->weights[i] *= (float)(incidents / positive);
}

static void count_strata(const Task *task, const Encoding *encoding, FeatureSet set, int horizon,
                         Period period, int64 *sizes)
{
    MemoryContext scratch = scratch_context();
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    Features *features = features_open(task, encoding, set, true, period);

    for (int64 seen = 0; features_next(features); seen++) {
        sizes[stratum_of(features, horizon)]++;
        if (seen % MOMENTS_BETWEEN_REPORTS == 0)
            job_progress("counting moments", period_fraction(period, features->point.ts));
    }
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
}

Samples draw_samples(const Task *task, const Encoding *encoding, FeatureSet set, int horizon,
                     Period period)
{
    const Settings *settings = task->settings;
    const char *what = "training samples";
    int64 sizes[STRATA + 1] = {0};
    double rates[STRATA];

    count_strata(task, encoding, set, horizon, period, sizes);
    int64 negatives = sizes[STRATUM_NEWS] + sizes[STRATUM_TICK];
    Samples *samples = palloc0(sizeof(Samples));
    if (sizes[STRATUM_POSITIVE] == 0 || negatives == 0)
        return *samples;

    int64 room = Min(settings->max_samples, sizes[STRATUM_POSITIVE] + negatives);
    int64 capacity = room + STRATA;
    samples->width = feature_width(settings, encoding, set);
    samples->classes = 2;
    samples->inputs = budget_array(float, capacity * samples->width, what);
    samples->labels = budget_array(uint8, capacity, what);
    samples->weights = budget_array(float, capacity, what);
    samples->doubtful = doubtful_features(settings, encoding, set);
    share_room(sizes, (double)room, rates);

    /* Each stratum is cut into runs of 1 / rate moments, and gives one from each at random. */
    Features *features = features_open(task, encoding, set, true, period);
    int64 seen[STRATA] = {0};
    int64 drawn[STRATA] = {0};
    double offsets[STRATA] = {0};
    pg_prng_state random;
    pg_prng_seed(&random, settings->seed);
    while (features_next(features) && samples->count < capacity) {
        Stratum stratum = stratum_of(features, horizon);
        if (stratum == NOT_SAMPLED ||
            (double)++seen[stratum] * rates[stratum] <= (double)drawn[stratum] + offsets[stratum])
            continue;
        drawn[stratum]++;
        offsets[stratum] = pg_prng_double(&random);

        features_fill(features, samples->inputs + samples->count * samples->width);
        samples->labels[samples->count] = stratum != STRATUM_POSITIVE;
        samples->weights[samples->count++] = (float)(novelty(features) / rates[stratum]);
        job_progress("drawing samples", (double)samples->count / (double)capacity);
    }
    scale_weights(samples, incidents_within(task, period));
    return *samples;
}
