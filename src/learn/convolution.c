/*
 * From a row of inputs to the first dense layer: scaling, convolutions and pooling.
 *
 * A signal is stored position by position, so each patch is one run of it. Pooling keeps one
 * position in many, and the backward pass visits only those; a matrix product would visit all.
 */
#include "postgres.h"

#include "base/memory.h"
#include "learn/layers.h"

/* Enough independent sums to hide the latency of a multiply-add. */
#define POSITIONS_AT_ONCE 8

/* The second convolution's three taps. */
#define MAX_PATCH (3 * MAX_FILTERS)

typedef float Lanes __attribute__((vector_size(FILTER_LANES * sizeof(float)), aligned(4)));
typedef int IntLanes __attribute__((vector_size(FILTER_LANES * sizeof(int))));

static int left_padding(const Convolution *c)
{
    return c->taps / 2 * c->channels;
}

static int padded_size(const Convolution *c)
{
    return (c->positions + c->taps + POSITIONS_AT_ONCE) * c->channels;
}

Trace *traces_create(const Network *network, int count)
{
    const char *what = "a network's convolutions";
    const Convolution *convolutions = network->convolutions;
    Trace *traces = budget_array(Trace, count, what);

    if (network->window == 0)
        return traces;

    int responses = (network->window + POSITIONS_AT_ONCE) * FILTER_LANES;
    float *scratch = budget_array(float, Max(responses, padded_size(&convolutions[1])), what);
    for (int i = 0; i < CONVOLUTIONS; i++) {
        Size signal_size = padded_size(&convolutions[i]);
        Size winner_count = (Size)convolutions[i].pooled * network->filters;
        float *signals = budget_array(float, (Size)count *signal_size, what);
        int *winners = budget_array(int, (Size)count *winner_count, what);

        for (int row = 0; row < count; row++) {
            traces[row].signals[i] = signals + row * signal_size;
            traces[row].winners[i] = winners + row * winner_count;
            traces[row].scratch = scratch;
        }
    }
    return traces;
}

/* FILTER_LANES filters at every position. Lanes past the last filter are computed and ignored. */
static pg_attribute_always_inline void respond(const Convolution *c, const float *weights,
                                               const float *signal, Lanes *responses)
{
    int filters = c->layer.outputs;
    Lanes bias = *(const Lanes *)(weights + c->layer.inputs * filters);

    for (int first = 0; first < c->positions; first += POSITIONS_AT_ONCE) {
        Lanes sums[POSITIONS_AT_ONCE];

        for (int p = 0; p < POSITIONS_AT_ONCE; p++)
            sums[p] = bias;
        for (Size k = 0; k < (Size)c->layer.inputs; k++) {
            Lanes weight = *(const Lanes *)(weights + k * filters);
            for (Size p = 0; p < POSITIONS_AT_ONCE; p++)
                sums[p] += signal[(first + p) * c->channels + k] * weight;
        }
        for (int p = 0; p < POSITIONS_AT_ONCE; p++)
            responses[first + p] = sums[p];
    }
}

VECTOR_KERNEL(convolve,
              (const Convolution *c, const float *parameters, const float *signal, Lanes *responses,
               float *pooled, int *winners),
              c, parameters, signal, responses, pooled, winners)
{
    int filters = c->layer.outputs;

    for (int first = 0; first < filters; first += FILTER_LANES) {
        respond(c, parameters + c->layer.offset + first, signal, responses);
        for (int cell = 0; cell < c->pooled; cell++) {
            /* Starting from zero is the ReLU. */
            Lanes best = {0};
            IntLanes winner = (IntLanes){0} - 1;

            for (int p = cell * c->pool; p < Min((cell + 1) * c->pool, c->positions); p++) {
                IntLanes better = responses[p] > best;
                best = (Lanes)((better & (IntLanes)responses[p]) | (~better & (IntLanes)best));
                winner = (better & p) | (~better & winner);
            }
            for (int lane = 0; lane < Min(FILTER_LANES, filters - first); lane++) {
                pooled[cell * filters + first + lane] = best[lane];
                winners[cell * filters + first + lane] = winner[lane];
            }
        }
    }
}

static pg_attribute_always_inline float rescale(float input, float low, float high, float centre,
                                                float scale)
{
    float value = Max(input, low);

    return (Min(value, high) - centre) * scale;
}

static pg_attribute_always_inline float scaled(const Network *network, const float *row, Size i)
{
    return rescale(row[i], network->low[i], network->high[i], network->centre[i],
                   network->scale[i]);
}

