/* The loss that a policy asks for, applied to a batch. */
#ifndef RASFP_RETENTION_LOSS_SQL_H
#define RASFP_RETENTION_LOSS_SQL_H

#include "retention/batch_sql.h"
#include "retention/policy_sql.h"

/* One sensor's part of a batch: a column of a wide table, or some rows of a long one. */
typedef struct Sensor {
    Span name;
    Cells *cells;
    const int *rows;
    int count;
    double bound; /* 0 while its readings are exact; infinite when they were dropped */
} Sensor;

typedef struct Loss {
    bool *exact;   /* by row */
    bool *dropped; /* by row */
    Sensor *sensors;
    int sensor_count;
    int *sensor_of; /* by row of a long table: a position in "sensors", or -1; otherwise NULL */
} Loss;

/* Changes the batch's readings. With a lossless policy, every row is exact. */
Loss apply_loss(const Policy *policy, LoadedBatch *loaded);

/* The bounds of the sensors in a tile of inexact rows, as JSON. */
const char *tile_bounds(const Loss *loss, Tile tile);

#endif
