/* anomalies and server_health. */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "anomaly/detector_sql.h"
#include "anomaly/verdicts.h"
#include "base/job.h"
#include "base/memory.h"
#include "base/rows.h"

#define NEAR_STEPS 3
#define HEALTH_SENSORS 5

typedef struct Call {
    Rows *rows;
    MemoryContext job, scratch;
    Scoring scoring;
    Verdicts verdicts;
} Call;

/* Leaves "scratch" current, for the caller to reset after each row. */
static Call begin_call(FunctionCallInfo fcinfo)
{
    Call call = {.rows = rows_begin(fcinfo)};

    call.job = job_begin();

    Detector *detector = detector_argument(fcinfo, SCORED_MODEL);
    int64 near = PG_ARGISNULL(SCORED_ARGUMENTS)
                     ? Min(NEAR_STEPS * detector->settings.snapshots.step, MAX_DURATION)
                     : duration_argument(fcinfo, SCORED_ARGUMENTS, "near", 0);
    call.scoring = scoring_arguments(fcinfo, detector, near);
    call.verdicts = find_verdicts(detector, call.scoring.snapshots, call.scoring.since, near);
    snapshots_close(call.scoring.snapshots);
    MemoryContextSwitchTo(call.scratch = scratch_context());
    return call;
}

/* NULL where there is no such peer. */
static void put_flag(Rows *rows, bool has_peer, bool is_shared)
{
    put_datum(rows, BoolGetDatum(!is_shared), !has_peer && !is_shared);
}

PG_FUNCTION_INFO_V1(rasfp_anomalies);
Datum rasfp_anomalies(PG_FUNCTION_ARGS)
{
    Call call = begin_call(fcinfo);
    const Detector *detector = call.scoring.detector;
    Rows *rows = call.rows;

    for (int64 i = 0; i < call.verdicts.count; i++) {
        const AnomalyPoint *point = &call.verdicts.points[i];
        bool has_sensor = point->sensor != NO_SENSOR;
        Peers reporting = point->reporting[BY_CORRELATION];
        Peers anomalous = point->anomalous[BY_CORRELATION];

        put_time(rows, point->time);
        put_text(rows, call.scoring.snapshots->places.items[point->place]);
        put_text(rows, has_sensor ? sensor_name(detector, point->sensor) : NULL);
        put_text(rows, has_sensor ? GROUP_NAMES[detector->map.sensors[point->sensor].group] : NULL);
        put_int(rows, point->rank);
        put_double(rows, point->score);
        put_text(rows, CAUSE_NAMES[point->cause]);
        put_double(rows, point->reading);
        put_double(rows, point->expected);
        put_text(rows, VERDICT_NAMES[point_verdict(point, BY_CORRELATION)]);
        put_flag(rows, reporting.inside, anomalous.inside);
        put_flag(rows, reporting.outside, anomalous.outside);
        put_text(rows, detector->map.network != NULL
                           ? VERDICT_NAMES[point_verdict(point, BY_NETWORK)]
                           : NULL);
        put_double(rows, point->surprise);
        put_datum(rows, BoolGetDatum(point->to_blame == ANSWER_YES),
                  point->to_blame == ANSWER_UNKNOWN);
        put_text(rows, point_sentence(detector, point));
        MemoryContextReset(call.scratch);
    }
    job_end(call.job);
    return (Datum)0;
}

static void put_health(const Call *call, int place, const AnomalyPoint *points, int64 count)
{
    const Detector *detector = call->scoring.detector;
    const PlaceTotals *totals = &call->verdicts.totals[place];
    Rows *rows = call->rows;
    int64 verdicts[VERDICTS] = {0}, causes[CAUSES] = {0};
    Cause commonest = CAUSE_NONE;
    float *blame = palloc0(detector->width * sizeof(float));
    const AnomalyPoint *worst = NULL;
    int blamed = 0, order[HEALTH_SENSORS];
    Datum names[HEALTH_SENSORS];

    for (const AnomalyPoint *point = points; point < points + count; point++) {
        verdicts[point_verdict(point, BY_CORRELATION)]++;
        if (point->rank == 1 && ++causes[point->cause] > causes[commonest])
            commonest = point->cause;
        if (point->sensor != NO_SENSOR) {
            blamed += blame[point->sensor] == 0;
            blame[point->sensor] += (float)point->score / (float)point->rank;
        }
    }
    for (const AnomalyPoint *point = points; point < points + count; point++)
        if (point->cause == commonest && (worst == NULL || point->score > worst->score))
            worst = point;
    blamed = rank_blame(blame, detector->width, Min(blamed, HEALTH_SENSORS), order);
    for (int i = 0; i < blamed; i++)
        names[i] = CStringGetTextDatum(sensor_name(detector, order[i]));

    put_text(rows, call->scoring.snapshots->places.items[place]);
    put_text(rows, totals->last_cause == CAUSE_SILENT ? "silent"
                   : totals->last_cause != CAUSE_NONE ? "anomalous"
                   : totals->anomalous > 0            ? "recovered"
                                                      : "healthy");
    put_bigint(rows, totals->snapshots);
    put_bigint(rows, totals->anomalous);
    put_double(rows, totals->score_sum / (double)totals->snapshots);
    put_double(rows, totals->peak_score);
    put_datum(rows, Int64GetDatum(totals->last_heard), totals->last_heard == DT_NOBEGIN);
    for (int verdict = 0; verdict < VERDICTS; verdict++)
        put_bigint(rows, verdicts[verdict]);
    put_datum(rows,
              PointerGetDatum(construct_array(names, blamed, TEXTOID, -1, false, TYPALIGN_INT)),
              false);
    put_text(rows, worst != NULL ? point_sentence(detector, worst) : NULL);
}

PG_FUNCTION_INFO_V1(rasfp_server_health);
Datum rasfp_server_health(PG_FUNCTION_ARGS)
{
    Call call = begin_call(fcinfo);
    int64 end = 0;

    for (int place = 0; place < call.scoring.snapshots->places.count; place++) {
        int64 first = end;

        while (end < call.verdicts.count && call.verdicts.points[end].place == place)
            end++;
        if (call.verdicts.totals[place].snapshots > 0)
            put_health(&call, place, call.verdicts.points + first, end - first);
        MemoryContextReset(call.scratch);
    }
    job_end(call.job);
    return (Datum)0;
}
