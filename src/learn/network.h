/*
 * One network and one trainer for logistic regression, the MLP and the CNN.
 *
 * A row of inputs is "plain_inputs" values followed by a 2 x "window" matrix, one row after the
 * other. The matrix goes through the convolutions and is joined to the plain inputs; dense layers
 * and a softmax follow. With no window and no hidden layer, this is logistic regression.
 */
#ifndef RASFP_LEARN_NETWORK_H
#define RASFP_LEARN_NETWORK_H

#include "base/codec.h"
#include "base/options.h"
#include "learn/samples.h"

#define MAX_HIDDEN_LAYERS 4

typedef struct NetworkSettings {
    int filters;
    int hidden_layers;
    int hidden[MAX_HIDDEN_LAYERS];
    int epochs; /* at most */
    int patience;
    int batch_size;
    double learning_rate;
    double weight_decay;
    double holdout;         /* the share of samples, at the end, that decides when to stop */
    double positive_weight; /* on every class but the last; 0 to derive it from their share */
    uint64 seed;
} NetworkSettings;

typedef enum NetworkFamily {
    NETWORK_LOGISTIC,
    NETWORK_MLP,
    NETWORK_CNN,
} NetworkFamily;

typedef struct Network Network;

/* The family's defaults, changed by the options that apply to it. "options" may be NULL. */
NetworkSettings network_settings(NetworkFamily family, Options *options, uint64 seed);
void network_settings_transfer(Codec *codec, NetworkSettings *settings);

/* The settings that options can change, as members of an open JSON object. */
void network_settings_describe(StringInfo json, const NetworkSettings *settings);

/*
 * Standardises the inputs itself, and leaves the samples unchanged. "window" is 0 for no matrix.
 * If either side of the holdout lacks positive or negative rows, it fits all rows for all epochs.
 */
Network *network_train(const Samples *samples, int window, const NetworkSettings *settings);

/*
 * Writes count x classes probabilities, with the class weights taken out again. A row's result
 * does not depend on the other rows, to the last bit, and is never NaN.
 */
void network_predict(Network *network, const float *inputs, int64 count, float *probabilities);

/* The same for two classes, as the log odds of the first. Always finite. */
void network_log_odds(Network *network, const float *inputs, int64 count, float *scores);

/* Reading refuses a network of another shape than the one given. */
void network_transfer(Codec *codec, Network **network, int width, int window, int classes);

/* How many of the first samples network_train fits; the rest are its holdout. */
int64 network_fitted_count(const Samples *samples, const NetworkSettings *settings);

/* Its size and how long it trained, as members of an open JSON object. */
void network_describe(StringInfo json, const Network *network);

typedef struct Tensor {
    const char *name;
    int rank;
    int shape[3];
    const float *values; /* the last dimension varies fastest */
} Tensor;

/* Every number in the network, in the order of use. Ends with a tensor that has no name. */
Tensor *network_tensors(const Network *network);

#endif
