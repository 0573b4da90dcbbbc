/* Telemetry as a predictor's inputs: each sensor's level and recent change over a scope's places.
 */
#ifndef RASFP_PREDICT_SENSOR_INPUTS_H
#define RASFP_PREDICT_SENSOR_INPUTS_H

#include "predict/task.h"

#define MAX_PREDICTOR_SENSORS 2000

/* Reads the rows before a time, and tells the events reader where each place begins. */
Snapshots *predictor_telemetry(Oid relation, const Settings *settings, EventSource *source);

/* Refuses telemetry that says nothing of any scope that had an incident. */
void require_watched_incidents(const Task *task);

/* 0 for a predictor without telemetry. */
int sensor_input_count(const Settings *settings);

typedef struct SensorInputs SensorInputs;

/* Rewinds the task's telemetry, so only the latest one opened can be used. */
SensorInputs *sensor_inputs_open(const Task *task);

/* From the rows up to a time that never goes back. */
void sensor_inputs_fill(SensorInputs *sensors, int scope, TimestampTz ts, float *inputs);

#endif
