#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "base/job.h"
#include "base/json.h"
#include "base/memory.h"
#include "retention/evidence.h"
#include "retention/loss_sql.h"
#include "retention/ordering.h"
#include "retention/rounding.h"

#define WHAT "a batch of rows"

static void find_wide_sensors(Sensors *sensors, const TelemetryColumns *columns,
                              LoadedBatch *loaded)
{
    const int *rows = all_rows(loaded->batch.rows);

    sensors->items = palloc(columns->sensor_count * sizeof(Sensor));
    for (int i = 0; i < columns->sensor_count; i++)
        sensors->items[sensors->count++] =
            (Sensor){.name = span_of(columns->sensors[i]->name),
                     .cells = batch_column(loaded, columns->sensors[i]->name),
                     .rows = rows,
                     .count = loaded->batch.rows};
}

static void find_long_sensors(Sensors *sensors, const TelemetryColumns *columns,
                              LoadedBatch *loaded)
{
    const Cells *names = loaded->batch.sensor;
    int total = loaded->batch.rows, *rows = all_rows(total);

    if (names == NULL)
        return;

    const int64 *ranks = string_ranks(names, total);
    sort_by_key(rows, total, ranks);
    sensors->items = budget_array(Sensor, names->string_count, WHAT);
    sensors->of_row = budget_array(int, total, WHAT);
    for (int i = 0; i < total; i++) {
        int row = rows[i];

        if (!names->nulls[row] && (i == 0 || ranks[row] != ranks[rows[i - 1]]))
            sensors->items[sensors->count++] =
                (Sensor){.name = names->strings[names->words[row]],
                         .cells = batch_column(loaded, columns->value->name),
                         .rows = rows + i};
        sensors->of_row[row] = sensors->count - 1;
        if (!names->nulls[row])
            sensors->items[sensors->count - 1].count++;
    }
}

void find_sensors(Sensors *sensors, const TelemetryColumns *columns, LoadedBatch *loaded)
{
    if (columns->value != NULL)
        find_long_sensors(sensors, columns, loaded);
    else
        find_wide_sensors(sensors, columns, loaded);
}

bool takes_tolerance(const Policy *policy, const Sensor *sensor)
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

bool filter_drops(const Policy *policy, const Sensor *sensor)
{
    return policy->filter != NULL &&
           filter_drops_sensor(policy->filter, pnstrdup(sensor->name.data, sensor->name.length));
}

/* A wide table's readings become NULL, and a long table's rows go. */
static void drop_sensor(Loss *loss, Sensor *sensor)
{
    sensor->bound = INFINITY;
    for (int i = 0; i < sensor->count; i++) {
        int row = sensor->rows[i];

        if (loss->exact[row])
            continue;
        loss->dropped[row] |= loss->sensors.of_row != NULL;
        sensor->cells->nulls[row] = true;
        sensor->cells->words[row] = 0;
    }
}

/* Returns whether any row was dropped. One inexact row always stays, so that readers are told. */
static bool drop_rows(Loss *loss, const bool *selected, int rows)
{
    int first = -1;
    bool has_witness = false;

    for (int row = 0; row < rows; row++) {
        loss->dropped[row] |= !loss->exact[row] && !selected[row];
        has_witness |= !loss->exact[row] && !loss->dropped[row];
        if (loss->dropped[row] && first < 0)
            first = row;
    }
    if (first >= 0 && !has_witness)
        loss->dropped[first] = false;
    return first >= 0;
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
    find_sensors(&loss.sensors, policy->columns, loaded);

    const bool *selected = policy->filter != NULL
                               ? selected_rows(policy->filter, &loaded->batch, &loss.sensors)
                               : NULL;
    MemoryContext scratch = scratch_context(), caller = MemoryContextSwitchTo(scratch);
    for (int i = 0; i < loss.sensors.count; i++) {
        job_progress("rounding readings", (double)i / loss.sensors.count);
        if (filter_drops(policy, &loss.sensors.items[i]))
            drop_sensor(&loss, &loss.sensors.items[i]);
        else
            round_sensor(policy, &loss.sensors.items[i], loss.exact);
        has_loss |= loss.sensors.items[i].bound > 0;
        MemoryContextReset(scratch);
    }
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    if (selected != NULL)
        has_loss |= drop_rows(&loss, selected, rows);
    if (!has_loss)
        memset(loss.exact, true, rows);
    return loss;
}

const char *tile_bounds(const Loss *loss, Tile tile)
{
    bool *is_present = budget_array(bool, loss->sensors.count, WHAT);
    StringInfoData json;

    for (int i = 0; loss->sensors.of_row != NULL && i < tile.count; i++)
        if (loss->sensors.of_row[tile.rows[i]] >= 0)
            is_present[loss->sensors.of_row[tile.rows[i]]] = true;
    initStringInfo(&json);
    json_open(&json, NULL, '{');
    for (int i = 0; i < loss->sensors.count; i++) {
        const Sensor *sensor = &loss->sensors.items[i];
        if (sensor->bound > 0 && (loss->sensors.of_row == NULL || is_present[i]))
            json_put_real(&json, pnstrdup(sensor->name.data, sensor->name.length), sensor->bound);
    }
    json_close(&json, '}');
    return json.data;
}
