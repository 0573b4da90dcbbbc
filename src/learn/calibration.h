/* Platt scaling: turns any score that grows with risk into a probability. */
#ifndef RASFP_LEARN_CALIBRATION_H
#define RASFP_LEARN_CALIBRATION_H

#include "base/codec.h"

typedef struct Calibration {
    double slope; /* positive, so that the order of scores is kept */
    double intercept;
} Calibration;

/* Fit it on scores of rows that the model has not seen. "weights" may be NULL. */
Calibration calibration_fit(const float *scores, const bool *positive, const float *weights,
                            int64 count);
double calibrated(Calibration calibration, double score);
void calibration_transfer(Codec *codec, Calibration *calibration);

/*
 * From the probabilities of ordered classes, the log odds of "this class or an earlier one" for
 * each class but the last. Always finite.
 */
void cumulative_log_odds(const float *probabilities, int classes, float *scores);

#endif
