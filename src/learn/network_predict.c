/*
 * Scoring. Most inputs of a layer are exactly zero, after a ReLU or as counts, so this skips their
 * weights, which a library's matrix product can't. Each output adds its terms in the order of the
 * inputs, whatever other rows are scored with it.
 *
 * A panel is the weights of some outputs, and a block is 64 inputs. One block of one panel fits
 * the first-level cache, and serves every row before the next is read.
 */
#include "postgres.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/memutils.h"

#include "base/memory.h"
#include "learn/layers.h"

#define BLOCK 64
#define WIDE_PANEL 128
#define NARROW_PANEL 32

/* The words of weights that are added at once, in vectors. Each has two sums, in registers. */
#define STRIP 4

/* A smaller network stays in the cache, so it needs few rows at once and no prefetching. */
#define LARGE_NETWORK 100000
#define ROWS_IF_LARGE 128
#define ROWS_IF_SMALL 8

#define CACHE_LINE 64

typedef struct Panels {
    int width;
    int count;
    int blocks;
    uint32 *weights; /* count x blocks x BLOCK x width / 2: output j below, j + width / 2 above */
    float *biases;   /* count x width */
} Panels;

/* The inputs of a layer that are not zero: block by block, and in a block row by row. */
typedef struct Terms {
    uint64 *masks; /* a bit an input */
    uint64 *used;  /* by block: the inputs of any row */
    float *values;
    int blocks;
    Size count;
} Terms;

typedef struct Scorer {
    Panels panels[MAX_HIDDEN_LAYERS + 1];
    Trace *trace;
    bool is_large;
    int rows_at_once;
    float *joined;  /* rows x whole blocks */
    float *sums;    /* rows x WIDE_PANEL, for one panel */
    float *columns; /* with one layer: its weights, classes x whole blocks */
    Terms terms[2]; /* layers take turns */
} Scorer;

StaticAssertDecl(MAX_CLASSES <= NARROW_PANEL, "the last layer must be one panel");

static void *aligned_words(Size count)
{
    return (void *)TYPEALIGN(CACHE_LINE, budget_array(uint32, count + CACHE_LINE, "a network"));
}

static Panels cut_panels(const Layer *layer, const float *parameters)
{
    Size inputs = TYPEALIGN(BLOCK, layer->inputs), outputs = layer->outputs;
    Size width = outputs > NARROW_PANEL ? WIDE_PANEL : NARROW_PANEL, half = width / 2;
    Size count = (outputs + width - 1) / width;
    /* One more block, for prefetching past the last. */
    Panels panels = {(int)width, (int)count, (int)(inputs / BLOCK),
                     aligned_words((count * inputs + BLOCK) * half), aligned_words(count * width)};

    memcpy(panels.biases, parameters + bias_offset(layer), outputs * sizeof(float));
    for (Size input = 0; input < (Size)layer->inputs; input++)
        for (Size p = 0; p < count; p++) {
            uint32 row[WIDE_PANEL] = {0};
            uint32 *packed = panels.weights + (p * inputs + input) * half;

            memcpy(row, parameters + layer->offset + input * outputs + p * width,
                   Min(width, outputs - p * width) * sizeof(float));
            for (Size j = 0; j < half; j++)
                packed[j] = row[j] >> 16 | (row[half + j] & BFLOAT16_BITS);
        }
    return panels;
}

static float *cut_columns(const Layer *layer, const float *parameters)
{
    Size inputs = TYPEALIGN(BLOCK, layer->inputs), outputs = layer->outputs;
    float *columns = aligned_words(outputs * inputs);

    for (Size input = 0; input < (Size)layer->inputs; input++)
        for (Size j = 0; j < outputs; j++)
            columns[j * inputs + input] = parameters[layer->offset + input * outputs + j];
    return columns;
}

