#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "learn/calibration.h"

#define MAX_STEPS 50
#define MIN_PROBABILITY 1e-30

/* Per standard deviation of the scores: what a score gets that says nothing, or the opposite. */
#define MIN_SLOPE 0.01

#define MAX_COEFFICIENT 1e100

typedef struct Fit {
    const float *scores;
    const bool *positive;
    const float *weights;
    int64 count;
    double targets[2]; /* Platt's, just inside 0 and 1, so that separable scores have a best fit */
    double mean;
    double spread;
} Fit;

/* The loss at a line over standardised scores, and Newton's step from there. */
typedef struct Trial {
    Calibration line;
    double loss;
    Calibration step;
} Trial;

static double weight_of(const Fit *fit, int64 row)
{
    return fit->weights != NULL ? fit->weights[row] : 1;
}

static Trial try_line(const Fit *fit, Calibration line, bool slope_is_free)
{
    const double ridge = 1e-9;
    double by_slope = 0, by_intercept = 0, xx = ridge, x1 = 0, ones = ridge;
    Trial trial = {.line = line};

    for (int64 row = 0; row < fit->count; row++) {
        double x = (fit->scores[row] - fit->mean) / fit->spread;
        double z = line.slope * x + line.intercept;
        double tail = exp(-fabs(z));
        double p = (z > 0 ? 1 : tail) / (1 + tail);
        double target = fit->targets[fit->positive[row]];
        double weight = weight_of(fit, row);
        double curvature = weight * p * (1 - p);

        CHECK_FOR_INTERRUPTS();
        trial.loss += weight * (Max(z, 0) + log1p(tail) - target * z);
        by_slope += weight * (p - target) * x;
        by_intercept += weight * (p - target);
        xx += curvature * x * x;
        x1 += curvature * x;
        ones += curvature;
    }
    if (slope_is_free)
        trial.step.slope = (x1 * by_intercept - ones * by_slope) / (xx * ones - x1 * x1);
    trial.step.intercept = -(by_intercept + x1 * trial.step.slope) / ones;
    return trial;
}

static Calibration minimise(const Fit *fit, Calibration start, bool slope_is_free)
{
    Trial best = try_line(fit, start, slope_is_free);

    for (int i = 0; i < MAX_STEPS && fabs(best.step.slope) + fabs(best.step.intercept) > 1e-6;
         i++) {
        Calibration line = {best.line.slope + best.step.slope,
                            best.line.intercept + best.step.intercept};
        Trial next = try_line(fit, line, slope_is_free);

        if (next.loss < best.loss)
            best = next;
        else
            best.step = (Calibration){best.step.slope / 4, best.step.intercept / 4};
    }
    return best.line;
}

Calibration calibration_fit(const float *scores, const bool *positive, const float *weights,
                            int64 count)
{
    Fit fit = {.scores = scores, .positive = positive, .weights = weights, .count = count};
    double sums[2] = {0, 0}, variance = 0;

    if (count == 0)
        return (Calibration){1, 0};
    for (int64 row = 0; row < count; row++) {
        sums[positive[row]] += weight_of(&fit, row);
        fit.mean += weight_of(&fit, row) * scores[row];
    }

    double total = sums[0] + sums[1];
    fit.mean /= total;
    for (int64 row = 0; row < count; row++)
        variance += weight_of(&fit, row) * pow(scores[row] - fit.mean, 2) / total;
    fit.spread = variance > 1e-12 ? sqrt(variance) : 1;

    /* In rows of average weight, so that the weights' unit does not matter. */
    double negatives = sums[0] / total * (double)count, positives = sums[1] / total * (double)count;
    fit.targets[0] = 1 / (negatives + 2);
    fit.targets[1] = (positives + 1) / (positives + 2);

    Calibration flat = {MIN_SLOPE, log((positives + 1) / (negatives + 1))};
    Calibration line = variance > 1e-12 ? minimise(&fit, flat, true) : flat;
    if (line.slope <= MIN_SLOPE)
        line = minimise(&fit, flat, false);
    return (Calibration){line.slope / fit.spread,
                         line.intercept - line.slope * fit.mean / fit.spread};
}

double calibrated(Calibration calibration, double score)
{
    return 1 / (1 + exp(-(calibration.slope * score + calibration.intercept)));
}

void calibration_transfer(Codec *codec, Calibration *calibration)
{
    codec_double(codec, &calibration->slope, 1 / MAX_COEFFICIENT, MAX_COEFFICIENT);
    codec_double(codec, &calibration->intercept, -MAX_COEFFICIENT, MAX_COEFFICIENT);
}

void cumulative_log_odds(const float *probabilities, int classes, float *scores)
{
    for (int last = 0; last < classes - 1; last++) {
        double sums[2] = {MIN_PROBABILITY, MIN_PROBABILITY};

        for (int i = 0; i < classes; i++)
            sums[i > last] += probabilities[i];
        scores[last] = (float)log(sums[0] / sums[1]);
    }
}
