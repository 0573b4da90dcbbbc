#include "postgres.h"

#include "base/json.h"
#include "learn/layers.h"

#define MAX_EPOCHS 100000
#define MAX_BATCH_SIZE 4096
#define MIN_LEARNING_RATE 1e-6
#define MAX_WEIGHT_DECAY 100
#define MAX_HOLDOUT 0.5
#define MAX_POSITIVE_WEIGHT 1e6

/* clang-format off */
static const NetworkSettings FAMILY_DEFAULTS[] = {
    /* Its loss is convex and penalised, so the latest rows are worth more fitted than held out. */
    [NETWORK_LOGISTIC] = {.epochs = 10, .patience = 3, .batch_size = 128,
                          .learning_rate = 0.01, .weight_decay = 0.03},
    [NETWORK_MLP] = {.hidden_layers = 1, .hidden = {32},
                     .epochs = 20, .patience = 3, .batch_size = 128,
                     .learning_rate = 0.003, .weight_decay = 0.05, .holdout = 0.2},
    [NETWORK_CNN] = {.filters = 8, .hidden_layers = 1, .hidden = {64},
                     .epochs = 40, .patience = 6, .batch_size = 128,
                     .learning_rate = 0.003, .weight_decay = 0.002, .holdout = 0.2},
};

static const NetworkSettings PAPER_CNN = {
    .filters = 16, .hidden_layers = 2, .hidden = {2048, 2048},
    .epochs = 20, .patience = 3, .batch_size = 128, .learning_rate = 0.001, .holdout = 0.2,
};
/* clang-format on */

static void read_hidden_widths(Options *options, NetworkSettings *settings)
{
    Options **widths;
    int count = option_list(options, "hidden", MAX_HIDDEN_LAYERS, &widths);

    if (count >= 0)
        settings->hidden_layers = count;
    for (int i = 0; i < count; i++)
        settings->hidden[i] = option_int(widths[i], "hidden", 0, 1, MAX_LAYER_WIDTH);
}

NetworkSettings network_settings(NetworkFamily family, Options *options, uint64 seed)
{
    static const char *const presets[] = {"small", "paper", NULL};
    NetworkSettings s = FAMILY_DEFAULTS[family];

    if (options != NULL) {
        if (family == NETWORK_CNN) {
            if (option_choice(options, "preset", 0, presets) == 1)
                s = PAPER_CNN;
            s.filters = option_int(options, "filters", s.filters, 1, MAX_FILTERS);
        }
        if (family != NETWORK_LOGISTIC)
            read_hidden_widths(options, &s);
        s.epochs = option_int(options, "epochs", s.epochs, 1, MAX_EPOCHS);
        s.patience = option_int(options, "patience", s.patience, 1, MAX_EPOCHS);
        s.batch_size = option_int(options, "batch_size", s.batch_size, 1, MAX_BATCH_SIZE);
        s.learning_rate =
            option_real(options, "learning_rate", s.learning_rate, MIN_LEARNING_RATE, 1);
        s.weight_decay = option_real(options, "weight_decay", s.weight_decay, 0, MAX_WEIGHT_DECAY);
        s.holdout = option_real(options, "holdout", s.holdout, 0, MAX_HOLDOUT);
        s.positive_weight = option_real(options, "positive_weight", 0, 0, MAX_POSITIVE_WEIGHT);
    }
    s.seed = seed;
    return s;
}

void network_widths_transfer(Codec *codec, NetworkSettings *settings)
{
    codec_int(codec, &settings->filters, 0, MAX_FILTERS);
    codec_int(codec, &settings->hidden_layers, 0, MAX_HIDDEN_LAYERS);
    for (int i = 0; i < settings->hidden_layers; i++)
        codec_int(codec, &settings->hidden[i], 1, MAX_LAYER_WIDTH);
}

void network_settings_transfer(Codec *codec, NetworkSettings *settings)
{
    network_widths_transfer(codec, settings);
    codec_int(codec, &settings->epochs, 1, MAX_EPOCHS);
    codec_int(codec, &settings->patience, 1, MAX_EPOCHS);
    codec_int(codec, &settings->batch_size, 1, MAX_BATCH_SIZE);
    codec_double(codec, &settings->learning_rate, MIN_LEARNING_RATE, 1);
    codec_double(codec, &settings->weight_decay, 0, MAX_WEIGHT_DECAY);
    codec_double(codec, &settings->holdout, 0, MAX_HOLDOUT);
    codec_double(codec, &settings->positive_weight, 0, MAX_POSITIVE_WEIGHT);
    codec_hash(codec, &settings->seed);
}

void network_settings_describe(StringInfo json, const NetworkSettings *settings)
{
    if (settings->filters > 0)
        json_put_int(json, "filters", settings->filters);
    json_open(json, "hidden", '[');
    for (int i = 0; i < settings->hidden_layers; i++)
        json_put_int(json, NULL, settings->hidden[i]);
    json_close(json, ']');
    json_put_int(json, "epochs", settings->epochs);
    json_put_int(json, "patience", settings->patience);
    json_put_int(json, "batch_size", settings->batch_size);
    json_put_real(json, "learning_rate", settings->learning_rate);
    json_put_real(json, "weight_decay", settings->weight_decay);
    json_put_real(json, "holdout", settings->holdout);
    json_put_real(json, "positive_weight", settings->positive_weight);
}
