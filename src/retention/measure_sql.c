/* Looks at a policy's table and sensors, and changes nothing. */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"

#include "base/job.h"
#include "base/rows.h"
#include "events/event_log.h"
#include "retention/loss_sql.h"
#include "retention/rounding.h"

static char *sensor_columns_sql(const TelemetryColumns *columns)
{
    StringInfoData list;

    initStringInfo(&list);
    if (columns->value != NULL)
        appendStringInfo(&list, "%s, %s", quote_identifier(columns->sensor_name->name),
                         quote_identifier(columns->value->name));
    for (int i = 0; i < columns->sensor_count; i++)
        appendStringInfo(&list, "%s%s", i > 0 ? ", " : "",
                         quote_identifier(columns->sensors[i]->name));
    return list.data;
}

/* Each sensor of the live table, with its spread if the tolerance applies to it. */
PG_FUNCTION_INFO_V1(rasfp_sensor_spreads);
Datum rasfp_sensor_spreads(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    const Policy *policy = policy_argument(fcinfo, 0);
    const TelemetryColumns *columns = policy->columns;
    double table_rows = DatumGetFloat8(required_argument(fcinfo, 1, "table_rows"));
    Sensors sensors = {0};

    if (columns != NULL && (columns->value != NULL || columns->sensor_count > 0)) {
        int capacity = 2 * batch_capacity(Max(columns->sensor_count, 2));
        double percent = Min(100, 75.0 * capacity / Max(table_rows, 1));
        char *query =
            psprintf("SELECT %s FROM %s TABLESAMPLE pg_catalog.system (%g) REPEATABLE (0)",
                     sensor_columns_sql(columns), policy->table_sql, table_rows >= 0 ? percent : 0);

        find_sensors(&sensors, columns,
                     batch_load(policy->layout, (BatchQuery){.sql = query, .capacity = capacity}));
    }

    MemoryContext scratch = scratch_context();
    MemoryContextSwitchTo(scratch);
    for (int i = 0; i < sensors.count; i++) {
        const Sensor *sensor = &sensors.items[i];
        Series *series = takes_tolerance(policy, sensor) && !holds_strings(sensor->cells)
                             ? series_create(sensor->cells, sensor->rows, sensor->count)
                             : NULL;
        bool is_measured = series != NULL && series_finite_count(series) >= MIN_SPREAD_READINGS;

        put_span(rows, sensor->name);
        put_bool(rows, filter_drops(policy, sensor));
        put_double(rows, is_measured ? series_spread(series) : NAN);
        MemoryContextReset(scratch);
    }
    job_end(job);
    return 0;
}

/* Raises what a run would, if the policy's settings don't fit its relations. */
PG_FUNCTION_INFO_V1(rasfp_check_policy);
Datum rasfp_check_policy(PG_FUNCTION_ARGS)
{
    MemoryContext job = job_begin();
    const Policy *policy = policy_argument(fcinfo, 0);
    bool is_long = policy->columns != NULL && policy->columns->value != NULL;

    if (OidIsValid(policy->events))
        event_log_close(event_log_read(&(EventSource){.events = policy->events,
                                                      .period = {MIN_TIMESTAMP, MIN_TIMESTAMP + 1},
                                                      .failures_only = true}));
    job_end(job);
    PG_RETURN_BOOL(is_long);
}
