#include "postgres.h"

#include <float.h>
#include <math.h>

#include "miscadmin.h"

#include "anomaly/correlation.h"
#include "base/codec.h"
#include "base/errors.h"
#include "base/memory.h"
#include "base/number_array.h"
#include "learn/blas.h"

#define WHAT "a correlation matrix"
#define FORMAT_VERSION 1
#define BLOCK 256

/* Readings are clipped here, so that no sum of squares overflows. */
#define LARGEST 1e100

/* Cell (i, j) of each matrix sums, over the rows that have both sensors, what its name says of i.
 */
enum {
    COUNTS,
    SUMS,
    SQUARES,
    PRODUCTS, /* with j; only for i <= j */
    MATRICES
};

struct PairSums {
    int width;
    double
        *origins; /* a sensor's first reading is taken from all, to keep the sums small; or NaN */
    double *matrices[MATRICES];

    /* The rows that wait for a matrix product: 0 for a missing reading. */
    int waiting;
    bool has_gaps;
    double *values, *present;
};

PairSums *pair_sums_create(int width)
{
    PairSums *sums = palloc0(sizeof(PairSums));

    if (width > MAX_CORRELATED)
        refuse(
            ERRCODE_PROGRAM_LIMIT_EXCEEDED,
            errmsg("a correlation matrix has at most %d sensors, not %d", MAX_CORRELATED, width));
    blas_require();
    sums->width = width;
    sums->origins = budget_array(double, width, WHAT);
    for (int i = 0; i < width; i++)
        sums->origins[i] = NAN;
    for (int m = 0; m < MATRICES; m++)
        sums->matrices[m] = budget_alloc((Size)width * width, sizeof(double), WHAT);
    sums->values = budget_alloc((Size)BLOCK * width, sizeof(double), WHAT);
    sums->present = budget_alloc((Size)BLOCK * width, sizeof(double), WHAT);
    return sums;
}

int pair_sums_width(const PairSums *sums)
{
    return sums->width;
}

/* Adds each column of the block, over the rows that have the other sensor. */
static void add_where_present(PairSums *sums, const double *block, double *matrix)
{
    int width = sums->width;

    CHECK_FOR_INTERRUPTS();
    if (sums->has_gaps) {
        cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, width, width, sums->waiting, 1, block,
                    width, sums->present, width, 1, matrix, width);
        return;
    }
    for (Size i = 0; i < (Size)width; i++) {
        double sum = 0;

        for (Size row = 0; row < (Size)sums->waiting; row++)
            sum += block[row * width + i];
        for (int j = 0; j < width; j++)
            matrix[i * width + j] += sum;
    }
}

static void flush(PairSums *sums)
{
    int width = sums->width;

    if (sums->waiting > 0 && width > 0) {
        cblas_dsyrk(CblasRowMajor, CblasUpper, CblasTrans, width, sums->waiting, 1, sums->values,
                    width, 1, sums->matrices[PRODUCTS], width);
        add_where_present(sums, sums->present, sums->matrices[COUNTS]);
        add_where_present(sums, sums->values, sums->matrices[SUMS]);
        for (int i = 0; i < sums->waiting * width; i++)
            sums->values[i] *= sums->values[i];
        add_where_present(sums, sums->values, sums->matrices[SQUARES]);
    }
    sums->waiting = 0;
    sums->has_gaps = false;
}

void pair_sums_add(PairSums *sums, const double *readings)
{
    Size first = (Size)sums->waiting * sums->width;

    for (int i = 0; i < sums->width; i++) {
        bool present = isfinite(readings[i]);
        double value = Max(-LARGEST, Min(readings[i], LARGEST));

        if (present && isnan(sums->origins[i]))
            sums->origins[i] = value;
        sums->values[first + i] = present ? value - sums->origins[i] : 0;
        sums->present[first + i] = present;
        sums->has_gaps |= !present;
    }
    if (++sums->waiting == BLOCK)
        flush(sums);
}

