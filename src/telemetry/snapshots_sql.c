#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/rows.h"
#include "telemetry/snapshots_sql.h"

Relations relations_argument(FunctionCallInfo fcinfo, int argument, int others_argument)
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

Datum names_array(Names names)
{
    Datum *items = palloc(names.count * sizeof(Datum));

    for (int i = 0; i < names.count; i++)
        items[i] = CStringGetTextDatum(names.items[i]);
    return PointerGetDatum(construct_array(items, names.count, TEXTOID, -1, false, TYPALIGN_INT));
}

Datum readings_array(const double *readings, int count)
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

PG_FUNCTION_INFO_V1(rasfp_snapshots);
Datum rasfp_snapshots(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    Relations relations = relations_argument(fcinfo, 0, 4);
    Options *options = options_argument(fcinfo, 5);
    SnapshotSettings settings = snapshot_settings(options);

    options_finish(options);
    Snapshots *snapshots =
        snapshots_open(relations.ids, relations.count, period_arguments(fcinfo, 2), &settings);
    const TelemetrySnapshot *snapshot;

    MemoryContext scratch = scratch_context();
    MemoryContextSwitchTo(scratch);
    while ((snapshot = snapshots_next(snapshots)) != NULL) {
        put_time(rows, snapshot->bucket);
        put_text(rows, snapshots->places.items[snapshot->place]);
        put_datum(rows, readings_array(snapshot->readings, snapshots->sensors.count), false);
        put_datum(rows, BoolGetDatum(snapshot->abnormal), !snapshot->labelled);
        MemoryContextReset(scratch);
    }
    snapshots_close(snapshots);
    job_end(job);
    return (Datum)0;
}
