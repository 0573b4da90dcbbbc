#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datum.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/memory.h"
#include "retention/ordering.h"
#include "retention/sequence.h"
#include "retention/values_sql.h"

#define WHAT "a batch of rows"

StaticAssertDecl(SIZEOF_DATUM == 8, "an integer of any width must fit a Datum");

static const char *const PINNED_SETTINGS[][2] = {
    {"array_nulls", "on"},         {"bytea_output", "hex"},       {"DateStyle", "ISO, MDY"},
    {"extra_float_digits", "3"},   {"IntervalStyle", "postgres"}, {"lc_monetary", "C"},
    {"search_path", "pg_catalog"}, {"TimeZone", "UTC"},           {"xmloption", "content"},
};

int pin_settings(void)
{
    int level = NewGUCNestLevel();

    for (size_t i = 0; i < lengthof(PINNED_SETTINGS); i++)
        set_config_option(PINNED_SETTINGS[i][0], PINNED_SETTINGS[i][1], PGC_USERSET, PGC_S_SESSION,
                          GUC_ACTION_SAVE, true, 0, false);
    return level;
}

void unpin_settings(int level)
{
    AtEOXact_GUC(true, level);
}

static Storage storage_of(Oid type)
{
    switch (type) {
    case BOOLOID:
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case MONEYOID:
    case DATEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
        return STORE_INTEGER;
    case FLOAT4OID:
        return STORE_FLOAT4;
    case FLOAT8OID:
        return STORE_FLOAT8;
    case TEXTOID:
    case VARCHAROID:
    case BPCHAROID:
    case JSONOID:
    case XMLOID:
        return STORE_CHARACTERS;
    /* Printing these could lose a NaN's bits, or be large. They embed only built-in type OIDs. */
    case BYTEAOID:
    case INTERVALOID:
    case INTERVALARRAYOID:
    case FLOAT4ARRAYOID:
    case FLOAT8ARRAYOID:
    case POINTOID:
    case LSEGOID:
    case LINEOID:
    case PATHOID:
    case BOXOID:
    case POLYGONOID:
    case CIRCLEOID:
        return STORE_BINARY;
    default:
        return STORE_PRINTED;
    }
}

static char *type_name(Oid type)
{
    HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));

    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for type %u", type);

    char *name = pstrdup(NameStr(((Form_pg_type)GETSTRUCT(tuple))->typname));
    ReleaseSysCache(tuple);
    return name;
}

TimestampTz time_of_word(Oid type, int64 word)
{
    if (type != DATEOID)
        return word;
    if (DATE_IS_NOBEGIN(word))
        return DT_NOBEGIN;
    return word < TIMESTAMP_END_JULIAN - POSTGRES_EPOCH_JDATE ? word * USECS_PER_DAY : DT_NOEND;
}

ColumnLoader column_loader(Cells *cells, const char *key, Oid type, int capacity)
{
    ColumnLoader loader = {.cells = cells, .type = getBaseType(type)};

    get_typlenbyval(loader.type, &loader.length, &loader.by_value);
    budget_check((double)capacity * (sizeof(int64) + sizeof(bool)), WHAT);
    /* Not zeroed, so that a small batch touches few pages. */
    *cells = (Cells){.key = key,
                     .type = type_name(loader.type),
                     .storage = storage_of(loader.type),
                     .words = palloc(capacity * sizeof(int64)),
                     .nulls = palloc(capacity)};
    if (holds_strings(cells))
        loader.images = dictionary_create(WHAT);
    return loader;
}

static int load_image(ColumnLoader *loader, int row, Datum value)
{
    int known = loader->images->count;
    Span image = loader->by_value     ? (Span){(char *)&value, sizeof(Datum)}
                 : loader->length > 0 ? (Span){DatumGetPointer(value), loader->length}
                                      : span_of_text(value, false);
    /* Places and sensors mostly repeat, or come round in the order of their first rows. */
    int number = loader->last_image + loader->last_move;

    if (number >= known || !span_equal(loader->images->words[number], image))
        number = dictionary_add(loader->images, image);
    loader->last_move = number == loader->last_image + 1;
    loader->cells->words[row] = loader->last_image = number;
    if (loader->images->count > known)
        loader->image_bytes += image.length + 64;
    return loader->length > 0 ? loader->length : image.length + 1;
}

int column_load(ColumnLoader *loader, int row, Datum value, bool is_null)
{
    Cells *cells = loader->cells;

    cells->nulls[row] = is_null;
    if (is_null) {
        cells->words[row] = 0;
        return 0;
    }
    if (cells->storage == STORE_FLOAT4)
        cells->words[row] = flip_float4(DatumGetInt32(value));
    else if (cells->storage == STORE_FLOAT8)
        cells->words[row] = flip_float8(DatumGetInt64(value));
    else if (cells->storage != STORE_INTEGER)
        return load_image(loader, row, value);
    else
        cells->words[row] = loader->length == 8   ? DatumGetInt64(value)
                            : loader->length == 4 ? DatumGetInt32(value)
                            : loader->length == 2 ? DatumGetInt16(value)
                                                  : DatumGetBool(value);
    return loader->length;
}

/* A type's functions for one of the two stored forms. */
typedef struct Form {
    bool binary;
    FmgrInfo write, read;
    Oid parameter;
} Form;

