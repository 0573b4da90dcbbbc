#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "miscadmin.h"

#include "base/job.h"
#include "base/memory.h"
#include "retention/chunk.h"
#include "retention/ordering.h"
#include "retention/sequence.h"

#define FORMAT_VERSION 1
#define WHAT "an archive chunk"
#define NEIGHBOURS 16 /* how far back a column looks for hints, and for the same NULLs */
#define HINT_SAMPLE 1024
#define MIN_HINT_BITS 0.03 /* a row */
#define NEW_STRING 0

typedef struct PackedColumn {
    int hints_from; /* how many columns back; 0 for none */
    int nulls_from;
    Span runs; /* of rows with and without a value, unless the NULLs are another column's */
    Span codes;
    Span legend;
    uint8 *hints; /* what this column offers to later ones, by row */
} PackedColumn;

static const Codec READER = {.reading = true, .kind = STORED_CHUNK, .version = FORMAT_VERSION};

static Span written(const Codec *codec)
{
    return (Span){codec->bytes.data, codec->bytes.len};
}

/* The encoding, then each column's key and type, each with a terminator. */
static void transfer_names(Codec *codec, Chunk *chunk)
{
    int count = 1 + 2 * chunk->column_count, at = 0;
    const char ***names = palloc(count * sizeof(*names));
    StringInfoData joined;

    names[0] = &chunk->encoding;
    for (int i = 0; i < chunk->column_count; i++) {
        names[2 * i + 1] = &chunk->columns[i].key;
        names[2 * i + 2] = &chunk->columns[i].type;
    }
    initStringInfo(&joined);
    for (int i = 0; !codec->reading && i < count; i++)
        appendBinaryStringInfo(&joined, *names[i], (int)strlen(*names[i]) + 1);

    Span bytes = {joined.data, joined.len};
    compressed_transfer(codec, &bytes);
    for (int i = 0; codec->reading && i < count; i++) {
        const char *end = memchr(bytes.data + at, '\0', bytes.length - at);

        codec_require(codec, end != NULL, "a name is missing");
        *names[i] = bytes.data + at;
        at = (int)(end - bytes.data) + 1;
    }
}

/* A count, then that many lengths, which add up to the total. */
static void transfer_lengths(Codec *codec, Segments *parts, int total)
{
    int64 left = total;

    codec_count(codec, &parts->count, 1, total + 1);
    if (codec->reading)
        parts->lengths = palloc(parts->count * sizeof(int64));
    sequence_transfer(codec, parts->lengths, parts->count, NULL);
    for (int i = 0; i < parts->count; left -= parts->lengths[i++])
        codec_require(codec, parts->lengths[i] >= 0 && parts->lengths[i] <= left,
                      "a length is out of range");
    codec_require(codec, left == 0, "lengths do not add up");
}

static void chunk_transfer(Codec *codec, Chunk *chunk)
{
    codec_count(codec, &chunk->rows, 1, MAX_CHUNK_ROWS);
    codec_count(codec, &chunk->column_count, 1, MaxHeapAttributeNumber);
    chunk->columns = codec_array(codec, chunk->columns, chunk->column_count, sizeof(Cells));
    chunk->packed = codec_array(codec, chunk->packed, chunk->column_count, sizeof(PackedColumn));
    transfer_names(codec, chunk);
    transfer_lengths(codec, &chunk->segments, chunk->rows);
    for (int i = 0; i < chunk->column_count; i++) {
        Cells *cells = &chunk->columns[i];
        PackedColumn *packed = &chunk->packed[i];
        int storage = cells->storage;

        codec_count(codec, &storage, 0, STORAGES - 1);
        cells->storage = storage;
        codec_count(codec, &cells->scale, 0, DECIMAL_SCALES - 1);
        codec_count(codec, &packed->hints_from, 0, i);
        codec_count(codec, &packed->nulls_from, 0, i);
        codec_span(codec, &packed->runs);
        codec_span(codec, &packed->codes);
        codec_span(codec, &packed->legend);
    }
}

