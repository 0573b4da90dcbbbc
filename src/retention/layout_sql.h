/* The columns of the foreign table that unpacks an archive, and how chunks know them. */
#ifndef RASFP_RETENTION_LAYOUT_SQL_H
#define RASFP_RETENTION_LAYOUT_SQL_H

#include "base/history.h"
#include "retention/labels_sql.h"

/* What a column holds. The last four tell where a row came from. */
typedef enum Content {
    CONTENT_DROPPED,
    CONTENT_STORED,
    CONTENT_CHUNK,
    CONTENT_ROW,
    CONTENT_EXACT,
    CONTENT_BOUNDS,
} Content;

typedef struct LayoutColumn {
    Content content;
    const char *name;
    Oid type;             /* a domain's base type */
    const char *key;      /* its name in chunks */
    const char *filler;   /* its printed value where a chunk lacks it, or NULL */
    const Labels *labels; /* of an enum, or NULL */
} LayoutColumn;

typedef struct Layout {
    Oid archive;
    int column_count;
    LayoutColumn *columns; /* by number, less one */
    const LayoutColumn *time;
    const LayoutColumn *place; /* or NULL */
} Layout;

/* Refuses a foreign table whose archive is gone. */
Layout *layout_open(Oid archived);

/* Those of the source's columns, in its order. A column newer than the view is its own key. */
Layout *layout_of_source(const Source *source, History history);

/* NULL if there is none. */
const LayoutColumn *layout_find(const Layout *layout, const char *name);

/* Whether two values of the type are equal just when they print the same. */
bool is_place_type(Oid type);

#endif
