/* A chunk: some thousands of rows, stored column by column (docs/formats/archive.md). */
#ifndef RASFP_RETENTION_CHUNK_H
#define RASFP_RETENTION_CHUNK_H

#include "retention/numbers.h"

#define MAX_CHUNK_ROWS 65536

typedef struct Chunk {
    int rows;
    const char *encoding; /* of the keys, the type names and all strings but binary ones */
    Segments segments;    /* their lengths add up to the rows */
    int column_count;
    Cells *columns;
    struct PackedColumn *packed;
} Chunk;

/*
 * The columns may have more strings than they use. The result is unpacked again and compared
 * with the rows, so that a fault in packing is an error and never a loss.
 */
bytea *chunk_pack(const Chunk *rows);

/* Reads what the columns are, but no values. The value is detoasted, and must outlive the chunk. */
Chunk *chunk_open(const bytea *value);

/* Unpacks a column if need be, with the columns that it takes hints from. */
const Cells *chunk_column(Chunk *chunk, int column);

#endif
