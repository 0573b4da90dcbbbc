/* The aggregate merge_states. A state's envelope says which kind it is. */
#include "postgres.h"

#include "fmgr.h"

#include "anomaly/correlation.h"
#include "base/errors.h"
#include "events/cluster_set.h"
#include "filter/ranking.h"

/* Holds one of the three. */
typedef struct Merged {
    const char *kind;
    ClusterSet *clusters;
    Ranking *ranking;
    PairSums *correlation;
} Merged;

static Merged *decode(const bytea *value)
{
    Merged *state = palloc0(sizeof(Merged));

    state->kind = stored_kind_name(value);
    if (strcmp(state->kind, "clusters") == 0)
        state->clusters = cluster_set_decode(value);
    else if (strcmp(state->kind, "ranking") == 0)
        state->ranking = ranking_decode(value);
    else if (strcmp(state->kind, "correlation") == 0)
        state->correlation = pair_sums_decode(value);
    else
        refuse(ERRCODE_WRONG_OBJECT_TYPE,
               errmsg("value of kind \"%s\" is not a state that can be merged", state->kind),
               errhint("Pass what clusters_state, pearson_state, info_gain_state or "
                       "correlation_state returned."));
    return state;
}

static void merge(Merged *state, const Merged *other)
{
    if (strcmp(state->kind, other->kind) != 0)
        refuse(ERRCODE_WRONG_OBJECT_TYPE,
               errmsg("cannot merge a state of kind \"%s\" with one of kind \"%s\"", state->kind,
                      other->kind));
    if (state->clusters != NULL)
        cluster_set_merge(state->clusters, other->clusters);
    else if (state->ranking != NULL)
        ranking_merge(state->ranking, other->ranking);
    else
        pair_sums_merge(state->correlation, other->correlation);
}

/* Also the combine function, since a partial result is left as bytes until it is merged. */
PG_FUNCTION_INFO_V1(rasfp_states_add);
Datum rasfp_states_add(PG_FUNCTION_ARGS)
{
    Merged *state = PG_ARGISNULL(0) ? NULL : (Merged *)PG_GETARG_POINTER(0);
    const bytea *value = PG_ARGISNULL(1) ? NULL : PG_GETARG_BYTEA_PP(1);
    MemoryContext context;

    if (!AggCheckCallContext(fcinfo, &context))
        elog(ERROR, "a part of merge_states was called outside an aggregate");
    if (value != NULL && state != NULL) {
        merge(state, decode(value));
    } else if (value != NULL) {
        MemoryContext caller = MemoryContextSwitchTo(context);
        state = decode(value);
        MemoryContextSwitchTo(caller);
    }
    fcinfo->isnull = state == NULL;
    PG_RETURN_POINTER(state);
}

PG_FUNCTION_INFO_V1(rasfp_states_serialize);
Datum rasfp_states_serialize(PG_FUNCTION_ARGS)
{
    const Merged *state = (Merged *)PG_GETARG_POINTER(0);

    PG_RETURN_BYTEA_P(state->clusters != NULL  ? cluster_set_encode(state->clusters)
                      : state->ranking != NULL ? ranking_encode(state->ranking)
                                               : pair_sums_encode(state->correlation));
}

PG_FUNCTION_INFO_V1(rasfp_states_deserialize);
Datum rasfp_states_deserialize(PG_FUNCTION_ARGS)
{
    return PG_GETARG_DATUM(0);
}
