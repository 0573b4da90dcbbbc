#include "postgres.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "miscadmin.h"
#include "port/pg_bswap.h"

#include "base/memory.h"
#include "learn/sparse.h"
#include "learn/vectors.h"

#define WHAT "a network"
#define CACHE_LINE 64
#define LINE_WORDS (CACHE_LINE / sizeof(uint32))

/* The words of weights that are added at once, in vectors. Each has two sums, in registers. */
#define STRIP 4

struct SparseProduct {
    int columns;
    Panels panels;
    Terms terms;
    float *sums;
    Size stride;  /* of the next, and never a power of two, which would crowd a few cache sets */
    void *turned; /* SPARSE_ROWS x stride: rows on their way to or from a transpose */
};

void *aligned_words(Size count)
{
    return (void *)TYPEALIGN(CACHE_LINE, budget_array(uint32, count + CACHE_LINE, WHAT));
}

Panels panels_create(int inputs, int outputs)
{
    Size padded = TYPEALIGN(SPARSE_BLOCK, inputs);
    Size width = outputs > NARROW_PANEL ? WIDE_PANEL : NARROW_PANEL;
    Size count = (outputs + width - 1) / width;

    /* One more block, for prefetching past the last. */
    return (Panels){(int)width, (int)count, (int)(padded / SPARSE_BLOCK),
                    aligned_words((count * padded + SPARSE_BLOCK) * width / 2),
                    aligned_words(count * width)};
}

static inline uint32 *panel_weights(const Panels *panels, Size panel)
{
    return panels->weights + panel * panels->blocks * SPARSE_BLOCK * panels->width / 2;
}

static pg_attribute_always_inline void pair_up(const float *low, const float *high, Size count,
                                               uint32 *restrict words)
{
    for (Size i = 0; i < count; i++)
        words[i] =
            nearest_bfloat16(float_bits(low[i])) >> 16 | nearest_bfloat16(float_bits(high[i]));
}

VECTOR_KERNEL(cut_panels, (Panels * panels, const float *weights, Size inputs, Size outputs),
              panels, weights, inputs, outputs)
{
    Size width = panels->width, half = width / 2;
    float last[WIDE_PANEL] = {0};

    for (Size input = 0; input < inputs; input++)
        for (Size first = 0, p = 0; first < outputs; first += width, p++) {
            const float *row = weights + input * outputs + first;

            if (outputs - first < width)
                row = memcpy(last, row, (outputs - first) * sizeof(float));
            pair_up(row, row + half, half, panel_weights(panels, p) + input * half);
        }
}

void panels_fill(Panels *panels, const float *weights, Size inputs, Size outputs)
{
    cut_panels(panels, weights, inputs, outputs);
}

Terms terms_create(Size rows, Size blocks)
{
    return (Terms){.masks = budget_array(uint64, rows * blocks, WHAT),
                   .used = budget_array(uint64, blocks, WHAT),
                   .values = aligned_words(rows * blocks * SPARSE_BLOCK)};
}

Terms *terms_empty(Terms *terms)
{
    terms->blocks = 0;
    terms->count = 0;
    return terms;
}

static pg_attribute_always_inline uint64 mask_of(const float *values, bool rectify)
{
    uint8 flags[SPARSE_BLOCK];
    uint64 mask = 0;

    for (int i = 0; i < SPARSE_BLOCK; i++)
        flags[i] = rectify ? values[i] > 0 : values[i] != 0;
    for (int i = 0; i < SPARSE_BLOCK; i += 8) {
        uint64 eight;

        memcpy(&eight, flags + i, sizeof(eight));
#ifdef WORDS_BIGENDIAN
        eight = pg_bswap64(eight);
#endif
        /* The product gathers the low bit of each byte in the top byte. */
        mask |= eight * UINT64CONST(0x0102040810204080) >> 56 << i;
    }
    return mask;
}

static inline float *list_singly(float *listed, const float *block, uint64 mask)
{
    for (; mask != 0; mask &= mask - 1)
        *listed++ = block[__builtin_ctzll(mask)];
    return listed;
}

#ifdef __x86_64__
FOR_AVX512 static inline uint64 mask_avx512(const float *values, bool rectify)
{
    uint64 mask = 0;

    for (int i = 0; i < SPARSE_BLOCK; i += AVX512_LANES) {
        __m512 some = _mm512_loadu_ps(values + i), zero = _mm512_setzero_ps();

        mask |= (uint64)(rectify ? _mm512_cmp_ps_mask(some, zero, _CMP_GT_OQ)
                                 : _mm512_cmp_ps_mask(some, zero, _CMP_NEQ_UQ))
                << i;
    }
    return mask;
}

/* Writes up to a vector past the end that it returns. */
FOR_AVX512 static inline float *list_avx512(float *listed, const float *block, uint64 mask)
{
    for (int i = 0; i < SPARSE_BLOCK; i += AVX512_LANES, mask >>= AVX512_LANES) {
        _mm512_storeu_ps(listed, _mm512_maskz_compress_ps(mask, _mm512_loadu_ps(block + i)));
        listed += __builtin_popcount((uint16)mask);
    }
    return listed;
}
#else
#define mask_avx512 mask_of
#define list_avx512 list_singly
#endif

