#include "postgres.h"

#include <math.h>

#include "common/pg_prng.h"
#include "miscadmin.h"

#include "base/memory.h"
#include "filter/kd_tree.h"
#include "filter/ranking.h"
#include "learn/vectors.h"
#include "learn/select.h"

#define SPREAD_SAMPLE 1024
#define FARTHEST 1e30
#define FETCH_AHEAD 16 /* rows */

/* Points are padded to a whole number of these. */
#define LANES 4
typedef float Lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float))));

/* Has room for half as many points again, into which a split moves the upper half. */
typedef struct Builder {
    float *points;
    int *rows;
    float *keys[3];
    int stride;
    int leaf_size;
    KdLeaves leaves;
} Builder;

static double percentile(const double *sample, int count, int percent)
{
    double values[SPREAD_SAMPLE], spare[SPREAD_SAMPLE];

    memcpy(values, sample, count * sizeof(double));
    return select_double(values, spare, count, ((count - 1) * percent + 50) / 100);
}

/* From evenly spaced rows. A feature that seldom moves is measured in its whole range. */
static void measure(const double *readings, const int *rows, int count, int width, double *centre,
                    double *scale)
{
    int taken = Min(count, SPREAD_SAMPLE);

    for (int feature = 0; feature < width; feature++) {
        double sample[SPREAD_SAMPLE];
        int found = 0;

        CHECK_FOR_INTERRUPTS();
        for (int64 i = 0; i < taken; i++) {
            double value = readings[(Size)rows[i * count / taken] * width + feature];
            if (isfinite(value))
                sample[found++] = Max(Min(value, LARGEST_READING), -LARGEST_READING);
        }
        if (found == 0)
            sample[found++] = 0;
        centre[feature] = percentile(sample, found, 50);

        double spread = percentile(sample, found, 99) - percentile(sample, found, 1);
        for (Size i = feature; spread == 0 && i < (Size)count * width; i += width)
            if (isfinite(readings[i]))
                scale[feature] = Max(scale[feature], fabs(readings[i] - centre[feature]));
        spread = Max(spread, scale[feature]);
        scale[feature] = spread > 1 / LARGEST_READING ? 1 / spread : 0;
    }
}

VECTOR_KERNEL(normalise,
              (Builder * builder, const double *readings, const int *rows, int count, int width),
              builder, readings, rows, count, width)
{
    double *centre = budget_array(double, 2 * (Size)width, "a KD-tree");
    double *scale = centre + width;

    measure(readings, rows, count, width, centre, scale);
    for (Size row = 0; row < (Size)count; row++) {
        const double *from = readings + (Size)rows[row] * width;
        float *to = builder->points + row * builder->stride;
        const double *soon = readings + (Size)rows[Min(row + FETCH_AHEAD, (Size)count - 1)] * width;

        for (int i = 0; i < Min(width + 7, 32); i += 8)
            __builtin_prefetch(soon + Min(i, width));

        for (int i = 0; i < width; i++) {
            double value = (from[i] - centre[i]) * scale[i];
            value = value < FARTHEST ? value : FARTHEST;
            value = value > -FARTHEST ? value : -FARTHEST;
            to[i] = (float)(value * (fabs(from[i]) < INFINITY ? 1.0 : 0.0));
        }
        memset(to + width, 0, (builder->stride - width) * sizeof(float));
        builder->rows[row] = (int)row;
        CHECK_FOR_INTERRUPTS();
    }
    pfree(centre);
}

/* Inlined with a constant span, so that the bounds stay in registers. */
static pg_attribute_always_inline void extend(const float *restrict points, int count, Size stride,
                                              int span, float *restrict low, float *restrict high)
{
    for (int row = 1; row < count; row++) {
#pragma GCC unroll 1
        for (int i = 0; i < span; i++) {
            float value = points[row * stride + i];
            low[i] = low[i] < value ? low[i] : value;
            high[i] = high[i] > value ? high[i] : value;
        }
    }
}

