/* Builds a jsonb value. "key" is NULL for an item of an array and for the outermost value. */
#ifndef RASFP_BASE_JSON_H
#define RASFP_BASE_JSON_H

#include "datatype/timestamp.h"
#include "lib/stringinfo.h"

/* "bracket" is one of { [ to open, and one of } ] to close. */
void json_open(StringInfo json, const char *key, char bracket);
void json_close(StringInfo json, char bracket);

void json_put_bool(StringInfo json, const char *key, bool value);
void json_put_int(StringInfo json, const char *key, int64 value);
void json_put_duration(StringInfo json, const char *key, int64 value);

/* These write null for a NULL string, and for a number or a time that is not finite. */
void json_put_text(StringInfo json, const char *key, const char *value);
void json_put_real(StringInfo json, const char *key, double value);
void json_put_time(StringInfo json, const char *key, TimestampTz value);

Datum json_finish(StringInfo json);

#endif
