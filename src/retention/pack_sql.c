/* Moves one batch of rows into an archive, and packs archived rows again. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/memory.h"
#include "base/rows.h"
#include "retention/loss_sql.h"

typedef struct Totals {
    int64 inexact_rows, dropped_rows, chunks, archive_bytes;
} Totals;

static LoadedBatch *take_rows(const Policy *policy, Period period, bool deletes)
{
    const LayoutColumn *time = policy->layout->time;
    TimestampTz bounds[] = {period.since, period.until};
    BatchQuery query = {.parameters = makeParamList(lengthof(bounds)),
                        .deletes = deletes,
                        .capacity = batch_capacity(policy->source->column_count)};

    for (size_t i = 0; i < lengthof(bounds); i++)
        query.parameters->params[i] = (ParamExternData){
            .value = TimestampTzGetDatum(bounds[i]),
            .pflags = PARAM_FLAG_CONST,
            .ptype = time->type == TIMESTAMPTZOID ? TIMESTAMPTZOID : TIMESTAMPOID};
    query.sql = psprintf("%1$s FROM %2$s WHERE %3$s OPERATOR(pg_catalog.>=) $1 "
                         "AND %3$s OPERATOR(pg_catalog.<) $2 %4$s",
                         deletes ? "DELETE" : "SELECT *", policy->table_sql,
                         quote_identifier(time->name), deletes ? "RETURNING *" : "");
    return batch_load(policy->layout, query);
}

/* Exact rows have chunks of their own. The first inexact chunk counts the rows that were dropped.
 */
static void store_rows(const LoadedBatch *loaded, const Loss *loss, bool exact, Oid archive,
                       Totals *totals)
{
    const Batch *batch = &loaded->batch;
    int *rows = budget_array(int, batch->rows, "a batch of rows"), count = 0, dropped = 0;
    Tile *tiles;

    for (int row = 0; row < batch->rows; row++) {
        rows[count] = row;
        count += loss->exact[row] == exact && !loss->dropped[row];
        dropped += !exact && loss->dropped[row];
    }

    int tile_count = count > 0 ? batch_tiles(batch, rows, count, &tiles) : 0;
    for (int i = 0; i < tile_count; i++) {
        ChunkNotes notes = {.exact = exact,
                            .bounds = exact ? NULL : tile_bounds(loss, tiles[i]),
                            .dropped_rows = i == 0 ? dropped : 0};

        job_progress("packing rows", (double)i / tile_count);
        totals->archive_bytes += store_tile(loaded, tiles[i], notes, archive);
    }
    totals->inexact_rows += exact ? 0 : count;
    totals->dropped_rows += dropped;
    totals->chunks += tile_count;
}

PG_FUNCTION_INFO_V1(rasfp_pack_batch);
Datum rasfp_pack_batch(PG_FUNCTION_ARGS)
{
    Rows *result = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    const Policy *policy = policy_argument(fcinfo, 0);
    bool moves = DatumGetBool(required_argument(fcinfo, 3, "moves"));
    LoadedBatch *loaded = take_rows(policy, period_arguments(fcinfo, 1), moves);
    Totals totals = {0};

    if (loaded->batch.rows > 0) {
        Loss loss = apply_loss(policy, loaded);
        Oid archive = moves ? policy->history.archive : InvalidOid;

        use_stored_labels(loaded);
        store_rows(loaded, &loss, true, archive, &totals);
        store_rows(loaded, &loss, false, archive, &totals);
    }
    put_bigint(result, loaded->batch.rows);
    put_bigint(result, totals.inexact_rows);
    put_bigint(result, totals.dropped_rows);
    put_bigint(result, totals.chunks);
    put_bigint(result, loaded->table_bytes);
    put_bigint(result, totals.archive_bytes);
    put_bool(result, loaded->is_full);
    job_end(job);
    return 0;
}

PG_FUNCTION_INFO_V1(rasfp_batch_capacity);
Datum rasfp_batch_capacity(PG_FUNCTION_ARGS)
{
    PG_RETURN_INT32(batch_capacity(source_open_live(PG_GETARG_OID(0))->column_count));
}

/* Stores the rows of a query, which came from one chunk, and returns how many they were. */
PG_FUNCTION_INFO_V1(rasfp_repack);
Datum rasfp_repack(PG_FUNCTION_ARGS)
{
    MemoryContext job = job_begin();
    const Layout *layout = layout_open(DatumGetObjectId(required_argument(fcinfo, 0, "archived")));
    int most = DatumGetInt32(required_argument(fcinfo, 2, "most_rows"));
    LoadedBatch *loaded =
        batch_load(layout, (BatchQuery){.sql = text_argument(fcinfo, 1, "query"),
                                        .capacity = Max(Min(most, MAX_CHUNK_ROWS), 0) + 1,
                                        .takes_all = true});
    ChunkNotes notes = {.exact = DatumGetBool(required_argument(fcinfo, 3, "exact")),
                        .bounds = PG_ARGISNULL(4) ? NULL : text_argument(fcinfo, 4, "bounds"),
                        .dropped_rows =
                            DatumGetInt32(required_argument(fcinfo, 5, "dropped_rows"))};
    int rows = loaded->batch.rows;
    Tile *tiles;

    if (loaded->batch.times == NULL)
        refuse(ERRCODE_UNDEFINED_COLUMN, errmsg("rows to pack lack their time column"));
    use_stored_labels(loaded);

    int tile_count = rows > 0 ? batch_tiles(&loaded->batch, all_rows(rows), rows, &tiles) : 0;
    for (int i = 0; i < tile_count; i++) {
        store_tile(loaded, tiles[i], notes, layout->archive);
        notes.dropped_rows = 0;
    }
    job_end(job);
    PG_RETURN_INT32(rows);
}