VECTOR_KERNEL(list_terms,
              (Terms * terms, const float *values, Size stride, int count, int rows, bool rectify),
              terms, values, stride, count, rows, rectify)
{
    float *listed = terms->values + terms->count;

    for (int first = 0; first < count; first += SPARSE_BLOCK) {
        uint64 *masks = terms->masks + (Size)terms->blocks * rows;
        uint64 present = PG_UINT64_MAX >> Max(first + SPARSE_BLOCK - count, 0), used = 0;

        for (int r = 0; r < rows; r++) {
            const float *block = values + r * stride + first;

            masks[r] = present & (lanes == AVX512_LANES ? mask_avx512(block, rectify)
                                  : rectify             ? mask_of(block, true)
                                                        : mask_of(block, false));
            used |= masks[r];
        }
        for (int r = 0; r < rows; r++)
            listed = (lanes == AVX512_LANES ? list_avx512 : list_singly)(
                listed, values + r * stride + first, masks[r]);
        terms->used[terms->blocks++] = used;
    }
    terms->count = listed - terms->values;
}

/*
 * Adds one row's terms of a block to its sums, for a panel of 2 x "half" outputs. Returns the end
 * of the terms' values. It is a macro because a vector's size is part of its type.
 */
#define DEFINE_ADD_TERMS(name, lanes)                                                              \
    static pg_attribute_always_inline const float *name(const uint32 *block, Size half,            \
                                                        uint64 mask, const float *values,          \
                                                        const float *from, float *sums)            \
    {                                                                                              \
        typedef float Floats __attribute__((vector_size((lanes) * sizeof(float))));                \
        typedef uint32 Words __attribute__((vector_size((lanes) * sizeof(float))));                \
        const Size vectors = half / (lanes), strip = Min(vectors, STRIP);                          \
        const float *value = values;                                                               \
                                                                                                   \
        for (Size first = 0; first < vectors; first += strip) {                                    \
            Floats low[STRIP], high[STRIP];                                                        \
                                                                                                   \
            UNROLLED for (Size j = 0; j < strip; j++)                                              \
            {                                                                                      \
                low[j] = ((const Floats *)from)[first + j];                                        \
                high[j] = ((const Floats *)from)[vectors + first + j];                             \
            }                                                                                      \
            value = values;                                                                        \
            for (uint64 left = mask; left != 0; left &= left - 1, value++) {                       \
                const Words *words = (const Words *)block + __builtin_ctzll(left) * vectors;       \
                                                                                                   \
                UNROLLED for (Size j = 0; j < strip; j++)                                          \
                {                                                                                  \
                    low[j] += *value * (Floats)(words[first + j] << 16);                           \
                    high[j] += *value * (Floats)(words[first + j] & BFLOAT16_BITS);                \
                }                                                                                  \
            }                                                                                      \
            UNROLLED for (Size j = 0; j < strip; j++)                                              \
            {                                                                                      \
                ((Floats *)sums)[first + j] = low[j];                                              \
                ((Floats *)sums)[vectors + first + j] = high[j];                                   \
            }                                                                                      \
        }                                                                                          \
        return value;                                                                              \
    }

/* Otherwise GCC makes a memcpy of a loop, and keeps the sums in memory. */
#define UNROLLED _Pragma("GCC unroll 4")

DEFINE_ADD_TERMS(add_terms_portable, PORTABLE_LANES)
DEFINE_ADD_TERMS(add_terms_avx2, AVX2_LANES)
DEFINE_ADD_TERMS(add_terms_avx512, AVX512_LANES)

static pg_attribute_always_inline void sum_blocks(int lanes, Size half, const uint32 *block,
                                                  const float *biases, const Terms *terms, int rows,
                                                  bool prefetch, float *sums)
{
    const uint64 *masks = terms->masks;
    const float *values = terms->values;
    int blocks = terms->blocks, prefetches = (SPARSE_BLOCK + rows - 1) / rows;

    for (int b = 0; b < blocks; b++, block += SPARSE_BLOCK * half) {
        uint64 ahead = prefetch ? terms->used[b + 1 < blocks ? b + 1 : 0] : 0;

        for (Size r = 0; r < (Size)rows; r++) {
            float *partial = sums + r * WIDE_PANEL;
            const float *from = b == 0 ? biases : partial;

            /* Each row fetches its share of what the next block will read. */
            for (int i = 0; i < prefetches && ahead != 0; i++, ahead &= ahead - 1)
                for (Size j = 0; j < half; j += LINE_WORDS)
                    __builtin_prefetch(block + (SPARSE_BLOCK + __builtin_ctzll(ahead)) * half + j,
                                       0, 2);
            if (lanes == AVX512_LANES)
                values = add_terms_avx512(block, half, *masks++, values, from, partial);
            else if (lanes == AVX2_LANES)
                values = add_terms_avx2(block, half, *masks++, values, from, partial);
            else
                values = add_terms_portable(block, half, *masks++, values, from, partial);
        }
    }
}