/* The segments, counting only the rows with a value. */
static Segments filled_segments(const Chunk *chunk, const bool *nulls, int *total)
{
    Segments filled = {chunk->segments.count, palloc0(chunk->segments.count * sizeof(int64))};

    *total = 0;
    for (int i = 0; i < filled.count; i++) {
        int count = 0;

        for (int64 row = 0; row < chunk->segments.lengths[i]; row++)
            count += !*nulls++;
        filled.lengths[i] = count;
        *total += count;
    }
    return filled;
}

static void offer_hints(uint8 *hints, const bool *nulls, int rows, const int64 *codes, int count)
{
    if (count == rows) {
        hints[0] = 0;
        for (int row = 1; row < rows; row++)
            hints[row] = hint_of(difference(codes[row], codes[row - 1]));
        return;
    }
    for (int row = 0, i = 0; row < rows; i += !nulls[row++])
        hints[row] = nulls[row] || i == 0 ? 0 : hint_of(difference(codes[i], codes[i - 1]));
}

/* One for each row with a value, or NULL. */
static const uint8 *taken_hints(const Chunk *chunk, int column, int count)
{
    int back = chunk->packed[column].hints_from;
    const bool *nulls = chunk->columns[column].nulls;

    if (back == 0)
        return NULL;

    const uint8 *offered = chunk->packed[column - back].hints;
    if (count == chunk->rows)
        return offered;

    uint8 *hints = palloc(chunk->rows);
    for (int row = 0, i = 0; row < chunk->rows; i += !nulls[row++])
        hints[i] = offered[row];
    return hints;
}

/* What one column's hints say about another's, in bits a row. */
static double mutual_information(const uint8 *a, const uint8 *b, int rows)
{
    int joint[HINT_COUNT][HINT_COUNT] = {0}, of_a[HINT_COUNT] = {0}, of_b[HINT_COUNT] = {0};
    int count = 0, stride = (rows / HINT_SAMPLE) | 1;
    double bits = 0;

    for (int row = 0; row < rows; row += stride, count++)
        joint[a[row]][b[row]]++;
    for (int i = 0; i < HINT_COUNT; i++)
        for (int j = 0; j < HINT_COUNT; j++) {
            of_a[i] += joint[i][j];
            of_b[j] += joint[i][j];
        }
    /* Each cell in use has to be learnt, at about a bit. */
    for (int i = 0; i < HINT_COUNT; i++)
        for (int j = 0; j < HINT_COUNT; j++)
            if (joint[i][j] > 0)
                bits += joint[i][j] * log2((double)joint[i][j] * count / of_a[i] / of_b[j]) - 1;
    return bits / count;
}

static void choose_neighbours(Chunk *chunk, int column)
{
    PackedColumn *packed = &chunk->packed[column];
    const bool *nulls = chunk->columns[column].nulls;
    bool has_nulls = memchr(nulls, true, chunk->rows) != NULL;
    double most = MIN_HINT_BITS;

    for (int back = 1; back <= Min(column, NEIGHBOURS); back++) {
        double bits = mutual_information(packed->hints, packed[-back].hints, chunk->rows);

        if (bits > most) {
            most = bits;
            packed->hints_from = back;
        }
        if (has_nulls && memcmp(nulls, chunk->columns[column - back].nulls, chunk->rows) == 0)
            packed->nulls_from = back;
    }
}

/* Runs alternate, and the first is of rows with a value. */
static void write_nulls(Codec *codec, const bool *nulls, int rows)
{
    Segments runs = {0, palloc((rows + 1) * sizeof(int64))};

    for (int row = 0; row < rows; runs.count++) {
        const bool *end = memchr(nulls + row, runs.count % 2 == 0, rows - row);

        runs.lengths[runs.count] = end != NULL ? end - nulls - row : rows - row;
        row += (int)runs.lengths[runs.count];
    }
    transfer_lengths(codec, &runs, rows);
}

