/* From PostgreSQL's values to cells. */
#ifndef RASFP_RETENTION_LOADER_SQL_H
#define RASFP_RETENTION_LOADER_SQL_H

#include "retention/cells.h"

/* Collects one column of a query's rows. */
typedef struct ColumnLoader {
    Cells *cells;
    Oid type; /* a domain's base type */
    int16 length;
    bool by_value;
    Dictionary *images; /* the distinct values, unless the type is a plain number */
    int64 image_bytes;
    int last_image, last_move;
} ColumnLoader;

ColumnLoader column_loader(Cells *cells, const char *key, Oid type, int capacity);

/* Returns the bytes that the value takes in a table. Detoasts into the current context. */
int column_load(ColumnLoader *loader, int row, Datum value, bool is_null);

/* Refuses a value that could not be read again. */
void column_finish(ColumnLoader *loader, int rows);

#endif
