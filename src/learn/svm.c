/*
 * libsvm can't be interrupted and allocates with malloc. So it is handed a finished kernel matrix,
 * which bounds its time whatever the width, and nothing can raise an error while it holds memory.
 */
#include "postgres.h"

#include <libsvm/svm.h>
#include <math.h>

#include "common/pg_prng.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/job.h"
#include "base/memory.h"
#include "learn/svm.h"
#include "learn/vectors.h"

#define WHAT "an SVM"
#define MIN_SAMPLE 10
#define MAX_SAMPLE 3000
#define MIN_SETTING 0.001
#define MAX_SETTING 100
#define MAX_SCALED_INPUT 20.0f

/* Vectors lie in blocks of this many, input by input, so that one pass gives as many distances. */
#define BLOCK 64

/* Rows share a block while it is in the cache, and those of a tile while it is in registers. */
#define ROWS_AT_ONCE 32
#define TILE_ROWS 4

struct Svm {
    int width;
    int count; /* of vectors */
    double gamma;
    double offset;
    float *centre;
    float *scale;
    float *vectors;
    float *coefficients;
};

SvmSettings svm_settings(Options *options, uint64 seed)
{
    SvmSettings s = {.sample = 2000, .cost = 1, .gamma = 1, .seed = seed};

    if (options != NULL) {
        s.sample = option_int(options, "svm_sample", s.sample, MIN_SAMPLE, MAX_SAMPLE);
        s.cost = option_real(options, "cost", s.cost, MIN_SETTING, MAX_SETTING);
        s.gamma = option_real(options, "gamma", s.gamma, MIN_SETTING, MAX_SETTING);
    }
    return s;
}

void svm_settings_transfer(Codec *codec, SvmSettings *settings)
{
    codec_int(codec, &settings->sample, MIN_SAMPLE, MAX_SAMPLE);
    codec_double(codec, &settings->cost, MIN_SETTING, MAX_SETTING);
    codec_double(codec, &settings->gamma, MIN_SETTING, MAX_SETTING);
    codec_hash(codec, &settings->seed);
}

static int padded(int count)
{
    return (int)TYPEALIGN(BLOCK, count);
}

static void standardise(const Svm *svm, const float *inputs, float *scaled)
{
    for (int i = 0; i < svm->width; i++) {
        float value = (inputs[i] - svm->centre[i]) * svm->scale[i];
        value = value < MAX_SCALED_INPUT ? value : MAX_SCALED_INPUT;
        scaled[i] = value > -MAX_SCALED_INPUT ? value : -MAX_SCALED_INPUT;
    }
}

/* exp(-x) for x >= 0, to six digits: libm's expf can't be vectorised. */
static inline float decay(float x)
{
    /* Such floats order as their bits do, and GCC vectorises only the integers' minimum. */
    float doublings = bits_float(Min(float_bits(x), float_bits(80))) * -1.44269504f;
    int whole = (int)(doublings - 0.5f);
    float r = (doublings - (float)whole) * 0.693147181f;

    return bits_float((uint32)(whole + 127) << 23) *
           (1 + r * (1 + r * (0.5f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r / 720))))));
}

/* Squared distances from TILE_ROWS rows to "span" vectors of a block, summed in registers. */
static pg_attribute_always_inline void measure_tile(const float *vectors, int span,
                                                    const float *scaled, Size width,
                                                    float distances[TILE_ROWS][BLOCK], int first)
{
    float sums[TILE_ROWS][BLOCK] = {0};

    for (Size i = 0; i < width; i++, vectors += BLOCK)
        for (Size r = 0; r < TILE_ROWS; r++)
/* Keeps GCC from unrolling a short span into scalars before it vectorises. */
#pragma GCC unroll 4
            for (int j = 0; j < span; j++) {
                float apart = vectors[first + j] - scaled[r * width + i];

                sums[r][j] += apart * apart;
            }
    for (int r = 0; r < TILE_ROWS; r++)
        for (int j = 0; j < span; j++)
            distances[r][first + j] = sums[r][j];
}

/* Some standardised rows, and then each one's kernel value with every vector. */
typedef struct KernelRows {
    float *scaled;  /* ROWS_AT_ONCE x width */
    float *kernels; /* ROWS_AT_ONCE x padded(count) */
} KernelRows;

static KernelRows kernel_rows_create(const Svm *svm)
{
    float *room = budget_array(float, ROWS_AT_ONCE *((Size)svm->width + padded(svm->count)), WHAT);

    return (KernelRows){room, room + ROWS_AT_ONCE * (Size)svm->width};
}

