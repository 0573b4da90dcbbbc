/* The rows of telemetry relations, reduced to numbers and sorted by time. Snapshots rest on it. */
#ifndef RASFP_TELEMETRY_READINGS_H
#define RASFP_TELEMETRY_READINGS_H

#include "base/dictionary.h"
#include "telemetry/snapshots.h"

typedef enum Label {
    LABEL_UNKNOWN,
    LABEL_NORMAL,
    LABEL_ABNORMAL,
} Label;

/* Places and sensors are numbered by the dictionaries below, in the order of their arrival. */
typedef struct ReadingRow {
    TimestampTz time;
    int place;
    Label label;
    int first_sensor; /* the values belong to consecutive sensors */
    int count;
    const double *values; /* finite, or NaN */
} ReadingRow;

typedef struct Readings {
    Names relations;
    Dictionary *places;
    Dictionary *sensors;
    bool *has_reading; /* by sensor */
    bool has_place;
    bool has_labels;
    Period span;
    struct SortedRows *sorted;
} Readings;

Readings *readings_load(const Oid *relations, int relation_count, Period period,
                        const SnapshotSettings *settings);

/* Rows of equal time come in any order. NULL at the end. */
const ReadingRow *readings_next(Readings *readings);
void readings_rewind(Readings *readings);
void readings_close(Readings *readings);

/* Whether a value is finite and no sentinel. */
bool is_reading(const SnapshotSettings *settings, double value);

#endif
