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
#define NARROW_PANEL 16

#define ROWS_AT_ONCE 64
#define CACHE_LINE 64

typedef struct Term {
    int input;
    float value;
} Term;

typedef struct Panels {
    int width;
    int count;
    float *weights; /* count x (inputs + 1) x width: the last row of each holds the biases */
} Panels;

typedef struct Scorer {
    Panels panels[MAX_HIDDEN_LAYERS + 1];
    Trace *trace;
    Size stride;   /* between rows, in both arrays */
    float *values; /* the inputs of one layer, then its outputs */
    Term *terms;   /* the inputs that are not zero */
    int term_counts[ROWS_AT_ONCE];
} Scorer;

static float *aligned_floats(Size count)
{
    return (float *)TYPEALIGN(CACHE_LINE, budget_array(float, count + CACHE_LINE, "a network"));
}

static Panels cut_panels(const Layer *layer, const float *parameters)
{
    int width = layer->outputs > 2 * NARROW_PANEL ? WIDE_PANEL : NARROW_PANEL;
    Panels panels = {.width = width, .count = (layer->outputs + width - 1) / width};
    Size rows = layer->inputs + 1;

    panels.weights = aligned_floats(rows * panels.count * width);
    for (Size row = 0; row < rows; row++)
        for (int p = 0; p < panels.count; p++)
            memcpy(panels.weights + (p * rows + row) * width,
                   parameters + layer->offset + row * layer->outputs + (Size)p * width,
                   Min(width, layer->outputs - p * width) * sizeof(float));
    return panels;
}

static Scorer *scorer_create(Network *network)
{
    MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(network));
    Scorer *scorer = palloc0(sizeof(Scorer));

    for (int i = 0; i < network->depth; i++) {
        scorer->panels[i] = cut_panels(&network->dense[i], network->parameters);
        scorer->stride = Max(scorer->stride, TYPEALIGN(WIDE_PANEL, network->dense[i].inputs));
    }
    scorer->trace = traces_create(network, 1);
    scorer->values = aligned_floats(ROWS_AT_ONCE * scorer->stride);
    scorer->terms = budget_array(Term, ROWS_AT_ONCE * scorer->stride, "a network");
    MemoryContextSwitchTo(caller);
    return scorer;
}

/* With "rectify", this is also the ReLU of the layer before. */
static int list_terms(const float *values, int count, bool rectify, Term *terms)
{
    int listed = 0;

    for (int i = 0; i < count; i++) {
        terms[listed] = (Term){i, values[i]};
        listed += rectify ? values[i] > 0 : values[i] != 0;
    }
    return listed;
}

static pg_attribute_always_inline void sum_panel(const float *panel, Size width, Size inputs,
                                                 const Term *terms, int count, float *out)
{
    float sums[WIDE_PANEL];

    for (Size j = 0; j < width; j++)
        sums[j] = panel[inputs * width + j];
    for (int t = 0; t < count; t++) {
        const float *weights = panel + terms[t].input * width;
        for (Size j = 0; j < width; j++)
            sums[j] += terms[t].value * weights[j];
    }
    for (Size j = 0; j < width; j++)
        out[j] = sums[j];
}

VECTOR_KERNEL
static void apply_layer(Scorer *scorer, const Panels *panels, Size inputs, int rows)
{
    for (Size p = 0; p < (Size)panels->count; p++) {
        const float *panel = panels->weights + p * (inputs + 1) * panels->width;

        for (int r = 0; r < rows; r++) {
            const Term *terms = scorer->terms + r * scorer->stride;
            float *out = scorer->values + r * scorer->stride + p * panels->width;

            if (panels->width == WIDE_PANEL)
                sum_panel(panel, WIDE_PANEL, inputs, terms, scorer->term_counts[r], out);
            else
                sum_panel(panel, NARROW_PANEL, inputs, terms, scorer->term_counts[r], out);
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
            scorer->term_counts[r] =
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
    for (int64 first = 0; first < count; first += ROWS_AT_ONCE)
        predict_rows(network, inputs + first * network->width,
                     (int)Min(ROWS_AT_ONCE, count - first),
                     probabilities + first * network->classes);
}
