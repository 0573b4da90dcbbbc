/* Fills a batch from a query, and stores it in an archive. */
#ifndef RASFP_RETENTION_BATCH_SQL_H
#define RASFP_RETENTION_BATCH_SQL_H

#include "nodes/params.h"

#include "retention/batch.h"
#include "retention/layout_sql.h"

typedef struct LoadedBatch {
    Batch batch;
    const char **names;    /* by column */
    const Labels **labels; /* by column */
    bool is_full;          /* the query may have more rows */
    bool has_place_range;
    int64 table_bytes;
} LoadedBatch;

/* How many rows of this many columns a batch takes, under the memory budget. */
int batch_capacity(int column_count);

typedef struct BatchQuery {
    const char *sql;
    ParamListInfo parameters;
    bool deletes;
    int capacity;
    bool takes_all; /* refuse a query with more rows than that */
} BatchQuery;

/*
 * The query's columns are found in the layout by name. It is stopped when the batch is full, so a
 * DELETE ... RETURNING deletes the rows of the batch and no others.
 */
LoadedBatch *batch_load(const Layout *layout, BatchQuery query);

/* NULL if the query had no such column. */
Cells *batch_column(const LoadedBatch *loaded, const char *name);

/* Gives enums' values the names that chunks know them by. Call it last before packing. */
void use_stored_labels(LoadedBatch *loaded);

typedef struct ChunkNotes {
    bool exact;
    const char *bounds; /* JSON, or NULL */
    int dropped_rows;
} ChunkNotes;

/* Packs a tile and inserts it, unless "archive" is InvalidOid. Returns its size. */
int store_tile(const LoadedBatch *loaded, Tile tile, ChunkNotes notes, Oid archive);

#endif
