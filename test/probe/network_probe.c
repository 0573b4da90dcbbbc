/* A module for tests and benchmarks, which reaches the network code that no SQL function exposes.
 */
#include "postgres.h"

#include <math.h>

#include "common/pg_prng.h"
#include "utils/array.h"

#include "base/model_cache.h"
#include "base/rows.h"
#include "learn/calibration.h"
#include "learn/layers.h"
#include "learn/sparse.h"
#include "predict/cnn.h"

PG_MODULE_MAGIC;

#define ROWS 5

static float *random_floats(pg_prng_state *random, int64 count, double low, double high)
{
    float *values = palloc(count * sizeof(float));

    for (int64 i = 0; i < count; i++)
        values[i] = (float)(low + (high - low) * pg_prng_double(random));
    return values;
}

static const int64 ALL_ROWS[ROWS] = {0, 1, 2, 3, 4};

static double mean_loss(Batch *batch, const Samples *samples)
{
    const float *probabilities = batch_forward(batch, samples, ALL_ROWS, ROWS);
    double loss = 0;

    for (int r = 0; r < ROWS; r++)
        loss -= log((double)probabilities[r * samples->classes + samples->labels[r]]) / ROWS;
    return loss;
}

static double difference_quotient(Batch *batch, const Samples *samples, float *parameter,
                                  float step)
{
    float saved = *parameter;
    double before = mean_loss(batch, samples);

    *parameter += step;
    double quotient = (mean_loss(batch, samples) - before) / (*parameter - saved);
    *parameter = saved;
    return quotient;
}

/* From the arguments (window, classes, options), with this many rows of inputs. */
static Network *random_network(FunctionCallInfo fcinfo, pg_prng_state *random, int count,
                               Samples *samples)
{
    int window = PG_GETARG_INT32(0), classes = PG_GETARG_INT32(1), width = 6 + 2 * window;
    NetworkSettings settings = network_settings(NETWORK_CNN, options_argument(fcinfo, 2), 0);
    Network *network = network_layout(width, window, classes, &settings);

    pg_prng_seed(random, 1);
    network->parameters =
        random_floats(random, network->parameter_count + FILTER_LANES, -0.3, 0.35);
    network->low = random_floats(random, width, -1, -0.9);
    network->high = random_floats(random, width, 0.9, 1);
    network->centre = random_floats(random, width, -0.1, 0.1);
    network->scale = random_floats(random, width, 0.5, 1);
    *samples = (Samples){.count = count,
                         .width = width,
                         .classes = classes,
                         .inputs = random_floats(random, (int64)count * width, -1, 1),
                         .labels = palloc(count)};
    for (int r = 0; r < count; r++)
        samples->labels[r] = r % classes;
    return network;
}

/* (lanes) -> whether this processor has such vectors. If so, the probe's kernels now use them. */
PG_FUNCTION_INFO_V1(probe_use_lanes);
Datum probe_use_lanes(PG_FUNCTION_ARGS)
{
    static int widest;

    widest = Max(widest, vector_lanes);
    vector_lanes = Min(widest, PG_GETARG_INT32(0));
    PG_RETURN_BOOL(vector_lanes == PG_GETARG_INT32(0));
}

/*
 * (window, classes, options, rows) -> (scored, alone, trained) for each row and class of a random
 * network: the scorer's probability among the other rows and by itself, and the trainer's.
 */
PG_FUNCTION_INFO_V1(probe_forward);
Datum probe_forward(PG_FUNCTION_ARGS)
{
    int count = PG_GETARG_INT32(3);
    pg_prng_state random;
    Samples samples;
    Network *network = random_network(fcinfo, &random, count, &samples);
    float *together = palloc(sizeof(float) * count * samples.classes), alone[MAX_CLASSES];
    Batch *batch = batch_create(network, 1);
    Rows *rows = rows_begin(fcinfo);

    /* Centred, and smaller in a wider layer, so that the softmax is not saturated. */
    for (const Layer *layer = network->dense; layer < network->dense + network->depth; layer++)
        for (int64 i = layer->offset; i < bias_offset(layer); i++)
            network->parameters[i] =
                (network->parameters[i] - 0.025f) * 5 / sqrtf((float)layer->inputs);
    network_round_weights(network);
    network_predict(network, samples.inputs, count, together);
    for (int64 r = 0; r < count; r++) {
        const float *trained = batch_forward(batch, &samples, &r, 1);

        network_predict(network, samples.inputs + r * samples.width, 1, alone);
        for (int i = 0; i < samples.classes; i++) {
            put_double(rows, together[r * samples.classes + i]);
            put_double(rows, alone[i]);
            put_double(rows, trained[i]);
        }
    }
    return (Datum)0;
}

/*
 * (rows, columns, depth, a is transposed, b is transposed) -> the sum of the sizes of the errors of
 * a sparse product, on small whole numbers, for which it is exact.
 */
