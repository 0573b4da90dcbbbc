/* Temporal clusters in SQL. A timestamp and a timestamptz share their Datum. */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "nodes/supportnodes.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "base/arguments.h"
#include "base/errors.h"
#include "base/memory.h"
#include "events/cluster_set.h"
#include "events/window_clock.h"

/* "gap" starts as 0. */
static inline void read_gap(int64 *gap, Datum argument, bool is_null)
{
    if (is_null)
        refuse(ERRCODE_NULL_VALUE_NOT_ALLOWED, errmsg("gap must not be null"));

    const Interval *interval = DatumGetIntervalP(argument);
    if (*gap == 0 || interval->time != *gap || interval->day != 0 || interval->month != 0)
        agree_on_gap(gap, duration_of(interval, "gap", 1));
}

typedef struct Numbering {
    int64 gap;
    int64 cluster; /* 0 before the first time */
    TimestampTz last;
} Numbering;

PG_FUNCTION_INFO_V1(rasfp_temporal_cluster);
Datum rasfp_temporal_cluster(PG_FUNCTION_ARGS)
{
    WindowObject window = PG_WINDOW_OBJECT();
    Numbering *state = WinGetPartitionLocalMemory(window, sizeof(Numbering));
    bool is_null;
    Datum gap = WinGetFuncArgCurrent(window, 1, &is_null);

    read_gap(&state->gap, gap, is_null);

    TimestampTz time;
    if (!next_window_time(window, "temporal_cluster", state->cluster > 0 ? state->last : DT_NOBEGIN,
                          &time))
        PG_RETURN_NULL();
    if (state->cluster == 0 || !time_chains(state->last, time, state->gap))
        state->cluster++;
    state->last = time;
    PG_RETURN_INT64(state->cluster);
}

/* The frame is ignored, so ask for the one that spares the executor a search for peers. */
PG_FUNCTION_INFO_V1(rasfp_temporal_cluster_support);
Datum rasfp_temporal_cluster_support(PG_FUNCTION_ARGS)
{
#if PG_VERSION_NUM >= 160000
    if (IsA(PG_GETARG_POINTER(0), SupportRequestOptimizeWindowClause)) {
        SupportRequestOptimizeWindowClause *request = (void *)PG_GETARG_POINTER(0);

        request->frameOptions = FRAMEOPTION_NONDEFAULT | FRAMEOPTION_ROWS |
                                FRAMEOPTION_START_UNBOUNDED_PRECEDING | FRAMEOPTION_END_CURRENT_ROW;
        PG_RETURN_POINTER(request);
    }
#endif
    PG_RETURN_POINTER(NULL);
}

/* The state in the first argument, or a new one. */
static inline ClusterSet *own_state(FunctionCallInfo fcinfo)
{
    MemoryContext context;

    if (!PG_ARGISNULL(0))
        return (ClusterSet *)PG_GETARG_POINTER(0);
    if (!AggCheckCallContext(fcinfo, &context))
        elog(ERROR, "a part of temporal_clusters was called outside an aggregate");

    ClusterSet *set = MemoryContextAllocZero(context, sizeof(ClusterSet));
    set->context = context;
    return set;
}

PG_FUNCTION_INFO_V1(rasfp_clusters_add);
Datum rasfp_clusters_add(PG_FUNCTION_ARGS)
{
    ClusterSet *set = own_state(fcinfo);

    read_gap(&set->gap, PG_GETARG_DATUM(2), PG_ARGISNULL(2));
    if (!PG_ARGISNULL(1) && !TIMESTAMP_NOT_FINITE(PG_GETARG_TIMESTAMPTZ(1)))
        cluster_set_add(set, PG_GETARG_TIMESTAMPTZ(1));
    PG_RETURN_POINTER(set);
}

PG_FUNCTION_INFO_V1(rasfp_clusters_combine);
Datum rasfp_clusters_combine(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(0) && PG_ARGISNULL(1))
        PG_RETURN_NULL();

    ClusterSet *set = own_state(fcinfo);
    if (!PG_ARGISNULL(1))
        cluster_set_merge(set, (ClusterSet *)PG_GETARG_POINTER(1));
    PG_RETURN_POINTER(set);
}

PG_FUNCTION_INFO_V1(rasfp_clusters_serialize);
Datum rasfp_clusters_serialize(PG_FUNCTION_ARGS)
{
    PG_RETURN_BYTEA_P(cluster_set_encode(own_state(fcinfo)));
}

PG_FUNCTION_INFO_V1(rasfp_clusters_deserialize);
Datum rasfp_clusters_deserialize(PG_FUNCTION_ARGS)
{
    PG_RETURN_POINTER(cluster_set_decode(PG_GETARG_BYTEA_PP(0)));
}

/* An element of the result. Its columns lie as in a TimeCluster, so copies need only those. */
static HeapTupleHeader model_element(FmgrInfo *function)
{
    if (function->fn_extra == NULL) {
        MemoryContext caller = MemoryContextSwitchTo(function->fn_mcxt);
        Oid type = get_element_type(get_func_rettype(function->fn_oid));
        TupleDesc columns = lookup_rowtype_tupdesc_copy(type, -1);
        Datum values[3] = {0};
        bool nulls[3] = {0};

        if (columns->natts != lengthof(values))
            elog(ERROR, "the result type of temporal_clusters was altered");
        function->fn_extra = heap_form_tuple(columns, values, nulls)->t_data;
        MemoryContextSwitchTo(caller);
    }
    return function->fn_extra;
}

static ArrayType *cluster_array(const ClusterSet *set, HeapTupleHeader model)
{
    Size header = model->t_hoff;
    Size element = header + sizeof(TimeCluster);
    Size size = ARR_OVERHEAD_NONULLS(1) + set->count * element;

    if (set->count == 0)
        return construct_empty_array(HeapTupleHeaderGetTypeId(model));
    if (!AllocSizeIsValid(size))
        refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
               errmsg("%lld temporal clusters do not fit in an array", (long long)set->count),
               errhint("Group the rows, or number them with rasfp.temporal_cluster()."));
    budget_check((double)size, "temporal clusters");

    ArrayType *array = palloc(size);
    *array = (ArrayType){.ndim = 1, .elemtype = HeapTupleHeaderGetTypeId(model)};
    SET_VARSIZE(array, size);
    ARR_DIMS(array)[0] = (int)set->count;
    ARR_LBOUND(array)[0] = 1;

    char *at = ARR_DATA_PTR(array);
    for (int64 i = 0; i < set->count; i++, at += element) {
        memcpy(at, model, header);
        memcpy(at + header, &set->clusters[i], sizeof(TimeCluster));
    }
    return array;
}

PG_FUNCTION_INFO_V1(rasfp_clusters_final);
Datum rasfp_clusters_final(PG_FUNCTION_ARGS)
{
    ClusterSet *set = own_state(fcinfo);

    cluster_set_settle(set);
    PG_RETURN_ARRAYTYPE_P(cluster_array(set, model_element(fcinfo->flinfo)));
}

PG_FUNCTION_INFO_V1(rasfp_clusters_of);
Datum rasfp_clusters_of(PG_FUNCTION_ARGS)
{
    const ClusterSet *set =
        PG_ARGISNULL(0) ? &(ClusterSet){0} : cluster_set_decode(PG_GETARG_BYTEA_PP(0));

    PG_RETURN_ARRAYTYPE_P(cluster_array(set, model_element(fcinfo->flinfo)));
}
