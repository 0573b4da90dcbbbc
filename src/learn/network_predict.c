/*
 * Scoring. Most inputs of a layer are exactly zero, after a ReLU or as counts, so this skips their
 * weights, which a library's matrix product can't. Each output adds its terms in the order of the
 * inputs, whatever other rows are scored with it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/memory.h"
#include "learn/layers.h"

/* A panel is the weights of this many outputs, whose sums stay in registers. */
#define WIDE_PANEL 128
#define NARROW_PANEL 32

/* Rows share each panel while it is in the cache, which matters only for a large network. */
#define LARGE_NETWORK 100000
#define ROWS_IF_LARGE 256
#define ROWS_IF_SMALL 8

#define CACHE_LINE 64

/* The skipped weights leave gaps that defeat the processor's own prefetching. */
#define TERMS_AHEAD 24

typedef struct Term {
    int input;
    float value;
} Term;

typedef struct Panels {
    int width;
    int count;
    uint32 *weights; /* count x inputs x width / 2: output j in the low half, j + width / 2 above */
    float *biases;   /* count x width */
} Panels;

typedef struct Scorer {
    Panels panels[MAX_HIDDEN_LAYERS + 1];
    Trace *trace;
    int rows_at_once;
    Size stride;   /* between rows, in both arrays */
    float *values; /* the inputs of one layer, then its outputs */
    Term *terms;   /* the inputs that are not zero, then one numbered -1 */
} Scorer;

static void *aligned_words(Size count)
{
    return (void *)TYPEALIGN(CACHE_LINE, budget_array(uint32, count + CACHE_LINE, "a network"));
}

static Panels cut_panels(const Layer *layer, const float *parameters)
{
    Size inputs = layer->inputs, outputs = layer->outputs;
    Size width = outputs > NARROW_PANEL ? WIDE_PANEL : NARROW_PANEL, half = width / 2;
    Size count = (outputs + width - 1) / width;
    Panels panels = {(int)width, (int)count, aligned_words(count * inputs * half),
                     aligned_words(count * width)};

    memcpy(panels.biases, parameters + bias_offset(layer), outputs * sizeof(float));
    for (Size input = 0; input < inputs; input++)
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

static Scorer *scorer_create(Network *network)
{
    MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(network));
    Scorer *scorer = palloc0(sizeof(Scorer));

    for (int i = 0; i < network->depth; i++) {
        scorer->panels[i] = cut_panels(&network->dense[i], network->parameters);
        scorer->stride = Max(scorer->stride, TYPEALIGN(WIDE_PANEL, network->dense[i].inputs) +
                                                 CACHE_LINE / sizeof(float));
    }
    scorer->rows_at_once = network->parameter_count > LARGE_NETWORK ? ROWS_IF_LARGE : ROWS_IF_SMALL;
    scorer->trace = traces_create(network, 1);
    scorer->values = aligned_words(scorer->rows_at_once * scorer->stride);
    scorer->terms =
        budget_array(Term, scorer->rows_at_once * scorer->stride + TERMS_AHEAD, "a network");
    MemoryContextSwitchTo(caller);
    return scorer;
}

/* With "rectify", this is also the ReLU of the layer before. */
static void list_terms(const float *values, int count, bool rectify, Term *terms)
{
    int listed = 0;

    for (int i = 0; i < count; i++) {
        terms[listed] = (Term){i, values[i]};
        listed += rectify ? values[i] > 0 : values[i] != 0;
    }
    terms[listed].input = -1;
}

static pg_attribute_always_inline void sum_panel(const uint32 *panel, const float *biases,
                                                 Size width, const Term *term, float *out)
{
    Size half = width / 2;
    float sums[WIDE_PANEL];

    for (Size j = 0; j < width; j++)
        sums[j] = biases[j];
    /* GCC would unroll a counted loop into the inner one, and move the sums to memory. */
    for (; term->input >= 0; term++) {
        const uint32 *weights = panel + term->input * half;

        for (Size j = 0; j < half; j += CACHE_LINE / sizeof(uint32))
            __builtin_prefetch(panel + (int64)term[TERMS_AHEAD].input * (int64)half + j);
            /* Keeps GCC from unrolling a narrow panel into scalars before it vectorises. */
#pragma GCC unroll 8
        for (Size j = 0; j < half; j++) {
            sums[j] += term->value * bits_float(weights[j] << 16);
            sums[half + j] += term->value * bits_float(weights[j] & BFLOAT16_BITS);
        }
    }
    for (Size j = 0; j < width; j++)
        out[j] = sums[j];
}

VECTOR_KERNEL
static void apply_layer(Scorer *scorer, const Panels *panels, Size inputs, int rows)
{
    Size width = panels->width;

    for (Size p = 0; p < (Size)panels->count; p++) {
        const uint32 *panel = panels->weights + p * inputs * width / 2;
        const float *biases = panels->biases + p * width;

        for (int r = 0; r < rows; r++) {
            const Term *terms = scorer->terms + r * scorer->stride;
            float *out = scorer->values + r * scorer->stride + p * width;

            if (width == WIDE_PANEL)
                sum_panel(panel, biases, WIDE_PANEL, terms, out);
            else
                sum_panel(panel, biases, NARROW_PANEL, terms, out);
        }
    }
}

static void predict_rows(Network *network, const float *inputs, int rows, float *probabilities)
{
    Scorer *scorer = network->scorer;
    Size stride = scorer->stride;

    for (Size r = 0; r < (Size)rows; r++)
        join_inputs(network, inputs + r * network->width, scorer->trace,
                    scorer->values + r * stride);
    for (int i = 0; i < network->depth; i++) {
        CHECK_FOR_INTERRUPTS();
        for (int r = 0; r < rows; r++)

            list_terms(scorer->values + r * stride, network->dense[i].inputs, i > 0,
                       scorer->terms + r * stride);
        apply_layer(scorer, &scorer->panels[i], network->dense[i].inputs, rows);
    }
    for (Size r = 0; r < (Size)rows; r++) {
        float *out = probabilities + r * network->classes;

        memcpy(out, scorer->values + r * stride, network->classes * sizeof(float));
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
