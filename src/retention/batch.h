/* The rows that one transaction archives, and how they are cut into chunks. */
#ifndef RASFP_RETENTION_BATCH_H
#define RASFP_RETENTION_BATCH_H

#include "datatype/timestamp.h"

#include "retention/chunk.h"

typedef struct Batch {
    int rows;
    int column_count;
    Cells *columns;

    TimestampTz *times;  /* by row */
    const Cells *place;  /* as strings, or NULL */
    const Cells *sensor; /* a long table's sensor names as strings, or NULL */
} Batch;

/* The rows of one chunk. */
typedef struct Tile {
    const int *rows;
    int count;
} Tile;

/*
 * Cuts rows into tiles: by whole days first and then by place, about as often each way, so that a
 * query on either skips most of them. Reorders "rows". Returns the number of tiles.
 */
int batch_tiles(const Batch *batch, int *rows, int count, Tile **tiles);

Chunk batch_chunk(const Batch *batch, Tile tile, const char *encoding);

/* For each row, the bytewise rank of its string from 1, or 0 for NULL. */
int64 *string_ranks(const Cells *cells, int rows);

/* 0, 1, 2 and so on. */
int *all_rows(int count);

#endif
