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

/* False if there was only one class. */
static bool fit_horizon(Fit *fit, const Task *task, FeatureSet set, int methods, int horizon,
                        Period period)
{
    const Settings *settings = task->settings;
    Learners *learners = &fit->by_horizon[horizon];
    MemoryContext scratch = scratch_context();
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    Samples samples = draw_samples(task, &fit->encoding, set, horizon, period);

    MemoryContextSwitchTo(caller);
    if (samples.count == 0)
        methods = 0;
    for_each_method (method, methods & NETWORK_METHODS)
        learners->networks[method] = network_train(&samples, window_of(&fit->encoding, method),
                                                   &settings->networks[family_of(method)]);
    if (methods & method_bit(METHOD_BOOSTING))
        learners->booster = booster_train(&samples, 0, &settings->boosting, settings->seed);
    if (methods & method_bit(METHOD_SVM))
        learners->svm = svm_fit(&samples, 0, &settings->svm);
    MemoryContextDelete(scratch);
    return samples.count > 0;
}

static void borrow(Learners *learners, const Learners *primary, int methods)
{
    for_each_method (method, methods)
        learners->networks[method] = primary->networks[method];
    if (methods & method_bit(METHOD_BOOSTING))
        learners->booster = primary->booster;
    if (methods & method_bit(METHOD_SVM))
        learners->svm = primary->svm;
}

static void fit_set(Fit *fit, const Task *task, FeatureSet set, int methods, Period period)
{
    int primary = task->settings->primary;

    if (!fit_horizon(fit, task, set, methods, primary, period))
        return;
    for (int horizon = 0; horizon < task->settings->horizon_count; horizon++)
        if (horizon != primary && !fit_horizon(fit, task, set, methods, horizon, period))
            borrow(&fit->by_horizon[horizon], &fit->by_horizon[primary], methods);
    fit->methods |= methods;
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
    for (int horizon = 0; horizon < settings->horizon_count; horizon++)
        for_each_method (method, fit->methods) {
            Learners *learners = &fit->by_horizon[horizon];
            int width = feature_width(settings, &fit->encoding, set_of(method));

            if (method_bit(method) & NETWORK_METHODS)
                network_transfer(codec, &learners->networks[method], width,
                                 window_of(&fit->encoding, method), 2);
            else if (method == METHOD_BOOSTING)
                booster_transfer(codec, &learners->booster, width);
            else if (method == METHOD_SVM)
                svm_transfer(codec, &learners->svm, width);
        }
}

typedef struct Batch {
    int count;
    int width;
    float *inputs;
    Point points[BATCH_SIZE];
    Scores scores[BATCH_SIZE];
    float outputs[BATCH_SIZE];
    float probabilities[BATCH_SIZE][2];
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

static void score_batch(const Settings *settings, const Fit *fit, Method method, int horizon,
                        Batch *batch)
{
    const Learners *learners = &fit->by_horizon[horizon];

    if (method_bit(method) & NETWORK_METHODS) {
        network_predict(learners->networks[method], batch->inputs, batch->count,
                        (float *)batch->probabilities);
        for (int i = 0; i < batch->count; i++)
            cumulative_log_odds(batch->probabilities[i], 2, &batch->outputs[i]);
    } else if (method == METHOD_BOOSTING) {
        booster_predict(learners->booster, batch->inputs, batch->count, batch->outputs);
    } else if (method == METHOD_SVM) {
        svm_score(learners->svm, batch->inputs, batch->count, batch->outputs);
    } else {
        for (int i = 0; i < batch->count; i++)
            batch->outputs[i] =
                plain_score(settings, fit, method, batch->inputs + (Size)i * batch->width,
                            &batch->scores[i], horizon);
    }
    for (int i = 0; i < batch->count; i++)
        batch->scores[i].of[method][horizon] = batch->outputs[i];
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
            for (int horizon = 0; horizon < task->settings->horizon_count; horizon++)
                score_batch(task->settings, fit, method, horizon, batch);
        MemoryContextSwitchTo(caller);
        for (int i = 0; i < batch->count; i++)
            scoring->receive(&batch->points[i], &batch->scores[i], scoring->state);
        MemoryContextSwitchTo(scratch);
        job_progress("scoring", period_fraction(scoring->period, batch->points[0].ts));
    }
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
}
