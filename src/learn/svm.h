/*
 * A support vector machine with a Gaussian kernel, trained by libsvm on a bounded sample.
 * As with a network, every class but the last is positive. The two sides weigh the same.
 */
#ifndef RASFP_LEARN_SVM_H
#define RASFP_LEARN_SVM_H

#include "base/codec.h"
#include "base/options.h"
#include "learn/samples.h"

typedef struct SvmSettings {
    int sample;   /* rows, at most */
    double cost;  /* libsvm's C */
    double gamma; /* times the number of inputs that vary */
    uint64 seed;
} SvmSettings;

typedef struct Svm Svm;

/* "options" may be NULL. */
SvmSettings svm_settings(Options *options, uint64 seed);
void svm_settings_transfer(Codec *codec, SvmSettings *settings);

/* Standardises the inputs itself. Refuses samples that lack either side. */
Svm *svm_fit(const Samples *samples, const SvmSettings *settings);

/* Above 0 on the positive side, and always finite. A row's score does not depend on the others. */
void svm_score(const Svm *svm, const float *inputs, int64 count, float *scores);

/* Reading refuses another width than the one given. */
void svm_transfer(Codec *codec, Svm **svm, int width);

#endif
