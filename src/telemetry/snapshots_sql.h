/* Arguments and results that the workflows on telemetry share. */
#ifndef RASFP_TELEMETRY_SNAPSHOTS_SQL_H
#define RASFP_TELEMETRY_SNAPSHOTS_SQL_H

#include "telemetry/snapshots.h"

typedef struct Relations {
    int count;
    Oid ids[MAX_RELATIONS];
} Relations;

/* The regclass "telemetry", then those in the regclass[] "others". */
Relations relations_argument(FunctionCallInfo fcinfo, int argument, int others_argument);

Datum names_array(Names names);

/* A double precision[], with NULL for NaN. */
Datum readings_array(const double *readings, int count);

#endif
