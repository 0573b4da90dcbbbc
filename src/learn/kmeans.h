/* Lloyd's k-means on single numbers. */
#ifndef RASFP_LEARN_KMEANS_H
#define RASFP_LEARN_KMEANS_H

/*
 * Moves the k centroids from where they start until no value changes its cluster. A tie goes to the
 * first centroid, and one with no values stays where it is.
 */
void kmeans(const double *values, int count, double *centroids, int k, int *clusters);

#endif
