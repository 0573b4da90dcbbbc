#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/memory.h"
#include "retention/loader_sql.h"
#include "retention/sequence.h"
#include "retention/storage_sql.h"

#define WHAT "a batch of rows"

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