/* A row's values do not depend on the other rows, to the last bit. */
VECTOR_KERNEL(fill_kernels, (const Svm *svm, KernelRows rows, int count), svm, rows, count)
{
    Size width = svm->width, stride = padded(svm->count);
    float gamma = (float)svm->gamma;
    int span = lanes == AVX512_LANES ? BLOCK : 2 * lanes;

    for (Size block = 0; block < stride; block += BLOCK)
        for (Size tile = 0; tile < (Size)count; tile += TILE_ROWS) {
            float distances[TILE_ROWS][BLOCK];

            CHECK_FOR_INTERRUPTS();
            for (int first = 0; first < BLOCK; first += span)
                measure_tile(svm->vectors + block * width, span, rows.scaled + tile * width, width,
                             distances, first);
            for (Size r = 0; r < TILE_ROWS; r++)
                for (Size j = 0; j < BLOCK; j++)
                    rows.kernels[(tile + r) * stride + block + j] = decay(gamma * distances[r][j]);
        }
}

static void set_vectors(Svm *svm, const Samples *samples, const int64 *rows, int count)
{
    float *scaled = budget_array(float, svm->width, WHAT);

    svm->count = count;
    svm->vectors = budget_array(float, (Size)padded(count) * svm->width, WHAT);
    for (Size v = 0; v < (Size)count; v++) {
        standardise(svm, samples->inputs + rows[v] * svm->width, scaled);
        for (int i = 0; i < svm->width; i++)
            svm->vectors[(v / BLOCK * svm->width + i) * BLOCK + v % BLOCK] = scaled[i];
    }
}

static void fit_scaling(Svm *svm, const Samples *samples, const int64 *rows, int count,
                        double gamma)
{
    int varying = 0;

    svm->centre = budget_array(float, svm->width, WHAT);
    svm->scale = budget_array(float, svm->width, WHAT);
    for (int i = 0; i < svm->width; i++) {
        double mean = 0, squares = 0;

        CHECK_FOR_INTERRUPTS();
        for (int v = 0; v < count; v++) {
            double value = samples->inputs[rows[v] * svm->width + i], before = value - mean;
            mean += before / (v + 1);
            squares += before * (value - mean);
        }
        svm->centre[i] = (float)mean;
        svm->scale[i] = squares > 1e-30 ? (float)sqrt(count / squares) : 0;
        varying += svm->scale[i] > 0;
    }
    svm->gamma = gamma / Max(varying, 1);
}

/* Systematic sampling of one side, by weight. Returns how many rows it added. */
static int draw_side(const Samples *samples, int last_positive, bool positive, int wanted,
                     pg_prng_state *random, int64 *rows)
{
    double total = 0, reached = 0, start = pg_prng_double(random);
    int64 size = 0;
    int count = 0;

    for (int64 row = 0; row < samples->count; row++)
        if ((samples->labels[row] <= last_positive) == positive)
            total += samples->weights[row], size++;
    for (int64 row = 0; row < samples->count && count < wanted; row++)
        if ((samples->labels[row] <= last_positive) == positive) {
            reached += samples->weights[row];
            if (size <= wanted || reached * wanted >= (count + start) * total)
                rows[count++] = row;
        }

    return count;
}

/* In libsvm's precomputed form: a row is its own number from 1, then its kernel values. */
static struct svm_problem pose_problem(const Svm *svm, const Samples *samples, const int64 *rows,
                                       int positives)
{
    int count = svm->count;
    struct svm_problem problem = {count, budget_array(double, count, WHAT),
                                  budget_array(struct svm_node *, count, WHAT)};
    KernelRows some = kernel_rows_create(svm);

    budget_check((double)count * count * sizeof(struct svm_node), WHAT);
    for (int v = 0; v < count; v++) {
        struct svm_node *nodes = problem.x[v] = palloc((count + 2) * sizeof(struct svm_node));
        const float *kernel = some.kernels + (Size)(v % ROWS_AT_ONCE) * padded(count);

        if (v % ROWS_AT_ONCE == 0) {
            Size next = Min(ROWS_AT_ONCE, count - v);

            job_progress("training an SVM", (double)v / count);
            for (Size r = 0; r < next; r++)
                standardise(svm, samples->inputs + rows[v + r] * svm->width,
                            some.scaled + r * svm->width);
            fill_kernels(svm, some, (int)next);
        }
        nodes[0] = (struct svm_node){0, v + 1};
        for (int j = 0; j < count; j++)
            nodes[j + 1] = (struct svm_node){j + 1, kernel[j]};
        nodes[count + 1] = (struct svm_node){-1, 0};
        problem.y[v] = v < positives ? 1 : -1;
    }
    return problem;
}