void pair_sums_merge(PairSums *sums, PairSums *other)
{
    Size width = sums->width;
    double *shifts = palloc(width * sizeof(double));
    double *const *to = sums->matrices, *const *from = other->matrices;

    if (sums->width != other->width)
        refuse_other_length(sums->width, other->width);
    flush(other);
    for (Size i = 0; i < width; i++) {
        if (isnan(sums->origins[i]))
            sums->origins[i] = other->origins[i];
        shifts[i] = isnan(other->origins[i]) ? 0 : other->origins[i] - sums->origins[i];
    }
    for (Size i = 0; i < width; i++) {
        CHECK_FOR_INTERRUPTS();
        for (Size j = 0; j < width; j++) {
            Size cell = i * width + j;
            double count = from[COUNTS][cell], sum = from[SUMS][cell];

            to[COUNTS][cell] += count;
            to[SUMS][cell] += sum + count * shifts[i];
            to[SQUARES][cell] += from[SQUARES][cell] + shifts[i] * (2 * sum + count * shifts[i]);
            if (i <= j)
                to[PRODUCTS][cell] += from[PRODUCTS][cell] + shifts[j] * sum +
                                      shifts[i] * (from[SUMS][j * width + i] + count * shifts[j]);
        }
    }
    pfree(shifts);
}

/* The root of the sum of squares about the mean, or NaN if that is only rounding. */
static double spread(const PairSums *sums, Size cell)
{
    double sum = sums->matrices[SUMS][cell], squares = sums->matrices[SQUARES][cell];
    double about_mean = squares - sum * sum / sums->matrices[COUNTS][cell];

    return about_mean > 1e-12 * squares ? sqrt(about_mean) : NAN;
}

double *pair_sums_correlations(PairSums *sums)
{
    Size width = sums->width;
    double *result = budget_alloc(width * width, sizeof(double), WHAT);
    double *const *matrices = sums->matrices;

    flush(sums);
    for (Size i = 0; i < width; i++) {
        CHECK_FOR_INTERRUPTS();
        for (Size j = i; j < width; j++) {
            Size cell = i * width + j, mirror = j * width + i;
            double together = matrices[PRODUCTS][cell] - matrices[SUMS][cell] *
                                                             matrices[SUMS][mirror] /
                                                             matrices[COUNTS][cell];
            double r = together / spread(sums, cell) / spread(sums, mirror);

            result[cell] = result[mirror] = isnan(r) ? NAN : i == j ? 1 : Max(-1, Min(r, 1));
        }
    }
    return result;
}

double pair_sums_deviation(PairSums *sums, int sensor)
{
    Size cell = (Size)sensor * sums->width + sensor;

    flush(sums);
    return spread(sums, cell) / sqrt(sums->matrices[COUNTS][cell]);
}

static void pair_sums_transfer(Codec *codec, PairSums *sums)
{
    for (int i = 0; i < sums->width; i++) {
        bool has_origin = !isnan(sums->origins[i]);

        codec_bool(codec, &has_origin);
        if (has_origin)
            codec_double(codec, &sums->origins[i], -LARGEST, LARGEST);
    }
    for (int m = 0; m < MATRICES; m++)
        for (int cell = 0; cell < sums->width * sums->width; cell++) {
            CHECK_FOR_INTERRUPTS();
            codec_double(codec, &sums->matrices[m][cell], m == COUNTS ? 0 : -DBL_MAX, DBL_MAX);
        }
}

bytea *pair_sums_encode(PairSums *sums)
{
    Codec codec = codec_writer(STORED_CORRELATION, FORMAT_VERSION);

    flush(sums);
    codec_int(&codec, &sums->width, 0, MAX_CORRELATED);
    pair_sums_transfer(&codec, sums);
    return codec_seal(&codec);
}

PairSums *pair_sums_decode(const bytea *value)
{
    Codec codec = codec_reader(value, STORED_CORRELATION, FORMAT_VERSION);
    int width;

    codec_int(&codec, &width, 0, MAX_CORRELATED);
    codec_require_room(&codec, (int64)width * width * MATRICES * (int)sizeof(double));

    PairSums *sums = pair_sums_create(width);
    pair_sums_transfer(&codec, sums);
    codec_expect_end(&codec);
    return sums;
}
