#include "postgres.h"

#include "predict/causes.h"
#include "predict/sensor_inputs.h"

#define WHAT "the causes of a risk"

Cause *cause_add(Causes *causes, CauseType type, int number)
{
    budget_reserve(causes->items, causes->capacity, causes->count + 1, WHAT);
    causes->items[causes->count] =
        (Cause){.type = type, .number = number, .latest = DT_NOBEGIN, .latest_onset = DT_NOBEGIN};
    return &causes->items[causes->count++];
}

/* The cause that a window's row belongs to, or NULL. A window tells only its pairs apart. */
static Cause *cause_of_row(const Features *features, const Causes *causes, const Event *row,
                           int *number)
{
    const Kind *kind = &features->task->log->kinds[row->kind];

    *number =
        (dictionary_find(features->encoding->windows.pairs, kind->pair) + 1) * SEVERITY_COUNT +
        (int)kind->severity;
    for (Cause *cause = causes->items; cause < causes->items + causes->count; cause++)
        if (cause->type == CAUSE_ROWS && cause->number == *number)
            return cause;
    return NULL;
}

static void find_in_window(const Features *features, const int *mined, Causes *causes)
{
    const Moment *moment = &causes->moment;

    if (moment->last_failure != DT_NOBEGIN)
        cause_add(causes, CAUSE_LAST_FAILURE, 0)->latest = moment->last_failure;
    for (const Event *row = moment->window; row < moment->window + moment->window_rows; row++) {
        int number;
        Cause *cause = cause_of_row(features, causes, row, &number);

        if (row->count == 0)
            continue;
        if (cause == NULL)
            cause = cause_add(causes, CAUSE_ROWS, number);
        cause_take_row(cause, row, mined);
        cause->events[0] += row->count;
    }
}

static void window_without(Features *features, const Causes *causes, float *inputs)
{
    const Moment *whole = &causes->moment;
    Event *rows = budget_array(Event, whole->window_rows, WHAT);

    features->moment = *whole;
    features->moment.window = rows;
    features->moment.window_rows = 0;
    if (whole->last_failure != DT_NOBEGIN && causes->items[0].is_left_out)
        features->moment.last_failure = DT_NOBEGIN;
    for (const Event *row = whole->window; row < whole->window + whole->window_rows; row++) {
        int number;
        const Cause *cause = cause_of_row(features, causes, row, &number);

        if (cause == NULL || !cause->is_left_out)
            rows[features->moment.window_rows++] = *row;
    }
    features_fill(features, inputs);
    pfree(rows);
}

static int inputs_of_cause(const Cause *cause)
{
    return cause->type == CAUSE_SENSOR ? INPUTS_PER_SENSOR : 1;
}

static void find_in_sensors(const Features *features, Causes *causes)
{
    const Settings *settings = features->task->settings;
    const Moment *moment = &causes->moment;
    int sensors = settings->snapshots.sensors.count;

    causes->sensors = budget_array(float, sensor_input_count(settings), WHAT);
    causes->calm_sensors = budget_array(float, sensor_input_count(settings), WHAT);
    sensor_inputs_fill(features->sensors, moment->scope, moment->ts, causes->sensors);
    sensor_inputs_calm(features->sensors, moment->scope, moment->ts, causes->calm_sensors);
    for (int sensor = 0; sensor <= sensors; sensor++) {
        Cause cause = {.type = sensor < sensors ? CAUSE_SENSOR : CAUSE_STALE_SENSORS};
        int first = sensor * INPUTS_PER_SENSOR;

        if (memcmp(causes->sensors + first, causes->calm_sensors + first,
                   inputs_of_cause(&cause) * sizeof(float)) != 0)
            cause_add(causes, cause.type, sensor);
    }
}

static void sensors_without(const Causes *causes, int count, float *inputs)
{
    memcpy(inputs, causes->sensors, count * sizeof(float));
    for (const Cause *cause = causes->items; cause < causes->items + causes->count; cause++) {
        int first = cause->number * INPUTS_PER_SENSOR;

        if (cause->is_left_out &&
            (cause->type == CAUSE_SENSOR || cause->type == CAUSE_STALE_SENSORS))
            memcpy(inputs + first, causes->calm_sensors + first,
                   inputs_of_cause(cause) * sizeof(float));
    }
}

void causes_find(Features *features, Causes *scopes, int count)
{
    const int *mined = mined_kinds(features->task->log, features->encoding->kinds.patterns).of_kind;

    if (features->set != FEATURES_BY_WINDOW)
        count_causes_find(features->counts, mined, scopes, count);
    for (Causes *causes = scopes; causes < scopes + count; causes++)
        if (features->set == FEATURES_BY_WINDOW)
            find_in_window(features, mined, causes);
        else if (features->sensors != NULL)
            find_in_sensors(features, causes);
}

void causes_inputs(Features *features, const Causes *causes, float *inputs)
{
    const Settings *settings = features->task->settings;
    int sensors = sensor_input_count(settings);

    if (features->set == FEATURES_BY_WINDOW) {
        window_without(features, causes, inputs);
        return;
    }
    count_causes_inputs(features->counts, causes, inputs);
    if (causes->sensors != NULL)
        sensors_without(causes, sensors,
                        inputs + feature_width(settings, features->encoding, features->set) -
                            sensors);
}
