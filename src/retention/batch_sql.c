#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/memory.h"
#include "retention/batch_sql.h"
#include "retention/loader_sql.h"
#include "retention/ordering.h"
#include "retention/storage_sql.h"
#include "telemetry/columns.h"

#define WHAT "a batch of rows"
#define MAX_BATCH_BYTES (128.0 * 1024 * 1024)
#define BYTES_A_CELL 9
#define SORTING_BYTES_A_ROW 24
#define ROW_HEADER_BYTES 28
#define ROWS_BETWEEN_REPORTS 16384
#define MAX_PLACE_LENGTH 200

typedef struct Loader {
    DestReceiver callbacks;
    const Layout *layout;
    BatchQuery query;
    LoadedBatch *loaded;
    ColumnLoader *columns;
    MemoryContext home, row_context;
} Loader;

static double batch_bytes(void)
{
    return Min(memory_limit_kb * 1024.0 / 8, MAX_BATCH_BYTES);
}

int batch_capacity(int column_count)
{
    return (int)(batch_bytes() / (column_count * BYTES_A_CELL + SORTING_BYTES_A_ROW));
}

static void start_loading(DestReceiver *self, int operation, TupleDesc description)
{
    Loader *loader = (Loader *)self;
    Batch *batch = &loader->loaded->batch;
    MemoryContext executor = MemoryContextSwitchTo(loader->home);

    if (loader->columns != NULL)
        refuse_value(errmsg("a batch must come from one query"));
    batch->column_count = description->natts;
    batch->columns = palloc(description->natts * sizeof(Cells));
    loader->columns = palloc(description->natts * sizeof(ColumnLoader));
    loader->loaded->names = palloc(description->natts * sizeof(char *));
    loader->loaded->labels = palloc(description->natts * sizeof(Labels *));
    for (int i = 0; i < description->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(description, i);
        const LayoutColumn *column = layout_find(loader->layout, NameStr(attribute->attname));

        if (column == NULL)
            refuse(ERRCODE_UNDEFINED_COLUMN,
                   errmsg("the archive has no column \"%s\"", NameStr(attribute->attname)));
        loader->loaded->names[i] = column->name;
        loader->columns[i] = column_loader(&batch->columns[i], column->key, attribute->atttypid,
                                           loader->query.capacity);
        loader->loaded->labels[i] = labels_of(loader->layout->archive, loader->columns[i].type);
    }
    MemoryContextSwitchTo(executor);
}

static bool load_row(TupleTableSlot *slot, DestReceiver *self)
{
    Loader *loader = (Loader *)self;
    LoadedBatch *loaded = loader->loaded;
    int row = loaded->batch.rows++, bytes = 0;
    int64 image_bytes = 0;

    slot_getallattrs(slot);
    MemoryContext executor = MemoryContextSwitchTo(loader->row_context);
    for (int i = 0; i < loaded->batch.column_count; i++) {
        bytes += column_load(&loader->columns[i], row, slot->tts_values[i], slot->tts_isnull[i]);
        image_bytes += loader->columns[i].image_bytes;
    }
    MemoryContextSwitchTo(executor);
    if (!loader->row_context->isReset)
        MemoryContextReset(loader->row_context);
    if (row % ROWS_BETWEEN_REPORTS == 0)
        job_progress("reading old rows", -1);
    loaded->table_bytes += ROW_HEADER_BYTES + MAXALIGN(bytes);
    loaded->is_full = loaded->batch.rows == loader->query.capacity ||
                      (!loader->query.takes_all && (double)image_bytes > batch_bytes() / 2);
    return !loaded->is_full;
}

static void stop_loading(DestReceiver *self)
{
}

Cells *batch_column(const LoadedBatch *loaded, const char *name)
{
    for (int i = 0; i < loaded->batch.column_count; i++)
        if (strcmp(loaded->names[i], name) == 0)
            return &loaded->batch.columns[i];
    return NULL;
}

