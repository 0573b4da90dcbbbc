#include "postgres.h"

#include "base/job.h"
#include "predict/counts.h"
#include "predict/fit.h"
#include "predict/sampling.h"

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

InputBatch *input_batch_create(const Features *features)
{
    InputBatch *batch = palloc(sizeof(InputBatch));

    batch->count = 0;
    batch->width = feature_width(features->task->settings, features->encoding, features->set);
    batch->inputs = budget_array(float, (Size)BATCH_SIZE * batch->width, "features");
    return batch;
}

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

static void score_method(const Settings *settings, const Fit *fit, Method method, int horizon,
                         InputBatch *batch)
{
    const Learners *learners = &fit->by_horizon[horizon];
    float outputs[BATCH_SIZE];

    if (method_bit(method) & NETWORK_METHODS) {
        network_log_odds(learners->networks[method], batch->inputs, batch->count, outputs);
    } else if (method == METHOD_BOOSTING) {
        booster_predict(learners->booster, batch->inputs, batch->count, outputs);
    } else if (method == METHOD_SVM) {
        svm_score(learners->svm, batch->inputs, batch->count, outputs);
    } else {
        for (int i = 0; i < batch->count; i++)
            outputs[i] = plain_score(settings, fit, method, batch->inputs + (Size)i * batch->width,
                                     &batch->scores[i], horizon);
    }
    for (int i = 0; i < batch->count; i++)
        batch->scores[i].of[method][horizon] = outputs[i];
}

void input_batch_score(InputBatch *batch, const Settings *settings, const Fit *fit, int methods,
                       int horizon)
{
    for_each_method (method, with_parts(methods))
        for (int each = 0; each < settings->horizon_count; each++)
            if (horizon == ALL_HORIZONS || horizon == each)
                score_method(settings, fit, method, each, batch);
}

static bool fill_batch(InputBatch *batch, Point *points, Features *features, bool with_storms)
{
    batch->count = 0;
    while (batch->count < BATCH_SIZE && features_next(features)) {
        if (features->point.in_storm && !with_storms)
            continue;
        points[batch->count] = features->point;
        features_fill(features, input_batch_add(batch));
    }
    return batch->count > 0;
}

/* "caller" is the context for "receive". */
static void score_all(Features *features, const Scoring *scoring, MemoryContext caller)
{
    InputBatch *batch = input_batch_create(features);
    Point points[BATCH_SIZE];

    while (fill_batch(batch, points, features, scoring->with_storms)) {
        input_batch_score(batch, features->task->settings, scoring->fit,
                          scoring->methods & methods_of(scoring->set), ALL_HORIZONS);

        MemoryContext own = MemoryContextSwitchTo(caller);
        for (int i = 0; i < batch->count; i++)
            scoring->receive(&points[i], &batch->scores[i], scoring->state);
        MemoryContextSwitchTo(own);
        job_progress("scoring", period_fraction(scoring->period, points[0].ts));
    }
}

void score_features(Features *features, const Scoring *scoring)
{
    score_all(features, scoring, CurrentMemoryContext);
}

void score_moments(const Task *task, const Scoring *scoring)
{
    if ((scoring->methods & methods_of(scoring->set)) == 0)
        return;

    MemoryContext scratch = scratch_context();
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    score_all(features_open(task, &scoring->fit->encoding, scoring->set, false, scoring->period),
              scoring, caller);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
}
