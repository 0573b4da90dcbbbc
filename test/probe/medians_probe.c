/* Reaches column_medians, which SQL can't call. Only the tests build this. */
#include "postgres.h"

#include "fmgr.h"
#include "utils/array.h"

#include "anomaly/medians.h"
#include "learn/vectors.h"

PG_MODULE_MAGIC;

/* (real[][], column from 1, needed, is lower, lanes at most): that column's median. */
PG_FUNCTION_INFO_V1(probe_median);
Datum probe_median(PG_FUNCTION_ARGS)
{
    ArrayType *cells = PG_GETARG_ARRAYTYPE_P(0);
    int rows = ARR_DIMS(cells)[0], width = ARR_DIMS(cells)[1], widest = vector_lanes;
    float *matrix = palloc0(matrix_floats(rows, width) * sizeof(float));
    float *medians = palloc(width * sizeof(float));

    memcpy(matrix, ARR_DATA_PTR(cells), sizeof(float) * rows * width);
    vector_lanes = Min(widest, PG_GETARG_INT32(4));
    column_medians(matrix, rows, width, PG_GETARG_INT32(2),
                   PG_GETARG_BOOL(3) ? MIDDLE_LOWER : MIDDLE_UPPER, medians);
    vector_lanes = widest;
    PG_RETURN_FLOAT4(medians[PG_GETARG_INT32(1) - 1]);
}
