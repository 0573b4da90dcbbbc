/*
 * The Mahalanobis distance of a place's readings from its centres in training. Unlike a regression
 * on a few sensors, it sees a slight breach of a relation that was all but exact.
 */
#ifndef RASFP_ANOMALY_JOINT_H
#define RASFP_ANOMALY_JOINT_H

#include "anomaly/norms.h"

/* The work grows as the square of this. */
#define MAX_JOINT_SENSORS 256

/*
 * The inverse of the covariance's Cholesky factor: the lower triangle, column by column. NULL with
 * too many sensors, or too few rows for them.
 */
float *joint_fit(const Norms *norms, const Sample *sample);

/* Squared. A missing reading counts as one at its centre. */
float joint_distance(const float *whitening, const float *scaled, const float *centres, int width);

void joint_transfer(Codec *codec, float **whitening, int width);

#endif
