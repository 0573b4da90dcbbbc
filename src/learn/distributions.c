#include "postgres.h"

#include <math.h>

#include "learn/distributions.h"

#define MAX_TERMS 1000000
#define PRECISION 1e-13
#define TAIL 0.025

/* The regularised incomplete beta function, by a series that is quick below the mean. */
static double beta_below_mean(double x, double a, double b)
{
    double term = 1;
    double sum = 1;

    for (int n = 0; n < MAX_TERMS && term > PRECISION * sum; n++) {
        term *= x * (a + b + n) / (a + 1 + n);
        sum += term;
    }
    return sum * exp(a * log(x) + b * log1p(-x) + lgamma(a + b) - lgamma(a + 1) - lgamma(b));
}

double binomial_tail(double successes, double trials, double chance)
{
    double failures = trials - successes + 1;

    if (successes <= 0 || chance >= 1)
        return 1;
    if (failures <= 0 || chance <= 0)
        return 0;
    if (chance < (successes + 1) / (trials + 3))
        return Min(beta_below_mean(chance, successes, failures), 1);
    return Max(1 - beta_below_mean(1 - chance, failures, successes), 0);
}

/* The chance that a Poisson variable with this mean is at least "count". */
static double poisson_tail(double count, double mean)
{
    double term = 1;
    double sum = 1;

    for (int n = 1; n < MAX_TERMS && term > PRECISION * sum; n++) {
        term *= mean / (count + n);
        sum += term;
    }
    return sum * exp(count * log(mean) - mean - lgamma(count + 1));
}

static double mean_with_tail(double count, double tail)
{
    double reach = 4 * sqrt(count) + 4;
    double low = Max(count - reach, 0);
    double high = count + reach;

    while (high - low > 1e-10 * high) {
        double middle = (low + high) / 2;
        *(poisson_tail(count, middle) < tail ? &low : &high) = middle;
    }
    return high;
}

void poisson_interval(double count, double *low, double *high)
{
    *low = count > 0 ? mean_with_tail(count, TAIL) : 0;
    *high = mean_with_tail(count + 1, 1 - TAIL);
}
