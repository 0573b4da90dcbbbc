/* pearson_rank, info_gain_rank, their states, and select_by_component. */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "base/arguments.h"
#include "base/dictionary.h"
#include "base/errors.h"
#include "base/memory.h"
#include "base/number_array.h"
#include "filter/ranking.h"

typedef struct RankState {
    Ranking *ranking;
    double *readings;
} RankState;

static RankState *new_state(FunctionCallInfo fcinfo, FeatureMethod method, int width, int bins)
{
    MemoryContext context;

    if (!AggCheckCallContext(fcinfo, &context))
        elog(ERROR, "a part of a ranking was called outside an aggregate");
    if (bins < 2 || bins > MAX_BINS)
        refuse_value(errmsg("bins must be between 2 and %d, not %d", MAX_BINS, bins));

    MemoryContext caller = MemoryContextSwitchTo(context);
    RankState *state = palloc(sizeof(RankState));
    state->ranking = ranking_create(method, width, bins);
    state->readings = budget_array(double, width, "a ranking");
    MemoryContextSwitchTo(caller);
    return state;
}

static Datum add_row(FunctionCallInfo fcinfo, FeatureMethod method, int bins)
{
    RankState *state = PG_ARGISNULL(0) ? NULL : (RankState *)PG_GETARG_POINTER(0);

    if (!PG_ARGISNULL(1) && !PG_ARGISNULL(2)) {
        ArrayType *array = PG_GETARG_ARRAYTYPE_P(1);
        if (state == NULL)
            state = new_state(fcinfo, method, number_array_length(array), bins);
        ranking_require_bins(state->ranking, bins);
        number_array_read(array, state->readings, state->ranking->width);
        ranking_add(state->ranking, state->readings, PG_GETARG_BOOL(2));
    }
    fcinfo->isnull = state == NULL;
    PG_RETURN_POINTER(state);
}

PG_FUNCTION_INFO_V1(rasfp_pearson_add);
Datum rasfp_pearson_add(PG_FUNCTION_ARGS)
{
    return add_row(fcinfo, FEATURES_PEARSON, DEFAULT_BINS);
}

PG_FUNCTION_INFO_V1(rasfp_info_gain_add);
Datum rasfp_info_gain_add(PG_FUNCTION_ARGS)
{
    return add_row(fcinfo, FEATURES_INFO_GAIN,
                   PG_NARGS() > 3 ? DatumGetInt32(required_argument(fcinfo, 3, "bins"))
                                  : DEFAULT_BINS);
}

PG_FUNCTION_INFO_V1(rasfp_ranking_combine);
Datum rasfp_ranking_combine(PG_FUNCTION_ARGS)
{
    RankState *state = PG_ARGISNULL(0) ? NULL : (RankState *)PG_GETARG_POINTER(0);

    if (!PG_ARGISNULL(1)) {
        const Ranking *other = ((RankState *)PG_GETARG_POINTER(1))->ranking;
        if (state == NULL)
            state = new_state(fcinfo, other->method, other->width, other->bins);
        ranking_merge(state->ranking, other);
    }
    fcinfo->isnull = state == NULL;
    PG_RETURN_POINTER(state);
}

PG_FUNCTION_INFO_V1(rasfp_ranking_serialize);
Datum rasfp_ranking_serialize(PG_FUNCTION_ARGS)
{
    PG_RETURN_BYTEA_P(ranking_encode(((RankState *)PG_GETARG_POINTER(0))->ranking));
}

PG_FUNCTION_INFO_V1(rasfp_ranking_deserialize);
Datum rasfp_ranking_deserialize(PG_FUNCTION_ARGS)
{
    RankState *state = palloc0(sizeof(RankState));

    state->ranking = ranking_decode(PG_GETARG_BYTEA_PP(0));
    PG_RETURN_POINTER(state);
}

static Datum score_array(FunctionCallInfo fcinfo, const Ranking *ranking)
{
    Oid type = get_element_type(get_func_rettype(fcinfo->flinfo->fn_oid));
    TupleDesc columns = lookup_rowtype_tupdesc_copy(type, -1);
    double *scores = ranking_scores(ranking);
    int *order = best_first(scores, ranking->width);
    Datum *items = palloc(ranking->width * sizeof(Datum));

    if (columns->natts != 2)
        elog(ERROR, "the result type of a ranking was altered");
    for (int i = 0; i < ranking->width; i++) {
        Datum values[] = {Int32GetDatum(order[i] + 1), Float8GetDatum(scores[order[i]])};
        items[i] = HeapTupleGetDatum(heap_form_tuple(columns, values, (bool[]){false, false}));
    }
    PG_RETURN_ARRAYTYPE_P(construct_array(items, ranking->width, type, -1, false, TYPALIGN_DOUBLE));
}

PG_FUNCTION_INFO_V1(rasfp_ranking_final);
Datum rasfp_ranking_final(PG_FUNCTION_ARGS)
{
    return score_array(fcinfo, ((RankState *)PG_GETARG_POINTER(0))->ranking);
}

PG_FUNCTION_INFO_V1(rasfp_ranking_of);
Datum rasfp_ranking_of(PG_FUNCTION_ARGS)
{
    return score_array(fcinfo, ranking_decode(PG_GETARG_BYTEA_PP(0)));
}

PG_FUNCTION_INFO_V1(rasfp_select_by_component);
Datum rasfp_select_by_component(PG_FUNCTION_ARGS)
{
    ArrayType *array = PG_GETARG_ARRAYTYPE_P(0);
    int count = number_array_length(array), wanted = PG_GETARG_INT32(2);
    double *scores = budget_array(double, count, "scores");
    int *component_of = budget_array(int, count, "components");
    Dictionary *components = dictionary_create("components");
    Datum *items;
    bool *nulls;
    int name_count, kept = 0;

    deconstruct_array(PG_GETARG_ARRAYTYPE_P(1), TEXTOID, -1, false, TYPALIGN_INT, &items, &nulls,
                      &name_count);
    if (name_count != count)
        refuse(ERRCODE_ARRAY_SUBSCRIPT_ERROR,
               errmsg("there are %d scores but %d components", count, name_count));
    if (wanted < 0)
        refuse_value(errmsg("wanted must not be negative, not %d", wanted));
    number_array_read(array, scores, count);
    for (int i = 0; i < count; i++) {
        scores[i] = isnan(scores[i]) ? -INFINITY : scores[i];
        component_of[i] = dictionary_add(components, span_of_text(items[i], nulls[i]));
    }

    bool *selected = select_by_component(scores, component_of, count, wanted);
    for (int i = 0; i < count; i++)
        if (selected[i])
            items[kept++] = Int32GetDatum(i + 1);
    PG_RETURN_ARRAYTYPE_P(construct_array(items, kept, INT4OID, sizeof(int32), true, TYPALIGN_INT));
}
