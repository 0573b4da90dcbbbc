/* rasfp.cnn_train, and the functions that read its models. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/model_cache.h"
#include "base/rows.h"
#include "predict/cnn.h"

/* The arguments of cnn_train's transition functions. */
enum {
    STATE,
    FEATURES,
    LABEL,
    OPTIONS
};

#define UNKNOWN_LEAD (-1)

typedef struct Training {
    TrainingSet set;
    MemoryContext context;
    Datum options; /* 0 for none */
    int64 skipped;
} Training;

static Training *training_state(FunctionCallInfo fcinfo)
{
    Datum options = options_datum(fcinfo, OPTIONS);
    MemoryContext context;
    Training *state;

    if (!AggCheckCallContext(fcinfo, &context))
        elog(ERROR, "cnn_train support function called outside an aggregate");
    if (!PG_ARGISNULL(STATE)) {
        state = (Training *)PG_GETARG_POINTER(STATE);
        require_same_options(options, state->options);
        return state;
    }

    CnnSettings settings = cnn_settings(options_argument(fcinfo, OPTIONS));
    MemoryContext caller = MemoryContextSwitchTo(context);
    state = palloc0(sizeof(Training));
    state->context = context;
    state->set.settings = settings;
    state->options = options ? PointerGetDatum(PG_DETOAST_DATUM_COPY(options)) : 0;
    MemoryContextSwitchTo(caller);
    return state;
}

static Datum add_window(FunctionCallInfo fcinfo, int horizons, int lead)
{
    Training *state = training_state(fcinfo);

    if (lead == UNKNOWN_LEAD || PG_ARGISNULL(FEATURES)) {
        state->skipped++;
        PG_RETURN_POINTER(state);
    }
    if (state->set.horizons != 0 && state->set.horizons != horizons)
        refuse_value(errmsg("every label must have the same number of horizons, not %d and %d",
                            Min(horizons, state->set.horizons),
                            Max(horizons, state->set.horizons)));
    state->set.horizons = horizons;

    const WindowFeatures *features = window_features_argument(fcinfo, FEATURES);
    MemoryContext caller = MemoryContextSwitchTo(state->context);
    training_set_add(&state->set, features, lead);
    MemoryContextSwitchTo(caller);
    PG_RETURN_POINTER(state);
}

PG_FUNCTION_INFO_V1(rasfp_cnn_train_add);
Datum rasfp_cnn_train_add(PG_FUNCTION_ARGS)
{
    return add_window(fcinfo, 1, PG_ARGISNULL(LABEL) ? UNKNOWN_LEAD : !PG_GETARG_BOOL(LABEL));
}

PG_FUNCTION_INFO_V1(rasfp_cnn_train_add_horizons);
Datum rasfp_cnn_train_add_horizons(PG_FUNCTION_ARGS)
{
    ArrayType *label = PG_ARGISNULL(LABEL) ? NULL : PG_GETARG_ARRAYTYPE_P(LABEL);

    if (label == NULL || array_contains_nulls(label))
        return add_window(fcinfo, 0, UNKNOWN_LEAD);
    if (ARR_NDIM(label) != 1 || ARR_DIMS(label)[0] > MAX_HORIZONS)
        refuse_value(errmsg("a label must be a list of 1 to %d horizons", MAX_HORIZONS));

    const bool *failed = (bool *)ARR_DATA_PTR(label);
    int horizons = ARR_DIMS(label)[0], lead = 0;
    for (int i = 0; i < horizons; i++) {
        if (i > 0 && failed[i - 1] && !failed[i])
            refuse_value(errmsg("a label is true at horizon %d but false at horizon %d", i, i + 1),
                         errhint("List the horizons from the shortest to the longest."));
        lead += !failed[i];
    }
    return add_window(fcinfo, horizons, lead);
}

static void require_both_sides(const Training *state)
{
    if (state == NULL || state->set.horizons == 0)
        refuse_value(errmsg("there are no labelled windows to train on"),
                     errhint("Pass rows whose features and label are not null."));

    const Side *sides = state->set.sides;
    if (sides[0].seen == 0 || sides[1].seen == 0)
        refuse_value(errmsg("all %lld windows are labelled %s",
                            (long long)(sides[0].seen + sides[1].seen),
                            sides[0].seen == 0 ? "true" : "false"),
                     errhint("Training needs windows that a failure follows, and windows that "
                             "none follows. Try another horizon, or a longer period."));
    if (sides[0].count == 0 || sides[1].count == 0)
        refuse(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED,
               errmsg("no sample of the windows fits rasfp.memory_limit (%d kB)", memory_limit_kb),
               errhint("Raise rasfp.memory_limit, or remove repeated windows."));
}