static bool *unpack_nulls(Chunk *chunk, int column)
{
    Cells *cells = &chunk->columns[column];
    const PackedColumn *packed = &chunk->packed[column];

    check_stack_depth();
    if (cells->nulls == NULL && packed->nulls_from > 0)
        cells->nulls = unpack_nulls(chunk, column - packed->nulls_from);
    if (cells->nulls == NULL) {
        Codec codec = codec_part(&READER, packed->runs);
        Segments runs;

        transfer_lengths(&codec, &runs, chunk->rows);
        cells->nulls = budget_array(bool, chunk->rows, WHAT);
        for (int64 i = 0, row = 0; i < runs.count; row += runs.lengths[i++])
            memset(cells->nulls + row, i % 2 == 1, runs.lengths[i]);
        pfree(runs.lengths);
    }
    return cells->nulls;
}

/* Strings are stored in the order of their first use; a later use is their number, from 1. */
static void write_strings(Codec *codec, const Cells *cells, int64 *words, int count)
{
    Distinct distinct = distinct_words(words, count);
    Segments lengths = {distinct.count, palloc(distinct.count * sizeof(int64))};
    StringInfoData joined;

    if (count == 0)
        return;
    initStringInfo(&joined);
    for (int i = 0; i < distinct.count; i++) {
        Span string = cells->strings[distinct.words[i]];

        appendBinaryStringInfo(&joined, string.data, string.length);
        lengths.lengths[i] = string.length;
    }
    for (int i = 0, known = 0; i < count; i++) {
        words[i] = distinct.number[i] == known ? NEW_STRING : distinct.number[i] + 1;
        known += words[i] == NEW_STRING;
    }
    compressed_transfer(codec, &(Span){joined.data, joined.len});
    sequence_transfer(codec, lengths.lengths, lengths.count, NULL);
}

static void read_strings(Codec *codec, Cells *cells, int64 *codes, int count, MemoryContext home)
{
    Span joined = {0};

    if (count == 0)
        return;
    for (int i = 0; i < count; i++) {
        if (unlikely((uint64)codes[i] > (uint64)cells->string_count))
            codec_require(codec, false, "a string is used before it is stored");
        codes[i] = codes[i] == NEW_STRING ? cells->string_count++ : codes[i] - 1;
    }

    int64 *lengths = palloc(cells->string_count * sizeof(int64));
    MemoryContext scratch = MemoryContextSwitchTo(home);
    compressed_transfer(codec, &joined);
    cells->strings = budget_array(Span, cells->string_count, WHAT);
    MemoryContextSwitchTo(scratch);
    sequence_transfer(codec, lengths, cells->string_count, NULL);
    for (int i = 0, at = 0; i < cells->string_count; at += (int)lengths[i++]) {
        codec_require(codec, lengths[i] >= 0 && lengths[i] <= joined.length - at,
                      "a length is out of range");
        cells->strings[i] = (Span){joined.data + at, (int)lengths[i]};
    }
}

