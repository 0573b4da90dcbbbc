/* Draws a bounded, weighted sample of a period's moments to train on. */
#ifndef RASFP_PREDICT_SAMPLING_H
#define RASFP_PREDICT_SAMPLING_H

#include "predict/features.h"

/*
 * Labels are 0 for positive at one of the horizons, and 1 for negative. Leaves out moments in a
 * storm, when no alarm can be raised, and those whose horizon crosses the end of the period. The
 * positive samples' weights add up to the number of incidents. There are none unless the period has
 * both labels.
 */
Samples draw_samples(const Task *task, const Encoding *encoding, FeatureSet set, int horizon,
                     Period period);

#endif
