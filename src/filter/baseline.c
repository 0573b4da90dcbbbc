#include "postgres.h"

#include <float.h>
#include <math.h>

#include "miscadmin.h"

#include "base/memory.h"
#include "filter/baseline.h"
#include "filter/ranking.h"
#include "learn/blas.h"

#define WHAT "each place's baseline"

#define MAX_AGE 1000000

/* A reading pulls on the baseline as if at most this many deviations off, so a fault stays one. */
#define MAX_PULL 6

/* And a row as if at most this distant. */
#define MAX_ROW_PULL 2.0f

/* Groups shrink as sensors grow many, so that a place's products stay about this few. */
#define USUAL_PRODUCTS 9216
#define MIN_GROUP 4

/* Added to each variance, so that twin sensors are not held to agree exactly. */
#define RIDGE 0.002f

extern void spotrf_(const char *triangle, const int *order, float *matrix, const int *stride,
                    int *failed_at, size_t triangle_length);

static int64 product_count(const Baseline *baseline)
{
    int64 groups = (baseline->width + baseline->group_size - 1) / baseline->group_size;

    return groups * baseline->group_size * baseline->group_size;
}

Baseline baseline_create(int width, int memory, bool with_products)
{
    Baseline baseline = {.width = width,
                         .memory = memory,
                         .age = budget_array(int, width, WHAT),
                         .mean = budget_array(double, width, WHAT),
                         .variance = budget_array(double, width, WHAT)};

    if (with_products) {
        int size = baseline.group_size = Min(width, Max(USUAL_PRODUCTS / width, MIN_GROUP));
        baseline.products = budget_array(float, product_count(&baseline), WHAT);
        for (Size i = 0; i < (Size)width; i++)
            baseline.products[i * size + i % size] = 1;
    }
    return baseline;
}

void baseline_copy(Baseline *to, const Baseline *from)
{
    for (int i = 0; i < from->width; i++) {
        to->age[i] = from->age[i];
        to->mean[i] = from->mean[i];
        to->variance[i] = from->variance[i];
    }
    to->product_age = from->product_age;
    if (from->products != NULL)
        memcpy(to->products, from->products, product_count(from) * sizeof(float));
}

void baseline_transfer(Codec *codec, Baseline *baseline)
{
    for (int i = 0; i < baseline->width; i++) {
        codec_int(codec, &baseline->age[i], 0, MAX_AGE);
        codec_double(codec, &baseline->mean[i], -2 * LARGEST_READING, 2 * LARGEST_READING);
        codec_double(codec, &baseline->variance[i], 0, DBL_MAX);
    }
    if (baseline->products != NULL) {
        if (codec->reading)
            pfree(baseline->products);
        codec_int(codec, &baseline->product_age, 0, MAX_AGE);
        codec_floats(codec, &baseline->products, product_count(baseline));
    }
}

static inline double clamp(double value, double bound)
{
    value = value < bound ? value : bound;
    return value > -bound ? value : -bound;
}

void baseline_deviations(const Baseline *baseline, const double *readings, int count, float cap,
                         float *deviations)
{
    Size width = baseline->width;
    double *scale = budget_array(double, width, WHAT);

    /* A constant sensor that moves at all is as far off as can be. */
    for (Size i = 0; i < width; i++)
        scale[i] =
            baseline->age[i] == 0 ? 0 : 1 / (sqrt(baseline->variance[i]) + 1 / LARGEST_READING);
    for (int row = 0; row < count; row++, readings += width, deviations += width)
        for (Size i = 0; i < width; i++) {
            double offset = clamp(readings[i], LARGEST_READING) - baseline->mean[i];
            double present = readings[i] == readings[i] ? 1 : 0;
            deviations[i] = (float)(clamp(offset * scale[i], cap) * present);
        }
    pfree(scale);
}

static bool starts_afresh(const Baseline *baseline, Size sensor)
{
    return baseline->age[sensor] == 0 || baseline->memory == 1;
}

static float pull_of(float distance)
{
    return distance > MAX_ROW_PULL ? sqrtf(MAX_ROW_PULL / distance) : 1;
}

