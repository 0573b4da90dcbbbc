/* From cells to PostgreSQL's values. */
#ifndef RASFP_RETENTION_VALUES_SQL_H
#define RASFP_RETENTION_VALUES_SQL_H

#include "retention/cells.h"
#include "retention/labels_sql.h"

/* The values of a chunk's column. Checks them as strictly as input from a user. */
Datum *column_values(const Cells *cells, int rows, Oid type, const Labels *labels,
                     const char *encoding);

/* A name or a string of a chunk, in the database's encoding. */
char *local_string(Span bytes, const char *encoding);

#endif
