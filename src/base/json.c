#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/timestamp.h"

#include "base/json.h"

static void begin_value(StringInfo json, const char *key)
{
    if (json->len > 0 && strchr("{[", json->data[json->len - 1]) == NULL)
        appendStringInfoChar(json, ',');
    if (key != NULL) {
        escape_json(json, key);
        appendStringInfoChar(json, ':');
    }
}

static void put_literal(StringInfo json, const char *key, const char *literal)
{
    begin_value(json, key);
    appendStringInfoString(json, literal);
}

void json_open(StringInfo json, const char *key, char bracket)
{
    begin_value(json, key);
    appendStringInfoChar(json, bracket);
}

void json_close(StringInfo json, char bracket)
{
    appendStringInfoChar(json, bracket);
}

void json_put_bool(StringInfo json, const char *key, bool value)
{
    put_literal(json, key, value ? "true" : "false");
}

void json_put_int(StringInfo json, const char *key, int64 value)
{
    begin_value(json, key);
    appendStringInfo(json, INT64_FORMAT, value);
}

void json_put_text(StringInfo json, const char *key, const char *value)
{
    put_literal(json, key, value == NULL ? "null" : "");
    if (value != NULL)
        escape_json(json, value);
}

void json_put_real(StringInfo json, const char *key, double value)
{
    char digits[DOUBLE_SHORTEST_DECIMAL_LEN] = "null";

    if (isfinite(value))
        double_to_shortest_decimal_buf(value, digits);
    put_literal(json, key, digits);
}

/* In a spelling that does not depend on IntervalStyle. */
void json_put_duration(StringInfo json, const char *key, int64 value)
{
    char *clock = psprintf("%02d:%02d:%02d", (int)(value / USECS_PER_HOUR),
                           (int)(value / USECS_PER_MINUTE % 60), (int)(value / USECS_PER_SEC % 60));
    int fraction = (int)(value % USECS_PER_SEC);

    json_put_text(json, key, fraction == 0 ? clock : psprintf("%s.%06d", clock, fraction));
}

void json_put_time(StringInfo json, const char *key, TimestampTz value)
{
    const int utc = 0;

    json_put_text(json, key,
                  IS_VALID_TIMESTAMP(value)
                      ? JsonEncodeDateTime(NULL, TimestampTzGetDatum(value), TIMESTAMPTZOID, &utc)
                      : NULL);
}

Datum json_finish(StringInfo json)
{
    return DirectFunctionCall1(jsonb_in, CStringGetDatum(json->data));
}