void baseline_learn(Baseline *baseline, const double *readings, const float *distances, int count)
{
    Size width = baseline->width;
    double *bound = budget_array(double, 4 * width, WHAT);
    double *restrict seen = bound + width, *restrict sum = seen + width,
                     *restrict squares = sum + width;

    for (Size i = 0; i < width; i++) {
        bool is_afresh = starts_afresh(baseline, i);

        bound[i] = is_afresh || baseline->variance[i] == 0 ? DBL_MAX
                                                           : MAX_PULL * sqrt(baseline->variance[i]);
        for (Size at = i; is_afresh && at < count * width; at += width)
            if (!isnan(readings[at])) {
                baseline->mean[i] = clamp(readings[at], LARGEST_READING);
                break;
            }
    }
    for (int row = 0; row < count; row++, readings += width) {
        double pull = distances != NULL ? pull_of(distances[row]) : 1;

        for (Size i = 0; i < width; i++) {
            double present = readings[i] == readings[i] ? 1 : 0;
            double offset =
                clamp(clamp(readings[i], LARGEST_READING) - baseline->mean[i], bound[i]) * present *
                pull;

            seen[i] += present;
            sum[i] += offset;
            squares[i] += offset * offset;
        }
    }
    for (Size i = 0; i < width; i++) {
        if (seen[i] == 0)
            continue;

        double shift = sum[i] / seen[i], square = squares[i] / seen[i];
        int age = baseline->age[i] + 1;
        if (starts_afresh(baseline, i)) {
            baseline->mean[i] += shift;
            baseline->variance[i] = Max(square - shift * shift, 0);
        } else {
            baseline->mean[i] += shift / Min(age, baseline->memory);
            baseline->variance[i] += (square - baseline->variance[i]) / Min(age, baseline->memory);
        }
        baseline->age[i] = Min(age, MAX_AGE);
    }
    pfree(bound);
}

/* Nearly linear up to one deviation, then a fourth root: many metrics spike in good health. */
static void soften(float *deviations, Size count)
{
    for (Size i = 0; i < count; i++)
        deviations[i] = copysignf(4 * (sqrtf(sqrtf(1 + fabsf(deviations[i]))) - 1), deviations[i]);
}

/* To BLAS, which takes matrices by column, a row of readings is a column. */
void baseline_distances(const Baseline *baseline, float *deviations, int count, float *distances)
{
    int width = baseline->width, stride = baseline->group_size;
    float *factor = budget_array(float, (Size)stride *(stride + count), WHAT);
    float *whitened = factor + (Size)stride * stride;

    blas_require();
    soften(deviations, (Size)count * width);
    memset(distances, 0, count * sizeof(float));
    for (int first = 0; first < width; first += stride) {
        int size = Min(stride, width - first), failed_at;

        CHECK_FOR_INTERRUPTS();
        memcpy(factor, baseline->products + (Size)first * stride, sizeof(float) * stride * stride);
        for (int i = 0; i < size; i++)
            factor[i * stride + i] += RIDGE;
        for (Size row = 0; row < (Size)count; row++)
            memcpy(whitened + row * size, deviations + row * width + first, size * sizeof(float));

        /* If rounding has spoilt the products, the sensors count as unrelated. */
        spotrf_("L", &size, factor, &stride, &failed_at, 1);
        if (failed_at == 0)
            cblas_strsm(CblasColMajor, CblasLeft, CblasLower, CblasNoTrans, CblasNonUnit, size,
                        count, 1, factor, stride, whitened, size);
        for (Size row = 0; row < (Size)count; row++)
            distances[row] +=
                cblas_sdot(size, whitened + row * size, 1, whitened + row * size, 1) / (float)width;
    }
    pfree(factor);
}

void baseline_learn_products(Baseline *baseline, float *deviations, const float *distances,
                             int count)
{
    int width = baseline->width, stride = baseline->group_size;
    /* The unrelated sensors of the start fade fast. Otherwise distances would creep up for days. */
    float share = fmaxf(2.0f / (float)(baseline->product_age + 3), 1.0f / (float)baseline->memory);

    for (Size row = 0; row < (Size)count; row++)
        cblas_sscal(width, pull_of(distances[row]), deviations + row * width, 1);
    for (int first = 0; first < width; first += stride)
        cblas_ssyrk(CblasColMajor, CblasLower, CblasNoTrans, Min(stride, width - first), count,
                    share / (float)count, deviations + first, width, 1 - share,
                    baseline->products + (Size)first * stride, stride);
    baseline->product_age = Min(baseline->product_age + 1, MAX_AGE);
}
