/* Scoring. A row's result does not depend on the rows that are scored with it. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/memory.h"
#include "learn/layers.h"
#include "learn/sparse.h"

/* A smaller network stays in the cache, so it needs few rows at once and no prefetching. */
#define LARGE_NETWORK 100000
#define ROWS_IF_SMALL 8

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

static float *cut_columns(const Layer *layer, const float *parameters)
{
    Size inputs = TYPEALIGN(SPARSE_BLOCK, layer->inputs), outputs = layer->outputs;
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
        const Layer *layer = &network->dense[i];
        Panels *panels = &scorer->panels[i];

        *panels = panels_create(layer->inputs, layer->outputs);
        panels_fill(panels, network->parameters + layer->offset, layer->inputs, layer->outputs);
        memcpy(panels->biases, network->parameters + bias_offset(layer),
               layer->outputs * sizeof(float));
        blocks = Max(blocks, (Size)scorer->panels[i].blocks);
    }
    scorer->is_large = network->parameter_count > LARGE_NETWORK;
    scorer->rows_at_once = scorer->is_large ? SPARSE_ROWS : ROWS_IF_SMALL;
    scorer->trace = traces_create(network, 1);

    Size rows = scorer->rows_at_once;
    scorer->joined = aligned_words(rows * scorer->panels[0].blocks * SPARSE_BLOCK);
    scorer->sums = aligned_words(rows * WIDE_PANEL);
    for (Size i = 0; i < lengthof(scorer->terms); i++)
        scorer->terms[i] = terms_create(rows, blocks);
    if (network->depth == 1)
        scorer->columns = cut_columns(&network->dense[0], network->parameters);
    MemoryContextSwitchTo(caller);
    return scorer;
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
    Terms *terms = terms_empty(&scorer->terms[0]);

    terms_append(terms, scorer->joined, stride, network->dense[0].inputs, rows, false);
    for (int i = 0; i < network->depth; i++) {
        const Panels *panels = &scorer->panels[i];
        Terms *next = terms_empty(&scorer->terms[(i + 1) % 2]);

        for (int p = 0; p < panels->count; p++) {
            int outputs = Min(panels->width, network->dense[i].outputs - p * panels->width);

            CHECK_FOR_INTERRUPTS();
            panel_sum(panels, p, terms, rows, scorer->is_large, scorer->sums);
            if (i < network->depth - 1)
                terms_append(next, scorer->sums, WIDE_PANEL, outputs, rows, true);
        }
        terms = next;
    }
}

/* Leaves the logits in the scorer's sums. */
static void sum_rows(Network *network, const float *inputs, int rows)
{
    Scorer *scorer = network->scorer;
    Size stride = (Size)scorer->panels[0].blocks * SPARSE_BLOCK;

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
}

static void score_rows(Network *network, const float *inputs, int64 count, int width,
                       void (*finish)(const float *logits, int classes, float *out), float *out)
{
    if (network->scorer == NULL)
        network->scorer = scorer_create(network);

    int step = network->scorer->rows_at_once;
    for (int64 first = 0; first < count; first += step) {
        int rows = (int)Min(step, count - first);

        sum_rows(network, inputs + first * network->width, rows);
        for (Size r = 0; r < (Size)rows; r++)
            finish(network->scorer->sums + r * WIDE_PANEL, network->classes,
                   out + (first + r) * width);
    }
}

static void put_probabilities(const float *logits, int classes, float *out)
{
    memcpy(out, logits, classes * sizeof(float));
    softmax(out, classes);
}

void network_predict(Network *network, const float *inputs, int64 count, float *probabilities)
{
    score_rows(network, inputs, count, network->classes, put_probabilities, probabilities);
}

static void put_log_odds(const float *logits, int classes, float *out)
{
    *out = first_log_odds(logits);
}

void network_log_odds(Network *network, const float *inputs, int64 count, float *scores)
{
    score_rows(network, inputs, count, 1, put_log_odds, scores);
}