/* The column if it holds text, one that prints its integers, or else NULL. */
static const Cells *as_strings(const Cells *cells, int rows)
{
    if (cells == NULL || cells->storage == STORE_CHARACTERS || cells->storage == STORE_PRINTED)
        return cells;
    if (cells->storage != STORE_INTEGER)
        return NULL;

    Distinct distinct = distinct_words(cells->words, rows);
    Cells *printed = palloc(sizeof(Cells));
    *printed = (Cells){.storage = STORE_PRINTED,
                       .words = budget_array(int64, rows, WHAT),
                       .nulls = cells->nulls,
                       .strings = budget_array(Span, distinct.count, WHAT),
                       .string_count = distinct.count};
    for (int i = 0; i < distinct.count; i++) {
        char digits[MAXINT8LEN + 1];
        pg_lltoa(distinct.words[i], digits);
        printed->strings[i] = span_of(pstrdup(digits));
    }
    for (int row = 0; row < rows; row++)
        printed->words[row] = distinct.number[row];
    return printed;
}

/* Only an order in which to pack the rows, so nothing is refused here. */
static const Cells *sensor_names(const LoadedBatch *loaded)
{
    const Cells *names = NULL;
    bool has_value = false;

    for (int i = 0; i < loaded->batch.column_count; i++) {
        has_value |= pg_strcasecmp(loaded->names[i], "value") == 0;
        for (const char *const *name = SENSOR_ROLE.names; *name != NULL; name++)
            if (pg_strcasecmp(loaded->names[i], *name) == 0)
                names = &loaded->batch.columns[i];
    }
    return has_value ? as_strings(names, loaded->batch.rows) : NULL;
}

static void find_roles(Loader *loader)
{
    LoadedBatch *loaded = loader->loaded;
    Batch *batch = &loaded->batch;
    const Layout *layout = loader->layout;
    const Cells *time = batch_column(loaded, layout->time->name);
    const Cells *place = layout->place != NULL ? batch_column(loaded, layout->place->name) : NULL;

    if (time != NULL) {
        Oid type = loader->columns[time - batch->columns].type;

        if (!column_has_type(&(Column){.type = type}, COLUMN_TIME) ||
            memchr(time->nulls, true, batch->rows) != NULL)
            refuse_value(
                errmsg("archived rows must keep a time in column \"%s\"", layout->time->name));
        batch->times = type == DATEOID ? budget_array(TimestampTz, batch->rows, WHAT) : time->words;
        for (int row = 0; type == DATEOID && row < batch->rows; row++)
            batch->times[row] = time_of_word(type, time->words[row]);
    }
    batch->place = as_strings(place, batch->rows);
    batch->sensor = sensor_names(loaded);
    loaded->has_place_range =
        batch->place != NULL && is_place_type(loader->columns[place - batch->columns].type);
}

LoadedBatch *batch_load(const Layout *layout, BatchQuery query)
{
    LoadedBatch *loaded = palloc0(sizeof(LoadedBatch));
    Loader loader = {
        .callbacks = {load_row, start_loading, stop_loading, stop_loading, DestTuplestore},
        .layout = layout,
        .query = query,
        .loaded = loaded,
        .home = CurrentMemoryContext,
        .row_context = scratch_context()};
    SPIExecuteOptions execution = {
        .params = query.parameters, .read_only = !query.deletes, .dest = &loader.callbacks};

    SPI_connect();
    int status = SPI_execute_extended(query.sql, &execution);
    if (status < 0 || loader.columns == NULL)
        refuse_value(errmsg("could not read a batch: %s", SPI_result_code_string(status)));
    if (query.deletes && SPI_processed != (uint64)loaded->batch.rows)
        elog(ERROR, "deleted " UINT64_FORMAT " rows, but received %d", SPI_processed,
             loaded->batch.rows);
    SPI_finish();
    if (query.takes_all && loaded->is_full)
        refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED, errmsg("too many rows for one batch"));
    MemoryContextDelete(loader.row_context);
    for (int i = 0; i < loaded->batch.column_count; i++)
        column_finish(&loader.columns[i], loaded->batch.rows);
    find_roles(&loader);
    return loaded;
}

