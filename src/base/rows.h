/* The rows that a set-returning function gives back, column by column. */
#ifndef RASFP_BASE_ROWS_H
#define RASFP_BASE_ROWS_H

#include "datatype/timestamp.h"
#include "fmgr.h"
#include "nodes/execnodes.h"

#include "base/dictionary.h"

typedef struct Rows {
    ReturnSetInfo *set;
    Datum *values;
    bool *nulls;
    int filled;
    MemoryContext row_context; /* reset after each row */
    int64 count;

    /* Takes each finished row: rows_store, unless the caller sets another. */
    void (*keep)(struct Rows *rows);
    void *keep_state;
} Rows;

Rows *rows_begin(FunctionCallInfo fcinfo);

/* Rows of the composite type of one column. Each becomes a row of "whole" whose others are NULL. */
Rows *rows_of_column(Rows *whole, int number);

/* Adds the present values to the result. */
void rows_store(Rows *rows);

/* Goes back to how it began. */
void rows_clear(Rows *rows);

/* Sends a row whose values and nulls the caller has filled. */
void put_row(Rows *rows);

/* Each call fills the next column. The last column sends the row; values are copied then. */
void put_datum(Rows *rows, Datum value, bool is_null);

void put_null(Rows *rows);
void put_bool(Rows *rows, bool value);
void put_int(Rows *rows, int32 value);
void put_bigint(Rows *rows, int64 value);
void put_span(Rows *rows, Span value);
void put_time(Rows *rows, TimestampTz value);

/* NULL for NaN, for a negative duration and for a NULL string. */
void put_double(Rows *rows, double value);
void put_duration(Rows *rows, int64 value);
void put_text(Rows *rows, const char *value);

#endif
