/* Instance selection by KD-tree: the same share of rows from each region of the feature space. */
#ifndef RASFP_FILTER_KD_TREE_H
#define RASFP_FILTER_KD_TREE_H

typedef struct KdLeaves {
    int *rows; /* leaf by leaf */
    int *ends; /* of each leaf in "rows" */
    int count;
} KdLeaves;

/*
 * Splits at the median of the widest feature until no leaf has more than leaf_size rows. A feature
 * is measured in its own 1st-to-99th percentile spread, and a missing reading is its median.
 * "order" lists the rows of "readings" in the order that breaks ties, or is NULL.
 */
KdLeaves kd_leaves(const double *readings, const int *order, int count, int width, int leaf_size);

/* Marks ceil(rate x size) random rows of each leaf, by their place in the order. Returns how many.
 */
int kd_sample(KdLeaves leaves, double rate, uint64 seed, bool *keep);

#endif
