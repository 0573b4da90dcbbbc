/*
 * Time is cut into blocks of a few horizons. A reading's change is measured against its place's
 * mean and spread in the block before, so an input depends on two blocks of rows and no others.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "base/errors.h"
#include "predict/sensor_inputs.h"

#define WHAT "each place's sensors"
#define HORIZONS_PER_BLOCK 24
#define MAX_LEVEL 1e15
#define MAX_CHANGE 10

/* For each sensor, over the places. */
enum {
    HIGHEST,
    LOWEST,
    LARGEST_RISE,
    LARGEST_FALL,
};

typedef struct Series {
    TimestampTz time; /* of the latest reading */
    double value;
    TimestampTz block;
    double count, mean, squares; /* in that block */
    double usual, scale;         /* from the block before it; the scale is 0 if that had none */
} Series;

struct SensorInputs {
    const Task *task;
    int64 block_length;
    Series *series;      /* places x sensors */
    int *first_in_scope; /* a place, or -1 */
    int *next_in_scope;
    const TelemetrySnapshot *ahead;
};

/* -1 for a place that has only stray rows, and no event in its scope. */
static int scope_of_place(const Task *task, int place)
{
    Span location = span_trim(span_of(task->telemetry->places.items[place]));

    return dictionary_find(task->log->scopes, location_scope(location, task->settings->per));
}

void require_watched_incidents(const Task *task)
{
    for (int place = 0; place < task->telemetry->places.count; place++) {
        int scope = scope_of_place(task, place);
        if (task->incidents.count == 0 ||
            (scope >= 0 && task->incidents.first_in_scope[scope] != NO_INCIDENT))
            return;
    }
    refuse(ERRCODE_NO_DATA_FOUND,
           errmsg("no place in %s lies in a scope that has an incident",
                  task->telemetry->relations.items[0]),
           errdetail("One of its places is \"%s\".", task->telemetry->places.items[0]),
           errhint("Name places as the events do, or use a coarser per."));
}

int sensor_input_count(const Settings *settings)
{
    int sensors = settings->snapshots.sensors.count;

    return sensors > 0 ? INPUTS_PER_SENSOR * sensors + 1 : 0;
}

TimestampTz sensor_history_start(const Settings *settings, TimestampTz ts)
{
    int64 block = HORIZONS_PER_BLOCK * primary_horizon(settings);
    TimestampTz fresh_since = time_before(ts, primary_horizon(settings));

    /* A counter's first rate needs the reading before it. */
    return fresh_since == DT_NOBEGIN
               ? DT_NOBEGIN
               : time_before(bucket_start(fresh_since, block),
                             settings->snapshots.counters.count > 0 ? 2 * block : block);
}

static void transfer_series(SensorInputs *sensors, const Carry *carry)
{
    Size width = sensors->task->telemetry->sensors.count;
    Codec *codec = carry->codec;

    for (Size i = 0; i < carry->count * width; i++) {
        Series *series = &sensors->series[carry->places[i / width] * width + i % width];

        carry_time(carry, &series->time);
        if (series->time == DT_NOBEGIN)
            continue;
        series->block = bucket_start(series->time, sensors->block_length);
        codec_double(codec, &series->value, -MAX_LEVEL, MAX_LEVEL);
        codec_double(codec, &series->count, 1, MAX_LEVEL);
        codec_double(codec, &series->mean, -2 * MAX_LEVEL, 2 * MAX_LEVEL);
        codec_double(codec, &series->squares, 0, DBL_MAX);
        codec_double(codec, &series->usual, -2 * MAX_LEVEL, 2 * MAX_LEVEL);
        codec_double(codec, &series->scale, 0, 2 * MAX_LEVEL);
    }
}

SensorInputs *sensor_inputs_open(const Task *task, const Carry *from)
{
    Snapshots *telemetry = task->telemetry;
    Size cells = (Size)telemetry->places.count * telemetry->sensors.count;
    SensorInputs *sensors = palloc(sizeof(SensorInputs));

    *sensors =
        (SensorInputs){.task = task,
                       .block_length = HORIZONS_PER_BLOCK * primary_horizon(task->settings),
                       .series = budget_array(Series, cells, WHAT),
                       .first_in_scope = budget_array(int, quiet_scope(task) + 1, "scopes"),
                       .next_in_scope = budget_array(int, telemetry->places.count, "places")};
    for (Size i = 0; i < cells; i++)
        sensors->series[i].time = sensors->series[i].block = DT_NOBEGIN;
    for (int scope = 0; scope <= quiet_scope(task); scope++)
        sensors->first_in_scope[scope] = -1;
    for (int place = 0; place < telemetry->places.count; place++) {
        int scope = scope_of_place(task, place);
        if (scope < 0)
            continue;
        sensors->next_in_scope[place] = sensors->first_in_scope[scope];
        sensors->first_in_scope[scope] = place;
    }
    if (from != NULL)
        transfer_series(sensors, from);
    sensors->ahead = snapshots_next(telemetry);
    return sensors;
}