VECTOR_KERNEL(sum_panel,
              (const Panels *panels, Size p, const Terms *terms, int rows, bool prefetch,
               float *sums),
              panels, p, terms, rows, prefetch, sums)
{
    const uint32 *weights = panel_weights(panels, p);
    const float *biases = panels->biases + p * panels->width;

    if (panels->width == WIDE_PANEL)
        sum_blocks(lanes, WIDE_PANEL / 2, weights, biases, terms, rows, prefetch, sums);
    else
        sum_blocks(lanes, NARROW_PANEL / 2, weights, biases, terms, rows, prefetch, sums);
}

void terms_append(Terms *terms, const float *values, Size stride, int count, int rows, bool rectify)
{
    list_terms(terms, values, stride, count, rows, rectify);
}

void panel_sum(const Panels *panels, Size panel, const Terms *terms, int rows, bool prefetch,
               float *sums)
{
    sum_panel(panels, panel, terms, rows, prefetch, sums);
}

SparseProduct *sparse_product_create(int columns, int depth)
{
    SparseProduct *product = palloc(sizeof(SparseProduct));

    product->columns = columns;
    product->panels = panels_create(depth, columns);
    product->terms = terms_create(SPARSE_ROWS, product->panels.blocks);
    product->sums = aligned_words((Size)SPARSE_ROWS * WIDE_PANEL);
    product->stride = (Size)product->panels.blocks * SPARSE_BLOCK + LINE_WORDS;
    product->turned = aligned_words(SPARSE_ROWS * product->stride);
    return product;
}

/* A square of whole cache lines. In this form GCC makes it of shuffles. */
static pg_attribute_always_inline void transpose_square(const uint32 *from, Size from_stride,
                                                        uint32 *to, Size to_stride)
{
    uint32 square[LINE_WORDS * LINE_WORDS];

    for (Size column = 0; column < LINE_WORDS; column++)
#pragma GCC unroll 16
        for (Size r = 0; r < LINE_WORDS; r++)
            square[column * LINE_WORDS + r] = from[r * from_stride + column];
    for (Size column = 0; column < LINE_WORDS; column++)
        memcpy(to + column * to_stride, square + column * LINE_WORDS, CACHE_LINE);
}

VECTOR_KERNEL(transpose,
              (const uint32 *from, Size from_stride, Size rows, Size columns, uint32 *to,
               Size to_stride),
              from, from_stride, rows, columns, to, to_stride)
{
    Size whole_rows = rows - rows % LINE_WORDS, whole_columns = columns - columns % LINE_WORDS;

    for (Size r = 0; r < whole_rows; r += LINE_WORDS)
        for (Size column = 0; column < whole_columns; column += LINE_WORDS)
            transpose_square(from + r * from_stride + column, from_stride,
                             to + column * to_stride + r, to_stride);
    for (Size r = 0; r < rows; r++)
        for (Size column = r < whole_rows ? whole_columns : 0; column < columns; column++)
            to[column * to_stride + r] = from[r * from_stride + column];
}

/* From weights that lie output by output. Outputs past the last repeat it, and are never read. */
VECTOR_KERNEL(cut_transposed, (SparseProduct * product, const float *weights, Size inputs), product,
              weights, inputs)
{
    Size width = product->panels.width, half = width / 2, last = product->columns - 1;
    uint32 *words = product->turned;

    for (Size p = 0; p < (Size)product->panels.count; p++) {
        for (Size j = 0, output = p * width; j < half; j++, output++)
            pair_up(weights + Min(output, last) * inputs,
                    weights + Min(output + half, last) * inputs, inputs,
                    words + j * product->stride);
        transpose(words, product->stride, half, inputs, panel_weights(&product->panels, p), half);
    }
}

void sparse_multiply(SparseProduct *product, const float *a, bool a_is_transposed, const float *b,
                     bool b_is_transposed, float *c, int rows, int depth)
{
    Size columns = product->columns, width = product->panels.width;

    if (b_is_transposed)
        cut_transposed(product, b, depth);
    else
        cut_panels(&product->panels, b, depth, columns);
    for (Size first = 0; first < (Size)rows; first += SPARSE_ROWS) {
        Size count = Min(SPARSE_ROWS, rows - first);
        Terms *terms = terms_empty(&product->terms);

        if (a_is_transposed) {
            transpose((const uint32 *)a + first, rows, depth, count, product->turned,
                      product->stride);
            list_terms(terms, product->turned, product->stride, depth, (int)count, false);
        } else
            list_terms(terms, a + first * depth, depth, depth, (int)count, false);
        for (Size p = 0; p < (Size)product->panels.count; p++) {
            CHECK_FOR_INTERRUPTS();
            sum_panel(&product->panels, p, terms, (int)count, true, product->sums);
            for (Size r = 0; r < count; r++)
                memcpy(c + (first + r) * columns + p * width, product->sums + r * WIDE_PANEL,
                       Min(width, columns - p * width) * sizeof(float));
        }
    }
}