static Scorer *scorer_create(Network *network)
{
    MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(network));
    Scorer *scorer = palloc0(sizeof(Scorer));
    Size blocks = 0;

    for (int i = 0; i < network->depth; i++) {
        scorer->panels[i] = cut_panels(&network->dense[i], network->parameters);
        blocks = Max(blocks, (Size)scorer->panels[i].blocks);
    }
    scorer->is_large = network->parameter_count > LARGE_NETWORK;
    scorer->rows_at_once = scorer->is_large ? ROWS_IF_LARGE : ROWS_IF_SMALL;
    scorer->trace = traces_create(network, 1);

    Size rows = scorer->rows_at_once;
    scorer->joined = aligned_words(rows * scorer->panels[0].blocks * BLOCK);
    scorer->sums = aligned_words(rows * WIDE_PANEL);
    for (Size i = 0; i < lengthof(scorer->terms); i++)
        scorer->terms[i] = (Terms){.masks = budget_array(uint64, rows * blocks, "a network"),
                                   .used = budget_array(uint64, blocks, "a network"),
                                   .values = aligned_words(rows * blocks * BLOCK)};
    if (network->depth == 1)
        scorer->columns = cut_columns(&network->dense[0], network->parameters);
    MemoryContextSwitchTo(caller);
    return scorer;
}

