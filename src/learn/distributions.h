/* Tails and intervals for counts. Counts need not be whole. */
#ifndef RASFP_LEARN_DISTRIBUTIONS_H
#define RASFP_LEARN_DISTRIBUTIONS_H

/* The chance of at least this many successes. */
double binomial_tail(double successes, double trials, double chance);

/* The exact 95% interval for the mean of a Poisson count. */
void poisson_interval(double count, double *low, double *high);

#endif
