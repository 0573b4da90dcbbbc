#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/memory.h"
#include "telemetry/snapshots_sql.h"

typedef struct Relations {
    int count;
    Oid ids[MAX_RELATIONS];
} Relations;

static Relations relations_argument(FunctionCallInfo fcinfo, int argument, int others_argument)
{
    Relations relations = {1, {DatumGetObjectId(required_argument(fcinfo, argument, "telemetry"))}};
    Datum *items;
    bool *nulls;
    int count = 0;

    if (!PG_ARGISNULL(others_argument))
        deconstruct_array(PG_GETARG_ARRAYTYPE_P(others_argument), REGCLASSOID, sizeof(Oid), true,
                          TYPALIGN_INT, &items, &nulls, &count);
    if (count >= MAX_RELATIONS)
        refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
               errmsg("at most %d relations can be read together", MAX_RELATIONS));
    for (int i = 0; i < count; i++) {
        if (nulls[i])
            refuse(ERRCODE_NULL_VALUE_NOT_ALLOWED, errmsg("others must not hold a null"));
        relations.ids[relations.count++] = DatumGetObjectId(items[i]);
    }
    return relations;
}

Snapshots *snapshots_arguments(FunctionCallInfo fcinfo, int argument, int first_common,
                               const SnapshotSettings *settings)
{
    Relations relations = relations_argument(fcinfo, argument, first_common + COMMON_OTHERS);
    Period period = period_arguments(fcinfo, first_common + COMMON_SINCE);
    Snapshots *snapshots = snapshots_open(relations.ids, relations.count, period, settings);

    if (!PG_ARGISNULL(first_common + COMMON_EVENTS))
        snapshots_label(snapshots, PG_GETARG_OID(first_common + COMMON_EVENTS));
    return snapshots;
}

static Datum readings_array(const double *readings, int count)
{
    Datum *items = palloc(count * sizeof(Datum));
    bool *nulls = palloc(count * sizeof(bool));

    for (int i = 0; i < count; i++) {
        items[i] = Float8GetDatum(readings[i]);
        nulls[i] = isnan(readings[i]);
    }
    return PointerGetDatum(construct_md_array(items, nulls, 1, &count, &(int){1}, FLOAT8OID,
                                              sizeof(double), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}

void put_snapshots(Rows *rows, Snapshots *snapshots, const bool *keep, const int *slots, int width)
{
    double *readings = budget_array(double, width, "sensors");
    MemoryContext scratch = scratch_context();
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    const TelemetrySnapshot *snapshot;

    snapshots_rewind(snapshots);
    for (int64 i = 0; (snapshot = snapshots_next(snapshots)) != NULL; i++) {
        if (keep != NULL && !keep[i])
            continue;
        for (int j = 0; j < width; j++)
            readings[j] = snapshot->readings[slots != NULL ? slots[j] : j];
        put_time(rows, snapshot->bucket);
        put_text(rows, snapshots->places.items[snapshot->place]);
        put_datum(rows, readings_array(readings, width), false);
        put_datum(rows, BoolGetDatum(snapshot->abnormal), !snapshot->labelled);
        put_time(rows, snapshot->time);
        MemoryContextReset(scratch);
    }
    MemoryContextSwitchTo(caller);
}

/* For the calls that take telemetry, the common arguments and options. */
static Snapshots *plain_arguments(FunctionCallInfo fcinfo)
{
    Options *options = options_argument(fcinfo, 1 + COMMON_ARGUMENTS);
    SnapshotSettings settings = snapshot_settings(options);

    options_finish(options);
    return snapshots_arguments(fcinfo, 0, 1, &settings);
}

PG_FUNCTION_INFO_V1(rasfp_snapshots);
Datum rasfp_snapshots(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    Snapshots *snapshots = plain_arguments(fcinfo);

    put_snapshots(rows, snapshots, NULL, NULL, snapshots->sensors.count);
    snapshots_close(snapshots);
    job_end(job);
    return (Datum)0;
}

typedef struct Extent {
    int64 readings;
    double min, max;
} Extent;

PG_FUNCTION_INFO_V1(rasfp_sensors);
Datum rasfp_sensors(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    Snapshots *snapshots = plain_arguments(fcinfo);
    Dictionary *counters = dictionary_of(snapshots->settings.counters, "counters");
    int width = snapshots->sensors.count;
    Extent *extents = budget_array(Extent, width, "sensors");
    const TelemetrySnapshot *snapshot;
    int64 count = 0;

    for (int i = 0; i < width; i++)
        extents[i] = (Extent){0, NAN, NAN};
    for (; (snapshot = snapshots_next(snapshots)) != NULL; count++)
        for (int i = 0; i < width; i++) {
            double value = snapshot->readings[i];
            extents[i] = (Extent){extents[i].readings + !isnan(value), fmin(extents[i].min, value),
                                  fmax(extents[i].max, value)};
        }
    for (int i = 0; i < width; i++) {
        put_int(rows, i + 1);
        put_text(rows, snapshots->sensors.items[i]);
        put_bool(rows, dictionary_find(counters, span_of(placeless_name(snapshots, i))) >= 0);
        put_bigint(rows, extents[i].readings);
        put_bigint(rows, count - extents[i].readings);
        put_double(rows, extents[i].min);
        put_double(rows, extents[i].max);
        put_duration(rows, snapshots->settings.step);
    }
    snapshots_close(snapshots);
    job_end(job);
    return (Datum)0;
}
