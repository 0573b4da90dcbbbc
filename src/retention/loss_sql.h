/* The loss that a policy asks for, applied to a batch. */
#ifndef RASFP_RETENTION_LOSS_SQL_H
#define RASFP_RETENTION_LOSS_SQL_H

#include "retention/batch_sql.h"
#include "retention/policy_sql.h"
#include "retention/selection.h"

typedef struct Loss {
    bool *exact;   /* by row */
    bool *dropped; /* by row */
    Sensors sensors;
} Loss;

void find_sensors(Sensors *sensors, const TelemetryColumns *columns, LoadedBatch *loaded);
bool takes_tolerance(const Policy *policy, const Sensor *sensor);
bool filter_drops(const Policy *policy, const Sensor *sensor);

/* Changes the batch's readings. With a lossless policy, every row is exact. */
Loss apply_loss(const Policy *policy, LoadedBatch *loaded);

/* The bounds of the sensors in a tile of inexact rows, as JSON. */
const char *tile_bounds(const Loss *loss, Tile tile);

#endif