static void take_snapshot(SensorInputs *sensors, const TelemetrySnapshot *snapshot)
{
    int width = sensors->task->telemetry->sensors.count;
    Series *series = sensors->series + (Size)snapshot->place * width;
    TimestampTz block = bucket_start(snapshot->time, sensors->block_length);

    for (int i = 0; i < width; i++, series++) {
        if (isnan(snapshot->readings[i]))
            continue;
        if (series->block != block) {
            bool follows = series->block == block - sensors->block_length && series->count > 1;
            *series = (Series){
                .block = block,
                .usual = series->mean,
                .scale = follows ? 1 / (sqrt(series->squares / series->count) + 1 / MAX_LEVEL) : 0};
        }
        series->time = snapshot->time;
        series->value = Max(Min(snapshot->readings[i], MAX_LEVEL), -MAX_LEVEL);

        double apart = series->value - series->mean;
        series->mean += apart / ++series->count;
        series->squares += apart * (series->value - series->mean);
    }
}

static void take_snapshots(SensorInputs *sensors, TimestampTz ts)
{
    for (; sensors->ahead != NULL && sensors->ahead->time <= ts;
         sensors->ahead = snapshots_next(sensors->task->telemetry))
        take_snapshot(sensors, sensors->ahead);
}

void sensor_inputs_carry(SensorInputs *sensors, Carry *to)
{
    take_snapshots(sensors, DT_NOEND);
    snapshots_carry(sensors->task->telemetry, to);
    transfer_series(sensors, to);
}

/* In standard deviations of the block before; 0 for a stale reading. */
static inline float change_of(const Series *series, TimestampTz fresh_since)
{
    return series->time >= fresh_since ? (float)((series->value - series->usual) * series->scale)
                                       : 0;
}

static inline void fill(const SensorInputs *sensors, int scope, TimestampTz ts, bool is_calm,
                        float *inputs)
{
    const Task *task = sensors->task;
    int width = task->telemetry->sensors.count;
    TimestampTz fresh_since = ts - primary_horizon(task->settings);
    TimestampTz known_since = ts - sensors->block_length;
    int64 known = 0, fresh = 0;

    for (int i = 0; i < width; i++, inputs += INPUTS_PER_SENSOR) {
        int64 known_before = known;

        memset(inputs, 0, INPUTS_PER_SENSOR * sizeof(float));
        for (int place = sensors->first_in_scope[scope]; place >= 0;
             place = sensors->next_in_scope[place]) {
            const Series *series = &sensors->series[(Size)place * width + i];
            if (series->time < known_since)
                continue;

            bool has_usual = series->time >= fresh_since && series->scale > 0;
            float level = (float)(is_calm && has_usual ? series->usual : series->value);
            float change = is_calm ? 0 : change_of(series, fresh_since);
            bool is_first = known++ == known_before;
            inputs[HIGHEST] = is_first ? level : Max(inputs[HIGHEST], level);
            inputs[LOWEST] = is_first ? level : Min(inputs[LOWEST], level);
            inputs[LARGEST_RISE] = Max(inputs[LARGEST_RISE], Min(change, MAX_CHANGE));
            inputs[LARGEST_FALL] = Max(inputs[LARGEST_FALL], Min(-change, MAX_CHANGE));
            fresh += series->time >= fresh_since;
        }
    }
    *inputs = is_calm ? 0 : known > 0 ? 1 - (float)fresh / (float)known : 1;
}

void sensor_inputs_fill(SensorInputs *sensors, int scope, TimestampTz ts, float *inputs)
{
    take_snapshots(sensors, ts);
    fill(sensors, scope, ts, false, inputs);
}

void sensor_inputs_calm(const SensorInputs *sensors, int scope, TimestampTz ts, float *inputs)
{
    fill(sensors, scope, ts, true, inputs);
}

Departure largest_departure(const SensorInputs *sensors, int scope, int sensor, TimestampTz ts)
{
    const Snapshots *telemetry = sensors->task->telemetry;
    Departure largest = {.place = ""};

    for (int place = sensors->first_in_scope[scope]; place >= 0;
         place = sensors->next_in_scope[place]) {
        const Series *series = &sensors->series[(Size)place * telemetry->sensors.count + sensor];
        float change = change_of(series, ts - primary_horizon(sensors->task->settings));

        if (fabsf(change) > fabsf(largest.change))
            largest = (Departure){telemetry->places.items[place], series->time, series->value,
                                  series->usual, change};
    }
    return largest;
}