/* A vector of inputs at a time, whose scaling stays in registers for all the rows. */
VECTOR_KERNEL(scale_rows,
              (const Network *network, const float *restrict inputs, int rows,
               float *restrict joined, Size stride),
              network, inputs, rows, joined, stride)
{
    Size width = network->width;

    for (Size next = 0; next < width; next += lanes) {
        Size first = Min(next, width - lanes);
        float low[AVX512_LANES], high[AVX512_LANES], centre[AVX512_LANES], scale[AVX512_LANES];

        memcpy(low, network->low + first, lanes * sizeof(float));
        memcpy(high, network->high + first, lanes * sizeof(float));
        memcpy(centre, network->centre + first, lanes * sizeof(float));
        memcpy(scale, network->scale + first, lanes * sizeof(float));
        for (Size r = 0; r < (Size)rows; r++)
#pragma GCC unroll 1
            for (int i = 0; i < lanes; i++)
                joined[r * stride + first + i] =
                    rescale(inputs[r * width + first + i], low[i], high[i], centre[i], scale[i]);
    }
}

VECTOR_KERNEL(scale_row,
              (const Network *network, const float *row, float *restrict plain,
               float *restrict signal),
              network, row, plain, signal)
{
    Size plain_inputs = network->plain_inputs;
    Size window = network->window;

    for (Size i = 0; i < plain_inputs; i++)
        plain[i] = scaled(network, row, i);
    for (Size p = 0; p < window; p++) {
        signal[2 * p] = scaled(network, row, plain_inputs + p);
        signal[2 * p + 1] = scaled(network, row, plain_inputs + window + p);
    }
}

void join_plain_inputs(const Network *network, const float *inputs, int rows, float *joined,
                       Size stride)
{
    if (network->width >= AVX512_LANES)
        scale_rows(network, inputs, rows, joined, stride);
    else
        for (Size r = 0; r < (Size)rows; r++)
            scale_row(network, inputs + r * network->width, joined + r * stride, NULL);
}

void join_inputs(const Network *network, const float *row, Trace *trace, float *joined)
{
    const Convolution *c = network->convolutions;

    if (network->window == 0) {
        scale_row(network, row, joined, NULL);
        return;
    }
    scale_row(network, row, joined, trace->signals[0] + left_padding(&c[0]));
    convolve(&c[0], network->parameters, trace->signals[0], (Lanes *)trace->scratch,
             trace->signals[1] + left_padding(&c[1]), trace->winners[0]);
    convolve(&c[1], network->parameters, trace->signals[1], (Lanes *)trace->scratch,
             joined + network->plain_inputs, trace->winners[1]);
}

/* "signal_slopes" is NULL for the first convolution, which has nothing before it to train. */
VECTOR_KERNEL(convolve_backward,
              (const Network *network, int which, const Trace *trace, const float *slopes,
               float *gradient, float *signal_slopes),
              network, which, trace, slopes, gradient, signal_slopes)
{
    const Convolution *c = &network->convolutions[which];
    Size filters = network->filters, patch_size = c->layer.inputs;

    for (Size filter = 0; filter < filters; filter++) {
        const float *weights = network->parameters + c->layer.offset + filter;
        float *weight_gradient = gradient + c->layer.offset + filter;
        float sums[MAX_PATCH];

        memset(sums, 0, patch_size * sizeof(float));
        for (Size i = filter; i < c->pooled * filters; i += filters) {
            int patch = trace->winners[which][i] * c->channels;
            if (patch < 0)
                continue;

            const float *signal = trace->signals[which] + patch;
            float slope = slopes[i];
            gradient[bias_offset(&c->layer) + filter] += slope;
            for (Size k = 0; k < patch_size; k++)
                sums[k] += slope * signal[k];
            for (Size k = 0; signal_slopes != NULL && k < patch_size; k++)
                signal_slopes[patch + k] += slope * weights[k * filters];
        }
        for (Size k = 0; k < patch_size; k++)
            weight_gradient[k * filters] += sums[k];
    }
}

void join_backward(const Network *network, Trace *trace, const float *slopes, float *gradient)
{
    const Convolution *second = &network->convolutions[1];

    memset(trace->scratch, 0, padded_size(second) * sizeof(float));
    convolve_backward(network, 1, trace, slopes + network->plain_inputs, gradient, trace->scratch);
    convolve_backward(network, 0, trace, trace->scratch + left_padding(second), gradient, NULL);
}
