#include "postgres.h"

#include <math.h>

#include "utils/fmgrprotos.h"

#include "report/facts.h"

#define MAX_NUMBER 1e300

static JsonbValue *member(Facts *object, const char *key)
{
    return object != NULL && JsonContainerIsObject(object)
               ? getKeyJsonValueFromContainer(object, key, (int)strlen(key), NULL)
               : NULL;
}

static JsonbValue *item(Facts *list, int index)
{
    return index >= 0 && index < length_of(list) ? getIthJsonbValueFromContainer(list, index)
                                                 : NULL;
}

static Facts *as_facts(const JsonbValue *value)
{
    return value != NULL && value->type == jbvBinary ? value->val.binary.data : NULL;
}

static const char *as_text(const JsonbValue *value)
{
    return value != NULL && value->type == jbvString
               ? pnstrdup(value->val.string.val, value->val.string.len)
               : "";
}

static double as_number(const JsonbValue *value)
{
    if (value == NULL || value->type != jbvNumeric)
        return NAN;

    Datum number = DirectFunctionCall1(numeric_float8, NumericGetDatum(value->val.numeric));
    return fmax(fmin(DatumGetFloat8(number), MAX_NUMBER), -MAX_NUMBER);
}

Facts *facts_in(Facts *object, const char *key)
{
    return as_facts(member(object, key));
}

const char *text_in(Facts *object, const char *key)
{
    return as_text(member(object, key));
}

bool flag_in(Facts *object, const char *key)
{
    const JsonbValue *value = member(object, key);

    return value != NULL && value->type == jbvBool && value->val.boolean;
}

double number_in(Facts *object, const char *key)
{
    return as_number(member(object, key));
}

int length_of(Facts *list)
{
    return list != NULL && JsonContainerIsArray(list) ? (int)JsonContainerSize(list) : 0;
}

Facts *facts_at(Facts *list, int index)
{
    return as_facts(item(list, index));
}

const char *text_at(Facts *list, int index)
{
    return as_text(item(list, index));
}

double number_at(Facts *list, int index)
{
    return as_number(item(list, index));
}
