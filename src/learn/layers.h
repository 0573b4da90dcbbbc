/* The inside of a Network, shared by the files that train, score and store it. */
#ifndef RASFP_LEARN_LAYERS_H
#define RASFP_LEARN_LAYERS_H

#include "learn/network.h"
#include "learn/vectors.h"

#define MAX_FILTERS 256
#define MAX_LAYER_WIDTH 8192
#define CONVOLUTIONS 2

/* A convolution reads this many weights at once, so the parameters end with as much slack. */
#define FILTER_LANES 8

/* Its parameters are an inputs x outputs matrix, then a row of biases. */
typedef struct Layer {
    int inputs;
    int outputs;
    int64 offset; /* into the parameters, or into anything laid out like them */
} Layer;

/* A padded convolution, ReLU and max pooling. Signals are positions x channels. */
typedef struct Convolution {
    Layer layer; /* from one patch, taps x channels, to the filters */
    int channels;
    int taps;
    int pool;
    int positions;
    int pooled;
} Convolution;

struct Network {
    int width;
    int window;
    int classes;
    int filters;
    int plain_inputs;
    Convolution convolutions[CONVOLUTIONS]; /* if there is a window */
    int depth;
    Layer dense[MAX_HIDDEN_LAYERS + 1];
    int64 parameter_count;
    float *parameters;

    /* An input is clamped to its range in training, then becomes (input - centre) x scale. */
    float *low;
    float *high;
    float *centre;
    float *scale;

    int epochs_run;
    int best_epoch;
    struct Scorer *scorer; /* made at the first prediction */
};

static inline int64 bias_offset(const Layer *layer)
{
    return layer->offset + (int64)layer->inputs * layer->outputs;
}

/* The shape alone, with nothing allocated for parameters or scaling. */
Network *network_layout(int width, int window, int classes, const NetworkSettings *settings);

/* The part of the settings that decides the shape. */
void network_widths_transfer(Codec *codec, NetworkSettings *settings);

/*
 * Rounds the dense layers' weights to bfloat16, the upper half of a float. Scoring is bound by
 * reading them, and then reads half as much. Training updates them in full precision.
 */
void network_round_weights(Network *network);

/* In place. Gives probabilities for any logits, even those that overflowed. */
void softmax(float *logits, int classes);

/* For two classes: the log of the ratio of what softmax would give. */
float first_log_odds(const float *logits);

/* What one row leaves behind on its way to the dense layers, for the backward pass. */
typedef struct Trace {
    float *signals[CONVOLUTIONS]; /* each convolution's input, padded */
    int *winners[CONVOLUTIONS];   /* the position that each pooled value came from, or -1 */
    float *scratch;
} Trace;

Trace *traces_create(const Network *network, int count);

/* Scales a row and convolves its matrix, which gives the first dense layer's inputs. */
void join_inputs(const Network *network, const float *row, Trace *trace, float *joined);

/* The same for several rows of a network with no window. They lie "stride" apart in "joined". */
void join_plain_inputs(const Network *network, const float *inputs, int rows, float *joined,
                       Size stride);

/* Adds to the convolutions' gradient, given the loss's slope at each joined input. */
void join_backward(const Network *network, Trace *trace, const float *slopes, float *gradient);

/* Room to pass up to "capacity" rows through the network together. */
typedef struct Batch Batch;

Batch *batch_create(const Network *network, int capacity);

/* Returns count x classes probabilities for the rows with these numbers. */
const float *batch_forward(Batch *batch, const Samples *samples, const int64 *rows, int count);

/* After batch_forward on the same rows: the gradient of their mean cross-entropy. */
void batch_backward(Batch *batch, const Samples *samples, const int64 *rows, int count,
                    float *gradient);

#endif
