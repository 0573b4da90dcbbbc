#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "base/job.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/rows.h"
#include "retention/evidence.h"
#include "retention/loss_sql.h"
#include "retention/ordering.h"
#include "retention/rounding.h"

#define WHAT "a batch of rows"

static void find_wide_sensors(Loss *loss, const TelemetryColumns *columns, LoadedBatch *loaded)
{
    const int *rows = all_rows(loaded->batch.rows);

    loss->sensors = palloc(columns->sensor_count * sizeof(Sensor));
    for (int i = 0; i < columns->sensor_count; i++)
        loss->sensors[loss->sensor_count++] =
            (Sensor){.name = span_of(columns->sensors[i]->name),
                     .cells = batch_column(loaded, columns->sensors[i]->name),
                     .rows = rows,
                     .count = loaded->batch.rows};
}

static void find_long_sensors(Loss *loss, const TelemetryColumns *columns, LoadedBatch *loaded)
{
    const Cells *names = loaded->batch.sensor;
    int total = loaded->batch.rows, *rows = all_rows(total);

    if (names == NULL)
        return;

    const int64 *ranks = string_ranks(names, total);
    sort_by_key(rows, total, ranks);
    loss->sensors = budget_array(Sensor, names->string_count, WHAT);
    loss->sensor_of = budget_array(int, total, WHAT);
    for (int i = 0; i < total; i++) {
        int row = rows[i];

        if (!names->nulls[row] && (i == 0 || ranks[row] != ranks[rows[i - 1]]))
            loss->sensors[loss->sensor_count++] =
                (Sensor){.name = names->strings[names->words[row]],
                         .cells = batch_column(loaded, columns->value->name),
                         .rows = rows + i};
        loss->sensor_of[row] = loss->sensor_count - 1;
        if (!names->nulls[row])
            loss->sensors[loss->sensor_count - 1].count++;
    }
}

static void find_sensors(Loss *loss, const TelemetryColumns *columns, LoadedBatch *loaded)
{
    if (columns->value != NULL)
        find_long_sensors(loss, columns, loaded);
    else
        find_wide_sensors(loss, columns, loaded);
}

static bool takes_tolerance(const Policy *policy, const Sensor *sensor)
{
    return policy->sensors != NULL ? dictionary_find(policy->sensors, sensor->name) >= 0
                                   : holds_floats(sensor->cells->storage);
}

typedef struct MarkReader {
    Evidence *evidence;
    int64 margin;
} MarkReader;

static void read_mark(const Datum *values, const bool *nulls, void *state)
{
    const MarkReader *reader = state;

    if (!nulls[0])
        evidence_add_mark(reader->evidence, span_of_text(values[1], nulls[1]),
                          DatumGetTimestampTz(values[0]), reader->margin);
}

static void add_abnormal_rows(Evidence *evidence, const Policy *policy, const LoadedBatch *loaded)
{
    const Batch *batch = &loaded->batch;
    const TelemetryColumns *columns = policy->columns;
    const Cells *abnormal = batch_column(loaded, columns->abnormal->name), *place = batch->place;
    MarkReader reader = {evidence, policy->around_abnormal};

    for (int row = 0; row < batch->rows; row++)
        if (abnormal->words[row])
            evidence_add_mark(evidence,
                              place == NULL || place->nulls[row]
                                  ? span_of("")
                                  : place->strings[place->words[row]],
                              batch->times[row], reader.margin);
    if (reader.margin == 0 && columns->value == NULL)
        return;

    /* Marks in earlier and later batches reach into this one. */
    Source history = *policy->source;
    SourceScan scan = {
        .select_list = psprintf("%s, %s", column_as_time(columns->time),
                                place == NULL ? "NULL"
                                              : psprintf("pg_catalog.concat(%s)",
                                                         quote_identifier(columns->place->name))),
        .time = columns->time,
        .period = evidence_period(evidence, reader.margin),
        .condition = column_as(columns->abnormal, "bool")};
    history.sql = history_sql(policy->source);
    source_scan(&history, &scan, read_mark, &reader);
}

