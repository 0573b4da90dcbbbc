#include "postgres.h"

#include <math.h>

#include "base/memory.h"
#include "retention/ordering.h"
#include "retention/rounding.h"
#include "retention/selection.h"

#define WHAT "a batch of rows"

typedef struct Selection {
    const Filter *filter;
    const Batch *batch;
    const Sensors *sensors;
    int *slots; /* by sensor: its position among the filter's kept ones, or -1 */
    bool *kept;
} Selection;

static TimestampTz bucket_of(const Selection *selection, int row)
{
    return snapshot_bucket(&selection->filter->settings.snapshots, selection->batch->times[row]);
}

/* A snapshot takes a sensor's latest reading, and the greatest of a tie. */
static void add_readings(const Selection *selection, int row, double *readings,
                         TimestampTz *read_at)
{
    const Sensors *sensors = selection->sensors;
    int first = sensors->of_row != NULL ? sensors->of_row[row] : 0;
    int end = sensors->of_row != NULL ? first + 1 : sensors->count;
    TimestampTz time = selection->batch->times[row];

    for (int i = Max(first, 0); i < end; i++) {
        const Cells *cells = sensors->items[i].cells;
        int slot = selection->slots[i];
        double value = slot < 0 || cells->nulls[row] ? NAN : number_of(cells, cells->words[row]);

        if (isfinite(value) &&
            (isnan(readings[slot]) || read_at[slot] < time || value > readings[slot])) {
            readings[slot] = value;
            read_at[slot] = time;
        }
    }
}

static void select_place(const Selection *selection, const char *place, const int *rows, int count)
{
    int width = selection->filter->kept.count, snapshots = 0;
    int *snapshot_of = budget_array(int, count, WHAT);

    for (int i = 0; i < count; i++) {
        snapshots += i == 0 || bucket_of(selection, rows[i]) != bucket_of(selection, rows[i - 1]);
        snapshot_of[i] = snapshots - 1;
    }

    double *readings = budget_array(double, (Size)snapshots *width, WHAT);
    TimestampTz *times = budget_array(TimestampTz, snapshots, WHAT);
    TimestampTz *read_at = budget_array(TimestampTz, width, WHAT);
    bool *keep = budget_array(bool, snapshots, WHAT);

    for (Size i = 0; i < (Size)snapshots * width; i++)
        readings[i] = NAN;
    for (int i = 0; i < count; i++) {
        times[snapshot_of[i]] = selection->batch->times[rows[i]];
        add_readings(selection, rows[i], readings + (Size)snapshot_of[i] * width, read_at);
    }
    filter_rows(selection->filter, place, times, readings, snapshots, keep);
    for (int i = 0; i < count; i++)
        selection->kept[rows[i]] = keep[snapshot_of[i]];
    pfree(snapshot_of);
    pfree(readings);
    pfree(times);
    pfree(read_at);
    pfree(keep);
}

bool *selected_rows(const Filter *filter, const Batch *batch, const Sensors *sensors)
{
    Selection selection = {.filter = filter,
                           .batch = batch,
                           .sensors = sensors,
                           .slots = budget_array(int, sensors->count, WHAT),
                           .kept =
                               memset(budget_array(bool, batch->rows, WHAT), true, batch->rows)};
    Dictionary *kept_names = dictionary_create(WHAT);
    bool knows_any = false;

    for (int i = 0; i < filter->kept.count; i++)
        dictionary_add(kept_names, span_of(filter->kept.items[i]));
    for (int i = 0; i < sensors->count; i++) {
        const Sensor *sensor = &sensors->items[i];

        selection.slots[i] = dictionary_find(kept_names, sensor->name);
        /* Rows can't be judged without readings that the filter relies on. */
        if (selection.slots[i] >= 0 && holds_strings(sensor->cells))
            return selection.kept;
        knows_any |= selection.slots[i] >= 0;
    }
    if (!knows_any)
        return selection.kept;

    const Cells *place = batch->place;
    const int64 *ranks = place != NULL ? string_ranks(place, batch->rows) : NULL;
    int *rows = budget_array(int, batch->rows, WHAT), count = 0;

    for (int row = 0; row < batch->rows; row++)
        if (!TIMESTAMP_NOT_FINITE(batch->times[row]))
            rows[count++] = row;
    sort_by_key(rows, count, batch->times);
    if (ranks != NULL)
        sort_by_key(rows, count, ranks);
    for (int first = 0, end = 0; first < count; first = end) {
        int row = rows[first];
        Span name =
            place == NULL || place->nulls[row] ? span_of("") : place->strings[place->words[row]];

        while (end < count && (ranks == NULL || ranks[rows[end]] == ranks[row]))
            end++;
        select_place(&selection, pnstrdup(name.data, name.length), rows + first, end - first);
    }
    return selection.kept;
}
