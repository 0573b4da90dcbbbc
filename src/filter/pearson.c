/*
 * With a label of two values, r squared is the share of a feature's variance that lies between
 * the two classes. Sums are taken about the feature's first reading, so an offset costs no digits.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "base/memory.h"
#include "filter/scores.h"
#include "learn/vectors.h"

#define MOMENT_ARRAYS 6

struct Moments {
    double *origin;
    double *squares;
    double *count[2];
    double *sum[2];
    int unseen; /* at least this many features have no origin yet */
};

Moments *moments_create(int width)
{
    Moments *moments = palloc(sizeof(Moments));
    Size size = width;
    double *all = budget_array(double, MOMENT_ARRAYS *size, "a ranking");

    *moments = (Moments){
        all, all + size, {all + 2 * size, all + 3 * size}, {all + 4 * size, all + 5 * size}, width};
    return moments;
}

static inline double bounded(double value)
{
    value = value < LARGEST_READING ? value : LARGEST_READING;
    return value > -LARGEST_READING ? value : -LARGEST_READING;
}

static double seen(const Moments *moments, int feature)
{
    return moments->count[0][feature] + moments->count[1][feature];
}

VECTOR_KERNEL(add_row,
              (const double *restrict readings, int width, const double *restrict origin,
               double *restrict count, double *restrict sum, double *restrict squares),
              readings, width, origin, count, sum, squares)
{
    for (int i = 0; i < width; i++) {
        double present = readings[i] - readings[i] == 0 ? 1 : 0;
        double offset = (bounded(readings[i]) - origin[i]) * present;

        count[i] += present;
        sum[i] += offset;
        squares[i] += offset * offset;
    }
}

void moments_add(Moments *moments, const double *readings, int width, bool abnormal)
{
    if (moments->unseen > 0) {
        moments->unseen = 0;
        for (int i = 0; i < width; i++)
            if (seen(moments, i) == 0) {
                moments->origin[i] = bounded(readings[i]);
                moments->unseen += !isfinite(readings[i]);
            }
    }
    add_row(readings, width, moments->origin, moments->count[abnormal], moments->sum[abnormal],
            moments->squares);
}

void moments_merge(Moments *moments, const Moments *other, int width)
{
    for (int i = 0; i < width; i++) {
        if (seen(moments, i) == 0)
            moments->origin[i] = other->origin[i];

        double shift = other->origin[i] - moments->origin[i];
        moments->squares[i] += other->squares[i] + shift * shift * seen(other, i) +
                               2 * shift * (other->sum[0][i] + other->sum[1][i]);
        for (int label = 0; label < 2; label++) {
            moments->sum[label][i] += other->sum[label][i] + shift * other->count[label][i];
            moments->count[label][i] += other->count[label][i];
        }
    }
}

double r_squared(const Moments *moments, int feature)
{
    double normal = moments->count[0][feature], abnormal = moments->count[1][feature];
    double sum = moments->sum[0][feature] + moments->sum[1][feature];
    double total = moments->squares[feature] - sum / (normal + abnormal) * sum;
    double apart = moments->sum[1][feature] / abnormal - moments->sum[0][feature] / normal;
    double share = apart * apart * (normal * abnormal / (normal + abnormal)) / total;

    return total > 0 && share > 0 ? Min(share, 1) : 0;
}

void moments_transfer(Codec *codec, Moments *moments, int width, const int64 rows[2])
{
    for (Size i = 0; i < MOMENT_ARRAYS * (Size)width; i++)
        codec_double(codec, &moments->origin[i], -DBL_MAX, DBL_MAX);
    for (int label = 0; label < 2; label++)
        for (const double *count = moments->count[label]; count < moments->count[label] + width;
             count++)
            codec_require(codec, *count >= 0 && *count <= (double)rows[label],
                          "a count is out of range");
}