PG_FUNCTION_INFO_V1(probe_product);
Datum probe_product(PG_FUNCTION_ARGS)
{
    int64 rows = PG_GETARG_INT32(0), columns = PG_GETARG_INT32(1), depth = PG_GETARG_INT32(2);
    bool turn_a = PG_GETARG_BOOL(3), turn_b = PG_GETARG_BOOL(4);
    pg_prng_state random;
    double error = 0;

    pg_prng_seed(&random, 2);

    float *a = random_floats(&random, rows * depth + SPARSE_BLOCK, -2, 2);
    float *b = random_floats(&random, depth * columns, -99, 99);
    float *c = random_floats(&random, rows * columns, 1, 2);
    for (int64 i = 0; i < rows * depth; i++)
        a[i] = truncf(a[i]);
    for (int64 i = 0; i < depth * columns; i++)
        b[i] = truncf(b[i]);
    sparse_multiply(sparse_product_create((int)columns, (int)depth + 70), a, turn_a, b, turn_b, c,
                    (int)rows, (int)depth);
    for (int64 i = 0; i < rows; i++)
        for (int64 j = 0; j < columns; j++) {
            double sum = 0;

            for (int64 k = 0; k < depth; k++)
                sum += a[turn_a ? k * rows + i : i * depth + k] *
                       b[turn_b ? j * depth + k : k * columns + j];
            error += fabs(sum - c[i * columns + j]);
        }
    PG_RETURN_FLOAT8(error);
}

/*
 * (window, classes, options) -> (tensor, analytic, from_below, from_above) for each parameter of a
 * random network. Both sides are given because ReLU and pooling have kinks.
 */
PG_FUNCTION_INFO_V1(probe_gradients);
Datum probe_gradients(PG_FUNCTION_ARGS)
{
    pg_prng_state random;
    Samples samples;
    Network *network = random_network(fcinfo, &random, ROWS, &samples);
    Rows *rows = rows_begin(fcinfo);
    Batch *batch = batch_create(network, ROWS);
    float *gradient = random_floats(&random, network->parameter_count, 5, 6);
    mean_loss(batch, &samples);
    batch_backward(batch, &samples, ALL_ROWS, ROWS, gradient);

    for (const Tensor *tensor = network_tensors(network); tensor->name != NULL; tensor++) {
        if (strncmp(tensor->name, "input.", strlen("input.")) == 0)
            continue;

        int64 first = tensor->values - network->parameters;
        for (int64 i = first; i < first + ArrayGetNItems(tensor->rank, tensor->shape); i++) {
            put_text(rows, tensor->name);
            put_double(rows, gradient[i]);
            put_double(rows, difference_quotient(batch, &samples, &network->parameters[i], -1e-3f));
            put_double(rows, difference_quotient(batch, &samples, &network->parameters[i], 1e-3f));
        }
    }
    return (Datum)0;
}

#define ARRAY_ARGUMENT(type, argument) ((type *)ARR_DATA_PTR(PG_GETARG_ARRAYTYPE_P(argument)))

/*
 * (family, inputs real[][], positive boolean[], weights real[], scored real[][], options) ->
 * (probability, alone) for each scored row: among the others, and scored by itself.
 */
PG_FUNCTION_INFO_V1(probe_fit);
Datum probe_fit(PG_FUNCTION_ARGS)
{
    NetworkSettings settings = network_settings(PG_GETARG_INT32(0), options_argument(fcinfo, 5), 0);
    const int *shape = ARR_DIMS(PG_GETARG_ARRAYTYPE_P(1));
    const bool *positive = ARRAY_ARGUMENT(bool, 2);
    Samples samples = {.count = shape[0],
                       .width = shape[1],
                       .classes = 2,
                       .inputs = ARRAY_ARGUMENT(float, 1),
                       .labels = palloc(shape[0]),
                       .weights = ARRAY_ARGUMENT(float, 3)};
    const float *scored = ARRAY_ARGUMENT(float, 4);
    int64 count = ARR_DIMS(PG_GETARG_ARRAYTYPE_P(4))[0];
    float *together = palloc(2 * count * sizeof(float));
    Rows *rows = rows_begin(fcinfo);

    for (int64 i = 0; i < samples.count; i++)
        samples.labels[i] = !positive[i];

    Network *network = network_train(&samples, 0, &settings);
    network_predict(network, scored, count, together);
    for (int64 i = 0; i < count; i++) {
        float alone[2];

        network_predict(network, scored + i * samples.width, 1, alone);
        put_double(rows, together[2 * i]);
        put_double(rows, alone[0]);
    }
    return (Datum)0;
}

/* (scores real[], positive boolean[]) -> (slope, intercept) */
PG_FUNCTION_INFO_V1(probe_calibration);
Datum probe_calibration(PG_FUNCTION_ARGS)
{
    Calibration line = calibration_fit(ARRAY_ARGUMENT(float, 0), ARRAY_ARGUMENT(bool, 1), NULL,
                                       ARR_DIMS(PG_GETARG_ARRAYTYPE_P(0))[0]);
    Rows *rows = rows_begin(fcinfo);

    put_double(rows, line.slope);
    put_double(rows, line.intercept);
    return (Datum)0;
}

static void *decode(const bytea *value)
{
    return cnn_decode(value);
}

/* (model, rows of inputs as floats) -> the sum of the first class's probabilities, as one batch. */
PG_FUNCTION_INFO_V1(probe_batch);
Datum probe_batch(PG_FUNCTION_ARGS)
{
    Network *network = ((Cnn *)cached_model(fcinfo, 0, decode))->network;
    bytea *inputs = PG_GETARG_BYTEA_P(1);
    int64 count = (int64)((VARSIZE(inputs) - VARHDRSZ) / sizeof(float) / network->width);
    float *probabilities = palloc(count * network->classes * sizeof(float));
    double sum = 0;

    network_predict(network, (float *)VARDATA(inputs), count, probabilities);
    for (int64 i = 0; i < count; i++)
        sum += probabilities[i * network->classes];
    PG_RETURN_FLOAT8(sum);
}
