/* What one place's sensors have lately looked like, and how far a buffer of rows lies from that. */
#ifndef RASFP_FILTER_BASELINE_H
#define RASFP_FILTER_BASELINE_H

#include "base/codec.h"

typedef struct Baseline {
    int width;
    int memory; /* in buffers; with 1, all is the last buffer's alone */
    int *age;   /* by sensor: the buffers that had a reading of it */
    double *mean;
    double *variance;

    /* Products of deviations, within groups of adjacent sensors. NULL if not kept. */
    float *products;
    int group_size;
    int product_age;
} Baseline;

Baseline baseline_create(int width, int memory, bool with_products);
void baseline_copy(Baseline *to, const Baseline *from);
void baseline_transfer(Codec *codec, Baseline *baseline);

/*
 * Each reading's distance from its mean, in standard deviations, and at most "cap" in size.
 * It is 0 for a missing reading and for a sensor that is new. Both arrays are count x width.
 */
void baseline_deviations(const Baseline *baseline, const double *readings, int count, float cap,
                         float *deviations);

/*
 * Each row's squared Mahalanobis distance, divided by the width: large when sensors that move
 * together part, even within their usual range. Softens the deviations first, in place.
 */
void baseline_distances(const Baseline *baseline, float *deviations, int count, float *distances);

/* Takes a buffer into the means and variances. Distant rows pull less; "distances" may be NULL. */
void baseline_learn(Baseline *baseline, const double *readings, const float *distances, int count);

/* And into the products, from what baseline_distances left. Overwrites the deviations. */
void baseline_learn_products(Baseline *baseline, float *deviations, const float *distances,
                             int count);

#endif
