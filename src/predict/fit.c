#include "postgres.h"

#include "base/job.h"
#include "learn/calibration.h"
#include "predict/counts.h"
#include "predict/fit.h"
#include "predict/sampling.h"

#define BATCH_SIZE 128

static int window_of(const Encoding *encoding, Method method)
{
    return method == METHOD_CNN ? encoding->windows.width : 0;
}

static void fit_set(Fit *fit, const Task *task, FeatureSet set, int methods, Period period)
{
    const Settings *settings = task->settings;
    MemoryContext scratch = scratch_context();
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    Sampling sampling = draw_samples(task, &fit->encoding, set, period);

    MemoryContextSwitchTo(caller);
    if (sampling.samples.count == 0) {
        fit->lacks_negatives = sampling.positives > 0;
        methods = 0;
    }
    for_each_method (method, methods & NETWORK_METHODS)
        fit->networks[method] = network_train(&sampling.samples, window_of(&fit->encoding, method),
                                              &settings->networks[family_of(method)]);
    if (methods & method_bit(METHOD_BOOSTING))
        for (int horizon = 0; horizon < settings->horizon_count; horizon++)
            fit->boosters[horizon] =
                booster_train(&sampling.samples, horizon, &settings->boosting, settings->seed);
    if (methods & method_bit(METHOD_SVM))
        for (int horizon = 0; horizon < settings->horizon_count; horizon++)
            fit->svms[horizon] = svm_fit(&sampling.samples, horizon, &settings->svm);
    fit->methods |= methods;
    MemoryContextDelete(scratch);
}

Fit *fit_methods(const Task *task, int methods, Period period)
{
    Fit *fit = palloc0(sizeof(Fit));
    int learned = with_parts(methods) & ~BASELINE_METHODS;

    fit->methods = BASELINE_METHODS;
    fit->encoding = encoding_choose(task, methods, period);
    for (FeatureSet set = 0; set < FEATURE_SETS; set++)
        if (learned & methods_of(set))
            fit_set(fit, task, set, learned & methods_of(set), period);
    return fit;
}

void fit_transfer(Codec *codec, Fit *fit, const Settings *settings, int methods)
{
    fit->methods = with_parts(methods) | BASELINE_METHODS;
    encoding_transfer(codec, &fit->encoding);
    for (FeatureSet set = 0; set < FEATURE_SETS; set++) {
        int width = feature_width(settings, &fit->encoding, set);
        int stored = fit->methods & methods_of(set);

        for_each_method (method, stored & NETWORK_METHODS)
            network_transfer(codec, &fit->networks[method], width,
                             window_of(&fit->encoding, method), settings->horizon_count + 1);
        if (stored & method_bit(METHOD_BOOSTING))
            for (int horizon = 0; horizon < settings->horizon_count; horizon++)
                booster_transfer(codec, &fit->boosters[horizon], width);
        if (stored & method_bit(METHOD_SVM))
            for (int horizon = 0; horizon < settings->horizon_count; horizon++)
                svm_transfer(codec, &fit->svms[horizon], width);
    }
}

typedef struct Batch {
    int count;
    int width;
    float *inputs;
    Point points[BATCH_SIZE];
    Scores scores[BATCH_SIZE];
    float outputs[BATCH_SIZE * MAX_CLASSES];
} Batch;

static float plain_score(const Settings *settings, const Fit *fit, Method method,
                         const float *inputs, const Scores *parts, int horizon)
{
    if (method == METHOD_RECENT_FAILURE)
        return recent_failure_score(settings, &fit->encoding.kinds, inputs);
    if (method == METHOD_EVENT_COUNT)
        return event_count_score(settings, &fit->encoding.kinds, inputs);
    return parts->of[METHOD_BOOSTING][horizon] / 2 +
           (parts->of[METHOD_LOGISTIC][horizon] + parts->of[METHOD_MLP][horizon]) / 4;
}

static void score_batch(const Settings *settings, const Fit *fit, Method method, Batch *batch)
{
    int classes = settings->horizon_count + 1;

    if (method_bit(method) & NETWORK_METHODS) {
        network_predict(fit->networks[method], batch->inputs, batch->count, batch->outputs);
        for (int i = 0; i < batch->count; i++)
            cumulative_log_odds(batch->outputs + (Size)i * classes, classes,
                                batch->scores[i].of[method]);
        return;
    }
    for (int horizon = 0; horizon < settings->horizon_count; horizon++) {
        if (method == METHOD_BOOSTING)
            booster_predict(fit->boosters[horizon], batch->inputs, batch->count, batch->outputs);
        if (method == METHOD_SVM)
            svm_score(fit->svms[horizon], batch->inputs, batch->count, batch->outputs);
        for (int i = 0; i < batch->count; i++)
            batch->scores[i].of[method][horizon] =
                method == METHOD_BOOSTING || method == METHOD_SVM
                    ? batch->outputs[i]
                    : plain_score(settings, fit, method, batch->inputs + (Size)i * batch->width,
                                  &batch->scores[i], horizon);
    }
}

static bool fill_batch(Batch *batch, Features *features, bool with_storms)
{
    batch->count = 0;
    while (batch->count < BATCH_SIZE && features_next(features)) {
        if (features->point.in_storm && !with_storms)
            continue;
        features_fill(features, batch->inputs + (Size)batch->count * batch->width);
        batch->points[batch->count++] = features->point;
    }
    return batch->count > 0;
}

void score_moments(const Task *task, const Scoring *scoring)
{
    const Fit *fit = scoring->fit;
    int methods = with_parts(scoring->methods) & methods_of(scoring->set);

    if (methods == 0)
        return;
    MemoryContext scratch = scratch_context();
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    Features *features = features_open(task, &fit->encoding, scoring->set, false, scoring->period);
    Batch *batch = palloc(sizeof(Batch));

    batch->width = feature_width(task->settings, &fit->encoding, scoring->set);
    batch->inputs = budget_array(float, (Size)BATCH_SIZE * batch->width, "features");
    while (fill_batch(batch, features, scoring->with_storms)) {
        for_each_method (method, methods)
            score_batch(task->settings, fit, method, batch);
        MemoryContextSwitchTo(caller);
        for (int i = 0; i < batch->count; i++)
            scoring->receive(&batch->points[i], &batch->scores[i], scoring->state);
        MemoryContextSwitchTo(scratch);
        job_progress("scoring", period_fraction(scoring->period, batch->points[0].ts));
    }
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
}
