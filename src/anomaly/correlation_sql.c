/* The aggregate correlation_matrix, and its state. */
#include "postgres.h"

#include "fmgr.h"

#include "anomaly/correlation.h"
#include "base/job.h"
#include "base/memory.h"
#include "base/number_array.h"

static PairSums *pair_sums_argument(FunctionCallInfo fcinfo, int argument)
{
    return PG_ARGISNULL(argument) ? NULL : (PairSums *)PG_GETARG_POINTER(argument);
}

static PairSums *state_of_width(FunctionCallInfo fcinfo, int width)
{
    PairSums *sums = pair_sums_argument(fcinfo, 0);
    MemoryContext context;

    if (!AggCheckCallContext(fcinfo, &context))
        elog(ERROR, "a part of correlation_matrix was called outside an aggregate");
    if (sums == NULL) {
        MemoryContext caller = MemoryContextSwitchTo(context);
        sums = pair_sums_create(width);
        MemoryContextSwitchTo(caller);
    }
    if (pair_sums_width(sums) != width)
        refuse_other_length(pair_sums_width(sums), width);
    return sums;
}

PG_FUNCTION_INFO_V1(rasfp_correlation_add);
Datum rasfp_correlation_add(PG_FUNCTION_ARGS)
{
    PairSums *sums = pair_sums_argument(fcinfo, 0);

    if (!PG_ARGISNULL(1)) {
        ArrayType *array = PG_GETARG_ARRAYTYPE_P(1);
        double readings[MAX_CORRELATED];

        sums = state_of_width(fcinfo, number_array_length(array));
        number_array_read(array, readings, pair_sums_width(sums));
        pair_sums_add(sums, readings);
    }
    fcinfo->isnull = sums == NULL;
    PG_RETURN_POINTER(sums);
}

PG_FUNCTION_INFO_V1(rasfp_correlation_combine);
Datum rasfp_correlation_combine(PG_FUNCTION_ARGS)
{
    PairSums *sums = pair_sums_argument(fcinfo, 0), *other = pair_sums_argument(fcinfo, 1);

    if (other != NULL) {
        sums = state_of_width(fcinfo, pair_sums_width(other));
        pair_sums_merge(sums, other);
    }
    fcinfo->isnull = sums == NULL;
    PG_RETURN_POINTER(sums);
}

PG_FUNCTION_INFO_V1(rasfp_correlation_serialize);
Datum rasfp_correlation_serialize(PG_FUNCTION_ARGS)
{
    PG_RETURN_BYTEA_P(pair_sums_encode(pair_sums_argument(fcinfo, 0)));
}

PG_FUNCTION_INFO_V1(rasfp_correlation_deserialize);
Datum rasfp_correlation_deserialize(PG_FUNCTION_ARGS)
{
    PG_RETURN_POINTER(pair_sums_decode(PG_GETARG_BYTEA_PP(0)));
}

/* Ends the job that holds the sums. */
static Datum correlation_array(PairSums *sums, MemoryContext job)
{
    int width = pair_sums_width(sums);
    const double *correlations = pair_sums_correlations(sums);

    budget_check((double)width * width * NUMBER_ARRAY_ITEM_BYTES, "a correlation matrix");
    MemoryContextSwitchTo(MemoryContextGetParent(job));

    Datum array = number_array_of(correlations, 2, (int[]){width, width});
    job_end(job);
    return array;
}

PG_FUNCTION_INFO_V1(rasfp_correlation_final);
Datum rasfp_correlation_final(PG_FUNCTION_ARGS)
{
    return correlation_array(pair_sums_argument(fcinfo, 0), job_begin_final(fcinfo));
}

PG_FUNCTION_INFO_V1(rasfp_correlations_of);
Datum rasfp_correlations_of(PG_FUNCTION_ARGS)
{
    MemoryContext job = job_begin();

    return correlation_array(pair_sums_decode(PG_GETARG_BYTEA_PP(0)), job);
}
