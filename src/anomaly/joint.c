#include "postgres.h"

#include <float.h>
#include <math.h>

#include "miscadmin.h"

#include "anomaly/joint.h"
#include "base/memory.h"
#include "learn/vectors.h"

#define WHAT "a detector's covariance"
#define MIN_ROWS_A_SENSOR 5
#define MAX_DEPARTURE 30

/* Added to each variance, in squared scales. */
#define RIDGE 1e-5

static int64 triangle_size(int width)
{
    return (int64)width * (width + 1) / 2;
}

/* Of departures, whose mean is near 0. The upper triangle, or NULL. */
static double *find_covariance(const Norms *norms, const Sample *sample)
{
    Size width = norms->width;
    double *sums = budget_array(double, width *width, WHAT), values[MAX_JOINT_SENSORS], rows = 0;
    float scaled[MAX_JOINT_SENSORS];

    for (Size place = 0; place < (Size)sample->places; place++)
        for (Size row = sample->first_row[place]; row < (Size)sample->first_row[place + 1]; row++) {
            if (sample->is_faulty[row])
                continue;
            CHECK_FOR_INTERRUPTS();
            norms_scale(norms, sample->readings + row * width, scaled);
            for (Size i = 0; i < width; i++) {
                double departure = scaled[i] - norms->place_centres[place * width + i];
                values[i] =
                    isnan(departure) ? 0 : Max(-MAX_DEPARTURE, Min(departure, MAX_DEPARTURE));
            }
            for (Size i = 0; i < width; i++)
                for (Size j = i; j < width; j++)
                    sums[i * width + j] += values[i] * values[j];
            rows++;
        }
    if (rows < MIN_ROWS_A_SENSOR * (double)width)
        return NULL;
    for (Size cell = 0; cell < width * width; cell++)
        sums[cell] = sums[cell] / rows + (cell % (width + 1) == 0 ? RIDGE : 0);
    return sums;
}

/* In place. Row i becomes column i of the lower factor. */
static void factorise(double *matrix, Size width)
{
    for (Size i = 0; i < width; i++) {
        double *row = matrix + i * width, pivot = sqrt(Max(row[i], RIDGE));

        row[i] = pivot;
        for (Size j = i + 1; j < width; j++)
            row[j] /= pivot;
        for (Size j = i + 1; j < width; j++)
            for (Size k = j; k < width; k++)
                matrix[j * width + k] -= row[j] * row[k];
    }
}

float *joint_fit(const Norms *norms, const Sample *sample)
{
    Size width = norms->width;
    double *factor = width <= MAX_JOINT_SENSORS ? find_covariance(norms, sample) : NULL;

    if (factor == NULL)
        return NULL;
    factorise(factor, width);

    float *whitening = budget_array(float, triangle_size(norms->width), WHAT), *next = whitening;
    for (Size column = 0; column < width; column++) {
        double solved[MAX_JOINT_SENSORS] = {0};

        solved[column] = 1;
        for (Size i = column; i < width; i++) {
            *next++ = (float)(solved[i] /= factor[i * width + i]);
            for (Size j = i + 1; j < width; j++)
                solved[j] -= factor[i * width + j] * solved[i];
        }
    }
    pfree(factor);
    return whitening;
}

#define BLOCK 8
typedef float Block __attribute__((vector_size(BLOCK * sizeof(float)), aligned(4), may_alias));

/* A block from position n holds n ones at its end. */
static const float ONES_LAST[2 * BLOCK] = {[BLOCK] = 1, 1, 1, 1, 1, 1, 1, 1};

/* Rows go in blocks, from the last. The first few, which fill none, are left to the caller. */
VECTOR_KERNEL(add_blocks, (const float *whitening, const float *departures, int width, float *sum),
              whitening, departures, width, sum)
{
    Block squares = {0};

    for (int row = width - BLOCK; row >= 0; row -= BLOCK) {
        const float *cells = whitening + row;
        Block white = {0};
        int column = 0;

        for (; column <= row; cells += width - ++column)
            white += *(const Block *)cells * departures[column];
        for (; column < row + BLOCK; cells += width - ++column)
            white += *(const Block *)cells * *(const Block *)(ONES_LAST + BLOCK - (column - row)) *
                     departures[column];
        squares += white * white;
    }
    for (int i = 0; i < BLOCK; i++)
        *sum += squares[i];
}

float joint_distance(const float *whitening, const float *scaled, const float *centres, int width)
{
    float departures[MAX_JOINT_SENSORS] = {0}, sum = 0;

    for (int i = 0; i < width; i++)
        departures[i] = isnan(scaled[i] - centres[i]) ? 0 : scaled[i] - centres[i];
    add_blocks(whitening, departures, width, &sum);
    for (int row = 0; row < width % BLOCK; row++) {
        const float *cell = whitening + row;
        float white = 0;

        for (int column = 0; column <= row; cell += width - ++column)
            white += *cell * departures[column];
        sum += white * white;
    }
    return sum < FLT_MAX ? sum : FLT_MAX;
}

void joint_transfer(Codec *codec, float **whitening, int width)
{
    bool exists = *whitening != NULL;

    codec_bool(codec, &exists);
    codec_require(codec, !exists || width <= MAX_JOINT_SENSORS, "its covariance is too large");
    if (exists)
        codec_floats(codec, whitening, triangle_size(width));
}
