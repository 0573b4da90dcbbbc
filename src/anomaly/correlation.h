/* Pearson's matrix. Each pair of sensors counts the rows that have both readings. */
#ifndef RASFP_ANOMALY_CORRELATION_H
#define RASFP_ANOMALY_CORRELATION_H

#define MAX_CORRELATED 4096

typedef struct PairSums PairSums;

PairSums *pair_sums_create(int width);
int pair_sums_width(const PairSums *sums);

/* What is not finite is missing. */
void pair_sums_add(PairSums *sums, const double *readings);

/* Refuses sums of another width. */
void pair_sums_merge(PairSums *sums, PairSums *other);

/* width x width. NaN for a pair in which either sensor does not vary. */
double *pair_sums_correlations(PairSums *sums);
double pair_sums_deviation(PairSums *sums, int sensor);

/* docs/formats/states.md */
bytea *pair_sums_encode(PairSums *sums);
PairSums *pair_sums_decode(const bytea *value);

#endif
