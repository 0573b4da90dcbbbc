/* Training a detector, and detect. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "anomaly/detector_sql.h"
#include "base/errors.h"
#include "base/job.h"
#include "base/json.h"
#include "base/memory.h"

Detector *detector_argument(FunctionCallInfo fcinfo, int argument)
{
    return detector_decode(DatumGetByteaPP(required_argument(fcinfo, argument, "model")));
}

Detector *train_on(Oid telemetry, Period period, DetectorMethod method, uint64 seed,
                   Options *options)
{
    DetectorSettings settings = detector_settings(method, seed, options);
    MapSettings *map = map_settings(options, seed);

    options_finish(options);

    Snapshots *snapshots = snapshots_open(&telemetry, 1, period, &settings.snapshots);
    Detector *detector = detector_fit(snapshots, &settings, map);
    snapshots_close(snapshots);
    return detector;
}

PG_FUNCTION_INFO_V1(rasfp_fit_detector);
Datum rasfp_fit_detector(PG_FUNCTION_ARGS)
{
    enum {
        ARG_TELEMETRY,
        ARG_METHOD,
        ARG_SINCE,
        ARG_UNTIL,
        ARG_SEED,
        ARG_OPTIONS
    };
    MemoryContext caller = CurrentMemoryContext, job = job_begin();
    Oid telemetry = DatumGetObjectId(required_argument(fcinfo, ARG_TELEMETRY, "telemetry"));
    const char *method = text_argument(fcinfo, ARG_METHOD, "method");
    Detector *detector = train_on(telemetry, period_arguments(fcinfo, ARG_SINCE),
                                  choice_of(method, DETECTOR_METHOD_NAMES, "method"),
                                  DatumGetInt64(required_argument(fcinfo, ARG_SEED, "seed")),
                                  options_argument(fcinfo, ARG_OPTIONS));

    MemoryContextSwitchTo(caller);

    bytea *value = detector_encode(detector);
    job_end(job);
    PG_RETURN_BYTEA_P(value);
}

PG_FUNCTION_INFO_V1(rasfp_detector_info);
Datum rasfp_detector_info(PG_FUNCTION_ARGS)
{
    StringInfo json = makeStringInfo();

    json_open(json, NULL, '{');
    detector_describe(json, detector_argument(fcinfo, 0));
    json_close(json, '}');
    return json_finish(json);
}

Snapshots *open_for_scoring(const Detector *detector, Oid telemetry, Period period, int64 history)
{
    int absent = 0;
    const char *example = NULL;

    if (period.since != DT_NOEND)
        period.since = period.since > MIN_TIMESTAMP + history ? period.since - history : DT_NOBEGIN;

    Snapshots *snapshots = snapshots_open(&telemetry, 1, period, &detector->settings.snapshots);
    for (int i = 0; i < detector->width; i++)
        if (!snapshots->is_read[i] && absent++ == 0)
            example = sensor_name(detector, i);
    if (absent > 0 && snapshots->span.since < snapshots->span.until)
        ereport(absent == detector->width ? ERROR : NOTICE, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("%d of the detector's %d sensors have no reading here, such as \"%s\"",
                       absent, detector->width, example));
    return snapshots;
}

Scoring scoring_arguments(FunctionCallInfo fcinfo, Detector *detector, int64 margin)
{
    Oid telemetry = DatumGetObjectId(required_argument(fcinfo, SCORED_TELEMETRY, "telemetry"));
    Period period = period_arguments(fcinfo, SCORED_SINCE);
    int64 history = PG_ARGISNULL(SCORED_HISTORY)
                        ? detector_reach(detector) + margin
                        : duration_argument(fcinfo, SCORED_HISTORY, "history", 0);

    return (Scoring){detector, open_for_scoring(detector, telemetry, period, history),
                     period.since};
}

/* A name is copied in whole pieces of this many bytes, which needs no call. */
#define PIECE 32

typedef struct DetectOutput {
    Rows *rows;
    const Snapshots *snapshots;
    bool is_step;
    int width;
    int most;
    int *order;
    text **names;     /* each zero-padded, as in an array */
    ArrayType *array; /* has room for all of them */
} DetectOutput;

/* construct_array would take as long as the scoring. */
static Datum blamed_sensors(const DetectOutput *out, const Finding *finding)
{
    int count =
        finding->blame != NULL ? rank_blame(finding->blame, out->width, out->most, out->order) : 0;
    ArrayType *array = out->array;

    array->ndim = count > 0;
    ARR_DIMS(array)[0] = count;

    char *end = count > 0 ? ARR_DATA_PTR(array) : (char *)array + sizeof(ArrayType);
    for (int i = 0; i < count; i++) {
        const text *name = out->names[out->order[i]];
        Size size = INTALIGN(VARSIZE(name));

        for (Size done = 0; done < size; done += PIECE)
            memcpy(end + done, (const char *)name + done, PIECE);
        end += size;
    }
    SET_VARSIZE(array, end - (char *)array);
    return PointerGetDatum(array);
}

static void prepare_names(DetectOutput *out, const Detector *detector)
{
    Size bytes = ARR_OVERHEAD_NONULLS(1) + PIECE;

    out->names = budget_array(text *, out->width, "sensors");
    for (int i = 0; i < out->width; i++) {
        const text *name = cstring_to_text(sensor_name(detector, i));

        out->names[i] = memcpy(palloc0(TYPEALIGN(PIECE, VARSIZE(name))), name, VARSIZE(name));
        bytes += INTALIGN(VARSIZE(name));
    }
    out->array = palloc0(bytes);
    *out->array = (ArrayType){.ndim = 1, .elemtype = TEXTOID};
    ARR_LBOUND(out->array)[0] = 1;
}

static void put_finding(const Finding *finding, void *state)
{
    const DetectOutput *out = state;

    put_time(out->rows, finding->snapshot.time);
    put_text(out->rows, out->snapshots->places.items[finding->snapshot.place]);
    put_double(out->rows, finding->score);
    put_bool(out->rows, finding->cause != CAUSE_NONE);
    put_datum(out->rows, blamed_sensors(out, finding), false);
    put_text(out->rows, CAUSE_NAMES[finding->cause]);
    if (out->is_step)
        put_null(out->rows);
}

void put_findings(FunctionCallInfo fcinfo, int max_sensors_argument, Rows *rows, Pass pass)
{
    DetectOutput out = {
        .rows = rows,
        .snapshots = pass.snapshots,
        .is_step = pass.to != NULL,
        .width = pass.detector->width,
        .most = DatumGetInt32(required_argument(fcinfo, max_sensors_argument, "max_sensors")),
        .order = budget_array(int, pass.detector->width, "sensors")};

    if (out.most < 0)
        refuse_value(errmsg("max_sensors must not be negative, not %d", out.most));
    prepare_names(&out, pass.detector);
    pass.handler = put_finding;
    pass.state = &out;
    detector_scan(&pass);
}

PG_FUNCTION_INFO_V1(rasfp_detect);
Datum rasfp_detect(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    Scoring scoring = scoring_arguments(fcinfo, detector_argument(fcinfo, SCORED_MODEL), 0);

    put_findings(fcinfo, SCORED_ARGUMENTS, rows,
                 (Pass){.detector = scoring.detector,
                        .snapshots = scoring.snapshots,
                        .since = scoring.since});
    snapshots_close(scoring.snapshots);
    job_end(job);
    return (Datum)0;
}
