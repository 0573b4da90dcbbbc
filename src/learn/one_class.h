/*
 * A one-class SVM with a Gaussian kernel, on single numbers. On a line, what it accepts is a few
 * ranges, so those are the model, and scoring needs no kernel.
 */
#ifndef RASFP_LEARN_ONE_CLASS_H
#define RASFP_LEARN_ONE_CLASS_H

#include "base/codec.h"

#define MIN_NU 0.0005
#define MAX_NU 0.5

typedef struct OneClass {
    double spread; /* the values' standard deviation, or what stands in for one of 0 */
    int ends;      /* two for each range, ascending */
    double *edges;
} OneClass;

/*
 * "nu" bounds the share of the values that is rejected, and "gamma" is in units of one over their
 * variance. Sorts the values. With none, it accepts everything.
 */
OneClass one_class_fit(double *values, int64 count, double nu, double gamma);

/* To the nearest edge, in spreads: above 0 for a rejected value. */
double one_class_distance(const OneClass *model, double value);

void one_class_transfer(Codec *codec, OneClass *model);

#endif
