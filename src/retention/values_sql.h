/* Between PostgreSQL's values and cells. */
#ifndef RASFP_RETENTION_VALUES_SQL_H
#define RASFP_RETENTION_VALUES_SQL_H

#include "datatype/timestamp.h"

#include "retention/cells.h"
#include "retention/labels_sql.h"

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

/* The values of a chunk's column. Checks them as strictly as input from a user. */
Datum *column_values(const Cells *cells, int rows, Oid type, const Labels *labels,
                     const char *encoding);

/* A word of a time column, with "timestamp" and "date" taken as UTC. */
TimestampTz time_of_word(Oid type, int64 word);

/* Fixes the settings that printed values depend on, until unpin_settings gets the result. */
int pin_settings(void);
void unpin_settings(int level);

/* A name or a string of a chunk, in the database's encoding. */
char *local_string(Span bytes, const char *encoding);

#endif
