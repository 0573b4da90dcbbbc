/* The median of each column of a matrix, for all columns at once. */
#ifndef RASFP_ANOMALY_MEDIANS_H
#define RASFP_ANOMALY_MEDIANS_H

#define MEDIAN_BLOCK 16

/* The floats that a matrix needs: its cells come first, and the rest is worked in. */
static inline Size matrix_floats(Size rows, Size width)
{
    return rows * (width + MEDIAN_BLOCK) + (Size)2 * MEDIAN_BLOCK;
}

typedef enum Middle {
    MIDDLE_UPPER,
    MIDDLE_LOWER
} Middle;

/* NaN is a gap, and is the median of a column with fewer than "needed" values, which is above 0. */
void column_medians(float *matrix, int rows, int width, int needed, Middle middle, float *medians);

#endif