void use_stored_labels(LoadedBatch *loaded)
{
    for (int column = 0; column < loaded->batch.column_count; column++) {
        Cells *cells = &loaded->batch.columns[column];

        for (int i = 0; loaded->labels[column] != NULL && i < cells->string_count; i++) {
            Span stored = stored_label(loaded->labels[column], cells->strings[i]);

            if (stored.data == NULL)
                refuse(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                       errmsg("a new value of column \"%s\" has the former name of another",
                              loaded->names[column]),
                       errhint("Call rasfp.refresh_history, or run the policy again."));
            cells->strings[i] = stored;
        }
    }
}

/* False if no row has a place, or one is too long to be worth keeping. */
static bool place_range(const Cells *place, Tile tile, Span *first, Span *last)
{
    int64 seen = -1;

    for (int i = 0; i < tile.count; i++) {
        int row = tile.rows[i];
        if (place->nulls[row] || place->words[row] == seen)
            continue;

        Span name = place->strings[place->words[row]];
        if (seen < 0 || span_compare(name, *first) < 0)
            *first = name;
        if (seen < 0 || span_compare(name, *last) > 0)
            *last = name;
        seen = place->words[row];
    }
    return seen >= 0 && Max(first->length, last->length) <= MAX_PLACE_LENGTH;
}

static void insert_chunk(const LoadedBatch *loaded, Tile tile, ChunkNotes notes, Oid archive,
                         const bytea *value)
{
    const Batch *batch = &loaded->batch;
    TimestampTz first_time = DT_NOEND, last_time = DT_NOBEGIN;
    Span first = {"", 0}, last = {"", 0};
    bool has_range = loaded->has_place_range && place_range(batch->place, tile, &first, &last);

    for (int i = 0; i < tile.count; i++) {
        first_time = Min(first_time, batch->times[tile.rows[i]]);
        last_time = Max(last_time, batch->times[tile.rows[i]]);
    }

    Oid types[] = {TIMESTAMPTZOID, TIMESTAMPTZOID, TEXTOID, TEXTOID, TEXTOID,
                   INT4OID,        INT4OID,        BOOLOID, BYTEAOID};
    Datum values[] = {TimestampTzGetDatum(first_time),
                      TimestampTzGetDatum(last_time),
                      PointerGetDatum(cstring_to_text_with_len(first.data, first.length)),
                      PointerGetDatum(cstring_to_text_with_len(last.data, last.length)),
                      CStringGetTextDatum(notes.bounds != NULL ? notes.bounds : ""),
                      Int32GetDatum(tile.count),
                      Int32GetDatum(notes.dropped_rows),
                      BoolGetDatum(notes.exact),
                      PointerGetDatum(value)};
    char nulls[] = "         ";

    nulls[2] = nulls[3] = has_range ? ' ' : 'n';
    nulls[4] = notes.bounds != NULL ? ' ' : 'n';

    char *insert = psprintf("INSERT INTO %s (first_time, last_time, first_place, last_place, "
                            "bounds, rows, dropped_rows, exact, chunk) "
                            "VALUES ($1, $2, $3, $4, $5::pg_catalog.jsonb, $6, $7, $8, $9)",
                            qualified_name(archive));
    SPI_connect();
    if (SPI_execute_with_args(insert, lengthof(types), types, values, nulls, false, 0) !=
            SPI_OK_INSERT ||
        SPI_processed != 1)
        elog(ERROR, "%s did not take a chunk", qualified_name(archive));
    SPI_finish();
}

int store_tile(const LoadedBatch *loaded, Tile tile, ChunkNotes notes, Oid archive)
{
    MemoryContext scratch = scratch_context(), caller = MemoryContextSwitchTo(scratch);
    Chunk chunk = batch_chunk(&loaded->batch, tile, GetDatabaseEncodingName());
    const bytea *value = chunk_pack(&chunk);
    int size = (int)VARSIZE(value);

    if (OidIsValid(archive))
        insert_chunk(loaded, tile, notes, archive, value);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    return size;
}
