/* Arguments that the calls on a detector share. */
#ifndef RASFP_ANOMALY_DETECTOR_SQL_H
#define RASFP_ANOMALY_DETECTOR_SQL_H

#include "anomaly/findings.h"
#include "base/rows.h"

/* The calls that score start with these arguments. */
enum {
    SCORED_MODEL,
    SCORED_TELEMETRY,
    SCORED_SINCE,
    SCORED_UNTIL,
    SCORED_HISTORY,
    SCORED_ARGUMENTS
};

typedef struct Scoring {
    Detector *detector;
    Snapshots *snapshots;
    TimestampTz since;
} Scoring;

Detector *detector_argument(FunctionCallInfo fcinfo, int argument);
Detector *train_on(Oid telemetry, Period period, DetectorMethod method, uint64 seed,
                   Options *options);

/* Reads from "history" before the period. */
Snapshots *open_for_scoring(const Detector *detector, Oid telemetry, Period period, int64 history);

/* "margin" is how long before "since" scores are needed as well. */
Scoring scoring_arguments(FunctionCallInfo fcinfo, Detector *detector, int64 margin);

/* Runs the scan into the columns of detect. A step's rows have one more, which is left NULL. */
void put_findings(FunctionCallInfo fcinfo, int max_sensors_argument, Rows *rows, Pass pass);

#endif