VECTOR_KERNEL(find_widest, (const float *points, int count, int stride, int *feature), points,
              count, stride, feature)
{
    float widest = -1;

    /* A cache line of each point at a time. */
    for (int first = 0; first < stride; first += 4 * LANES) {
        int span = Min(4 * LANES, stride - first);
        float low[4 * LANES], high[4 * LANES];

        for (int i = 0; i < span; i++)
            low[i] = high[i] = points[first + i];
        if (span == 4 * LANES)
            extend(points + first, count, stride, 4 * LANES, low, high);
        else
            for (int i = 0; i < span; i += LANES)
                extend(points + first + i, count, stride, LANES, low + i, high + i);
        for (int i = 0; i < span; i++)
            if (high[i] - low[i] > widest) {
                widest = high[i] - low[i];
                *feature = first + i;
            }
    }
}

/* Closes up the lower half and moves the upper to "spare", in order. The first ties go low. */
static void split(Builder *builder, int first, int count, int spare)
{
    Size stride = builder->stride;
    float *points = builder->points, *keys = builder->keys[0];
    int *rows = builder->rows;
    int feature = 0;

    find_widest(points + first * stride, count, builder->stride, &feature);
    for (int i = 0; i < count; i++)
        keys[i] = builder->keys[1][i] = points[(first + i) * stride + feature];

    float median = select_float(builder->keys[1], builder->keys[2], count, count / 2);
    int ties = count / 2;
    for (int i = 0; i < count; i++)
        ties -= keys[i] < median;

    for (int i = 0, left = first, right = spare; i < count; i++) {
        int tied = (keys[i] == median) & (ties > 0);
        int lower = (keys[i] < median) | tied;
        Size from = first + i, to = right + ((left - right) & -lower);

        for (Size j = 0; j < stride; j += LANES)
            *(Lanes *)(points + to * stride + j) = *(const Lanes *)(points + from * stride + j);
        rows[to] = rows[from];
        ties -= tied;
        left += lower;
        right += !lower;
    }
}

/* The room that the upper half has left is the spare room of both halves. */
static void build(Builder *builder, int first, int count, int spare)
{
    KdLeaves *leaves = &builder->leaves;

    CHECK_FOR_INTERRUPTS();
    if (count <= builder->leaf_size) {
        int done = leaves->count > 0 ? leaves->ends[leaves->count - 1] : 0;
        memcpy(leaves->rows + done, builder->rows + first, count * sizeof(int));
        leaves->ends[leaves->count++] = done + count;
        return;
    }
    split(builder, first, count, spare);
    build(builder, first, count / 2, first + count / 2);
    build(builder, spare, count - count / 2, first + count / 2);
}

static void *unzeroed(Size count, Size size)
{
    return budget_grow(NULL, &(int64){0}, (int64)count, size, "a KD-tree");
}

KdLeaves kd_leaves(const double *readings, const int *order, int count, int width, int leaf_size)
{
    Builder builder = {.stride = (int)TYPEALIGN(LANES, Max(width, 1)), .leaf_size = leaf_size};

    builder.points = unzeroed(2 * count - count / 2, builder.stride * sizeof(float));
    builder.rows = unzeroed(2 * count - count / 2, sizeof(int));
    for (int i = 0; i < 3; i++)
        builder.keys[i] = unzeroed(count, sizeof(float));
    builder.leaves.rows = unzeroed(count, sizeof(int));
    builder.leaves.ends = unzeroed(count / (leaf_size - leaf_size / 2) + 1, sizeof(int));
    for (int i = 0; order == NULL && i < count; i++)
        builder.leaves.rows[i] = i;

    normalise(&builder, readings, order != NULL ? order : builder.leaves.rows, count, width);
    build(&builder, 0, count, count);
    pfree(builder.points);
    return builder.leaves;
}

int kd_sample(KdLeaves leaves, double rate, uint64 seed, bool *keep)
{
    pg_prng_state random;
    int total = 0;

    pg_prng_seed(&random, seed);
    for (int leaf = 0, at = 0; leaf < leaves.count; leaf++) {
        int left = leaves.ends[leaf] - at;
        /* 0.07 x 100 is a little over 7 in binary. */
        int wanted = (int)ceil(rate * left * (1 - 1e-12));

        total += wanted;
        for (; left > 0; left--, at++)
            wanted -= keep[leaves.rows[at]] = pg_prng_double(&random) * left < wanted;
    }
    return total;
}