static bool *find_exact_rows(const Policy *policy, const LoadedBatch *loaded)
{
    const Batch *batch = &loaded->batch;
    bool *exact = budget_array(bool, batch->rows, WHAT);
    MemoryContext scratch = scratch_context(), caller = MemoryContextSwitchTo(scratch);
    Evidence *evidence = evidence_create(batch);

    if (policy->columns->abnormal != NULL)
        add_abnormal_rows(evidence, policy, loaded);
    if (OidIsValid(policy->events)) {
        EventLog *failures = event_log_read(
            &(EventSource){.events = policy->events,
                           .period = evidence_period(evidence, policy->around_failure),
                           .failures_only = true});
        evidence_add_failures(evidence, failures, policy->per, policy->around_failure);
        event_log_close(failures);
    }

    const bool *kept = evidence_rows(evidence);
    for (int row = 0; row < batch->rows; row++)
        exact[row] = kept[row] || batch->times[row] < policy->exact_until;
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    return exact;
}

/* A sensor whose spread has shrunk since it was measured, or changed its unit, gets less. */
static void round_sensor(const Policy *policy, Sensor *sensor, const bool *exact)
{
    double bound = sensor_number(policy->bounds, sensor->name);
    double spread =
        takes_tolerance(policy, sensor) ? sensor_number(policy->spreads, sensor->name) : 0;

    if (holds_strings(sensor->cells) || !((isnan(bound) ? policy->tolerance * spread : bound) > 0))
        return;

    Series *series = series_create(sensor->cells, sensor->rows, sensor->count);
    if (isnan(bound))
        bound = policy->tolerance * fmin(spread, series_spread(series));
    if (series_round(series, bound, exact))
        sensor->bound = bound;
}

Loss apply_loss(const Policy *policy, LoadedBatch *loaded)
{
    int rows = loaded->batch.rows;
    Loss loss = {.dropped = budget_array(bool, rows, WHAT)};
    bool has_loss = false;

    if (policy->columns == NULL) {
        loss.exact = memset(budget_array(bool, rows, WHAT), true, rows);
        return loss;
    }
    loss.exact = find_exact_rows(policy, loaded);
    find_sensors(&loss, policy->columns, loaded);

    MemoryContext scratch = scratch_context(), caller = MemoryContextSwitchTo(scratch);
    for (int i = 0; i < loss.sensor_count; i++) {
        job_progress("rounding readings", (double)i / loss.sensor_count);
        round_sensor(policy, &loss.sensors[i], loss.exact);
        has_loss |= loss.sensors[i].bound > 0;
        MemoryContextReset(scratch);
    }
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    if (!has_loss)
        memset(loss.exact, true, rows);
    return loss;
}

const char *tile_bounds(const Loss *loss, Tile tile)
{
    bool *is_present = budget_array(bool, loss->sensor_count, WHAT);
    StringInfoData json;

    for (int i = 0; loss->sensor_of != NULL && i < tile.count; i++)
        if (loss->sensor_of[tile.rows[i]] >= 0)
            is_present[loss->sensor_of[tile.rows[i]]] = true;
    initStringInfo(&json);
    json_open(&json, NULL, '{');
    for (int i = 0; i < loss->sensor_count; i++) {
        const Sensor *sensor = &loss->sensors[i];
        if (sensor->bound > 0 && (loss->sensor_of == NULL || is_present[i]))
            json_put_real(&json, pnstrdup(sensor->name.data, sensor->name.length), sensor->bound);
    }
    json_close(&json, '}');
    return json.data;
}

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
    Loss loss = {0};

    if (columns != NULL && (columns->value != NULL || columns->sensor_count > 0)) {
        int capacity = 2 * batch_capacity(Max(columns->sensor_count, 2));
        double percent = Min(100, 75.0 * capacity / Max(table_rows, 1));
        char *query =
            psprintf("SELECT %s FROM %s TABLESAMPLE pg_catalog.system (%g) REPEATABLE (0)",
                     sensor_columns_sql(columns), policy->table_sql, table_rows >= 0 ? percent : 0);

        find_sensors(&loss, columns,
                     batch_load(policy->layout, (BatchQuery){.sql = query, .capacity = capacity}));
    }

    MemoryContext scratch = scratch_context();
    MemoryContextSwitchTo(scratch);
    for (int i = 0; i < loss.sensor_count; i++) {
        const Sensor *sensor = &loss.sensors[i];
        Series *series = takes_tolerance(policy, sensor) && !holds_strings(sensor->cells)
                             ? series_create(sensor->cells, sensor->rows, sensor->count)
                             : NULL;
        bool is_measured = series != NULL && series_finite_count(series) >= MIN_SPREAD_READINGS;

        put_span(rows, sensor->name);
        put_bool(rows, takes_tolerance(policy, sensor));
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