static void report_compromises(const Training *state, const Cnn *cnn)
{
    if (state->skipped > 0)
        ereport(NOTICE, errmsg("skipped %lld rows with null features or labels",
                               (long long)state->skipped));
    if (cnn->sampled < cnn->windows)
        ereport(NOTICE,
                errmsg("trained on a sample of %lld of the %lld windows", (long long)cnn->sampled,
                       (long long)cnn->windows),
                errhint("Raise rasfp.memory_limit to use more."));
    if (cnn->held_out == 0 && cnn->settings.network.holdout > 0)
        ereport(
            NOTICE, errmsg("trained without early stopping or calibration"),
            errdetail("The latest windows, and those before them, must each have both labels."));
}

PG_FUNCTION_INFO_V1(rasfp_cnn_train_final);
Datum rasfp_cnn_train_final(PG_FUNCTION_ARGS)
{
    const Training *state = PG_ARGISNULL(STATE) ? NULL : (Training *)PG_GETARG_POINTER(STATE);

    require_both_sides(state);

    MemoryContext caller = CurrentMemoryContext, job = job_begin_final(fcinfo);
    Cnn *cnn = cnn_fit(&state->set);
    report_compromises(state, cnn);
    MemoryContextSwitchTo(caller);
    bytea *model = cnn_encode(cnn);
    job_end(job);
    PG_RETURN_BYTEA_P(model);
}

static void *decode(const bytea *value)
{
    return cnn_decode(value);
}

/* Returns the number of horizons. */
static int predict_arguments(FunctionCallInfo fcinfo, double *probabilities)
{
    Cnn *cnn = cached_model(fcinfo, 0, decode);

    cnn_probabilities(cnn, window_features_argument(fcinfo, 1), probabilities);
    return cnn->horizons;
}

PG_FUNCTION_INFO_V1(rasfp_cnn_predict);
Datum rasfp_cnn_predict(PG_FUNCTION_ARGS)
{
    double probabilities[MAX_HORIZONS];
    int horizons = predict_arguments(fcinfo, probabilities);

    PG_RETURN_FLOAT8(probabilities[horizons - 1]);
}

/* For fixed-width numbers, which an array holds as C does. */
static Datum array_datum(const void *values, int64 count, Size width, Oid type)
{
    Size size = ARR_OVERHEAD_NONULLS(1) + count * width;
    ArrayType *array = palloc0(size);

    SET_VARSIZE(array, size);
    array->ndim = 1;
    array->elemtype = type;
    ARR_DIMS(array)[0] = (int)count;
    ARR_LBOUND(array)[0] = 1;
    memcpy(ARR_DATA_PTR(array), values, count * width);
    return PointerGetDatum(array);
}

PG_FUNCTION_INFO_V1(rasfp_cnn_predict_horizons);
Datum rasfp_cnn_predict_horizons(PG_FUNCTION_ARGS)
{
    double probabilities[MAX_HORIZONS];
    int horizons = predict_arguments(fcinfo, probabilities);

    return array_datum(probabilities, horizons, sizeof(double), FLOAT8OID);
}

PG_FUNCTION_INFO_V1(rasfp_cnn_info);
Datum rasfp_cnn_info(PG_FUNCTION_ARGS)
{
    StringInfo json = makeStringInfo();

    cnn_describe(json, cnn_decode(PG_GETARG_BYTEA_PP(0)));
    return json_finish(json);
}

PG_FUNCTION_INFO_V1(rasfp_cnn_weights);
Datum rasfp_cnn_weights(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    const Cnn *cnn = cnn_decode(PG_GETARG_BYTEA_PP(0));

    for (const Tensor *tensor = network_tensors(cnn->network); tensor->name != NULL; tensor++) {
        put_text(rows, tensor->name);
        put_datum(rows, array_datum(tensor->shape, tensor->rank, sizeof(int), INT4OID), false);
        put_datum(rows,
                  array_datum(tensor->values, ArrayGetNItems(tensor->rank, tensor->shape),
                              sizeof(float), FLOAT4OID),
                  false);
    }
    return (Datum)0;
}
