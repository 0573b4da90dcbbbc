/*
 * Each sensor as a linear function of the few others that explain it best. Only their covariances
 * are kept, so the weights can be worked out exactly for whichever of them have a reading.
 */
#ifndef RASFP_ANOMALY_REGRESSION_H
#define RASFP_ANOMALY_REGRESSION_H

#include "anomaly/correlation.h"
#include "base/codec.h"

#define MAX_PREDICTORS 6

typedef struct Regression Regression;

Regression *regression_fit(PairSums *sums, int64 rows);
void regression_transfer(Codec *codec, Regression **stored, int width);

/*
 * What the others leave unexplained of each value; NaN for one that is missing. With fewer
 * predictors the residual is shrunk to the size that it has with all.
 */
void regression_residuals(Regression *regression, const float *values, float *residuals);

/* The same for several rows, in little more time. Both arrays are sensors x ROWS_AT_ONCE. */
#define ROWS_AT_ONCE 4
void regression_residuals_at_once(Regression *regression, const float *values, float *residuals);

/* A sensor's value given the others, and the two that weigh most in that, or -1. */
float regression_expected(Regression *regression, int sensor, const float *values, int given[2]);

#endif
