/*
 * Time is cut into blocks of a few horizons. A reading's change is measured against its place's
 * mean and spread in the block before, so an input depends on two blocks of rows and no others.
 */
#include "postgres.h"

#include <math.h>

#include "base/errors.h"
#include "predict/sensor_inputs.h"

#define WHAT "each place's sensors"
#define HORIZONS_PER_BLOCK 24
#define MAX_LEVEL 1e15
#define MAX_CHANGE 10

/* For each sensor, over the places. One more input is the share of readings that are stale. */
enum {
    HIGHEST,
    LOWEST,
    LARGEST_RISE,
    LARGEST_FALL,
    INPUTS_PER_SENSOR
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

static bool has_reading(const Snapshots *telemetry)
{
    return memchr(telemetry->is_read, true, telemetry->sensors.count) != NULL;
}

Snapshots *predictor_telemetry(Oid relation, const Settings *settings, EventSource *source)
{
    Snapshots *telemetry = snapshots_open(&relation, 1, source->period, &settings->snapshots);
    Watched *watched = budget_array(Watched, telemetry->places.count, "places");
    const TelemetrySnapshot *snapshot;

    if (!has_reading(telemetry))
        refuse(ERRCODE_NO_DATA_FOUND,
               errmsg("relation %s has no reading of the predictor's sensors in the period",
                      telemetry->relations.items[0]));
    if (telemetry->sensors.count > MAX_PREDICTOR_SENSORS)
        refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
               errmsg("a predictor takes at most %d sensors, not %d", MAX_PREDICTOR_SENSORS,
                      telemetry->sensors.count),
               errhint("Choose some with rasfp.rank_sensors(), and pass a view of those."));
    while (source->watched_count < telemetry->places.count &&
           (snapshot = snapshots_next(telemetry)) != NULL)
        if (watched[snapshot->place].location == NULL) {
            watched[snapshot->place] =
                (Watched){telemetry->places.items[snapshot->place], snapshot->time};
            source->watched_count++;
        }
    source->watched = watched;
    source->watched_until = telemetry->span.until;
    return telemetry;
}

/* Or -1. */
static int scope_of_place(const Task *task, int place)
{
    Span location = span_trim(span_of(task->telemetry->places.items[place]));

    return dictionary_find(task->log->scopes, location_scope(location, task->settings->per));
}

void require_watched_incidents(const Task *task)
{
    for (int place = 0; place < task->telemetry->places.count; place++)
        if (task->incidents.count == 0 ||
            task->incidents.first_in_scope[scope_of_place(task, place)] != NO_INCIDENT)
            return;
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

SensorInputs *sensor_inputs_open(const Task *task)
{
    Snapshots *telemetry = task->telemetry;
    Size cells = (Size)telemetry->places.count * telemetry->sensors.count;
    SensorInputs *sensors = palloc(sizeof(SensorInputs));

    *sensors =
        (SensorInputs){.task = task,
                       .block_length = HORIZONS_PER_BLOCK * primary_horizon(task->settings),
                       .series = budget_array(Series, cells, WHAT),
                       .first_in_scope = budget_array(int, task->log->scopes->count, "scopes"),
                       .next_in_scope = budget_array(int, telemetry->places.count, "places")};
    for (Size i = 0; i < cells; i++)
        sensors->series[i].time = sensors->series[i].block = DT_NOBEGIN;
    for (int scope = 0; scope < task->log->scopes->count; scope++)
        sensors->first_in_scope[scope] = -1;
    for (int place = 0; place < telemetry->places.count; place++) {
        int *first = &sensors->first_in_scope[scope_of_place(task, place)];
        sensors->next_in_scope[place] = *first;
        *first = place;
    }
    snapshots_rewind(telemetry);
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

void sensor_inputs_fill(SensorInputs *sensors, int scope, TimestampTz ts, float *inputs)
{
    const Task *task = sensors->task;
    int width = task->telemetry->sensors.count;
    TimestampTz fresh_since = ts - primary_horizon(task->settings);
    TimestampTz known_since = ts - sensors->block_length;
    int64 known = 0, fresh = 0;

    for (; sensors->ahead != NULL && sensors->ahead->time <= ts;
         sensors->ahead = snapshots_next(task->telemetry))
        take_snapshot(sensors, sensors->ahead);

    for (int i = 0; i < width; i++, inputs += INPUTS_PER_SENSOR) {
        int64 known_before = known;

        memset(inputs, 0, INPUTS_PER_SENSOR * sizeof(float));
        for (int place = sensors->first_in_scope[scope]; place >= 0;
             place = sensors->next_in_scope[place]) {
            const Series *series = &sensors->series[(Size)place * width + i];
            if (series->time < known_since)
                continue;

            float level = (float)series->value;
            float change = series->time >= fresh_since
                               ? (float)((series->value - series->usual) * series->scale)
                               : 0;
            bool is_first = known++ == known_before;
            inputs[HIGHEST] = is_first ? level : Max(inputs[HIGHEST], level);
            inputs[LOWEST] = is_first ? level : Min(inputs[LOWEST], level);
            inputs[LARGEST_RISE] = Max(inputs[LARGEST_RISE], Min(change, MAX_CHANGE));
            inputs[LARGEST_FALL] = Max(inputs[LARGEST_FALL], Min(-change, MAX_CHANGE));
            fresh += series->time >= fresh_since;
        }
    }
    *inputs = known > 0 ? 1 - (float)fresh / (float)known : 1;
}
