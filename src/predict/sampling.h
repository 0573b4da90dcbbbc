/* Draws a bounded, weighted sample of a period's moments to train on. */
#ifndef RASFP_PREDICT_SAMPLING_H
#define RASFP_PREDICT_SAMPLING_H

#include "predict/features.h"

typedef struct Sampling {
    Samples samples; /* empty unless the period has both positive and negative moments */
    int64 positives; /* in the period, drawn or not */
    int64 negatives;
} Sampling;

/*
 * Leaves out moments in a storm, when no alarm can be raised, and those whose horizon crosses the
 * end of the period. The positive samples' weights add up to the number of incidents.
 */
Sampling draw_samples(const Task *task, const Encoding *encoding, FeatureSet set, Period period);

#endif
