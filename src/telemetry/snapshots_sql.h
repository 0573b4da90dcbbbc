/* Arguments and results that the workflows on telemetry share. */
#ifndef RASFP_TELEMETRY_SNAPSHOTS_SQL_H
#define RASFP_TELEMETRY_SNAPSHOTS_SQL_H

#include "base/rows.h"
#include "telemetry/snapshots.h"

/* These arguments stand together, in this order. */
enum {
    COMMON_EVENTS,
    COMMON_SINCE,
    COMMON_UNTIL,
    COMMON_OTHERS,
    COMMON_ARGUMENTS
};

/* Opens the regclass at "argument", as the common arguments from "first_common" on say. */
Snapshots *snapshots_arguments(FunctionCallInfo fcinfo, int argument, int first_common,
                               const SnapshotSettings *settings);

/*
 * Sends (ts, location, readings, abnormal, last_row) for each snapshot that "keep" marks, with
 * the sensors at "slots". Either may be NULL for all.
 */
void put_snapshots(Rows *rows, Snapshots *snapshots, const bool *keep, const int *slots, int width);

#endif
