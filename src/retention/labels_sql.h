/*
 * Lets an enum's values be renamed after they were archived.
 *
 * Chunks know a value by the name that it had when it was first noted. A check constraint on the
 * archive pairs those names with the values, which follow a rename and survive a dump.
 */
#ifndef RASFP_RETENTION_LABELS_SQL_H
#define RASFP_RETENTION_LABELS_SQL_H

#include "base/dictionary.h"

/* The two names of a value have the same number. */
typedef struct Labels {
    const char *constraint;
    Oid type;
    Dictionary *present, *stored;
} Labels;

/* NULL unless the type is an enum that the archive has noted. */
const Labels *labels_of(Oid archive, Oid type);

/* Without labels, or for a value that they lack, both names are the same. */
Span present_label(const Labels *labels, Span stored);

/* Has no data if the value is not noted yet, and chunks use its name for another. */
Span stored_label(const Labels *labels, Span present);

#endif
