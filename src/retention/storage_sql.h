/* How each of PostgreSQL's types is kept in a chunk. */
#ifndef RASFP_RETENTION_STORAGE_SQL_H
#define RASFP_RETENTION_STORAGE_SQL_H

#include "datatype/timestamp.h"
#include "fmgr.h"

#include "retention/cells.h"

Storage storage_of(Oid type);
char *type_name(Oid type);

/* A type's functions for one of the two stored forms. */
typedef struct Form {
    bool binary;
    FmgrInfo write, read;
    Oid parameter;
} Form;

Form form_of(Oid type, Storage storage);
Span write_form(Form *form, Datum value);
Datum read_form(Form *form, Span stored);

/* A word of a time column, with "timestamp" and "date" taken as UTC. */
TimestampTz time_of_word(Oid type, int64 word);

/* Fixes the settings that printed values depend on, until unpin_settings gets the result. */
int pin_settings(void);
void unpin_settings(int level);

#endif
