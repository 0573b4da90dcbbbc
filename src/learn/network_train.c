/*
 * The trainer: Adam with a falling rate, an L2 penalty and early stopping.
 *
 * Weights act through sampling: an epoch draws each row in proportion to its own weight times its
 * class's. That has the same expected loss as weighting, but no batch lacks the rare class, so the
 * number of steps needed hardly grows with the number of rows.
 */
#include "postgres.h"

#include <math.h>

#include "common/pg_prng.h"
#include "utils/memutils.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/memory.h"
#include "learn/layers.h"

#define PHASE "training a network"
#define MIN_EPOCH_BATCHES 16
#define MAX_EPOCH_BATCHES 128

/* No scaled input is larger, however rare its values were in training. */
#define MAX_SCALED_INPUT 6

/* Without a holdout, a linear model's penalty also grows by this over the rarer side's rows. */
#define LINEAR_PRIOR 6.0

/* A smaller input needs a larger weight to matter, which the penalty resists. */
#define DOUBTFUL_SCALE 0.1F

#define MOMENTUM 0.9f
#define SQUARE_MOMENTUM 0.999f
#define EPSILON 1e-8f

/* Smaller values become zero before they, or their squares, are denormal and slow. */
#define NEGLIGIBLE 1e-15f

typedef struct Trainer {
    const Samples *samples;
    const NetworkSettings *settings;
    Network *network;
    Batch *batch;
    pg_prng_state random;
    int64 fitted;
    double positive_weight;
    double total_weight; /* of the fitted rows */
    float penalty;
    int epoch_batches;
    int64 *drawn;
    int64 steps;
    float *gradient;
    float *mean;   /* Adam's running mean of the gradient */
    float *square; /* and of its square */
} Trainer;

static bool is_positive(const Samples *samples, int64 row)
{
    return samples->labels[row] < samples->classes - 1;
}

static int64 rarer_side(const Samples *samples, int64 from, int64 to)
{
    int64 positives = 0;

    for (int64 row = from; row < to; row++)
        positives += is_positive(samples, row);
    return Min(positives, to - from - positives);
}

int64 network_fitted_count(const Samples *samples, const NetworkSettings *settings)
{
    int64 fitted = samples->count - (int64)((double)samples->count * settings->holdout);
    bool usable =
        rarer_side(samples, 0, fitted) > 0 && rarer_side(samples, fitted, samples->count) > 0;

    return usable ? fitted : samples->count;
}

static double row_weight(const Trainer *t, int64 row)
{
    return t->samples->weights[row] * (is_positive(t->samples, row) ? t->positive_weight : 1);
}

static void weigh_classes(Trainer *t)
{
    double sums[2] = {0, 0};

    for (int64 row = 0; row < t->fitted; row++)
        sums[is_positive(t->samples, row)] += t->samples->weights[row];
    t->positive_weight = t->settings->positive_weight;
    if (t->positive_weight == 0)
        t->positive_weight = sums[0] > 0 && sums[1] > 0 ? sums[0] / sums[1] : 1;
    t->total_weight = sums[0] + sums[1] * t->positive_weight;
}

typedef struct Moments {
    double *sum;
    double *squares;
    double *zeros;
} Moments;

VECTOR_KERNEL(add_moments,
              (const float *row, Size width, float *restrict low, float *restrict high,
               double *restrict sum, double *restrict squares, double *restrict zeros),
              row, width, low, high, sum, squares, zeros)
{
    for (Size i = 0; i < width; i++) {
        double value = row[i];

        low[i] = Min(row[i], low[i]);
        high[i] = Max(row[i], high[i]);
        sum[i] += value;
        squares[i] += value * value;
        zeros[i] += value == 0 ? 1.0 : 0.0;
    }
}

/* Gives the inputs from "first" on one scaling, from their joint moments over "rows" rows. */
static void set_scaling(Network *network, const Moments *moments, int first, int count, int64 rows)
{
    double values = (double)rows * count;
    double mean = 0, squares = 0, zeros = 0;
    float low = INFINITY, high = -INFINITY;

    for (int i = first; i < first + count; i++) {
        mean += moments->sum[i] / values;
        squares += moments->squares[i] / values;
        zeros += moments->zeros[i] / values;
        low = Min(low, network->low[i]);
        high = Max(high, network->high[i]);
    }

    double spread =
        Max(sqrt(Max(squares - mean * mean, 0)), ((double)high - low) / MAX_SCALED_INPUT);
    for (int i = first; i < first + count; i++) {
        network->low[i] = low;
        network->high[i] = high;
        /* An input that is mostly zero stays so, and scoring skips it. */
        network->centre[i] = zeros > 0.5 ? 0 : (float)mean;
        network->scale[i] = high > low && spread > NEGLIGIBLE ? (float)(1 / spread) : 0;
    }
}

