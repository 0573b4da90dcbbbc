#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/lsyscache.h"

#include "base/errors.h"
#include "base/memory.h"
#include "retention/ordering.h"
#include "retention/sequence.h"
#include "retention/storage_sql.h"
#include "retention/values_sql.h"

#define WHAT "a batch of rows"

static void refuse_cells(const Cells *cells, const char *problem)
{
    refuse(ERRCODE_INVALID_BINARY_REPRESENTATION,
           errmsg("its column \"%s\" %s", cells->key, problem));
}

char *local_string(Span bytes, const char *encoding)
{
    int number = pg_valid_server_encoding(encoding);

    if (number < 0)
        refuse(ERRCODE_INVALID_BINARY_REPRESENTATION, errmsg("its encoding is unknown"));

    /* This checks the bytes, even when it has nothing to convert. */
    char *local = pg_any_to_server(bytes.data, bytes.length, number);
    return local == bytes.data ? pnstrdup(bytes.data, bytes.length) : local;
}

static Datum *string_values(const Cells *cells, Oid type, const Labels *labels,
                            const char *encoding)
{
    Datum *values = budget_array(Datum, cells->string_count, WHAT);
    Form form = form_of(type, cells->storage);
    int level = cells->storage == STORE_PRINTED ? pin_settings() : 0;

    for (int i = 0; i < cells->string_count; i++) {
        Span string = cells->strings[i];

        CHECK_FOR_INTERRUPTS();
        if (cells->storage != STORE_BINARY)
            string = present_label(labels, span_of(local_string(string, encoding)));
        values[i] = cells->storage == STORE_CHARACTERS ? CStringGetTextDatum(string.data)
                                                       : read_form(&form, string);
    }
    if (cells->storage == STORE_PRINTED)
        unpin_settings(level);
    return values;
}

static Datum decimal_value(const Cells *cells, int64 word)
{
    int scale = decimal_scale(word);
    char printed[64];

    if (scale > cells->scale)
        refuse_cells(cells, "has a scale out of range");
    snprintf(printed, sizeof(printed), INT64_FORMAT "e-%d",
             decimal_digits(word) / (int64)power_of_ten(cells->scale - scale), scale);
    return DirectFunctionCall3(numeric_in, CStringGetDatum(printed), ObjectIdGetDatum(InvalidOid),
                               Int32GetDatum(-1));
}

static inline bool is_valid_integer(Oid type, int64 word)
{
    switch (type) {
    case BOOLOID:
        return word == 0 || word == 1;
    case INT2OID:
        return word == (int16)word;
    case INT4OID:
        return word == (int32)word;
    case DATEOID:
        return IS_VALID_DATE(word) || DATE_NOT_FINITE(word);
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
        return IS_VALID_TIMESTAMP(word) || TIMESTAMP_NOT_FINITE(word);
    default:
        return true;
    }
}

/* A printed value goes through the type's own input function, so the type may have a new name. */
static bool is_stored_for(const Cells *cells, Oid type)
{
    Storage storage = cells->storage == STORE_DECIMAL ? STORE_PRINTED : cells->storage;

    return storage == storage_of(type) &&
           (cells->storage == STORE_PRINTED || strcmp(cells->type, type_name(type)) == 0) &&
           (cells->storage != STORE_DECIMAL || type == NUMERICOID);
}

Datum *column_values(const Cells *cells, int rows, Oid type, const Labels *labels,
                     const char *encoding)
{
    Datum *values = budget_array(Datum, rows, WHAT);
    const int64 *words = cells->words;

    type = getBaseType(type);
    if (!is_stored_for(cells, type))
        refuse_cells(cells, psprintf("was not stored as %s", format_type_be(type)));
    if (holds_strings(cells)) {
        const Datum *strings = string_values(cells, type, labels, encoding);
        for (int row = 0; row < rows; row++)
            values[row] = cells->nulls[row] ? 0 : strings[words[row]];
    } else if (cells->storage == STORE_DECIMAL) {
        Distinct distinct = distinct_words(words, rows);
        Datum *numbers = palloc(distinct.count * sizeof(Datum));
        for (int i = 0; i < distinct.count; i++)
            numbers[i] = decimal_value(cells, distinct.words[i]);
        for (int row = 0; row < rows; row++)
            values[row] = numbers[distinct.number[row]];
    } else if (cells->storage == STORE_INTEGER) {
        for (int row = 0; row < rows; row++) {
            if (unlikely(!is_valid_integer(type, words[row])))
                refuse_cells(cells, "has a value out of range");
            values[row] = Int64GetDatum(words[row]);
        }
    } else {
        for (int row = 0; row < rows; row++)
            values[row] = cells->storage == STORE_FLOAT4
                              ? Int32GetDatum(flip_float4((int32)words[row]))
                              : Int64GetDatum(flip_float8(words[row]));
    }
    return values;
}
