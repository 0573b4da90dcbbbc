/* Reading a detector's groups, levels, correlations and network. */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "anomaly/bayes_model.h"
#include "anomaly/detector_sql.h"
#include "base/dot.h"
#include "base/errors.h"
#include "base/job.h"
#include "base/memory.h"
#include "base/number_array.h"
#include "base/rows.h"

static Datum names_array(const Detector *detector, const int *sensors, int count)
{
    Datum *names = palloc(count * sizeof(Datum));

    for (int i = 0; i < count; i++)
        names[i] = CStringGetTextDatum(sensor_name(detector, sensors[i]));
    return PointerGetDatum(construct_array(names, count, TEXTOID, -1, false, TYPALIGN_INT));
}

PG_FUNCTION_INFO_V1(rasfp_detector_sensors);
Datum rasfp_detector_sensors(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    const Detector *detector = detector_argument(fcinfo, 0);
    const SensorMap *map = &detector->map;
    int *members = budget_array(int, map->width, "sensors");
    MemoryContext scratch = scratch_context();

    MemoryContextSwitchTo(scratch);
    for (int i = 0; i < map->width; i++) {
        int peers = 0;

        put_int(rows, i + 1);
        put_text(rows, sensor_name(detector, i));
        put_text(rows, GROUP_NAMES[map->sensors[i].group]);
        put_text(rows, GROUP_SOURCE_NAMES[map->sensors[i].grouped_by]);
        put_double(rows, map->sensors[i].mean);
        put_datum(rows, number_array_of(map->sensors[i].cuts, 1, &(int){LEVELS - 1}), false);
        for (int other = 0; other < map->width; other++)
            if (are_peers(map, i, other))
                members[peers++] = other;
        put_datum(rows, names_array(detector, members, peers), false);
        if (map->network != NULL)
            put_datum(rows, names_array(detector, members, bayes_blanket(map->network, i, members)),
                      false);
        else
            put_null(rows);
        MemoryContextReset(scratch);
    }
    job_end(job);
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(rasfp_sensor_correlations);
Datum rasfp_sensor_correlations(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    const Detector *detector = detector_argument(fcinfo, 0);
    const SensorMap *map = &detector->map;

    for (int one = 0; one < map->width; one++)
        for (int other = one + 1; other < map->width; other++) {
            put_text(rows, sensor_name(detector, one));
            put_text(rows, sensor_name(detector, other));
            put_datum(rows, Float4GetDatum((float)sensor_correlation(map, one, other)), false);
            put_bool(rows, are_peers(map, one, other));
            put_bool(rows, map->sensors[one].group == map->sensors[other].group);
        }
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(rasfp_correlation_dot);
Datum rasfp_correlation_dot(PG_FUNCTION_ARGS)
{
    static const char *const colours[GROUPS] = {"lightblue", "lightsalmon", "palegreen", "khaki",
                                                "lightgrey"};
    const Detector *detector = detector_argument(fcinfo, 0);
    const SensorMap *map = &detector->map;
    StringInfo dot = makeStringInfo();

    appendStringInfoString(dot, "graph correlations {\n  node [style=filled];\n");
    for (int i = 0; i < map->width; i++) {
        appendStringInfo(dot, "  %d [fillcolor=%s, label=", i + 1, colours[map->sensors[i].group]);
        dot_put_label(dot, sensor_name(detector, i));
        appendStringInfoString(dot, "];\n");
    }
    for (int one = 0; one < map->width; one++) {
        CHECK_FOR_INTERRUPTS();
        for (int other = one + 1; other < map->width; other++)
            if (are_peers(map, one, other))
                appendStringInfo(dot, "  %d -- %d [label=\"%.2f\"];\n", one + 1, other + 1,
                                 sensor_correlation(map, one, other));
    }
    appendStringInfoString(dot, "}\n");
    PG_RETURN_TEXT_P(cstring_to_text_with_len(dot->data, dot->len));
}

PG_FUNCTION_INFO_V1(rasfp_detector_network);
Datum rasfp_detector_network(PG_FUNCTION_ARGS)
{
    const SensorMap *map = &detector_argument(fcinfo, 0)->map;
    BayesModel model = {map->network, budget_array(Levels, map->width, "levels")};

    if (map->network == NULL)
        refuse(ERRCODE_UNDEFINED_OBJECT, errmsg("the detector has no network"),
               errhint("Train it with the option {\"network\": true}."));
    for (int node = 0; node < map->width; node++)
        for (int level = 1; level <= LEVELS; level++)
            level_add(&model.levels[node], level, node);
    PG_RETURN_BYTEA_P(bayes_model_encode(&model));
}

PG_FUNCTION_INFO_V1(rasfp_sensor_levels);
Datum rasfp_sensor_levels(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    const Detector *detector = detector_argument(fcinfo, SCORED_MODEL);
    int width = detector->width;
    Period period = period_arguments(fcinfo, SCORED_SINCE);
    Snapshots *snapshots = open_for_scoring(
        detector, DatumGetObjectId(required_argument(fcinfo, SCORED_TELEMETRY, "telemetry")),
        period, snapshot_reach(&detector->settings.snapshots));
    uint8 *levels = budget_array(uint8, width, "levels");
    Datum *items = budget_array(Datum, width, "levels");
    bool *nulls = budget_array(bool, width, "levels");
    const TelemetrySnapshot *snapshot;

    while ((snapshot = snapshots_next(snapshots)) != NULL) {
        if (snapshot->time < period.since)
            continue;
        sensor_levels(&detector->map, snapshot->readings, levels);
        for (int i = 0; i < width; i++) {
            items[i] = Int32GetDatum(levels[i] + 1);
            nulls[i] = levels[i] == BAYES_MISSING;
        }

        ArrayType *array = construct_md_array(items, nulls, 1, &width, &(int){1}, INT4OID,
                                              sizeof(int32), true, TYPALIGN_INT);
        put_time(rows, snapshot->time);
        put_text(rows, snapshots->places.items[snapshot->place]);
        put_datum(rows, PointerGetDatum(array), false);
        pfree(array);
    }
    snapshots_close(snapshots);
    job_end(job);
    return (Datum)0;
}
