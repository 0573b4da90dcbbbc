/* The type rasfp.window_features, whose text form is JSON. */
#include "postgres.h"

#include <math.h>

#include "common/shortest_dec.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/timestamp.h"

#include "base/errors.h"
#include "base/json.h"
#include "base/memory.h"
#include "events/window_layout.h"

/* Whole numbers up to here are exact as doubles. */
#define MAX_EVENTS 9e15

#define KEY_COUNT (7 + COUNTED_LEVELS)

static const char *const LEVEL_KEYS[COUNTED_LEVELS] = {"racks", "midplanes", "boards", "nodes"};

const WindowFeatures *window_features_argument(FunctionCallInfo fcinfo, int argument)
{
    const WindowFeatures *features = (WindowFeatures *)PG_GETARG_VARLENA_P(argument);

    if (features->version != WINDOW_LAYOUT_VERSION)
        refuse(ERRCODE_FEATURE_NOT_SUPPORTED,
               errmsg("window_features value has unknown format version %d", features->version),
               errhint("Upgrade rasfp."));
    return features;
}

/* The double with a float's shortest digits: 0.1, not 0.10000000149. */
static double shortest(float value)
{
    char digits[FLOAT_SHORTEST_DECIMAL_LEN];

    float_to_shortest_decimal_buf(value, digits);
    return strtod(digits, NULL);
}

static StringInfo write_json(const WindowFeatures *features)
{
    WindowParts parts = window_parts(features);
    StringInfo json = makeStringInfo();

    json_open(json, NULL, '{');
    json_put_time(json, "ts", features->ts);
    json_put_int(json, "events", features->events);
    json_put_real(json, "mean_gap", features->mean_gap);
    json_put_real(json, "since_failure",
                  features->since_failure == NO_FAILURE ? NAN : features->since_failure);
    for (int level = 0; level < COUNTED_LEVELS; level++)
        json_put_int(json, LEVEL_KEYS[level], features->distinct[level]);
    json_open(json, "pairs", '{');
    for (int i = 0; i < features->pair_count; i++) {
        Span name = window_pair(&parts, i);
        json_put_int(json, pnstrdup(name.data, name.length), parts.pair_events[i]);
    }
    json_close(json, '}');
    json_open(json, "time_differences", '[');
    for (int i = 0; i < features->steps; i++)
        json_put_real(json, NULL, shortest(parts.time_differences[i]));
    json_close(json, ']');
    json_open(json, "spatial_differences", '[');
    for (int i = 0; i < features->steps; i++)
        json_put_int(json, NULL, parts.spatial_differences[i]);
    json_close(json, ']');
    json_close(json, '}');
    return json;
}

static void require(bool condition, const char *subject, const char *expected)
{
    if (!condition)
        refuse(ERRCODE_INVALID_TEXT_REPRESENTATION,
               errmsg("invalid window_features: %s must be %s", subject, expected));
}

static JsonbValue *member(Jsonb *object, const char *key)
{
    JsonbValue *value = getKeyJsonValueFromContainer(&object->root, key, (int)strlen(key), NULL);

    require(value != NULL, key, "present");
    return value;
}

static double read_number(const JsonbValue *value, const char *subject, double min, double max,
                          bool whole)
{
    double number = NAN;

    if (value->type == jbvNumeric)
        number = DatumGetFloat8(
            DirectFunctionCall1(numeric_float8_no_overflow, NumericGetDatum(value->val.numeric)));
    if (!(number >= min && number <= max) || (whole && number != floor(number)))
        require(false, subject,
                psprintf("a %snumber from %.0f to %.0f", whole ? "whole " : "", min, max));
    return number;
}

