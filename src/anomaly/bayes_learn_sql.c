/* The aggregate rasfp.bn_learn. */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "nodes/primnodes.h"
#include "utils/fmgrprotos.h"

#include "anomaly/bayes_sql.h"
#include "base/errors.h"
#include "base/job.h"

/* The arguments of the transition function. */
enum {
    STATE,
    LEVELS,
    OPTIONS
};

typedef struct Learning {
    MemoryContext context;
    Datum options;
    bool options_may_vary;
    LevelRows rows;
} Learning;

int level_array_length(ArrayType *array)
{
    if (ARR_NDIM(array) != 1)
        refuse_value(errmsg("levels must be a list with an item for each node, not %s",
                            ARR_NDIM(array) == 0 ? "empty" : "a nested array"));
    if (ARR_DIMS(array)[0] > BAYES_MAX_NODES)
        refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED, errmsg("a network has at most %d nodes, not %d",
                                                      BAYES_MAX_NODES, ARR_DIMS(array)[0]));
    return ARR_DIMS(array)[0];
}

void level_array_read(ArrayType *array, Levels *levels, bool learns, uint8 *row)
{
    const int32 *value = (int32 *)ARR_DATA_PTR(array);
    const bits8 *present = ARR_NULLBITMAP(array);

    for (int node = 0, nodes = ARR_DIMS(array)[0]; node < nodes; node++) {
        uint8 level = BAYES_MISSING;

        if (present == NULL || (present[node / 8] >> (node % 8) & 1))
            level = level_of(&levels[node], *value++);
        row[node] =
            level == BAYES_UNSEEN && learns ? level_add(&levels[node], value[-1], node) : level;
    }
}

static BayesSettings settings_of(Datum jsonb)
{
    Options *options = options_of(jsonb);
    BayesSettings settings =
        bayes_settings(options, option_int(options, "seed", 0, 0, PG_INT32_MAX));

    options_finish(options);
    return settings;
}

/* Long lists of edges are too costly to compare on every row where they can't differ. */
static bool options_may_vary(FunctionCallInfo fcinfo)
{
    const Aggref *call = AggGetAggref(fcinfo);

    if (call == NULL || list_length(call->args) < OPTIONS)
        return true;

    const Expr *options = lsecond_node(TargetEntry, call->args)->expr;
    return !IsA(options, Const) && !IsA(options, Param);
}

/* The state in the first argument, or a new one. */
static Learning *own_state(FunctionCallInfo fcinfo, Datum options)
{
    MemoryContext context;
    Learning *state;

    if (!AggCheckCallContext(fcinfo, &context))
        elog(ERROR, "bn_learn support function called outside an aggregate");
    if (!PG_ARGISNULL(STATE)) {
        state = (Learning *)PG_GETARG_POINTER(STATE);
        if (state->options_may_vary)
            require_same_options(options, state->options);
        return state;
    }

    /* Refuses bad options before the rows are read. */
    settings_of(options);
    MemoryContext caller = MemoryContextSwitchTo(context);
    state = palloc0(sizeof(Learning));
    state->context = context;
    state->options_may_vary = options_may_vary(fcinfo);
    state->options = options != 0 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(options)) : 0;
    MemoryContextSwitchTo(caller);
    return state;
}

PG_FUNCTION_INFO_V1(rasfp_bn_add);
Datum rasfp_bn_add(PG_FUNCTION_ARGS)
{
    Learning *state = own_state(fcinfo, options_datum(fcinfo, OPTIONS));

    if (PG_ARGISNULL(LEVELS))
        PG_RETURN_POINTER(state);

    ArrayType *array = PG_GETARG_ARRAYTYPE_P(LEVELS);
    MemoryContext caller = MemoryContextSwitchTo(state->context);
    uint8 *row = level_rows_extend(&state->rows, level_array_length(array), 1);
    MemoryContextSwitchTo(caller);
    level_array_read(array, state->rows.levels, true, row);
    PG_RETURN_POINTER(state);
}

