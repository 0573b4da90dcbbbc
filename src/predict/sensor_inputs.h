/* Telemetry as a predictor's inputs: each sensor's level and recent change over a scope's places.
 */
#ifndef RASFP_PREDICT_SENSOR_INPUTS_H
#define RASFP_PREDICT_SENSOR_INPUTS_H

#include "predict/task.h"

/* One more input, after those of the sensors, is the share of readings that are stale. */
#define INPUTS_PER_SENSOR 4

/* Refuses telemetry that says nothing of any scope that had an incident. */
void require_watched_incidents(const Task *task);

/* 0 for a predictor without telemetry. */
int sensor_input_count(const Settings *settings);

typedef struct SensorInputs SensorInputs;

/* The inputs from a finite time on need no earlier readings than this. */
TimestampTz sensor_history_start(const Settings *settings, TimestampTz ts);

/* Takes the task's snapshots from where they stand. "from" is NULL, or opened those snapshots. */
SensorInputs *sensor_inputs_open(const Task *task, const Carry *from);

/* Takes the remaining snapshots, and writes what snapshots_continue and the call above read. */
void sensor_inputs_carry(SensorInputs *sensors, Carry *to);

/* From the rows up to a time that never goes back. The scope may be quiet_scope(). */
void sensor_inputs_fill(SensorInputs *sensors, int scope, TimestampTz ts, float *inputs);

/* The next two are for the time that was last filled. */

/* The inputs if every sensor were fresh, and at its usual level. */
void sensor_inputs_calm(const SensorInputs *sensors, int scope, TimestampTz ts, float *inputs);

typedef struct Departure {
    const char *place;
    TimestampTz time;
    double value;
    double usual;
    float change; /* in standard deviations */
} Departure;

/* Among a scope's places. */
Departure largest_departure(const SensorInputs *sensors, int scope, int sensor, TimestampTz ts);

#endif
