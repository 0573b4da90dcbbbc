/*
 * Where a relation's archived rows are (docs/retention.md).
 *
 * The objects are linked by catalog dependencies, which follow renames and survive a dump. Each
 * link is a part of the object that it starts from, so only that object's owner can make it.
 *
 *     source    -- policy rasfp_archive -->      archive, the table of chunks
 *     archive   -- policy rasfp_source -->       source
 *     archived  -- constraint rasfp_archive -->  archive; this foreign table unpacks it
 */
#ifndef RASFP_BASE_HISTORY_H
#define RASFP_BASE_HISTORY_H

#include "base/relation.h"

/* InvalidOid for what is missing. */
typedef struct History {
    Oid archive;
    Oid archived;
    Oid view;
} History;

History history_of(Oid source);
Oid archived_of_archive(Oid archive);
Oid source_of_archive(Oid archive);

/* The relation that a constraint of this name refers to. */
Oid linked_by_constraint(Oid relation, const char *name);

/*
 * For each column of the source, the number of the foreign table's, or 0 if it is newer. The view
 * remembers the pairs when columns are renamed; those that it lacks are matched by name.
 */
AttrNumber *history_columns(const Source *source, History history);

/* The value that ADD COLUMN gave to the rows then in the table, as text, or NULL. */
char *column_filler(Oid source, const char *column);

/*
 * What follows FROM to read the live and the archived rows, under the source's column names. A
 * view is read as it is, with a notice if it is defined on live rows alone. Refuses a foreign
 * table that reads only the live rows of a shard.
 */
const char *history_sql(const Source *source);

char *qualified_name(Oid relation);
Oid relation_owner(Oid relation);

#endif
