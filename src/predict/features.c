#include "postgres.h"

#include "base/job.h"
#include "predict/counts.h"
#include "predict/features.h"
#include "predict/sensor_inputs.h"

/* A window closed by the clock needs time to gather events. */
#define WINDOW_TICKS_PER_HORIZON 4

int methods_of(FeatureSet set)
{
    static const int methods[FEATURE_SETS] = {[FEATURES_BY_SPAN] =
                                                  BASELINE_METHODS | SENSOR_METHODS,
                                              [FEATURES_BY_PERIOD] = method_bit(METHOD_PERIOD),
                                              [FEATURES_BY_WINDOW] = method_bit(METHOD_CNN)};

    return methods[set];
}

FeatureSet set_of(Method method)
{
    FeatureSet set = 0;

    while (set < FEATURE_SETS - 1 && !(methods_of(set) & method_bit(method)))
        set++;
    return set;
}

Encoding encoding_choose(const Task *task, int methods, Period period)
{
    bool by_window = methods & methods_of(FEATURES_BY_WINDOW);
    bool by_kind = methods & ~(BASELINE_METHODS | methods_of(FEATURES_BY_WINDOW));

    return (Encoding){
        .kinds = by_kind ? choose_kinds(task, period) : empty_vocabulary(),
        .windows = {task->settings->training_windows.n_event,
                    by_window ? choose_pairs(task, period) : dictionary_create("kinds of event")}};
}

void encoding_transfer(Codec *codec, Encoding *encoding)
{
    vocabulary_transfer(codec, &encoding->kinds);
    window_encoding_transfer(codec, &encoding->windows);
}

static CountLayout layout_of(FeatureSet set)
{
    return set == FEATURES_BY_PERIOD ? COUNTS_BY_PERIOD : COUNTS_BY_SPAN;
}

static int sensor_width(const Settings *settings, FeatureSet set)
{
    return set == FEATURES_BY_SPAN ? sensor_input_count(settings) : 0;
}

int feature_width(const Settings *settings, const Encoding *encoding, FeatureSet set)
{
    return set == FEATURES_BY_WINDOW ? window_input_count(&encoding->windows)
                                     : counts_width(settings, &encoding->kinds, layout_of(set)) +
                                           sensor_width(settings, set);
}

int64 feature_reach(const Settings *settings, FeatureSet set)
{
    /* Whether a row waits for its moment depends on the row before it. */
    return Max(counts_reach(settings, layout_of(set)), 2 * settings->pace);
}

bool *doubtful_features(const Settings *settings, const Encoding *encoding, FeatureSet set)
{
    int width = feature_width(settings, encoding, set);
    bool *doubtful = palloc0(width * sizeof(bool));

    for (int i = 0; i < width - sensor_width(settings, set) && set != FEATURES_BY_WINDOW; i++)
        doubtful[i] = counts_is_particular(settings, &encoding->kinds, layout_of(set), i);
    return doubtful;
}

Features *features_open(const Task *task, const Encoding *encoding, FeatureSet set, bool training,
                        Period period)
{
    const Settings *settings = task->settings;
    Features *features = palloc(sizeof(Features));
    Schedule schedule = {
        .clock = task->clock.tick, .patience = task->clock.patience, .gap = settings->gap};

    *features = (Features){.task = task,
                           .encoding = encoding,
                           .set = set,
                           .training = training,
                           .period = period,
                           .windows = settings->training_windows,
                           .lookahead = lookahead_start(task)};
    if (set == FEATURES_BY_SPAN) {
        schedule.pace = settings->pace;
    } else if (set == FEATURES_BY_PERIOD) {
        schedule.clock = primary_horizon(settings);
    } else {
        if (!training)
            features->windows.kind = settings->scoring_windows;
        if (settings->clock == 0 && schedule.clock > 0)
            schedule.clock =
                Max(schedule.clock, primary_horizon(settings) / WINDOW_TICKS_PER_HORIZON);
        schedule.windows = &features->windows;
        features->window_context = scratch_context();
    }
    features->schedule = schedule;
    return features;
}

bool features_next(Features *features)
{
    const Settings *settings = features->task->settings;
    const Moment *moment = &features->moment;

    if (features->timeline == NULL) {
        features->timeline =
            timeline_open(features->task->log, &features->schedule, features->period);
        if (features->marks != NULL)
            timeline_resume(features->timeline, features->marks);
    }
    if (!timeline_next(features->timeline, &features->moment))
        return false;

    int next = incident_after(&features->lookahead, moment->scope,
                              time_after(moment->ts, settings->min_lead));
    TimestampTz onset = onset_of(features->task, next);
    int label = 0;
    while (label < settings->horizon_count &&
           onset > time_after(moment->ts, settings->horizons[label]))
        label++;
    features->point = (Point){moment->ts, moment->scope, next, (uint8)label, moment->in_storm};
    return true;
}

WindowFeatures *features_window(Features *features)
{
    const EventLog *log = features->task->log;
    const Moment *moment = &features->moment;

    MemoryContextReset(features->window_context);
    MemoryContext caller = MemoryContextSwitchTo(features->window_context);
    int64 capacity = 0;
    WindowEvent *events = NULL;

    budget_reserve(events, capacity, moment->window_rows, "windows");
    for (int i = 0; i < moment->window_rows; i++) {
        const Event *row = &moment->window[i];
        events[i] = (WindowEvent){row->ts, &log->places[row->location], log->kinds[row->kind].pair,
                                  row->count};
    }
    WindowFeatures *window = window_features_build(
        events, moment->window_rows, features->windows.n_event, moment->ts, moment->last_failure);
    MemoryContextSwitchTo(caller);
    return window;
}

/* A learner ignores inputs that were constant in training, while the baselines still get them. */
static void add_sensor_inputs(Features *features, float *inputs)
{
    const Settings *settings = features->task->settings;
    int counts = counts_width(settings, &features->encoding->kinds, COUNTS_BY_SPAN);

    if (features->sensors == NULL) {
        snapshots_rewind(features->task->telemetry);
        features->sensors = sensor_inputs_open(features->task, NULL);
    }
    if (features->training && settings->sensors_alone)
        memset(inputs, 0, counts * sizeof(float));
    sensor_inputs_fill(features->sensors, features->moment.scope, features->moment.ts,
                       inputs + counts);
}

void features_fill(Features *features, float *inputs)
{
    if (features->set == FEATURES_BY_WINDOW) {
        window_inputs(&features->encoding->windows, features_window(features), inputs);
        return;
    }
    if (features->counts == NULL)
        features->counts = counts_open(features->task, &features->encoding->kinds,
                                       layout_of(features->set), features->moment.ts);
    counts_inputs(features->counts, features->moment.scope, features->moment.ts, inputs);
    if (sensor_width(features->task->settings, features->set) > 0)
        add_sensor_inputs(features, inputs);
}
