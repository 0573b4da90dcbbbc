/* Prediction accuracy: the F-measure of a classifier that tells a lead time ahead who is abnormal.
 */
#include "postgres.h"

#include <math.h>

#include "common/pg_prng.h"
#include "portability/instr_time.h"
#include "utils/memutils.h"

#include "base/job.h"
#include "base/memory.h"
#include "filter/experiment.h"
#include "learn/metrics.h"
#include "learn/network.h"

#define WHAT "training samples"
#define MAX_INPUT 10

/* Classes, as a network orders them. */
enum {
    POSITIVE,
    NEGATIVE,
    UNUSED
};

const char *const CLASSIFIER_NAMES[] = {"svm", "logistic", "mlp", NULL};

typedef struct Subset {
    const Filter *filter; /* or NULL for every sensor */
    const bool *keep;     /* or NULL for every snapshot */
    Period period;
} Subset;

/* A snapshot whose outcome lies past the period's end belongs to neither side of the split. */
static int class_of(const Experiment *experiment, const Subset *subset, int64 i)
{
    const Instance *instance = &experiment->instances[i];

    if (instance->ahead < 0 || instance->bucket < subset->period.since ||
        experiment->instances[instance->ahead].bucket >= subset->period.until ||
        (subset->keep != NULL && !subset->keep[i]))
        return UNUSED;
    return experiment->instances[instance->ahead].abnormal ? POSITIVE : NEGATIVE;
}

/* Past the limit, each class is thinned evenly, and the weights make up for it. */
static Samples gather(const Experiment *experiment, const Subset *subset)
{
    Snapshots *snapshots = experiment->snapshots;
    int width = subset->filter != NULL ? subset->filter->kept.count : snapshots->sensors.count;
    int64 affordable = (int64)(budget_remaining() / 3 / (width * sizeof(float) + 32));
    int64 limit = Max(Min(experiment->max_samples, affordable), 2);
    int64 sizes[3] = {0}, wanted[2], seen[2] = {0}, taken[2] = {0};

    for (int64 i = 0; i < experiment->count; i++)
        sizes[class_of(experiment, subset, i)]++;
    wanted[POSITIVE] = Min(sizes[POSITIVE], Max(limit / 2, limit - sizes[NEGATIVE]));
    wanted[NEGATIVE] = Min(sizes[NEGATIVE], limit - wanted[POSITIVE]);

    int64 count = wanted[POSITIVE] + wanted[NEGATIVE];
    Samples samples = {.width = width,
                       .classes = 2,
                       .inputs = budget_array(float, count *width, WHAT),
                       .labels = budget_array(uint8, count, WHAT),
                       .weights = budget_array(float, count, WHAT)};
    pg_prng_state random;

    pg_prng_seed(&random, experiment->svm.seed);
    snapshots_rewind(snapshots);
    for (int64 i = 0; samples.count < count; i++) {
        const TelemetrySnapshot *snapshot = snapshots_next(snapshots);
        int class = class_of(experiment, subset, i);

        if (class == UNUSED ||
            (int64)pg_prng_uint64_range(&random, 0, sizes[class] - ++seen[class]) >=
                wanted[class] - taken[class])
            continue;
        taken[class]++;
        for (int j = 0; j < width; j++) {
            double value = standardised(experiment, snapshot,
                                        subset->filter != NULL ? subset->filter->kept_slots[j] : j);
            samples.inputs[samples.count * width + j] =
                (float)Max(Min(value, MAX_INPUT), -MAX_INPUT);
        }
        samples.labels[samples.count] = class;
        samples.weights[samples.count++] = (float)sizes[class] / (float)wanted[class];
    }
    return samples;
}

typedef struct Trained {
    Svm *svm;
    Network *network;
} Trained;

/* The weight of one row of each class. */
static void class_weights(const Samples *samples, double *weights)
{
    weights[POSITIVE] = weights[NEGATIVE] = 0;
    for (int64 i = 0; i < samples->count; i++)
        weights[samples->labels[i]] = samples->weights[i];
}

static Ranked *rank_samples(Trained trained, const Samples *samples)
{
    float *scores = budget_array(float, 2 * samples->count, WHAT);
    Ranked *rows = budget_array(Ranked, samples->count, WHAT);

    if (trained.svm != NULL)
        svm_score(trained.svm, samples->inputs, samples->count, scores);
    else
        network_predict(trained.network, samples->inputs, samples->count, scores);
    for (int64 i = 0; i < samples->count; i++)
        rows[i] =
            (Ranked){.score = trained.svm != NULL ? scores[i]
                                                  : logf(scores[2 * i]) - logf(scores[2 * i + 1]),
                     .positive = samples->labels[i] == POSITIVE};
    ranked_sort(rows, samples->count);
    return rows;
}

static double weighted_f(const Confusion *confusion, const double *weights)
{
    double found = 2 * weights[POSITIVE] * (double)confusion->true_positives;

    return found / (found + weights[NEGATIVE] * (double)confusion->false_positives +
                    weights[POSITIVE] * (double)confusion->false_negatives);
}

static float best_threshold(const Ranked *rows, int64 count, const double *weights)
{
    CurvePoint point = curve_start(rows, count);
    float threshold = INFINITY;
    double best = 0;

    while (curve_step(&point))
        if (weighted_f(&point.confusion, weights) > best) {
            best = weighted_f(&point.confusion, weights);
            threshold = point.threshold;
        }
    return threshold;
}

static double train_and_score(const Experiment *experiment, Classifier classifier,
                              const Samples *training, const Samples *scored)
{
    double weights[2], scored_weights[2];
    Trained trained = {0};
    Confusion confusion = {0};

    class_weights(training, weights);
    class_weights(scored, scored_weights);
    if (scored_weights[POSITIVE] == 0)
        return NAN;
    if (weights[POSITIVE] == 0 || weights[NEGATIVE] == 0)
        return 0;
    if (classifier == CLASSIFIER_SVM)
        trained.svm = svm_fit(training, POSITIVE, &experiment->svm);
    else {
        NetworkSettings settings =
            network_settings(classifier == CLASSIFIER_MLP ? NETWORK_MLP : NETWORK_LOGISTIC, NULL,
                             experiment->svm.seed);
        trained.network = network_train(training, 0, &settings);
    }

    float threshold = best_threshold(rank_samples(trained, training), training->count, weights);
    Ranked *rows = rank_samples(trained, scored);
    for (int64 i = 0; i < scored->count; i++)
        confusion_add(&confusion, rows[i].score >= threshold, rows[i].positive);
    return weighted_f(&confusion, scored_weights);
}

Accuracy measure_accuracy(const Experiment *experiment, Classifier classifier, const Filter *filter,
                          const bool *keep, TimestampTz train_until, Period scored)
{
    MemoryContext scratch = scratch_context();
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    Samples training = gather(experiment, &(Subset){filter, keep, {DT_NOBEGIN, train_until}});
    Samples later = gather(experiment, &(Subset){filter, NULL, scored});
    instr_time started, taken;

    INSTR_TIME_SET_CURRENT(started);

    double f = train_and_score(experiment, classifier, &training, &later);
    INSTR_TIME_SET_CURRENT(taken);
    INSTR_TIME_SUBTRACT(taken, started);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    return (Accuracy){f, INSTR_TIME_GET_DOUBLE(taken)};
}