static void fit_scaling(Network *network, const Samples *samples, int64 rows)
{
    const char *what = "a network's inputs";
    int width = network->width;
    double *sums = budget_array(double, 3 * (Size)width, what);
    Moments moments = {sums, sums + width, sums + 2 * (Size)width};

    network->low = memcpy(budget_array(float, width, what), samples->inputs, width * sizeof(float));
    network->high = memcpy(budget_array(float, width, what), network->low, width * sizeof(float));
    network->centre = budget_array(float, width, what);
    network->scale = budget_array(float, width, what);
    for (int64 row = 0; row < rows; row++) {
        if (row % 256 == 0)
            job_progress(PHASE, 0);
        add_moments(samples->inputs + row * width, width, network->low, network->high, moments.sum,
                    moments.squares, moments.zeros);
    }
    for (int i = 0; i < width;) {
        /* A filter slides along a row of the matrix, so all of that row is scaled alike. */
        int count = i < network->plain_inputs ? 1 : network->window;
        set_scaling(network, &moments, i, count, rows);
        if (samples->doubtful != NULL && samples->doubtful[i])
            network->scale[i] *= DOUBTFUL_SCALE;
        i += count;
    }
    pfree(sums);
}

/* Uniform, with variance gain / inputs. */
static void randomise(Trainer *t, const Layer *layer, double gain)
{
    double bound = sqrt(3 * gain / layer->inputs);

    job_progress(PHASE, 0);
    for (int64 i = layer->offset; i < bias_offset(layer); i++)
        t->network->parameters[i] = (float)(bound * (2 * pg_prng_double(&t->random) - 1));
}

static void initialise(Trainer *t)
{
    Network *network = t->network;

    for (int i = 0; i < CONVOLUTIONS && network->window > 0; i++)
        randomise(t, &network->convolutions[i].layer, 1);
    /* The last layer starts at zero, so that an untrained network has no opinion. */
    for (int i = 0; i < network->depth - 1; i++)
        randomise(t, &network->dense[i], 1);
}

/* Systematic sampling, shuffled: a row is drawn its expected number of times, rounded. */
static void draw_epoch(Trainer *t)
{
    int64 count = (int64)t->epoch_batches * t->settings->batch_size;
    double stride = t->total_weight / (double)count;
    double start = pg_prng_double(&t->random);
    double reached = row_weight(t, 0);
    int64 row = 0;

    for (int64 i = 0; i < count; i++) {
        while (reached < (start + (double)i) * stride && row < t->fitted - 1)
            reached += row_weight(t, ++row);

        uint64 other = pg_prng_uint64_range(&t->random, 0, i);
        t->drawn[i] = t->drawn[other];
        t->drawn[other] = row;
    }
}

static pg_attribute_always_inline float flushed(float value)
{
    return fabsf(value) > NEGLIGIBLE ? value : 0;
}

VECTOR_KERNEL(adam, (const Trainer *t, int64 from, int64 to, float rate, float penalty), t, from,
              to, rate, penalty)
{
    float *restrict parameters = t->network->parameters;
    float *restrict mean = t->mean;
    float *restrict square = t->square;
    const float *restrict gradient = t->gradient;

#pragma GCC ivdep
    for (int64 i = from; i < to; i++) {
        float slope = flushed(gradient[i] + penalty * parameters[i]);

        mean[i] = flushed(MOMENTUM * mean[i] + (1 - MOMENTUM) * slope);
        square[i] = SQUARE_MOMENTUM * square[i] +
                    (1 - SQUARE_MOMENTUM) * (slope * slope + NEGLIGIBLE * NEGLIGIBLE);
        parameters[i] = flushed(parameters[i] - rate * mean[i] / (sqrtf(square[i]) + EPSILON));
    }
}

