#include "postgres.h"

#include <math.h>

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "base/arguments.h"
#include "base/rows.h"

Rows *rows_begin(FunctionCallInfo fcinfo)
{
    Rows *rows = palloc0(sizeof(Rows));

    InitMaterializedSRF(fcinfo, 0);
    rows->set = (ReturnSetInfo *)fcinfo->resultinfo;
    rows->values = palloc(rows->set->setDesc->natts * sizeof(Datum));
    rows->nulls = palloc(rows->set->setDesc->natts * sizeof(bool));
    return rows;
}

void put_datum(Rows *rows, Datum value, bool is_null)
{
    rows->values[rows->filled] = value;
    rows->nulls[rows->filled] = is_null;
    if (++rows->filled == rows->set->setDesc->natts) {
        tuplestore_putvalues(rows->set->setResult, rows->set->setDesc, rows->values, rows->nulls);
        rows->filled = 0;
    }
}

void put_null(Rows *rows)
{
    put_datum(rows, 0, true);
}

void put_bool(Rows *rows, bool value)
{
    put_datum(rows, BoolGetDatum(value), false);
}

void put_int(Rows *rows, int32 value)
{
    put_datum(rows, Int32GetDatum(value), false);
}

void put_bigint(Rows *rows, int64 value)
{
    put_datum(rows, Int64GetDatum(value), false);
}

void put_time(Rows *rows, TimestampTz value)
{
    put_datum(rows, TimestampTzGetDatum(value), false);
}

void put_double(Rows *rows, double value)
{
    put_datum(rows, Float8GetDatum(value), isnan(value));
}

void put_duration(Rows *rows, int64 value)
{
    put_datum(rows, value < 0 ? 0 : duration_datum(value), value < 0);
}

void put_text(Rows *rows, const char *value)
{
    put_datum(rows, value == NULL ? 0 : CStringGetTextDatum(value), value == NULL);
}
