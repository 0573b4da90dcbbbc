#include "postgres.h"

#include <math.h>

#include "common/pg_prng.h"
#include "miscadmin.h"

#include "base/job.h"
#include "base/json.h"
#include "base/memory.h"
#include "learn/bins.h"
#include "learn/booster.h"

#define MAX_TREES 5000
#define MAX_STEP 4.0
#define MAX_LEAF 1e3
#define ROW_SHARE 0.5
#define COLUMN_SHARE 0.25

/*
 * The gain, on the scale of a chi-squared statistic, that a split must bring. With few positive
 * rows, the best of many inputs always looks good, so a doubtful input must bring more, and so must
 * a split by which a larger input lowers the risk.
 */
#define SPLIT_COST 2
#define DOUBT_COST 20
#define FALLING_COST 20

typedef struct Sums {
    float gradient;
    float hessian;
} Sums;

typedef struct Grower {
    const BoostingSettings *settings;
    const Bins *bins;
    const bool *doubtful;
    Sums *row_sums;
    int *columns; /* the first column_count are this tree's */
    int column_count;
    Sums *histograms; /* one for each node: column_count x BIN_COUNT */
    int *split_columns;
    int *split_bins;
    float *leaves;
} Grower;

BoostingSettings boosting_settings(Options *options)
{
    BoostingSettings settings = {.trees = 80, .depth = 4, .learning_rate = 0.1, .l2 = 2};

    if (options != NULL) {
        settings.trees = option_int(options, "trees", settings.trees, 1, MAX_TREES);
        settings.depth = option_int(options, "depth", settings.depth, 1, MAX_TREE_DEPTH);
        settings.learning_rate =
            option_real(options, "learning_rate", settings.learning_rate, 1e-4, 1);
        settings.l2 = option_real(options, "l2", settings.l2, 1e-3, 1e6);
    }
    return settings;
}

void boosting_settings_transfer(Codec *codec, BoostingSettings *settings)
{
    codec_int(codec, &settings->trees, 1, MAX_TREES);
    codec_int(codec, &settings->depth, 1, MAX_TREE_DEPTH);
    codec_double(codec, &settings->learning_rate, 1e-4, 1);
    codec_double(codec, &settings->l2, 1e-3, 1e6);
}

void boosting_settings_describe(StringInfo json, const BoostingSettings *settings)
{
    json_put_int(json, "trees", settings->trees);
    json_put_int(json, "depth", settings->depth);
    json_put_real(json, "learning_rate", settings->learning_rate);
    json_put_real(json, "l2", settings->l2);
}

static Sums *histogram_of(const Grower *grower, int node)
{
    return grower->histograms + (Size)node * grower->column_count * BIN_COUNT;
}

static void count_rows(const Grower *grower, int node, const int *rows, int count)
{
    Sums *histogram = histogram_of(grower, node);

    memset(histogram, 0, sizeof(Sums) * grower->column_count * BIN_COUNT);
    for (int i = 0; i < count; i++) {
        const uint8 *row = bins_row(grower->bins, rows[i]);
        Sums sums = grower->row_sums[rows[i]];
        for (int c = 0; c < grower->column_count; c++) {
            Sums *cell = &histogram[c * BIN_COUNT + row[grower->columns[c]]];
            cell->gradient += sums.gradient;
            cell->hessian += sums.hessian;
        }
    }
}

static void subtract_sibling(const Grower *grower, int node)
{
    Sums *histogram = histogram_of(grower, node);
    const Sums *parent = histogram_of(grower, node / 2);
    const Sums *sibling = histogram_of(grower, node ^ 1);

    for (int i = 0; i < grower->column_count * BIN_COUNT; i++)
        histogram[i] = (Sums){parent[i].gradient - sibling[i].gradient,
                              parent[i].hessian - sibling[i].hessian};
}

static double merit(const Grower *grower, double gradient, double hessian)
{
    return gradient * gradient / (Max(hessian, 0) + grower->settings->l2);
}

static void choose_split(Grower *grower, int node, double gradient, double hessian)
{
    double best = merit(grower, gradient, hessian);

    grower->split_columns[node] = 0;
    grower->split_bins[node] = BIN_COUNT - 1;
    for (int c = 0; c < grower->column_count; c++) {
        const Sums *cells = histogram_of(grower, node) + (Size)c * BIN_COUNT;
        int column = grower->columns[c];
        double cost =
            SPLIT_COST + (grower->doubtful != NULL && grower->doubtful[column] ? DOUBT_COST : 0);
        double left_gradient = 0;
        double left_hessian = 0;
        for (int bin = 0; bin < grower->bins->cut_counts[column]; bin++) {
            left_gradient += cells[bin].gradient;
            left_hessian += cells[bin].hessian;
            double split = merit(grower, left_gradient, left_hessian) +
                           merit(grower, gradient - left_gradient, hessian - left_hessian);
            bool falls = left_gradient * hessian < gradient * left_hessian;
            split -= cost + (falls ? FALLING_COST : 0);
            if (split > best) {
                best = split;
                grower->split_columns[node] = column;
                grower->split_bins[node] = bin;
            }
        }
    }
}

static inline bool goes_right(const Grower *grower, int node, int row)
{
    return bins_row(grower->bins, row)[grower->split_columns[node]] > grower->split_bins[node];
}

