#include "postgres.h"

#include <math.h>

#include "base/job.h"
#include "base/memory.h"

#include "anomaly/regression.h"

#define WHAT "a detector's regressions"
#define TERMS (MAX_PREDICTORS + 1)
#define ALL_PRESENT 0
#define PATTERNS (1 << MAX_PREDICTORS)

/* Added to each correlation of a sensor with itself. */
#define RIDGE 0.02

/* A predictor must explain this share of what is left, or be this correlated and so a stand-in. */
#define MIN_GAIN 0.02
#define STAND_IN 0.7

/* Predictors that leave more than half of the variance are not worth naming. */
#define MAX_TELLING_NOISE 0.7f

#define ROWS_A_PREDICTOR 20
#define MAX_WEIGHT 100

/* Term 0 is the sensor itself, and the predictors follow. */
typedef struct Terms {
    int count;
    int sensors[TERMS];
    float *deviations;
    float *correlations; /* count x count */
} Terms;

typedef struct Solution {
    float weights[MAX_PREDICTORS]; /* 0 for a missing one */
    float noise;                   /* of the residual; 0 until solved */
} Solution;

struct Regression {
    int width;
    Terms *terms;
    Solution *solutions; /* by the pattern of missing predictors, then by sensor */
};

static const Solution *solution_for(Regression *regression, int sensor, int missing)
{
    Solution *solution = &regression->solutions[missing * regression->width + sensor];
    const Terms *terms = &regression->terms[sensor];
    double matrix[TERMS][TERMS] = {{0}};
    bool used[TERMS] = {false};

    if (solution->noise > 0)
        return solution;
    for (int i = 0; i < terms->count; i++)
        for (int j = 0; j < terms->count; j++)
            matrix[i][j] = terms->correlations[i * terms->count + j] + (i == j ? RIDGE : 0);

    /* Gauss-Jordan. Correlations from different rows can disagree, which shows as a small pivot. */
    for (int p = 1; p < terms->count; p++) {
        used[p] = !(missing >> (p - 1) & 1) && matrix[p][p] > RIDGE / 2 &&
                  matrix[0][0] - matrix[0][p] * matrix[p][0] / matrix[p][p] > RIDGE / 2;
        for (int i = 0; used[p] && i < terms->count; i++) {
            double share = i == p ? 0 : matrix[i][p] / matrix[p][p];
            for (int j = 0; j < terms->count; j++)
                matrix[i][j] -= share * matrix[p][j];
        }
    }
    for (int p = 1; p < terms->count; p++) {
        double weight = matrix[p][0] / matrix[p][p] * terms->deviations[0] / terms->deviations[p];
        solution->weights[p - 1] = used[p] && fabs(weight) <= MAX_WEIGHT ? (float)weight : 0;
    }
    solution->noise = (float)sqrt(matrix[0][0] > RIDGE ? Min(matrix[0][0], 2) : RIDGE);
    return solution;
}

static void solve_for_full_rows(Regression *regression)
{
    regression->solutions = budget_array(Solution, (Size)PATTERNS * regression->width, WHAT);
    for (int sensor = 0; sensor < regression->width; sensor++) {
        Terms *terms = &regression->terms[sensor];

        solution_for(regression, sensor, ALL_PRESENT);

        /* With no weight, these let a loop have a fixed length. */
        for (int i = terms->count; i < TERMS; i++)
            terms->sensors[i] = sensor;
    }
}

/*
 * Forward selection, as a Cholesky factorisation that picks its pivots. "work" has TERMS + 1 rows:
 * each sensor's unexplained variance, its unexplained covariance with the target, and the factor.
 */
static void choose_predictors(Terms *terms, const double *correlations, int width, int most,
                              double min_gain, double *work)
{
    int target = terms->sensors[0];
    const double *with_target = correlations + (Size)target * width;
    double *variances = work, *covariances = work + width, *factor = work + (Size)2 * width;

    for (int i = 0; i < width; i++) {
        variances[i] = 1 + RIDGE;
        covariances[i] = with_target[i];
    }
    for (; terms->count <= most; terms->count++) {
        int best = -1, stand_in = -1, known = terms->count - 1;
        double best_gain = min_gain * variances[target], closest = STAND_IN;

        for (int i = 0; i < width; i++) {
            if (i == target || variances[i] < RIDGE / 2)
                continue;
            if (covariances[i] * covariances[i] > best_gain * variances[i])
                best = i, best_gain = covariances[i] * covariances[i] / variances[i];
            if (fabs(with_target[i]) > closest)
                stand_in = i, closest = fabs(with_target[i]);
        }
        if (best < 0 && (best = stand_in) < 0)
            return;
        terms->sensors[terms->count] = best;

        double *column = factor + (Size)known * width, pivot = sqrt(variances[best]);
        double explained = covariances[best] / pivot;
        for (int i = 0; i < width; i++) {
            column[i] = correlations[(Size)best * width + i];
            for (Size k = 0; k < (Size)known; k++)
                column[i] -= factor[k * width + i] * factor[k * width + best];
            column[i] /= pivot;
            variances[i] -= column[i] * column[i];
            covariances[i] -= column[i] * explained;
        }
        variances[best] = 0;
    }
}

