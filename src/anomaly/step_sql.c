/* detect, a period at a time, with a state in place of history (docs/formats/detector.md). */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/timestamp.h"

#include "anomaly/detector_sql.h"
#include "base/errors.h"
#include "base/job.h"

#define FORMAT_VERSION 1

enum {
    ARG_MODEL,
    ARG_TELEMETRY,
    ARG_STATE,
    ARG_SINCE,
    ARG_UNTIL,
    ARG_MAX_SENSORS
};

/* What comes before the passes' own parts. */
typedef struct StateHead {
    uint64 model;
    Period covered; /* from the first step's "since" to the latest's "until" */
} StateHead;

static void head_transfer(Codec *codec, StateHead *head)
{
    codec_hash(codec, &head->model);
    codec_int64(codec, &head->covered.since, DT_NOBEGIN, END_TIMESTAMP);
    codec_int64(codec, &head->covered.until, MIN_TIMESTAMP, END_TIMESTAMP - 1);
}

static void check_fit(const StateHead *earlier, const StateHead *now)
{
    if (earlier->model != now->model)
        refuse(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
               errmsg("the state belongs to another detector"),
               errhint("Start again with a null state."));
    if (earlier->covered.until != now->covered.since)
        refuse(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
               errmsg("since must be %s, where the state ends",
                      timestamptz_to_str(earlier->covered.until)),
               errhint("Start again with a null state."));
}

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
    const bytea *model = DatumGetByteaPP(required_argument(fcinfo, ARG_MODEL, "model"));
    Oid telemetry = DatumGetObjectId(required_argument(fcinfo, ARG_TELEMETRY, "telemetry"));
    const Detector *detector = detector_decode(model);
    StateHead head = {.model = hash_bytes_extended((const uint8 *)VARDATA_ANY(model),
                                                   (int)VARSIZE_ANY_EXHDR(model), 0),
                      .covered = period_arguments(fcinfo, ARG_SINCE)};

    if (head.covered.until == DT_NOEND)
        refuse_value(errmsg("a step needs a finite \"until\""));

    Codec reader, writer = codec_writer(STORED_DETECTOR_STATE, FORMAT_VERSION);
    Carry from = {.codec = &reader},
          to = {.codec = &writer, .position = position_at(detector, head.covered.until)};
    Pass pass = {.detector = detector, .to = &to};

    if (PG_ARGISNULL(ARG_STATE)) {
        pass.snapshots =
            open_for_scoring(detector, telemetry, (Period){head.covered.since, to.position},
                             detector_reach(detector));
    } else {
        StateHead earlier;

        reader = codec_reader(PG_GETARG_BYTEA_PP(ARG_STATE), STORED_DETECTOR_STATE, FORMAT_VERSION);
        head_transfer(&reader, &earlier);
        check_fit(&earlier, &head);
        head.covered.since = earlier.covered.since;
        from.position = position_at(detector, earlier.covered.until);
        pass.from = &from;
        pass.snapshots =
            snapshots_continue(telemetry, to.position, &detector->settings.snapshots, &from);
    }
    pass.since = head.covered.since;
    head_transfer(&writer, &head);
    put_findings(fcinfo, ARG_MAX_SENSORS, rows, pass);
    if (pass.from != NULL)
        codec_expect_end(&reader);

    while (rows->filled < rows->set->setDesc->natts - 1)
        put_null(rows);
    put_datum(rows, PointerGetDatum(codec_seal(&writer)), false);
    snapshots_close(pass.snapshots);
    job_end(job);
    return (Datum)0;
}
