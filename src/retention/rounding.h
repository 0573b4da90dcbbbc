/* Moves readings, each within a bound, onto few distinct values. */
#ifndef RASFP_RETENTION_ROUNDING_H
#define RASFP_RETENTION_ROUNDING_H

#include "retention/cells.h"

/* Fewer readings than this have no 1st and 99th percentile. */
#define MIN_SPREAD_READINGS 100

/* One sensor's readings in a numeric column. */
typedef struct Series Series;

/* "rows" lists the rows to take; NULLs are left out. */
Series *series_create(Cells *cells, const int *rows, int count);
int series_finite_count(const Series *series);

/* From the 1st to the 99th percentile of the finite readings, each taken on its inner side. */
double series_spread(const Series *series);

/*
 * Rounds the readings of rows that are not "exact". They keep their order and their sign, and stay
 * between the least and the greatest; zero, NaN and infinity stay. Returns whether any changed.
 */
bool series_round(Series *series, double bound, const bool *exact);

/* A number's word, in the column's own units. */
double number_of(const Cells *cells, int64 word);

#endif
