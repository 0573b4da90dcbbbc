#include "postgres.h"

#include "fmgr.h"
#include "utils/lsyscache.h"

#include "base/errors.h"
#include "retention/batch.h"
#include "retention/storage_sql.h"
#include "retention/unpack_sql.h"
#include "retention/values_sql.h"

/* The chunk's column for each of the layout's, or -1. */
static int *match_columns(const Layout *layout, Chunk *chunk)
{
    Dictionary *keys = dictionary_create("columns");
    int *matches = palloc(layout->column_count * sizeof(int));

    for (int i = 0; i < chunk->column_count; i++) {
        chunk->columns[i].key = local_string(span_of(chunk->columns[i].key), chunk->encoding);
        if (dictionary_add(keys, span_of(chunk->columns[i].key)) != i)
            refuse(ERRCODE_INVALID_BINARY_REPRESENTATION, errmsg("it has a column twice"));
    }
    for (int i = 0; i < layout->column_count; i++)
        matches[i] = layout->columns[i].content == CONTENT_STORED
                         ? dictionary_find(keys, span_of(layout->columns[i].key))
                         : -1;
    return matches;
}

static UnpackedColumn same_value(Datum value, bool is_null)
{
    NullableDatum *kept = palloc(sizeof(NullableDatum));

    *kept = (NullableDatum){value, is_null};
    return (UnpackedColumn){.values = &kept->value, .nulls = &kept->isnull};
}

static UnpackedColumn filler_of(const LayoutColumn *column)
{
    Oid input, parameter;

    if (column->filler == NULL)
        return same_value(0, true);
    getTypeInputInfo(column->type, &input, &parameter);

    int level = pin_settings();
    Datum value = OidInputFunctionCall(
        input, pstrdup(present_label(column->labels, span_of(column->filler)).data), parameter, -1);
    unpin_settings(level);
    return same_value(value, false);
}

static UnpackedColumn row_numbers(int rows)
{
    Datum *numbers = palloc(rows * sizeof(Datum));

    for (int row = 0; row < rows; row++)
        numbers[row] = Int32GetDatum(row + 1);
    return (UnpackedColumn){.values = numbers, .nulls = palloc0(rows), .stride = 1};
}

static UnpackedColumn unpack_column(const LayoutColumn *column, int match, Chunk *chunk,
                                    const ChunkEntry *entry)
{
    if (match >= 0) {
        const Cells *cells = chunk_column(chunk, match);
        return (UnpackedColumn){.values = column_values(cells, chunk->rows, column->type,
                                                        column->labels, chunk->encoding),
                                .nulls = cells->nulls,
                                .stride = 1};
    }
    switch (column->content) {
    case CONTENT_CHUNK:
        return same_value(Int64GetDatum(entry->id), false);
    case CONTENT_ROW:
        return row_numbers(chunk->rows);
    case CONTENT_EXACT:
        return same_value(BoolGetDatum(entry->exact), false);
    case CONTENT_BOUNDS:
        return entry->bounds.isnull
                   ? same_value(0, true)
                   : same_value(PointerGetDatum(PG_DETOAST_DATUM_COPY(entry->bounds.value)), false);
    default:
        return filler_of(column);
    }
}

static Unpacked unpack(const Layout *layout, const ChunkEntry *entry, List *wanted, Range times)
{
    Chunk *chunk = chunk_open(DatumGetByteaPP(entry->chunk));
    const int *matches = match_columns(layout, chunk);
    int time = matches[layout->time - layout->columns];
    Unpacked unpacked = {.rows = all_rows(chunk->rows),
                         .row_count = chunk->rows,
                         .columns = palloc(list_length(wanted) * sizeof(UnpackedColumn))};
    ListCell *cell;

    if (time < 0 || chunk->rows != entry->rows)
        refuse(ERRCODE_INVALID_BINARY_REPRESENTATION, errmsg("it holds other rows than it should"));
    if (entry->time.first < times.first || entry->time.last > times.last) {
        const Datum *values =
            unpack_column(layout->time, time, chunk, entry).values; /* checks the type */

        unpacked.row_count = 0;
        for (int row = 0; row < chunk->rows; row++) {
            TimestampTz at = time_of_word(layout->time->type, DatumGetInt64(values[row]));
            unpacked.rows[unpacked.row_count] = row;
            unpacked.row_count += at >= times.first && at <= times.last;
        }
    }
    foreach (cell, unpacked.row_count > 0 ? wanted : NIL) {
        int position = lfirst_int(cell);
        UnpackedColumn *column = &unpacked.columns[unpacked.column_count++];

        *column = unpack_column(&layout->columns[position], matches[position], chunk, entry);
        column->position = position;
    }
    return unpacked;
}

Unpacked unpack_chunk(const Layout *layout, const ChunkEntry *entry, List *wanted, Range times)
{
    MemoryContext caller = CurrentMemoryContext;
    const char *archive = qualified_name(layout->archive);
    Unpacked unpacked;

    PG_TRY();
    {
        unpacked = unpack(layout, entry, wanted, times);
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(caller);

        ErrorData *error = CopyErrorData();
        FlushErrorState();
        if (error->sqlerrcode != ERRCODE_QUERY_CANCELED)
            error->message = psprintf("cannot read chunk " INT64_FORMAT " of %s: %s", entry->id,
                                      archive, error->message);
        ReThrowError(error);
    }
    PG_END_TRY();
    return unpacked;
}
