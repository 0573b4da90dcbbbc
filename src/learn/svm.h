/*
 * A support vector machine with a Gaussian kernel, trained by libsvm on a bounded sample.
 * The positive and the negative side weigh the same.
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

/* Standardises the inputs itself. With only one side among the samples, every score is the same. */
Svm *svm_fit(const Samples *samples, int last_positive_class, const SvmSettings *settings);

/* Above 0 on the positive side, and always finite. A row's score does not depend on the others. */
void svm_score(const Svm *svm, const float *inputs, int64 count, float *scores);

/* Reading refuses another width than the one given. */
void svm_transfer(Codec *codec, Svm **stored, int width);

#endif
