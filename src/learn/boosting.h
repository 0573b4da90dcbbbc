/* Gradient-boosted decision trees for a yes-or-no label. */
#ifndef RASFP_LEARN_BOOSTING_H
#define RASFP_LEARN_BOOSTING_H

#include "base/codec.h"
#include "base/options.h"
#include "learn/samples.h"

typedef struct BoostingSettings {
    int trees;
    int depth;
    double learning_rate;
    double l2; /* in units of sample weight */
} BoostingSettings;

typedef struct Booster Booster;

/* "options" may be NULL. */
BoostingSettings boosting_settings(Options *options);
void boosting_settings_transfer(Codec *codec, BoostingSettings *settings);
void boosting_settings_describe(StringInfo json, const BoostingSettings *settings);

/* A sample is positive if its label is at most "last_positive". */
Booster *booster_train(const Samples *samples, int last_positive, const BoostingSettings *settings,
                       uint64 seed);

/* Writes each row's log odds. */
void booster_predict(Booster *booster, const float *inputs, int count, float *scores);

void booster_transfer(Codec *codec, Booster **stored, int width);

#endif
