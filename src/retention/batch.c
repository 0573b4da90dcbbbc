#include "postgres.h"

#include <math.h>

#include "base/memory.h"
#include "retention/batch.h"
#include "retention/ordering.h"

#define WHAT "a batch of rows"
#define CHUNK_CELLS 200000
#define MAX_CHUNK_CELLS 1500000
#define MIN_WIDE_ROWS 8192
#define MAX_WIDE_ROWS 16384
#define CHUNK_STRING_BYTES (4 * 1024 * 1024)
#define MIN_SENSOR_ROWS 32
#define MIN_PLACE_ROWS 1024

typedef struct Tiler {
    const Batch *batch;
    int64 *places; /* ranks by row, or NULL */
    int64 *sensors;
    int full; /* rows */
    int longest_string;
    Tile *tiles;
    int count;
    int64 capacity;
} Tiler;

int *all_rows(int count)
{
    int *rows = budget_array(int, count, WHAT);

    for (int i = 0; i < count; i++)
        rows[i] = i;
    return rows;
}

static int compare_strings(const void *a, const void *b, void *strings)
{
    return span_compare(((Span *)strings)[*(const int *)a], ((Span *)strings)[*(const int *)b]);
}

int64 *string_ranks(const Cells *cells, int rows)
{
    int *order = all_rows(cells->string_count);
    int *rank = budget_array(int, cells->string_count, WHAT);
    int64 *ranks = budget_array(int64, rows, WHAT);

    qsort_interruptible(order, cells->string_count, sizeof(int), compare_strings, cells->strings);
    for (int i = 0; i < cells->string_count; i++)
        rank[order[i]] = i + 1;
    for (int row = 0; row < rows; row++)
        ranks[row] = cells->nulls[row] ? 0 : rank[cells->words[row]];
    pfree(order);
    pfree(rank);
    return ranks;
}

static int64 day_of(TimestampTz time)
{
    return time / USECS_PER_DAY - (time % USECS_PER_DAY < 0);
}

static int longest_string(const Batch *batch)
{
    int longest = 0;

    for (const Cells *cells = batch->columns; cells < batch->columns + batch->column_count; cells++)
        for (int i = 0; holds_strings(cells) && i < cells->string_count; i++)
            longest = Max(longest, cells->strings[i].length);
    return longest;
}

/* How many of the rows hold no more text than a chunk should; at least one. */
static int rows_within_bytes(const Tiler *tiler, const int *rows, int count)
{
    const Batch *batch = tiler->batch;

    if ((int64)count * tiler->longest_string <= CHUNK_STRING_BYTES)
        return count;
    for (int column = 0; column < batch->column_count; column++) {
        const Cells *cells = &batch->columns[column];
        int64 bytes = 0;

        for (int i = 0; holds_strings(cells) && i < count; i++) {
            bytes += cells->nulls[rows[i]] ? 0 : cells->strings[cells->words[rows[i]]].length;
            if (bytes > CHUNK_STRING_BYTES)
                count = Max(i, 1);
        }
    }
    return count;
}

/* Cuts rows that are in time order into tiles of like size, between places where it can. */
static void tile_slice(Tiler *tiler, int *rows, int count)
{
    const int64 *places = tiler->places;

    if (places != NULL)
        sort_by_key(rows, count, places);
    while (count > 0) {
        int parts = (count + tiler->full - 1) / tiler->full;
        int size = count / parts, end = size;

        while (places != NULL && end < count && end < size + size / 2 &&
               places[rows[end]] == places[rows[end - 1]])
            end++;
        size = rows_within_bytes(tiler, rows, end < size + size / 2 ? end : size);
        if (tiler->sensors != NULL)
            sort_by_key(rows, size, tiler->sensors);
        budget_reserve(tiler->tiles, tiler->capacity, tiler->count + 1, WHAT);
        tiler->tiles[tiler->count++] = (Tile){rows, size};
        rows += size;
        count -= size;
    }
}

/* A chunk stores each column's distinct values, so it needs rows enough to pay for them. */
static int full_chunk_rows(const Batch *batch)
{
    int rows = batch->sensor != NULL
                   ? MAX_CHUNK_ROWS / 2
                   : Max(Min(CHUNK_CELLS / batch->column_count, MAX_WIDE_ROWS), MIN_WIDE_ROWS);

    return Min(rows, MAX_CHUNK_CELLS / batch->column_count);
}

int batch_tiles(const Batch *batch, int *rows, int count, Tile **tiles)
{
    Tiler tiler = {.batch = batch,
                   .places = batch->place != NULL ? string_ranks(batch->place, batch->rows) : NULL,
                   .sensors =
                       batch->sensor != NULL ? string_ranks(batch->sensor, batch->rows) : NULL,
                   .full = full_chunk_rows(batch),
                   .longest_string = longest_string(batch)};
    int slice_rows = (int)Max(sqrt((double)count * tiler.full) * 0.75, tiler.full);
    const TimestampTz *times = batch->times;

    sort_by_key(rows, count, times);
    for (int first = 0, end; first < count; first = end) {
        end = Min(first + slice_rows, count);
        for (int64 day = day_of(times[rows[end - 1]]);
             end < count && day_of(times[rows[end]]) == day;)
            end++;
        if (count - end < tiler.full / 4)
            end = count;
        tile_slice(&tiler, rows + first, end - first);
    }
    *tiles = tiler.tiles;
    return tiler.count;
}

static bool has_floats(const Batch *batch)
{
    for (int column = 0; column < batch->column_count; column++)
        if (holds_floats(batch->columns[column].storage))
            return true;
    return false;
}

/* Sensors have their own values. Places share many, so only long series of readings are parted. */
static Segments tile_segments(const Batch *batch, Tile tile)
{
    const Cells *series = batch->sensor != NULL ? batch->sensor
                          : has_floats(batch)   ? batch->place
                                                : NULL;
    int least = batch->sensor != NULL ? MIN_SENSOR_ROWS : MIN_PLACE_ROWS, run = 0;
    Segments segments = {1, palloc0((tile.count / least + 1) * sizeof(int64))};

    for (int i = 0; i < tile.count; i++, run++) {
        if (series != NULL && i > 0 &&
            series->words[tile.rows[i]] != series->words[tile.rows[i - 1]]) {
            segments.count +=
                (batch->sensor != NULL ? segments.lengths[segments.count - 1] : run) >= least;
            run = 0;
        }
        segments.lengths[segments.count - 1]++;
    }
    return segments;
}

Chunk batch_chunk(const Batch *batch, Tile tile, const char *encoding)
{
    Chunk chunk = {.rows = tile.count,
                   .encoding = encoding,
                   .segments = tile_segments(batch, tile),
                   .column_count = batch->column_count,
                   .columns = palloc(batch->column_count * sizeof(Cells))};

    for (int column = 0; column < batch->column_count; column++) {
        const Cells *from = &batch->columns[column];
        int64 *restrict words = budget_array(int64, tile.count, WHAT);
        bool *restrict nulls = palloc(tile.count);

        for (int i = 0; i < tile.count; i++)
            words[i] = from->words[tile.rows[i]];
        /* A NULL's word is 0, which spares most rows a second read far away. */
        for (int i = 0; i < tile.count; i++)
            nulls[i] = words[i] == 0 && from->nulls[tile.rows[i]];
        chunk.columns[column] = *from;
        chunk.columns[column].words = words;
        chunk.columns[column].nulls = nulls;
    }
    return chunk;
}
