/* Reaches filter_rows, which SQL can't call. Only the tests build this. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "filter/filter.h"
#include "base/number_array.h"

PG_MODULE_MAGIC;

/* (filter, place, times, readings row after row): whether each row is kept. */
PG_FUNCTION_INFO_V1(probe_filter_rows);
Datum probe_filter_rows(PG_FUNCTION_ARGS)
{
    Filter *filter = filter_decode(PG_GETARG_BYTEA_PP(0));
    ArrayType *times = PG_GETARG_ARRAYTYPE_P(2);
    int count = ARR_DIMS(times)[0];
    double *readings = palloc(sizeof(double) * count * filter->kept.count);
    bool *keep = palloc(count);
    Datum *items = palloc(count * sizeof(Datum));

    number_array_read(PG_GETARG_ARRAYTYPE_P(3), readings, count * filter->kept.count);
    filter_rows(filter, text_to_cstring(PG_GETARG_TEXT_PP(1)), (TimestampTz *)ARR_DATA_PTR(times),
                readings, count, keep);
    for (int i = 0; i < count; i++)
        items[i] = BoolGetDatum(keep[i]);
    PG_RETURN_ARRAYTYPE_P(construct_array(items, count, BOOLOID, 1, true, TYPALIGN_CHAR));
}
