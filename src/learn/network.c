/* A network's shape and its stored form (docs/formats/cnn.md). */
#include "postgres.h"

#include <math.h>

#include "base/json.h"
#include "learn/layers.h"
#include "learn/sparse.h"

#define MAX_LOGIT 1e30f

/* exp() of anything lower would be denormal, which is slow. */
#define MIN_EXPONENT (-60.0f)

static Layer add_layer(Network *network, int inputs, int outputs)
{
    Layer layer = {inputs, outputs, network->parameter_count};

    network->parameter_count = bias_offset(&layer) + outputs;
    return layer;
}

static Convolution add_convolution(Network *network, int positions, int channels, int taps,
                                   int pool)
{
    return (Convolution){.layer = add_layer(network, taps * channels, network->filters),
                         .channels = channels,
                         .taps = taps,
                         .pool = pool,
                         .positions = positions,
                         .pooled = (positions + pool - 1) / pool};
}

Network *network_layout(int width, int window, int classes, const NetworkSettings *settings)
{
    Network *network = palloc0(sizeof(Network));
    Convolution *convolutions = network->convolutions;
    int inputs = width - 2 * window;

    network->width = width;
    network->window = window;
    network->classes = classes;
    network->plain_inputs = inputs;
    if (window > 0) {
        network->filters = settings->filters;
        convolutions[0] = add_convolution(network, window, 2, 15, 15);
        convolutions[1] = add_convolution(network, convolutions[0].pooled, network->filters, 3, 2);
        inputs += convolutions[1].pooled * network->filters;
    }
    network->depth = settings->hidden_layers + 1;
    for (int i = 0; i < network->depth; i++) {
        int outputs = i < settings->hidden_layers ? settings->hidden[i] : classes;
        network->dense[i] = add_layer(network, inputs, outputs);
        inputs = outputs;
    }
    return network;
}

void network_round_weights(Network *network)
{
    float *parameters = network->parameters;

    for (int i = 0; i < network->depth; i++)
        for (int64 w = network->dense[i].offset, end = bias_offset(&network->dense[i]); w < end;
             w++)
            parameters[w] = bits_float(nearest_bfloat16(float_bits(parameters[w])));
}

static inline float finite_logit(float logit)
{
    return logit > -MAX_LOGIT ? Min(logit, MAX_LOGIT) : -MAX_LOGIT;
}

float first_log_odds(const float *logits)
{
    float lead = finite_logit(logits[0]) - finite_logit(logits[1]);

    return Max(MIN_EXPONENT, Min(lead, -MIN_EXPONENT));
}

void softmax(float *logits, int classes)
{
    float largest = -MAX_LOGIT;
    float sum = 0;

    for (int i = 0; i < classes; i++) {
        logits[i] = finite_logit(logits[i]);
        largest = Max(largest, logits[i]);
    }
    for (int i = 0; i < classes; i++) {
        logits[i] = expf(Max(logits[i] - largest, MIN_EXPONENT));
        sum += logits[i];
    }
    for (int i = 0; i < classes; i++)
        logits[i] /= sum;
}

void network_transfer(Codec *codec, Network **network, int width, int window, int classes)
{
    NetworkSettings widths = {0};

    if (!codec->reading) {
        widths.filters = (*network)->filters;
        widths.hidden_layers = (*network)->depth - 1;
        for (int i = 0; i < widths.hidden_layers; i++)
            widths.hidden[i] = (*network)->dense[i].outputs;
    }
    codec_int(codec, &width, width, width);
    codec_int(codec, &window, window, window);
    codec_int(codec, &classes, classes, classes);
    network_widths_transfer(codec, &widths);
    codec_require(codec,
                  width > 0 && window >= 0 && window <= width / 2 && classes >= 2 &&
                      classes <= MAX_CLASSES && (window > 0) == (widths.filters > 0),
                  "its network has no valid shape");
    if (codec->reading)
        *network = network_layout(width, window, classes, &widths);

    Network *n = *network;
    codec_int(codec, &n->epochs_run, 1, PG_INT32_MAX);
    codec_int(codec, &n->best_epoch, 1, n->epochs_run);
    codec_floats(codec, &n->low, width);
    codec_floats(codec, &n->high, width);
    codec_floats(codec, &n->centre, width);
    codec_floats(codec, &n->scale, width);
    codec_floats(codec, &n->parameters, n->parameter_count);
    if (codec->reading) {
        n->parameters =
            repalloc_huge(n->parameters, (n->parameter_count + FILTER_LANES) * sizeof(float));
        memset(n->parameters + n->parameter_count, 0, FILTER_LANES * sizeof(float));
        network_round_weights(n);
    }
}

void network_describe(StringInfo json, const Network *network)
{
    json_put_int(json, "parameters", network->parameter_count);
    json_put_int(json, "epochs_run", network->epochs_run);
    json_put_int(json, "best_epoch", network->best_epoch);
}

static Tensor bias_tensor(const Network *network, const char *kind, int index, const Layer *layer)
{
    return (Tensor){psprintf("%s%d.bias", kind, index + 1),
                    1,
                    {layer->outputs},
                    network->parameters + bias_offset(layer)};
}

Tensor *network_tensors(const Network *network)
{
    Tensor *tensors = palloc0((4 + 2 * (CONVOLUTIONS + network->depth) + 1) * sizeof(Tensor));
    Tensor *next = tensors;

    *next++ = (Tensor){"input.low", 1, {network->width}, network->low};
    *next++ = (Tensor){"input.high", 1, {network->width}, network->high};
    *next++ = (Tensor){"input.centre", 1, {network->width}, network->centre};
    *next++ = (Tensor){"input.scale", 1, {network->width}, network->scale};
    for (int i = 0; i < CONVOLUTIONS && network->window > 0; i++) {
        const Convolution *c = &network->convolutions[i];

        *next++ = (Tensor){psprintf("conv%d.weight", i + 1),
                           3,
                           {c->taps, c->channels, network->filters},
                           network->parameters + c->layer.offset};
        *next++ = bias_tensor(network, "conv", i, &c->layer);
    }
    for (int i = 0; i < network->depth; i++) {
        const Layer *layer = &network->dense[i];

        *next++ = (Tensor){psprintf("dense%d.weight", i + 1),
                           2,
                           {layer->inputs, layer->outputs},
                           network->parameters + layer->offset};
        *next++ = bias_tensor(network, "dense", i, layer);
    }
    return tensors;
}