static pg_attribute_always_inline uint64 mask_of(const float *values, bool rectify)
{
    uint8 flags[BLOCK];
    uint64 mask = 0;

    for (int i = 0; i < BLOCK; i++)
        flags[i] = rectify ? values[i] > 0 : values[i] != 0;
    for (int i = 0; i < BLOCK; i += 8) {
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

    for (int i = 0; i < BLOCK; i += AVX512_LANES) {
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
    for (int i = 0; i < BLOCK; i += AVX512_LANES, mask >>= AVX512_LANES) {
        _mm512_storeu_ps(listed, _mm512_maskz_compress_ps(mask, _mm512_loadu_ps(block + i)));
        listed += __builtin_popcount((uint16)mask);
    }
    return listed;
}
#else
#define mask_avx512 mask_of
#define list_avx512 list_singly
#endif

/* Appends the first "count" values of each row. With "rectify", this is also their ReLU. */
VECTOR_KERNEL(list_terms,
              (Terms * terms, const float *values, Size stride, int count, int rows, bool rectify),
              terms, values, stride, count, rows, rectify)
{
    float *listed = terms->values + terms->count;

    for (int first = 0; first < count; first += BLOCK) {
        uint64 *masks = terms->masks + (Size)terms->blocks * rows;
        uint64 present = PG_UINT64_MAX >> Max(first + BLOCK - count, 0), used = 0;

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
        typedef float Floats __attribute__((vector_size((lanes) * sizeof(float)), may_alias));     \
        typedef uint32 Words __attribute__((vector_size((lanes) * sizeof(float)), may_alias));     \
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

static pg_attribute_always_inline void sum_blocks(int lanes, Size half, const Scorer *scorer,
                                                  const uint32 *block, const float *biases,
                                                  const Terms *terms, int rows)
{
    const uint64 *masks = terms->masks;
    const float *values = terms->values;
    int blocks = terms->blocks, prefetches = (BLOCK + rows - 1) / rows;

    for (int b = 0; b < blocks; b++, block += BLOCK * half) {
        uint64 ahead = scorer->is_large ? terms->used[b + 1 < blocks ? b + 1 : 0] : 0;
        float *sums = scorer->sums;

        for (int r = 0; r < rows; r++, sums += WIDE_PANEL) {
            const float *from = b == 0 ? biases : sums;

            /* Each row fetches its share of what the next block will read. */
            for (int i = 0; i < prefetches && ahead != 0; i++, ahead &= ahead - 1)
                for (Size j = 0; j < half; j += CACHE_LINE / sizeof(uint32))
                    __builtin_prefetch(block + (BLOCK + __builtin_ctzll(ahead)) * half + j, 0, 2);
            if (lanes == AVX512_LANES)
                values = add_terms_avx512(block, half, *masks++, values, from, sums);
            else if (lanes == AVX2_LANES)
                values = add_terms_avx2(block, half, *masks++, values, from, sums);
            else
                values = add_terms_portable(block, half, *masks++, values, from, sums);
        }
    }
}

/* Leaves the outputs in the scorer's sums. */
VECTOR_KERNEL(sum_panel,
              (const Scorer *scorer, const Panels *panels, Size p, const Terms *terms, int rows),
              scorer, panels, p, terms, rows)
{
    const uint32 *weights = panels->weights + p * panels->blocks * BLOCK * panels->width / 2;
    const float *biases = panels->biases + p * panels->width;

    if (panels->width == WIDE_PANEL)
        sum_blocks(lanes, WIDE_PANEL / 2, scorer, weights, biases, terms, rows);
    else
        sum_blocks(lanes, NARROW_PANEL / 2, scorer, weights, biases, terms, rows);
}

static Terms *empty_terms(Scorer *scorer, int layer)
{
    Terms *terms = &scorer->terms[layer % 2];

    terms->blocks = 0;
    terms->count = 0;
    return terms;
}

/* With no hidden layer a panel would be mostly padding, and listing terms costs more than it saves.
 */
VECTOR_KERNEL(sum_columns, (const Scorer *scorer, Size stride, int classes, int rows), scorer,
              stride, classes, rows)
{
    typedef float Floats __attribute__((vector_size(AVX512_LANES * sizeof(float)), may_alias));

    for (Size r = 0; r < (Size)rows; r++)
        for (Size j = 0; j < (Size)classes; j++) {
            const Floats *row = (const Floats *)(scorer->joined + r * stride);
            const Floats *column = (const Floats *)(scorer->columns + j * stride);
            Floats even = {0}, odd = {0};
            float sum = scorer->panels[0].biases[j];

            for (Size i = 0; i < stride / AVX512_LANES; i += 2) {
                even += row[i] * column[i];
                odd += row[i + 1] * column[i + 1];
            }
            even += odd;
            for (int i = 0; i < AVX512_LANES; i += 4)
                sum += (even[i] + even[i + 1]) + (even[i + 2] + even[i + 3]);
            scorer->sums[r * WIDE_PANEL + j] = sum;
        }
}

static void sum_layers(const Network *network, Size stride, int rows)
{
    Scorer *scorer = network->scorer;
    Terms *terms = empty_terms(scorer, 0);

    list_terms(terms, scorer->joined, stride, network->dense[0].inputs, rows, false);
    for (int i = 0; i < network->depth; i++) {
        const Panels *panels = &scorer->panels[i];
        Terms *next = empty_terms(scorer, i + 1);

        for (int p = 0; p < panels->count; p++) {
            int outputs = Min(panels->width, network->dense[i].outputs - p * panels->width);

            CHECK_FOR_INTERRUPTS();
            sum_panel(scorer, panels, p, terms, rows);
            if (i < network->depth - 1)
                list_terms(next, scorer->sums, WIDE_PANEL, outputs, rows, true);
        }
        terms = next;
    }
}

static void predict_rows(Network *network, const float *inputs, int rows, float *probabilities)
{
    Scorer *scorer = network->scorer;
    Size stride = (Size)scorer->panels[0].blocks * BLOCK;

    CHECK_FOR_INTERRUPTS();
    if (network->window == 0)
        join_plain_inputs(network, inputs, rows, scorer->joined, stride);
    for (Size r = 0; r < (Size)rows && network->window > 0; r++)
        join_inputs(network, inputs + r * network->width, scorer->trace,
                    scorer->joined + r * stride);
    if (scorer->columns != NULL)
        sum_columns(scorer, stride, network->classes, rows);
    else
        sum_layers(network, stride, rows);
    for (Size r = 0; r < (Size)rows; r++) {
        float *out = probabilities + r * network->classes;

        memcpy(out, scorer->sums + r * WIDE_PANEL, network->classes * sizeof(float));
        softmax(out, network->classes);
    }
}

void network_predict(Network *network, const float *inputs, int64 count, float *probabilities)
{
    if (network->scorer == NULL)
        network->scorer = scorer_create(network);

    int step = network->scorer->rows_at_once;
    for (int64 first = 0; first < count; first += step)
        predict_rows(network, inputs + first * network->width, (int)Min(step, count - first),
                     probabilities + first * network->classes);
}