/* The node's histogram is ready, unless it is a leaf. */
static void grow(Grower *grower, int node, int *rows, int count)
{
    int first_leaf = 1 << grower->settings->depth;
    double gradient = 0;
    double hessian = 0;

    for (int i = 0; i < count; i++) {
        gradient += grower->row_sums[rows[i]].gradient;
        hessian += grower->row_sums[rows[i]].hessian;
    }
    if (node >= first_leaf) {
        double step = -gradient / (hessian + grower->settings->l2);
        grower->leaves[node - first_leaf] =
            (float)(grower->settings->learning_rate * Max(-MAX_STEP, Min(MAX_STEP, step)));
        return;
    }
    CHECK_FOR_INTERRUPTS();
    choose_split(grower, node, gradient, hessian);

    int left = 0;
    for (int i = 0; i < count; i++) {
        int row = rows[i];
        bool is_left = !goes_right(grower, node, row);
        rows[i] = rows[left];
        rows[left] = row;
        left += is_left;
    }
    if (2 * node < first_leaf) {
        bool right_is_smaller = count - left < left;
        count_rows(grower, 2 * node + right_is_smaller, right_is_smaller ? rows + left : rows,
                   right_is_smaller ? count - left : left);
        subtract_sibling(grower, 2 * node + !right_is_smaller);
    }
    grow(grower, 2 * node, rows, left);
    grow(grower, 2 * node + 1, rows + left, count - left);
}

static int list_varying_columns(const Bins *bins, int *columns)
{
    int count = 0;

    for (int column = 0; column < bins->width; column++)
        if (bins->cut_counts[column] > 0)
            columns[count++] = column;
    return count;
}

static void draw_columns(Grower *grower, int varying, pg_prng_state *random)
{
    for (int i = 0; i < grower->column_count; i++) {
        int other = (int)pg_prng_uint64_range(random, i, varying - 1);
        int column = grower->columns[other];
        grower->columns[other] = grower->columns[i];
        grower->columns[i] = column;
    }
}

static double base_log_odds(const Samples *samples, int last_positive)
{
    double weights[2] = {1e-3, 1e-3};

    for (int64 i = 0; i < samples->count; i++)
        weights[samples->labels[i] <= last_positive] += samples->weights[i];
    return log(weights[1] / weights[0]);
}

static void boost(Booster *booster, const Samples *samples, int last_positive,
                  const BoostingSettings *settings, uint64 seed)
{
    const char *what = "boosted trees";
    int count = (int)samples->count;
    int nodes = 1 << settings->depth;
    Grower grower = {.settings = settings,
                     .bins = bins_create(samples),
                     .doubtful = samples->doubtful,
                     .row_sums = budget_array(Sums, count, what),
                     .columns = budget_array(int, samples->width, what),
                     .split_bins = budget_array(int, nodes, what)};
    int varying = list_varying_columns(grower.bins, grower.columns);
    float *scores = budget_array(float, count, what);
    int *rows = budget_array(int, count, what);
    pg_prng_state random;

    grower.column_count = Min(varying, Max(8, (int)(varying * COLUMN_SHARE)));
    grower.histograms = budget_array(Sums, (Size)nodes * grower.column_count * BIN_COUNT, what);
    pg_prng_seed(&random, seed);
    for (int tree = 0; tree < settings->trees; tree++) {
        Size offset = (Size)tree * nodes;
        int drawn = 0;

        for (int row = 0; row < count; row++) {
            if (pg_prng_double(&random) >= ROW_SHARE)
                continue;
            float risk = 1 / (1 + expf(-(scores[row] + (float)booster->base)));
            float weight = samples->weights[row] / (float)ROW_SHARE;
            float label = samples->labels[row] <= last_positive ? 1 : 0;
            grower.row_sums[row] = (Sums){weight * (risk - label), weight * risk * (1 - risk)};
            rows[drawn++] = row;
        }
        draw_columns(&grower, varying, &random);
        grower.split_columns = booster->columns + offset;
        grower.leaves = booster->leaves + offset;
        count_rows(&grower, 1, rows, drawn);
        grow(&grower, 1, rows, drawn);

        for (int node = 1; node < nodes; node++)
            booster->thresholds[offset + node] =
                bins_cut(grower.bins, grower.split_columns[node], grower.split_bins[node]);
        for (int row = 0; row < count; row++) {
            int node = 1;
            while (node < nodes)
                node = 2 * node + goes_right(&grower, node, row);
            scores[row] += grower.leaves[node - nodes];
        }
        job_progress("growing trees", (double)tree / settings->trees);
    }
}

Booster *booster_train(const Samples *samples, int last_positive, const BoostingSettings *settings,
                       uint64 seed)
{
    Booster *booster = palloc(sizeof(Booster));
    Size nodes = (Size)settings->trees << settings->depth;

    *booster = (Booster){.width = samples->width,
                         .trees = settings->trees,
                         .depth = settings->depth,
                         .base = base_log_odds(samples, last_positive),
                         .columns = budget_array(int, nodes, "boosted trees"),
                         .thresholds = budget_array(float, nodes, "boosted trees"),
                         .leaves = budget_array(float, nodes, "boosted trees")};

    MemoryContext scratch = scratch_context();
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    boost(booster, samples, last_positive, settings, seed);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    return booster;
}

void booster_transfer(Codec *codec, Booster **stored, int width)
{
    Booster *booster = *stored = codec_array(codec, *stored, 1, sizeof(Booster));

    booster->width = width;
    codec_int(codec, &booster->trees, 1, MAX_TREES);
    codec_int(codec, &booster->depth, 1, MAX_TREE_DEPTH);
    codec_double(codec, &booster->base, -MAX_LEAF, MAX_LEAF);

    int nodes = booster->trees << booster->depth;
    booster->columns = codec_array(codec, booster->columns, nodes, sizeof(int));
    for (int i = 0; i < nodes; i++)
        codec_int(codec, &booster->columns[i], 0, width - 1);
    codec_floats(codec, &booster->thresholds, nodes);
    codec_floats(codec, &booster->leaves, nodes);
    for (int i = 0; i < nodes; i++)
        codec_require(codec, fabsf(booster->leaves[i]) <= MAX_LEAF, "a leaf is out of range");
}
