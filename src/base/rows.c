#include "postgres.h"

#include <math.h>

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "base/arguments.h"
#include "base/errors.h"
#include "base/job.h"
#include "base/rows.h"

typedef struct Column {
    Rows *whole;
    int number;
} Column;

static Rows *rows_for(ReturnSetInfo *set)
{
    Rows *rows = palloc0(sizeof(Rows));

    rows->set = set;
    rows->values = palloc(set->setDesc->natts * sizeof(Datum));
    rows->nulls = palloc(set->setDesc->natts * sizeof(bool));
    rows->row_context = scratch_context();
    rows->keep = rows_store;
    return rows;
}

Rows *rows_begin(FunctionCallInfo fcinfo)
{
    TypeFuncClass result = get_call_result_type(fcinfo, NULL, NULL);

    if (result == TYPEFUNC_RECORD)
        refuse(ERRCODE_DATATYPE_MISMATCH, errmsg("the type of the result's rows is not known"));
    InitMaterializedSRF(fcinfo, result == TYPEFUNC_SCALAR ? MAT_SRF_USE_EXPECTED_DESC : 0);
    return rows_for((ReturnSetInfo *)fcinfo->resultinfo);
}

static void keep_in_column(Rows *rows)
{
    const Column *column = rows->keep_state;
    MemoryContext caller = MemoryContextSwitchTo(rows->row_context);
    Datum row = HeapTupleGetDatum(heap_form_tuple(rows->set->setDesc, rows->values, rows->nulls));

    MemoryContextSwitchTo(caller);
    for (int i = 0; i < column->whole->set->setDesc->natts; i++)
        put_datum(column->whole, row, i != column->number);
}

Rows *rows_of_column(Rows *whole, int number)
{
    ReturnSetInfo *set = makeNode(ReturnSetInfo);
    Column *column = palloc(sizeof(Column));

    *column = (Column){whole, number};
    set->setDesc =
        lookup_rowtype_tupdesc_copy(TupleDescAttr(whole->set->setDesc, number)->atttypid, -1);

    Rows *rows = rows_for(set);
    rows->keep = keep_in_column;
    rows->keep_state = column;
    return rows;
}

void rows_store(Rows *rows)
{
    tuplestore_putvalues(rows->set->setResult, rows->set->setDesc, rows->values, rows->nulls);
}

void rows_clear(Rows *rows)
{
    tuplestore_clear(rows->set->setResult);
    rows->count = 0;
    rows->keep = rows_store;
}

void put_row(Rows *rows)
{
    rows->keep(rows);
    rows->count++;
    rows->filled = 0;
    MemoryContextReset(rows->row_context);
    CHECK_FOR_INTERRUPTS();
}

void put_datum(Rows *rows, Datum value, bool is_null)
{
    rows->values[rows->filled] = value;
    rows->nulls[rows->filled] = is_null;
    if (++rows->filled == rows->set->setDesc->natts)
        put_row(rows);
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
    MemoryContext caller = MemoryContextSwitchTo(rows->row_context);
    Datum interval = duration_datum(value);

    MemoryContextSwitchTo(caller);
    put_datum(rows, interval, value < 0);
}

void put_span(Rows *rows, Span value)
{
    MemoryContext caller = MemoryContextSwitchTo(rows->row_context);
    text *copy = cstring_to_text_with_len(value.data, value.length);

    MemoryContextSwitchTo(caller);
    put_datum(rows, PointerGetDatum(copy), false);
}

void put_text(Rows *rows, const char *value)
{
    if (value == NULL)
        put_null(rows);
    else
        put_span(rows, span_of(value));
}