Regression *regression_fit(PairSums *sums, int64 rows)
{
    Regression *regression = palloc0(sizeof(Regression));
    int width = regression->width = pair_sums_width(sums);
    double *correlations = pair_sums_correlations(sums);
    double *work = budget_array(double, (Size)(TERMS + 1) * width, WHAT);

    /* Well above what the luckiest of so many unrelated sensors would gain. */
    double min_gain = Max(MIN_GAIN, 4 * log(width + 1) / (double)rows);

    for (Size cell = 0; cell < (Size)width * width; cell++)
        correlations[cell] = isnan(correlations[cell]) ? 0 : correlations[cell];
    regression->terms = budget_array(Terms, width, WHAT);
    for (int sensor = 0; sensor < width; sensor++) {
        Terms *terms = &regression->terms[sensor];

        job_progress("relating sensors", (double)sensor / width);
        *terms = (Terms){.count = 1, .sensors = {sensor}};
        choose_predictors(terms, correlations, width,
                          (int)Min(MAX_PREDICTORS, rows / ROWS_A_PREDICTOR), min_gain, work);
        terms->deviations = palloc(sizeof(float) * terms->count);
        terms->correlations = palloc(sizeof(float) * terms->count * terms->count);
        for (int i = 0; i < terms->count; i++) {
            double deviation = pair_sums_deviation(sums, terms->sensors[i]);

            terms->deviations[i] = isnan(deviation) ? 1 : (float)deviation;
            for (int j = 0; j < terms->count; j++)
                terms->correlations[i * terms->count + j] =
                    i == j
                        ? 1
                        : (float)correlations[(Size)terms->sensors[i] * width + terms->sensors[j]];
        }
    }
    pfree(correlations);
    pfree(work);
    solve_for_full_rows(regression);
    return regression;
}

void regression_transfer(Codec *codec, Regression **stored, int width)
{
    Regression *regression = *stored = codec_array(codec, *stored, 1, sizeof(Regression));

    regression->width = width;
    regression->terms = codec_array(codec, regression->terms, width, sizeof(Terms));
    for (int sensor = 0; sensor < width; sensor++) {
        Terms *terms = &regression->terms[sensor];

        terms->sensors[0] = sensor;
        codec_int(codec, &terms->count, 1, TERMS);
        for (int i = 1; i < terms->count; i++)
            codec_int(codec, &terms->sensors[i], 0, width - 1);
        codec_floats(codec, &terms->deviations, terms->count);
        codec_floats(codec, &terms->correlations, (int64)terms->count * terms->count);
    }
    if (codec->reading)
        solve_for_full_rows(regression);
}

/* A sensor's value is at its number times "stride". */
static float predict_with_gaps(Regression *regression, int sensor, const float *values, Size stride,
                               const Solution **solution)
{
    const Terms *terms = &regression->terms[sensor];
    int missing = 0;
    float sum = 0;

    for (int i = 1; i < terms->count; i++)
        missing |= (isnan(values[terms->sensors[i] * stride]) != 0) << (i - 1);
    *solution = solution_for(regression, sensor, missing);
    for (int i = 1; i < terms->count; i++)
        if (!(missing >> (i - 1) & 1))
            sum += (*solution)->weights[i - 1] * values[terms->sensors[i] * stride];
    return sum;
}

static float residual_with_gaps(Regression *regression, int sensor, const float *values,
                                Size stride)
{
    const Solution *partial;
    float residual = values[sensor * stride];

    if (isnan(residual))
        return residual;
    residual -= predict_with_gaps(regression, sensor, values, stride, &partial);
    return residual * (regression->solutions[sensor].noise / partial->noise);
}

void regression_residuals(Regression *regression, const float *values, float *residuals)
{
    for (int sensor = 0; sensor < regression->width; sensor++) {
        const Terms *terms = &regression->terms[sensor];
        const Solution *full = &regression->solutions[sensor];
        float residual = values[sensor];

        for (int i = 1; i < TERMS; i++)
            residual -= full->weights[i - 1] * values[terms->sensors[i]];
        residuals[sensor] =
            isnan(residual) ? residual_with_gaps(regression, sensor, values, 1) : residual;
    }
}

typedef float Several
    __attribute__((vector_size(ROWS_AT_ONCE * sizeof(float)), aligned(4), may_alias));

void regression_residuals_at_once(Regression *regression, const float *values, float *residuals)
{
    const Several *columns = (const Several *)values;
    Size width = regression->width;
    Several sum = {0};

    for (Size sensor = 0; sensor < width; sensor++) {
        const Terms *terms = &regression->terms[sensor];
        const Solution *full = &regression->solutions[sensor];
        Several residual = columns[sensor];

        for (int i = 1; i < TERMS; i++)
            residual -= full->weights[i - 1] * columns[terms->sensors[i]];
        sum += ((Several *)residuals)[sensor] = residual;
    }
    for (int row = 0; row < ROWS_AT_ONCE; row++)
        for (Size sensor = 0; isnan(sum[row]) && sensor < width; sensor++)
            if (isnan(residuals[sensor * ROWS_AT_ONCE + row]))
                residuals[sensor * ROWS_AT_ONCE + row] =
                    residual_with_gaps(regression, (int)sensor, values + row, ROWS_AT_ONCE);
}

float regression_expected(Regression *regression, int sensor, const float *values, int given[2])
{
    const Terms *terms = &regression->terms[sensor];
    const Solution *solution;
    float expected = predict_with_gaps(regression, sensor, values, 1, &solution), most[2] = {0, 0};

    given[0] = given[1] = -1;
    for (int i = 1; i < terms->count && solution->noise < MAX_TELLING_NOISE; i++) {
        float weight = fabsf(solution->weights[i - 1] * terms->deviations[i]);

        if (weight > most[0]) {
            given[1] = given[0], most[1] = most[0];
            given[0] = terms->sensors[i], most[0] = weight;
        } else if (weight > most[1])
            given[1] = terms->sensors[i], most[1] = weight;
    }
    return expected;
}
