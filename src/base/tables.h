/*
 * Reads rasfp's own tables without the planner, which would evaluate expressions that their owner
 * chose, with the reader's rights.
 */
#ifndef RASFP_BASE_TABLES_H
#define RASFP_BASE_TABLES_H

#include "utils/relcache.h"

/* Whether a query by this role would see every row and column. */
bool may_read_all(Oid role, Oid table);

/* The primary key, if it is a B-tree that starts with these columns; otherwise InvalidOid. */
Oid key_starting_with(Relation table, const AttrNumber *columns, int count);

/* The same for any index that has no condition or expression. */
Oid index_starting_with(Relation table, const AttrNumber *columns, int count);

#endif