PG_FUNCTION_INFO_V1(rasfp_bn_combine);
Datum rasfp_bn_combine(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(1)) {
        fcinfo->isnull = PG_ARGISNULL(STATE);
        return PG_GETARG_DATUM(STATE);
    }

    const Learning *other = (Learning *)PG_GETARG_POINTER(1);
    Learning *state = own_state(fcinfo, other->options);
    MemoryContext caller = MemoryContextSwitchTo(state->context);
    level_rows_merge(&state->rows, &other->rows);
    MemoryContextSwitchTo(caller);
    PG_RETURN_POINTER(state);
}

/* It passes between the processes of a query, and is never stored. */
PG_FUNCTION_INFO_V1(rasfp_bn_serialize);
Datum rasfp_bn_serialize(PG_FUNCTION_ARGS)
{
    const Learning *state = (Learning *)PG_GETARG_POINTER(STATE);
    const LevelRows *rows = &state->rows;
    const char *options =
        state->options != 0 ? DatumGetCString(DirectFunctionCall1(jsonb_out, state->options)) : "";
    StringInfoData bytes;

    pq_begintypsend(&bytes);
    pq_sendbytes(&bytes, options, (int)strlen(options) + 1);
    pq_sendint32(&bytes, rows->nodes);
    for (const Levels *levels = rows->levels; levels - rows->levels < rows->nodes; levels++) {
        pq_sendint32(&bytes, levels->count);
        for (int level = 0; level < levels->count; level++)
            pq_sendint32(&bytes, levels->values[level]);
    }
    if (rows->count > 0)
        pq_sendbytes(&bytes, (char *)rows->bytes,
                     (int)Min(rows->count * rows->nodes, PG_INT32_MAX));
    PG_RETURN_BYTEA_P(pq_endtypsend(&bytes));
}

PG_FUNCTION_INFO_V1(rasfp_bn_deserialize);
Datum rasfp_bn_deserialize(PG_FUNCTION_ARGS)
{
    bytea *value = PG_GETARG_BYTEA_PP(0);
    StringInfoData bytes = {.data = VARDATA_ANY(value), .len = (int)VARSIZE_ANY_EXHDR(value)};
    Learning *state = palloc0(sizeof(Learning));
    LevelRows *rows = &state->rows;
    const char *options = pq_getmsgbytes(&bytes, (int)strnlen(bytes.data, bytes.len) + 1);

    pg_verifymbstr(options, (int)strlen(options), false);
    if (options[0] != '\0')
        state->options = DirectFunctionCall1(jsonb_in, CStringGetDatum(options));
    rows->nodes = (int)pq_getmsgint(&bytes, 4);
    require_intact_state(rows->nodes >= 0 && rows->nodes <= BAYES_MAX_NODES, "bn_learn");
    rows->levels = palloc0(rows->nodes * sizeof(Levels));
    for (int node = 0; node < rows->nodes; node++)
        for (int left = (int)pq_getmsgint(&bytes, 4); left > 0; left--)
            level_add(&rows->levels[node], (int32)pq_getmsgint(&bytes, 4), node);
    /* The rows stay in the argument, which lasts until they are combined. */
    rows->bytes = (uint8 *)bytes.data + bytes.cursor;
    rows->count = rows->nodes > 0 ? (bytes.len - bytes.cursor) / rows->nodes : 0;
    for (const uint8 *level = rows->bytes; level < rows->bytes + rows->count * rows->nodes;)
        for (int node = 0; node < rows->nodes; node++, level++)
            require_intact_state(*level < rows->levels[node].count || *level == BAYES_MISSING,
                                 "bn_learn");
    PG_RETURN_POINTER(state);
}

PG_FUNCTION_INFO_V1(rasfp_bn_final);
Datum rasfp_bn_final(PG_FUNCTION_ARGS)
{
    Learning *state = PG_ARGISNULL(STATE) ? NULL : (Learning *)PG_GETARG_POINTER(STATE);

    if (state == NULL || state->rows.count == 0)
        refuse_value(errmsg("there are no rows to learn a network from"),
                     errhint("Pass rows whose array of levels is not null."));

    MemoryContext caller = CurrentMemoryContext, job = job_begin_final(fcinfo);
    BayesSettings settings = settings_of(state->options);
    BayesModel model = bayes_model_learn(&state->rows, &settings);
    MemoryContextSwitchTo(caller);
    bytea *value = bayes_model_encode(&model);
    job_end(job);
    PG_RETURN_BYTEA_P(value);
}