static Form form_of(Oid type, Storage storage)
{
    Form form = {.binary = storage == STORE_BINARY};
    int16 length;
    bool by_value;
    char align, delimiter;
    Oid write, read;

    get_type_io_data(type, form.binary ? IOFunc_send : IOFunc_output, &length, &by_value, &align,
                     &delimiter, &form.parameter, &write);
    get_type_io_data(type, form.binary ? IOFunc_receive : IOFunc_input, &length, &by_value, &align,
                     &delimiter, &form.parameter, &read);
    fmgr_info(write, &form.write);
    fmgr_info(read, &form.read);
    return form;
}

static Span write_form(Form *form, Datum value)
{
    return form->binary
               ? span_of_text(PointerGetDatum(SendFunctionCall(&form->write, value)), false)
               : span_of(OutputFunctionCall(&form->write, value));
}

static Datum read_form(Form *form, Span stored)
{
    StringInfoData bytes = {.data = palloc(stored.length + 1), .len = stored.length};

    memcpy(bytes.data, stored.data, stored.length);
    bytes.data[stored.length] = '\0';
    return form->binary ? ReceiveFunctionCall(&form->read, &bytes, form->parameter, -1)
                        : InputFunctionCall(&form->read, bytes.data, form->parameter, -1);
}

static Datum value_of_image(const ColumnLoader *loader, Span image)
{
    if (loader->by_value)
        return *(const Datum *)image.data;
    return loader->length > 0 ? PointerGetDatum(image.data)
                              : PointerGetDatum(cstring_to_text_with_len(image.data, image.length));
}

/* Two values can print alike and yet differ, as a tsquery's nested operators do. */
static bool is_same_value(const ColumnLoader *loader, Datum value, Datum again)
{
    if (datum_image_eq(value, again, loader->by_value, loader->length))
        return true;

    TypeCacheEntry *type = lookup_type_cache(loader->type, TYPECACHE_EQ_OPR_FINFO);
    return !OidIsValid(type->eq_opr) ||
           DatumGetBool(FunctionCall2Coll(&type->eq_opr_finfo, C_COLLATION_OID, value, again));
}

static void write_forms(ColumnLoader *loader)
{
    Cells *cells = loader->cells;
    Form form = form_of(loader->type, cells->storage);
    MemoryContext home = CurrentMemoryContext, scratch = scratch_context();
    int level = pin_settings();

    cells->strings = budget_array(Span, cells->string_count, WHAT);
    for (int i = 0; i < cells->string_count; i++) {
        CHECK_FOR_INTERRUPTS();
        MemoryContextSwitchTo(scratch);

        Datum value = value_of_image(loader, loader->images->words[i]);
        Span stored = write_form(&form, value);
        Datum again = read_form(&form, stored);
        if (!is_same_value(loader, value, again) || !span_equal(stored, write_form(&form, again)))
            refuse(
                ERRCODE_FEATURE_NOT_SUPPORTED,
                errmsg("a value of column \"%s\" would not come back as it is", cells->key),
                errdetail("Type %s does not read what it writes.", format_type_be(loader->type)));
        MemoryContextSwitchTo(home);
        if (stored.length > BLCKSZ || i % 1024 == 0)
            budget_check(stored.length, WHAT);
        cells->strings[i] =
            (Span){memcpy(palloc(stored.length), stored.data, stored.length), stored.length};
        MemoryContextReset(scratch);
    }
    unpin_settings(level);
    MemoryContextDelete(scratch);
}

static int decimals_in(Span number)
{
    const char *point = memchr(number.data, '.', number.length);

    return point != NULL ? (int)(number.data + number.length - point) - 1 : 0;
}

/* False for NaN, infinity and too many digits. */
static bool parse_decimal(Span number, int scale, int64 *word)
{
    bool negative = number.data[0] == '-';
    int end = number.length + scale - decimals_in(number);
    int64 digits = 0;

    for (int i = negative; i < end; i++) {
        char next = i < number.length ? number.data[i] : '0';

        if (next != '.' && (next < '0' || next > '9' ||
                            (digits = 10 * digits + (next - '0')) >= MAX_EXACT_INTEGER))
            return false;
    }
    *word = (negative ? -digits : digits) * DECIMAL_SCALES + decimals_in(number);
    return true;
}

/* Printed numerics become numbers, if all of them fit. */
static void try_decimals(Cells *cells, int rows)
{
    int64 *words = budget_array(int64, cells->string_count, WHAT);
    int scale = 0;

    for (int i = 0; i < cells->string_count; i++)
        scale = Max(scale, decimals_in(cells->strings[i]));
    for (int i = 0; i < cells->string_count; i++)
        if (scale >= DECIMAL_SCALES || !parse_decimal(cells->strings[i], scale, &words[i]))
            return;
    for (int row = 0; row < rows; row++)
        cells->words[row] = cells->nulls[row] ? 0 : words[cells->words[row]];
    cells->storage = STORE_DECIMAL;
    cells->scale = scale;
}

void column_finish(ColumnLoader *loader, int rows)
{
    Cells *cells = loader->cells;

    if (loader->images == NULL)
        return;
    cells->string_count = loader->images->count;
    cells->strings = loader->images->words;
    if (cells->storage != STORE_CHARACTERS)
        write_forms(loader);
    if (loader->type == NUMERICOID)
        try_decimals(cells, rows);
}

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
