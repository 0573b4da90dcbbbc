/* One chunk's rows, as values of the foreign table's columns. */
#ifndef RASFP_RETENTION_UNPACK_SQL_H
#define RASFP_RETENTION_UNPACK_SQL_H

#include "nodes/pg_list.h"

#include "retention/archive_sql.h"
#include "retention/layout_sql.h"

typedef struct UnpackedColumn {
    int position; /* in the layout */
    const Datum *values;
    const bool *nulls;
    int stride; /* 0 when all rows have the same value, else 1 */
} UnpackedColumn;

typedef struct Unpacked {
    int *rows; /* those within the times that were asked for */
    int row_count;
    UnpackedColumn *columns;
    int column_count;
} Unpacked;

/* "wanted" lists positions in the layout. An error names the chunk. */
Unpacked unpack_chunk(const Layout *layout, const ChunkEntry *entry, List *wanted, Range times);

#endif
