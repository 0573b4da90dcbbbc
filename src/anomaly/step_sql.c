/* detect, a period at a time, with a state in place of history (docs/formats/detector.md). */
#include "postgres.h"

#include "anomaly/detector_sql.h"
#include "base/job.h"
#include "base/step.h"

#define FORMAT_VERSION 2

enum {
    ARG_MODEL,
    ARG_TELEMETRY,
    ARG_STATE,
    ARG_SINCE,
    ARG_UNTIL,
    ARG_MAX_SENSORS
};

/* The rows of a bucket that "until" leaves unfinished are read by the next step. */
static TimestampTz position_at(const Detector *detector, TimestampTz until)
{
    return Max(snapshot_bucket(&detector->settings.snapshots, until), MIN_TIMESTAMP);
}

PG_FUNCTION_INFO_V1(rasfp_detect_step);
Datum rasfp_detect_step(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    Step step = step_begin(fcinfo, STORED_DETECTOR_STATE, FORMAT_VERSION, "detector");
    Oid telemetry = DatumGetObjectId(required_argument(fcinfo, ARG_TELEMETRY, "telemetry"));
    const Detector *detector = detector_decode(PG_GETARG_BYTEA_PP(ARG_MODEL));
    Carry from = {.codec = &step.reader},
          to = {.codec = &step.writer, .position = position_at(detector, step.period.until)};
    Pass pass = {.detector = detector, .to = &to, .since = step.first_since};

    if (step.has_state) {
        from.position = position_at(detector, step.period.since);
        pass.from = &from;
        pass.snapshots =
            snapshots_continue(telemetry, to.position, &detector->settings.snapshots, &from);
    } else {
        pass.snapshots =
            open_for_scoring(detector, telemetry, (Period){step.period.since, to.position},
                             detector_reach(detector));
    }
    put_findings(fcinfo, ARG_MAX_SENSORS, rows, pass);
    step_end(&step, rows);
    snapshots_close(pass.snapshots);
    job_end(job);
    return (Datum)0;
}