/* Only a spelling that means the same under every TimeZone and DateStyle. */
static TimestampTz read_time(const JsonbValue *value)
{
    char *text =
        value->type == jbvString ? pnstrdup(value->val.string.val, value->val.string.len) : "";
    const char *clock = text + strspn(text, "0123456789-");

    require(strspn(text, "0123456789") >= 4 && *clock == 'T' && strpbrk(clock, "+-Z") != NULL, "ts",
            "an ISO 8601 time with an offset, such as 2025-01-31T12:00:00+00:00");
    return DatumGetTimestampTz(DirectFunctionCall3(
        timestamptz_in, CStringGetDatum(text), ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

static JsonbContainer *read_steps(Jsonb *object, const char *key)
{
    JsonbValue *value = member(object, key);

    require(value->type == jbvBinary && JsonContainerIsArray(value->val.binary.data) &&
                JsonContainerSize(value->val.binary.data) <= MAX_WINDOW_WIDTH,
            key, "an array of at most " CppAsString2(MAX_WINDOW_WIDTH) " numbers");
    return value->val.binary.data;
}

static WindowFeatures *read_pairs(const JsonbValue *object, int steps)
{
    require(object->type == jbvBinary && JsonContainerIsObject(object->val.binary.data), "pairs",
            "an object");

    const char *what = "a window's features";
    Dictionary *pairs = dictionary_create(what);
    int64 *events = budget_array(int64, JsonContainerSize(object->val.binary.data), what);
    JsonbIterator *iterator = JsonbIteratorInit(object->val.binary.data);
    JsonbValue key, value;
    double total = 0;

    JsonbIteratorNext(&iterator, &key, true);
    while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY) {
        int pair = dictionary_add(pairs, (Span){key.val.string.val, key.val.string.len});

        CHECK_FOR_INTERRUPTS();
        JsonbIteratorNext(&iterator, &value, true);
        events[pair] = (int64)read_number(&value, "a pair's count", 1, MAX_EVENTS - total, true);
        total += (double)events[pair];
    }
    return window_features_create(pairs, events, steps);
}

static WindowFeatures *read_json(Jsonb *object)
{
    require(JB_ROOT_IS_OBJECT(object), "the value", "a JSON object");

    JsonbContainer *times = read_steps(object, "time_differences");
    JsonbContainer *places = read_steps(object, "spatial_differences");
    require(JsonContainerSize(times) == JsonContainerSize(places), "spatial_differences",
            "as long as time_differences");

    WindowFeatures *features = read_pairs(member(object, "pairs"), (int)JsonContainerSize(times));
    double events = read_number(member(object, "events"), "events", 0, MAX_EVENTS, true);
    require(events == (double)features->events, "events", "the sum of the pairs' counts");
    require(features->steps <= events, "time_differences", "no longer than events");

    JsonbValue *since = member(object, "since_failure");
    features->ts = read_time(member(object, "ts"));
    features->mean_gap = read_number(member(object, "mean_gap"), "mean_gap", 0, MAX_SECONDS, false);
    features->since_failure = since->type == jbvNull
                                  ? NO_FAILURE
                                  : read_number(since, "since_failure", 0, MAX_SECONDS, false);
    for (int level = 0; level < COUNTED_LEVELS; level++)
        features->distinct[level] =
            (int32)read_number(member(object, LEVEL_KEYS[level]), LEVEL_KEYS[level], 0,
                               Min(events, PG_INT32_MAX), true);
    require(JB_ROOT_COUNT(object) == KEY_COUNT, "the value", "free of unknown keys");

    WindowParts parts = window_parts(features);
    for (int i = 0; i < features->steps; i++) {
        parts.time_differences[i] = (float)read_number(getIthJsonbValueFromContainer(times, i),
                                                       "a time difference", 0, MAX_SECONDS, false);
        parts.spatial_differences[i] = (uint8)read_number(getIthJsonbValueFromContainer(places, i),
                                                          "a spatial difference", 0, 4, true);
    }
    return features;
}

static Datum read_text(const char *text)
{
    return PointerGetDatum(
        read_json(DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(text)))));
}

PG_FUNCTION_INFO_V1(rasfp_window_features_in);
Datum rasfp_window_features_in(PG_FUNCTION_ARGS)
{
    return read_text(PG_GETARG_CSTRING(0));
}

PG_FUNCTION_INFO_V1(rasfp_window_features_out);
Datum rasfp_window_features_out(PG_FUNCTION_ARGS)
{
    PG_RETURN_CSTRING(write_json(window_features_argument(fcinfo, 0))->data);
}

PG_FUNCTION_INFO_V1(rasfp_window_features_receive);
Datum rasfp_window_features_receive(PG_FUNCTION_ARGS)
{
    StringInfo message = (StringInfo)PG_GETARG_POINTER(0);
    int length;

    return read_text(pq_getmsgtext(message, message->len - message->cursor, &length));
}

PG_FUNCTION_INFO_V1(rasfp_window_features_send);
Datum rasfp_window_features_send(PG_FUNCTION_ARGS)
{
    StringInfo json = write_json(window_features_argument(fcinfo, 0));
    StringInfoData message;

    pq_begintypsend(&message);
    pq_sendtext(&message, json->data, json->len);
    PG_RETURN_BYTEA_P(pq_endtypsend(&message));
}

PG_FUNCTION_INFO_V1(rasfp_window_features_from_jsonb);
Datum rasfp_window_features_from_jsonb(PG_FUNCTION_ARGS)
{
    PG_RETURN_POINTER(read_json(PG_GETARG_JSONB_P(0)));
}

PG_FUNCTION_INFO_V1(rasfp_window_features_to_jsonb);
Datum rasfp_window_features_to_jsonb(PG_FUNCTION_ARGS)
{
    return json_finish(write_json(window_features_argument(fcinfo, 0)));
}