static void pack_column(Chunk *chunk, int column)
{
    const Cells *cells = &chunk->columns[column];
    PackedColumn *packed = &chunk->packed[column];
    Codec writer = {.kind = STORED_CHUNK};
    Codec runs = codec_part(&writer, (Span){0}), codes = codec_part(&writer, (Span){0});
    Codec legend = codec_part(&writer, (Span){0});
    int count;

    packed->hints = budget_array(uint8, chunk->rows, WHAT);

    MemoryContext scratch = scratch_context(), home = MemoryContextSwitchTo(scratch);
    Segments segments = filled_segments(chunk, cells->nulls, &count);
    int64 *values = palloc(chunk->rows * sizeof(int64));

    memcpy(values, cells->words, chunk->rows * sizeof(int64));
    for (int row = 0, i = 0; count < chunk->rows && row < chunk->rows; i += !cells->nulls[row++])
        values[i] = cells->words[row];
    if (holds_strings(cells))
        write_strings(&legend, cells, values, count);
    else
        numbers_write(&legend, cells->storage, segments, values);
    offer_hints(packed->hints, cells->nulls, chunk->rows, values, count);
    choose_neighbours(chunk, column);
    if (packed->nulls_from == 0)
        write_nulls(&runs, cells->nulls, chunk->rows);
    sequence_transfer(&codes, values, count, taken_hints(chunk, column, count));
    MemoryContextSwitchTo(home);
    MemoryContextDelete(scratch);
    packed->runs = written(&runs);
    packed->codes = written(&codes);
    packed->legend = written(&legend);
}

const Cells *chunk_column(Chunk *chunk, int column)
{
    Cells *cells = &chunk->columns[column];
    PackedColumn *packed = &chunk->packed[column];
    int count;

    if (cells->words != NULL)
        return cells;
    CHECK_FOR_INTERRUPTS();
    unpack_nulls(chunk, column);
    if (packed->hints_from > 0)
        chunk_column(chunk, column - packed->hints_from);
    cells->words = budget_array(int64, chunk->rows, WHAT);
    packed->hints = palloc(chunk->rows);

    MemoryContext scratch = scratch_context(), home = MemoryContextSwitchTo(scratch);
    Codec codes = codec_part(&READER, packed->codes), legend = codec_part(&READER, packed->legend);
    Segments segments = filled_segments(chunk, cells->nulls, &count);

    sequence_transfer(&codes, cells->words, count, taken_hints(chunk, column, count));
    offer_hints(packed->hints, cells->nulls, chunk->rows, cells->words, count);
    if (holds_strings(cells))
        read_strings(&legend, cells, cells->words, count, home);
    else
        numbers_read(&legend, cells->storage, segments, cells->words);
    codec_expect_end(&codes);
    codec_expect_end(&legend);
    for (int row = chunk->rows - 1; row >= count; row--)
        cells->words[row] = cells->nulls[row] ? 0 : cells->words[--count];
    MemoryContextSwitchTo(home);
    MemoryContextDelete(scratch);
    return cells;
}

Chunk *chunk_open(const bytea *value)
{
    Codec codec = codec_reader(value, STORED_CHUNK, FORMAT_VERSION);
    Chunk *chunk = palloc0(sizeof(Chunk));

    chunk_transfer(&codec, chunk);
    codec_expect_end(&codec);
    return chunk;
}

static bool same_cells(const Cells *a, const Cells *b, int rows)
{
    if (memcmp(a->nulls, b->nulls, rows) != 0)
        return false;
    if (!holds_strings(a))
        return memcmp(a->words, b->words, rows * sizeof(int64)) == 0;
    for (int row = 0; row < rows; row++)
        if (!a->nulls[row] && !span_equal(a->strings[a->words[row]], b->strings[b->words[row]]))
            return false;
    return true;
}

bytea *chunk_pack(const Chunk *rows)
{
    Codec codec = codec_writer(STORED_CHUNK, FORMAT_VERSION);
    Chunk chunk = *rows;

    chunk.packed = palloc0(chunk.column_count * sizeof(PackedColumn));
    for (int i = 0; i < chunk.column_count; i++) {
        CHECK_FOR_INTERRUPTS();
        pack_column(&chunk, i);
    }
    chunk_transfer(&codec, &chunk);

    bytea *value = codec_seal(&codec);
    Chunk *copy = chunk_open(value);
    for (int i = 0; i < chunk.column_count; i++)
        if (!same_cells(&chunk.columns[i], chunk_column(copy, i), chunk.rows))
            elog(ERROR, "column \"%s\" did not survive packing", chunk.columns[i].key);
    return value;
}
