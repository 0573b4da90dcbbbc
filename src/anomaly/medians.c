#include "postgres.h"

#include <math.h>

#include "anomaly/medians.h"
#include "learn/vectors.h"

#define GAP PG_INT32_MAX

/* Turns a float's bits into an integer that rises with it, and back. */
static inline int32 flip(int32 bits)
{
    return bits ^ ((bits >> 31) & PG_INT32_MAX);
}

/*
 * Finds a vector of medians bit by bit, by counting what lies below. That needs no branch and no
 * sort. It is a macro because a vector type needs its size as a literal.
 */
#define FIND_BITS(lanes, keys, rows, ranks, found)                                                 \
    for (Size first = 0; first < MEDIAN_BLOCK; first += (lanes)) {                                 \
        typedef int32 Keys __attribute__((vector_size((lanes)*4), aligned(4), may_alias));         \
        Keys best = (Keys){0} + PG_INT32_MIN;                                                      \
                                                                                                   \
        for (uint32 bit = 1U << 31; bit > 0; bit >>= 1) {                                          \
            const int32 *key = (keys) + first, *end = key + (rows)*MEDIAN_BLOCK;                   \
            Keys trial = best ^ (int32)bit, below = {0}, also_below = {0};                         \
                                                                                                   \
            for (; key + MEDIAN_BLOCK < end; key += (Size)2 * MEDIAN_BLOCK) {                      \
                below -= *(const Keys *)key < trial;                                               \
                also_below -= *(const Keys *)(key + MEDIAN_BLOCK) < trial;                         \
            }                                                                                      \
            if (key < end)                                                                         \
                below -= *(const Keys *)key < trial;                                               \
            best ^= (below + also_below <= *(const Keys *)((ranks) + first)) & (int32)bit;         \
        }                                                                                          \
        *(Keys *)((found) + first) = best;                                                         \
    }

VECTOR_KERNEL(block_medians,
              (const float *cells, Size rows, Size width, int needed, Middle middle,
               int32 *restrict keys, float *medians),
              cells, rows, width, needed, middle, keys, medians)
{
    int32 counts[MEDIAN_BLOCK] = {0}, ranks[MEDIAN_BLOCK], found[MEDIAN_BLOCK];

    for (Size row = 0; row < rows; row++)
#pragma GCC unroll 1
        for (Size i = 0; i < MEDIAN_BLOCK; i++) {
            float value = cells[row * width + i];

            keys[row * MEDIAN_BLOCK + i] = isnan(value) ? GAP : flip((int32)float_bits(value));
            counts[i] += !isnan(value);
        }
    for (int i = 0; i < MEDIAN_BLOCK; i++)
        ranks[i] = (counts[i] - (middle == MIDDLE_LOWER)) / 2;
    if (lanes == AVX512_LANES) {
        FIND_BITS(AVX512_LANES, keys, rows, ranks, found)
    } else if (lanes == AVX2_LANES) {
        FIND_BITS(AVX2_LANES, keys, rows, ranks, found)
    } else {
        FIND_BITS(PORTABLE_LANES, keys, rows, ranks, found)
    }
    for (int i = 0; i < MEDIAN_BLOCK; i++)
        medians[i] = counts[i] < needed ? NAN : bits_float(flip(found[i]));
}

void column_medians(float *matrix, int rows, int width, int needed, Middle middle, float *medians)
{
    /* The last block runs past the end of each row, and its extra medians are dropped. */
    int32 *keys = (int32 *)TYPEALIGN(MEDIAN_BLOCK * sizeof(int32),
                                     matrix + (Size)rows * width + MEDIAN_BLOCK);

    for (int first = 0; first < width; first += MEDIAN_BLOCK) {
        float block[MEDIAN_BLOCK];

        block_medians(matrix + first, rows, width, needed, middle, keys, block);
        memcpy(medians + first, block, Min(MEDIAN_BLOCK, width - first) * sizeof(float));
    }
}
