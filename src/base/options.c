#include "postgres.h"

#include <math.h>

#include "nodes/pg_list.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"

#include "base/arguments.h"
#include "base/errors.h"
#include "base/options.h"

struct Options {
    Jsonb *object;    /* or NULL */
    JsonbValue *item; /* of a list, in place of an object */
    List *asked_keys;
};

Options *options_none(void)
{
    return palloc0(sizeof(Options));
}

Options *options_argument(FunctionCallInfo fcinfo, int argument)
{
    Options *options = options_none();

    if (argument < PG_NARGS() && !PG_ARGISNULL(argument)) {
        options->object = PG_GETARG_JSONB_P_COPY(argument);
        if (!JB_ROOT_IS_OBJECT(options->object))
            refuse_value(errmsg("options must be a JSON object, not %s",
                                JsonbToCString(NULL, &options->object->root, 0)));
    }
    return options;
}

static bool was_asked(const Options *options, const char *key)
{
    ListCell *cell;

    foreach (cell, options->asked_keys)
        if (strcmp(lfirst(cell), key) == 0)
            return true;
    return false;
}

void options_finish(Options *options)
{
    if (options->object == NULL)
        return;

    JsonbIterator *iterator = JsonbIteratorInit(&options->object->root);
    JsonbIteratorToken token;
    JsonbValue key;
    while ((token = JsonbIteratorNext(&iterator, &key, true)) != WJB_DONE) {
        char *name = token == WJB_KEY ? pnstrdup(key.val.string.val, key.val.string.len) : NULL;
        if (name == NULL || was_asked(options, name))
            continue;

        StringInfoData known;
        ListCell *cell;
        initStringInfo(&known);
        foreach (cell, options->asked_keys)
            appendStringInfo(&known, "%s%s", known.len > 0 ? ", " : "", (char *)lfirst(cell));
        refuse_value(errmsg("unknown option \"%s\"", name),
                     errhint("The options here are: %s.", known.len > 0 ? known.data : "none"));
    }
}

static void require(bool condition, const char *key, const char *expected, JsonbValue *value)
{
    if (!condition)
        refuse_value(errmsg("option \"%s\" must be %s, not %s", key, expected,
                            JsonbToCString(NULL, &JsonbValueToJsonb(value)->root, 0)));
}

static JsonbValue *find(Options *options, const char *key, enum jbvType type, const char *expected)
{
    JsonbValue *value = options->item;

    if (!was_asked(options, key))
        options->asked_keys = lappend(options->asked_keys, pstrdup(key));
    if (options->object != NULL)
        value = getKeyJsonValueFromContainer(&options->object->root, key, (int)strlen(key), NULL);
    if (value != NULL)
        require(value->type == type, key, expected, value);
    return value;
}

bool option_bool(Options *options, const char *key, bool fallback)
{
    JsonbValue *value = find(options, key, jbvBool, "true or false");

    return value != NULL ? value->val.boolean : fallback;
}

static double option_number(Options *options, const char *key, double fallback, double min,
                            double max, bool whole)
{
    char *expected = psprintf("a %snumber from %.10g to %.10g", whole ? "whole " : "", min, max);
    JsonbValue *value = find(options, key, jbvNumeric, expected);

    if (value == NULL)
        return fallback;
    double number = DatumGetFloat8(
        DirectFunctionCall1(numeric_float8_no_overflow, NumericGetDatum(value->val.numeric)));
    require(number >= min && number <= max && (!whole || number == floor(number)), key, expected,
            value);
    return number;
}

int option_int(Options *options, const char *key, int fallback, int min, int max)
{
    return (int)option_number(options, key, fallback, min, max, true);
}

double option_real(Options *options, const char *key, double fallback, double min, double max)
{
    return option_number(options, key, fallback, min, max, false);
}

static const char *option_string(Options *options, const char *key, const char *expected)
{
    JsonbValue *value = find(options, key, jbvString, expected);

    return value != NULL ? pnstrdup(value->val.string.val, value->val.string.len) : NULL;
}

const char *option_text(Options *options, const char *key, const char *fallback)
{
    const char *text = option_string(options, key, "a string");

    return text != NULL ? text : fallback;
}

int64 option_duration(Options *options, const char *key, int64 fallback, int64 min)
{
    const char *text = option_string(options, key, "an interval such as \"10 min\"");

    if (text == NULL)
        return fallback;
    Datum interval = DirectFunctionCall3(interval_in, CStringGetDatum(text),
                                         ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
    return duration_of((Interval *)DatumGetPointer(interval), psprintf("option \"%s\"", key), min);
}

int option_choice(Options *options, const char *key, int fallback, const char *const *choices)
{
    const char *word = option_text(options, key, NULL);

    return word != NULL ? choice_of(word, choices, key) : fallback;
}

int option_list(Options *options, const char *key, int max_items, Options ***items)
{
    char *expected = psprintf("an array of at most %d items", max_items);
    JsonbValue *value = find(options, key, jbvBinary, expected);

    if (value == NULL)
        return -1;
    JsonbContainer *array = value->val.binary.data;
    int count = (int)JsonContainerSize(array);
    require(JsonContainerIsArray(array) && count <= max_items, key, expected, value);

    *items = palloc(count * sizeof(Options *));
    for (int i = 0; i < count; i++) {
        (*items)[i] = palloc0(sizeof(Options));
        (*items)[i]->item = getIthJsonbValueFromContainer(array, i);
    }
    return count;
}