static void say_nothing(const char *message)
{
}

/* Keeps the support vectors alone in "rows", and returns how many. */
static int solve(Svm *svm, const struct svm_problem *problem, double cost, int positives,
                 int64 *rows)
{
    double half = problem->l / 2.0;
    struct svm_parameter parameters = {
        .svm_type = C_SVC,
        .kernel_type = PRECOMPUTED,
        .cache_size = 40,
        .eps = 0.001,
        .C = cost,
        .nr_weight = 2,
        .weight_label = (int[]){1, -1},
        .weight = (double[]){half / positives, half / (problem->l - positives)},
        .shrinking = 1};

    svm_set_print_string_function(say_nothing);

    /* Its first class is the positive one, whose rows came first; indices ascend for that reason
     * too. */
    struct svm_model *model = svm_train(problem, &parameters);
    int count = model->l;
    for (int v = 0; v < count; v++) {
        rows[v] = rows[model->sv_indices[v] - 1];
        svm->coefficients[v] = (float)model->sv_coef[0][v];
    }
    svm->offset = -model->rho[0];
    svm_free_and_destroy_model(&model);
    return count;
}

Svm *svm_fit(const Samples *samples, int last_positive_class, const SvmSettings *settings)
{
    Svm *svm = palloc0(sizeof(Svm));
    int64 *rows = budget_array(int64, settings->sample, WHAT);
    pg_prng_state random;

    pg_prng_seed(&random, settings->seed);

    int positives =
        draw_side(samples, last_positive_class, true, settings->sample / 2, &random, rows);
    int count = positives + draw_side(samples, last_positive_class, false,
                                      settings->sample - positives, &random, rows + positives);
    svm->width = samples->width;
    svm->coefficients = budget_array(float, padded(count), WHAT);
    fit_scaling(svm, samples, rows, count, settings->gamma);
    if (positives == 0 || positives == count) {
        svm->offset = positives == 0 ? -1 : 1;
        return svm;
    }

    MemoryContext scratch = scratch_context();
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    set_vectors(svm, samples, rows, count);

    struct svm_problem problem = pose_problem(svm, samples, rows, positives);
    count = solve(svm, &problem, settings->cost, positives, rows);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    set_vectors(svm, samples, rows, count);
    return svm;
}

VECTOR_KERNEL(weigh,
              (const float *restrict kernel, const float *restrict coefficients, int count,
               float *total),
              kernel, coefficients, count, total)
{
    float sums[BLOCK] = {0}, sum = 0;

    for (Size first = 0; first < (Size)count; first += BLOCK)
        for (Size j = 0; j < BLOCK; j++)
            sums[j] += kernel[first + j] * coefficients[first + j];
    for (int j = 0; j < BLOCK; j++)
        sum += sums[j];
    *total = sum;
}

void svm_score(const Svm *svm, const float *inputs, int64 count, float *scores)
{
    KernelRows some = kernel_rows_create(svm);

    for (int64 first = 0; first < count; first += ROWS_AT_ONCE) {
        int rows = (int)Min(ROWS_AT_ONCE, count - first);

        CHECK_FOR_INTERRUPTS();
        for (Size r = 0; r < (Size)rows; r++)
            standardise(svm, inputs + (first + r) * svm->width, some.scaled + r * svm->width);
        fill_kernels(svm, some, rows);
        for (Size r = 0; r < (Size)rows; r++) {
            float score;

            weigh(some.kernels + r * padded(svm->count), svm->coefficients, svm->count, &score);
            score += (float)svm->offset;
            scores[first + r] = isfinite(score) ? score : 0;
        }
    }
    pfree(some.scaled);
}

void svm_transfer(Codec *codec, Svm **stored, int width)
{
    Svm *svm = *stored = codec_array(codec, *stored, 1, sizeof(Svm));

    codec_int(codec, &svm->width, width, width);
    codec_int(codec, &svm->count, 0, MAX_SAMPLE);
    codec_double(codec, &svm->gamma, 0, MAX_SETTING);
    codec_double(codec, &svm->offset, -1e12, 1e12);
    codec_floats(codec, &svm->centre, width);
    codec_floats(codec, &svm->scale, width);
    codec_floats(codec, &svm->vectors, (int64)padded(svm->count) * width);
    codec_floats(codec, &svm->coefficients, padded(svm->count));
}
