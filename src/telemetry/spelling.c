#include "postgres.h"

#include "utils/builtins.h"

#include "base/errors.h"
#include "telemetry/columns.h"
#include "telemetry/spelling.h"

static void ignore_row(const Datum *values, const bool *nulls, void *state)
{
}

static bool has_value(const Source *source, const Column *column, const char *value)
{
    if (column == NULL)
        return false;

    SourceScan scan = {.select_list = "1",
                       .condition = psprintf("%s OPERATOR(pg_catalog.=) %s",
                                             column_as(column, "text"), quote_literal_cstr(value)),
                       .max_rows = 1};
    return source_scan(source, &scan, ignore_row, NULL) > 0;
}

static bool has_sensor(Oid relation, const char *name)
{
    const Source *source = source_open(relation);
    const TelemetryColumns *columns = telemetry_columns(source);

    for (int i = 0; i < columns->sensor_count; i++)
        if (strcmp(columns->sensors[i]->name, name) == 0)
            return true;
    return has_value(source, columns->sensor_name, name);
}

static bool is_sensor(const Oid *relations, const Readings *readings, const char *name)
{
    int count = readings->relations.count;

    if (dictionary_find(readings->sensors, span_of(name)) >= 0)
        return true;
    for (int i = 0; i < count; i++) {
        const char *prefix = count > 1 ? psprintf("%s.", readings->relations.items[i]) : "";

        if (strncmp(name, prefix, strlen(prefix)) == 0 &&
            has_sensor(relations[i], name + strlen(prefix)))
            return true;
    }
    return false;
}

static bool is_place(const Oid *relations, const Readings *readings, const char *name)
{
    if (dictionary_find(readings->places, span_of(name)) >= 0)
        return true;
    for (int i = 0; i < readings->relations.count; i++) {
        const Source *source = source_open(relations[i]);

        if (has_value(source, source_find(source, &PLACE_ROLE), name))
            return true;
    }
    return false;
}

/* Both parts of place/sensor may hold slashes, though a place does more often. */
static bool is_placed_sensor(const Oid *relations, const Readings *readings, const char *name)
{
    for (int at = (int)strlen(name) - 1; at > 0; at--)
        if (name[at] == '/' && is_sensor(relations, readings, name + at + 1) &&
            is_place(relations, readings, pnstrdup(name, at)))
            return true;
    return is_sensor(relations, readings, name) &&
           (!readings->has_place || dictionary_find(readings->places, span_of("")) >= 0);
}

static void refuse_name(const char *option, const char *name, const char *hint)
{
    refuse(ERRCODE_UNDEFINED_COLUMN,
           errmsg("option \"%s\" names \"%s\", but there is no such sensor", option, name),
           errhint("%s", hint));
}

void check_spelling(const Oid *relations, const Readings *readings,
                    const SnapshotSettings *settings)
{
    for (int i = 0; i < settings->sensors.count; i++)
        if (!(settings->whole_machine ? is_placed_sensor : is_sensor)(relations, readings,
                                                                      settings->sensors.items[i]))
            refuse_name("sensors", settings->sensors.items[i],
                        "rasfp.sensors lists the names, whose letter case counts.");
    for (int i = 0; i < settings->counters.count; i++)
        if (!is_sensor(relations, readings, settings->counters.items[i]))
            refuse_name("counters", settings->counters.items[i],
                        "rasfp.sensors lists the names. A counter's has no place before it.");
}
