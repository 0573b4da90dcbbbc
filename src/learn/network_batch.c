/* The forward and backward passes of training, a batch at a time. */
#include "postgres.h"

#include "miscadmin.h"

#include "base/memory.h"
#include "learn/blas.h"
#include "learn/layers.h"
#include "learn/sparse.h"

/* Multiply-adds in one library call, which can't be interrupted. */
#define STEPS_PER_CALL 2e9

/* From this width on both sides, a layer gains more by skipping zeros than it pays for panels. */
#define LARGE_LAYER 256

/* A layer's three products. Each is NULL where OpenBLAS is quicker. */
typedef struct Products {
    SparseProduct *outputs;
    SparseProduct *gradient;
    SparseProduct *input_slopes;
} Products;

struct Batch {
    Products products[MAX_HIDDEN_LAYERS + 1];
    const Network *network;
    Trace *traces;
    float *values[MAX_HIDDEN_LAYERS + 2]; /* each dense layer's inputs, then the probabilities */
    float *slopes[MAX_HIDDEN_LAYERS + 2]; /* of the loss, at each of those */
};

Batch *batch_create(const Network *network, int capacity)
{
    Batch *batch = palloc0(sizeof(Batch));

    blas_require();
    batch->network = network;
    batch->traces = traces_create(network, capacity);
    for (int i = 0; i <= network->depth; i++) {
        Size width = i < network->depth ? network->dense[i].inputs : network->classes;
        batch->values[i] = budget_array(float, capacity *width + SPARSE_BLOCK, "a training batch");
        batch->slopes[i] = budget_array(float, capacity *width + SPARSE_BLOCK, "a training batch");
    }
    for (int i = 0; i < network->depth; i++) {
        const Layer *layer = &network->dense[i];

        /* Its inputs must come from a ReLU, or few of them need be zero. */
        if (Min(layer->inputs, layer->outputs) >= LARGE_LAYER && (i > 0 || network->window > 0))
            batch->products[i] = (Products){sparse_product_create(layer->outputs, layer->inputs),
                                            sparse_product_create(layer->outputs, capacity),
                                            sparse_product_create(layer->inputs, layer->outputs)};
    }
    return batch;
}

/* c (rows x columns) = a x b, where each of a and b may be stored transposed. */
static void multiply(SparseProduct *sparse, const float *a, CBLAS_TRANSPOSE form_a, const float *b,
                     CBLAS_TRANSPOSE form_b, float *c, int rows, int columns, int depth)
{
    int step = (int)Max(1, Min(rows, STEPS_PER_CALL / columns / depth));

    if (sparse != NULL) {
        sparse_multiply(sparse, a, form_a == CblasTrans, b, form_b == CblasTrans, c, rows, depth);
        return;
    }
    for (int first = 0; first < rows; first += step) {
        CHECK_FOR_INTERRUPTS();
        cblas_sgemm(CblasRowMajor, form_a, form_b, Min(step, rows - first), columns, depth, 1,
                    a + (form_a == CblasTrans ? first : (int64)first * depth),
                    form_a == CblasTrans ? rows : depth, b, form_b == CblasTrans ? depth : columns,
                    0, c + (int64)first * columns, columns);
    }
}

const float *batch_forward(Batch *batch, const Samples *samples, const int64 *rows, int count)
{
    const Network *network = batch->network;

    for (int64 r = 0; r < count; r++) {
        CHECK_FOR_INTERRUPTS();
        join_inputs(network, samples->inputs + rows[r] * samples->width, &batch->traces[r],
                    batch->values[0] + r * network->dense[0].inputs);
    }
    for (int i = 0; i < network->depth; i++) {
        const Layer *layer = &network->dense[i];
        const float *bias = network->parameters + bias_offset(layer);
        int64 outputs = layer->outputs;

        multiply(batch->products[i].outputs, batch->values[i], CblasNoTrans,
                 network->parameters + layer->offset, CblasNoTrans, batch->values[i + 1], count,
                 layer->outputs, layer->inputs);
        for (int64 r = 0; r < count; r++) {
            float *out = batch->values[i + 1] + r * outputs;

            for (int64 j = 0; j < outputs; j++)
                out[j] += bias[j];
            if (i == network->depth - 1)
                softmax(out, network->classes);
            else
                for (int64 j = 0; j < outputs; j++)
                    out[j] = Max(out[j], 0);
        }
    }
    return batch->values[network->depth];
}

VECTOR_KERNEL(dense_backward, (Batch * batch, int which, int count, float *gradient), batch, which,
              count, gradient)
{
    const Network *network = batch->network;
    const Layer *layer = &network->dense[which];
    const float *inputs = batch->values[which];
    const float *slopes = batch->slopes[which + 1];
    float *input_slopes = batch->slopes[which];
    float *bias_gradient = gradient + bias_offset(layer);
    int64 outputs = layer->outputs;

    multiply(batch->products[which].gradient, inputs, CblasTrans, slopes, CblasNoTrans,
             gradient + layer->offset, layer->inputs, layer->outputs, count);
    memset(bias_gradient, 0, outputs * sizeof(float));
    for (int64 r = 0; r < count; r++)
        for (int64 j = 0; j < outputs; j++)
            bias_gradient[j] += slopes[r * outputs + j];

    if (which > 0 || network->window > 0)
        multiply(batch->products[which].input_slopes, slopes, CblasNoTrans,
                 network->parameters + layer->offset, CblasTrans, input_slopes, count,
                 layer->inputs, layer->outputs);
    if (which > 0)
        for (int64 i = 0, size = (int64)count * layer->inputs; i < size; i++)
            input_slopes[i] = bits_float(float_bits(input_slopes[i]) & -(uint32)(inputs[i] > 0));
}

void batch_backward(Batch *batch, const Samples *samples, const int64 *rows, int count,
                    float *gradient)
{
    const Network *network = batch->network;
    const float *probabilities = batch->values[network->depth];

    for (int r = 0, i = 0; r < count; r++)
        for (int label = 0; label < network->classes; label++, i++)
            batch->slopes[network->depth][i] =
                (probabilities[i] - (float)(label == samples->labels[rows[r]])) / (float)count;
    for (int i = network->depth - 1; i >= 0; i--)
        dense_backward(batch, i, count, gradient);

    memset(gradient, 0, network->dense[0].offset * sizeof(float));
    for (int64 r = 0; r < count && network->window > 0; r++) {
        CHECK_FOR_INTERRUPTS();
        join_backward(network, &batch->traces[r], batch->slopes[0] + r * network->dense[0].inputs,
                      gradient);
    }
}
