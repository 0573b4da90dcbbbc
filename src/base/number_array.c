#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/errors.h"
#include "base/relation.h"
#include "base/number_array.h"

static Oid number_type(ArrayType *array)
{
    Column element = {.type = ARR_ELEMTYPE(array)};

    if (!column_has_type(&element, COLUMN_NUMBER))
        element.type = getBaseType(element.type);
    if (!column_has_type(&element, COLUMN_NUMBER))
        refuse(ERRCODE_DATATYPE_MISMATCH, errmsg("readings must be an array of numbers, not of %s",
                                                 format_type_be(ARR_ELEMTYPE(array))));
    return element.type;
}

int number_array_length(ArrayType *array)
{
    number_type(array);
    if (ARR_NDIM(array) > 1)
        refuse(ERRCODE_ARRAY_SUBSCRIPT_ERROR,
               errmsg("readings must have one dimension, not %d", ARR_NDIM(array)));
    return ARR_NDIM(array) == 0 ? 0 : ARR_DIMS(array)[0];
}

void refuse_other_length(int length, int other)
{
    refuse(ERRCODE_ARRAY_SUBSCRIPT_ERROR,
           errmsg("readings must have the same length in every row, not both %d and %d", length,
                  other),
           errhint("Write NULL for a missing reading."));
}

#define CONVERT(type)                                                                              \
    for (int i = 0; i < count; i++)                                                                \
    values[i] = (double)((const type *)data)[i]

static void convert(Oid type, const char *data, double *values, int count)
{
    if (type == FLOAT4OID)
        CONVERT(float4);
    else if (type == FLOAT8OID)
        CONVERT(float8);
    else if (type == INT2OID)
        CONVERT(int16);
    else if (type == INT4OID)
        CONVERT(int32);
    else if (type == INT8OID)
        CONVERT(int64);
    else
        for (int i = 0; i < count; i++, data += INTALIGN(VARSIZE_ANY(data)))
            values[i] = DatumGetFloat8(
                DirectFunctionCall1(numeric_float8_no_overflow, PointerGetDatum(data)));
}

static bool is_present(const bits8 *bitmap, int i)
{
    return bitmap[i / 8] >> i % 8 & 1;
}

void number_array_read(ArrayType *array, double *values, int length)
{
    const bits8 *bitmap = ARR_NULLBITMAP(array);
    int present = bitmap == NULL ? length : 0;

    if (number_array_length(array) != length)
        refuse_other_length(length, number_array_length(array));
    for (int i = 0; bitmap != NULL && i < length; i++)
        present += is_present(bitmap, i);
    convert(number_type(array), ARR_DATA_PTR(array), values, present);
    for (int i = length - 1; present <= i; i--)
        values[i] = is_present(bitmap, i) ? values[--present] : NAN;
}

Datum number_array_of(const double *values, int dimensions, int *sizes)
{
    int count = ArrayGetNItems(dimensions, sizes), firsts[MAXDIM];
    Datum *items = palloc(count * sizeof(Datum));
    bool *nulls = palloc(count * sizeof(bool));

    for (int i = 0; i < dimensions; i++)
        firsts[i] = 1;
    for (int i = 0; i < count; i++) {
        CHECK_FOR_INTERRUPTS();
        items[i] = Float8GetDatum(values[i]);
        nulls[i] = isnan(values[i]);
    }
    return PointerGetDatum(construct_md_array(items, nulls, dimensions, sizes, firsts, FLOAT8OID,
                                              sizeof(double), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}
