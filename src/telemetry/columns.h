/* Which columns of a telemetry relation are its time, place, label and sensors. */
#ifndef RASFP_TELEMETRY_COLUMNS_H
#define RASFP_TELEMETRY_COLUMNS_H

#include "base/relation.h"

extern const Role SENSOR_ROLE;

typedef struct TelemetryColumns {
    const Column *time;
    const Column *place;    /* or NULL */
    const Column *abnormal; /* or NULL */

    /* The long form has both of these, and the wide form neither. */
    const Column *sensor_name;
    const Column *value;

    /* The wide form's sensors, in the relation's order. */
    const Column **sensors;
    int sensor_count;
} TelemetryColumns;

/* Refuses a relation with no sensor, and one whose label goes by another name. */
TelemetryColumns *telemetry_columns(const Source *source);

/* The same without those two refusals, for a relation that may not be telemetry at all. */
TelemetryColumns *possible_telemetry_columns(const Source *source);

#endif