static void update_layer(const Trainer *t, const Layer *layer, float rate)
{
    adam(t, layer->offset, bias_offset(layer), rate, t->penalty);
    adam(t, bias_offset(layer), bias_offset(layer) + layer->outputs, rate, 0);
}

static void run_epoch(Trainer *t)
{
    const Network *network = t->network;
    int size = t->settings->batch_size;

    draw_epoch(t);
    for (int64 b = 0; b < t->epoch_batches; b++) {
        double done = (double)t->steps / t->epoch_batches / t->settings->epochs;
        double step = (double)++t->steps;
        float rate = (float)(t->settings->learning_rate * (1 - done) *
                             sqrt(1 - pow(SQUARE_MOMENTUM, step)) / (1 - pow(MOMENTUM, step)));

        job_progress(PHASE, done);
        batch_forward(t->batch, t->samples, t->drawn + b * size, size);
        batch_backward(t->batch, t->samples, t->drawn + b * size, size, t->gradient);
        for (int i = 0; i < CONVOLUTIONS && network->window > 0; i++)
            update_layer(t, &network->convolutions[i].layer, rate);
        for (int i = 0; i < network->depth; i++)
            update_layer(t, &network->dense[i], rate);
    }
}

static double holdout_loss(Trainer *t)
{
    const Samples *samples = t->samples;
    double loss = 0;

    for (int64 first = t->fitted; first < samples->count; first += t->settings->batch_size) {
        int count = (int)Min(t->settings->batch_size, samples->count - first);

        for (int r = 0; r < count; r++)
            t->drawn[r] = first + r;
        const float *probabilities = batch_forward(t->batch, samples, t->drawn, count);
        for (int r = 0; r < count; r++)
            loss -= row_weight(t, first + r) *
                    logf(probabilities[r * samples->classes + samples->labels[first + r]]);
    }
    return loss;
}

static float *parameter_array(const Network *network)
{
    return budget_array(float, network->parameter_count + FILTER_LANES, "a network's weights");
}

static void run_epochs(Trainer *t)
{
    Network *network = t->network;
    Size bytes = network->parameter_count * sizeof(float);
    float *best = t->fitted < t->samples->count ? parameter_array(network) : NULL;
    double best_loss = INFINITY;

    while (network->epochs_run < t->settings->epochs &&
           network->epochs_run - network->best_epoch < t->settings->patience) {
        run_epoch(t);
        network->epochs_run++;

        double loss = holdout_loss(t);
        if (best != NULL && loss >= best_loss)
            continue;
        best_loss = loss;
        network->best_epoch = network->epochs_run;
        if (best != NULL)
            memcpy(best, network->parameters, bytes);
    }
    if (best != NULL)
        memcpy(network->parameters, best, bytes);
}

Network *network_train(const Samples *samples, int window, const NetworkSettings *settings)
{
    if (samples->count == 0)
        refuse_value(errmsg("there are no samples to train a network on"));

    Network *network = network_layout(samples->width, window, samples->classes, settings);
    Trainer t = {.samples = samples, .settings = settings, .network = network};

    t.fitted = network_fitted_count(samples, settings);
    network->parameters = parameter_array(network);
    fit_scaling(network, samples, t.fitted);
    weigh_classes(&t);
    t.penalty = (float)settings->weight_decay;
    if (window == 0 && network->depth == 1 && t.fitted == samples->count)
        t.penalty += (float)(LINEAR_PRIOR / (double)(rarer_side(samples, 0, t.fitted) + 1));
    t.epoch_batches = (int)Min(t.fitted / settings->batch_size, MAX_EPOCH_BATCHES);
    t.epoch_batches = Max(t.epoch_batches, MIN_EPOCH_BATCHES);
    pg_prng_seed(&t.random, settings->seed);

    MemoryContext scratch = scratch_context();
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    t.batch = batch_create(network, settings->batch_size);
    t.drawn = budget_array(int64, (Size)t.epoch_batches * settings->batch_size, "an epoch");
    t.gradient = parameter_array(network);
    t.mean = parameter_array(network);
    t.square = parameter_array(network);
    initialise(&t);
    run_epochs(&t);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);

    /* Takes the class weight out again: it multiplied the odds against the last class. */
    network->parameters[network->parameter_count - 1] += (float)log(t.positive_weight);
    network_round_weights(network);
    return network;
}
