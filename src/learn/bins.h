/* Samples with each input replaced by the number of its bin, as tree growers want them. */
#ifndef RASFP_LEARN_BINS_H
#define RASFP_LEARN_BINS_H

#include <float.h>

#include "learn/samples.h"

#define BIN_COUNT 32

typedef struct Bins {
    int width;
    int *cut_counts; /* by column; less than BIN_COUNT */
    float *cuts;     /* width x BIN_COUNT, rising, then FLT_MAX. A bin ends at its cut. */
    uint8 *rows;
} Bins;

Bins *bins_create(const Samples *samples);

static inline const uint8 *bins_row(const Bins *bins, int64 row)
{
    return bins->rows + row * bins->width;
}

static inline float bins_cut(const Bins *bins, int column, int bin)
{
    return bins->cuts[column * BIN_COUNT + bin];
}

#endif
