/* A retention policy, with the table that it applies to. */
#ifndef RASFP_RETENTION_POLICY_SQL_H
#define RASFP_RETENTION_POLICY_SQL_H

#include "utils/jsonb.h"

#include "events/location.h"
#include "filter/filter.h"
#include "retention/layout_sql.h"
#include "telemetry/columns.h"

typedef struct Policy {
    const Source *source;  /* the live rows */
    const char *table_sql; /* what follows FROM */
    History history;
    const Layout *layout;

    double tolerance;
    Dictionary *sensors;  /* what the tolerance applies to; NULL for all floating-point ones */
    Jsonb *bounds;        /* by sensor, in its own units, or NULL */
    Jsonb *spreads;       /* by sensor, as first measured, or NULL */
    const Filter *filter; /* or NULL */
    TimestampTz exact_until;

    Oid events;
    Level per;
    int64 around_failure;
    int64 around_abnormal;

    const TelemetryColumns *columns; /* NULL unless the policy asks for loss */
} Policy;

/* From a rasfp._policy_row. */
Policy *policy_argument(FunctionCallInfo fcinfo, int argument);

/* The number under a sensor's name, or NaN. */
double sensor_number(Jsonb *numbers, Span sensor);

#endif
