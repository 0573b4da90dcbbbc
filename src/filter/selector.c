#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"
#include "common/pg_prng.h"
#include "utils/memutils.h"

#include "base/job.h"
#include "base/memory.h"
#include "filter/kd_tree.h"
#include "filter/selector.h"
#include "learn/select.h"

#define WHAT "a buffer of snapshots"

/* A threshold is a quantile of a few scores from each of the latest buffers. */
#define SCORES_PER_BUFFER 4
#define SCORED_BUFFERS 400
#define MAX_SCORES (SCORES_PER_BUFFER * SCORED_BUFFERS)

/* Rows that don't deviate at all are never worth keeping. */
#define LOWEST_THRESHOLD 0.004f

/* Rows kept beyond the ratio are paid back over about this many buffers. */
#define REPAYMENT 168

#define JOINT_CAP 30.0f
#define STATISTIC_CAP 60000.0f

/* A score is also averaged over this much shorter a context, so that a brief fault stands out. */
#define NEAR_DIVISOR 9

const char *const INSTANCE_METHOD_NAMES[] = {"joint",  "statistic", "kd_tree",
                                             "random", "none",      NULL};

struct Selector {
    const SelectorSettings *settings;
    uint64 seed;
    Baseline baseline;
    struct History {
        int64 buffers;
        double debt; /* rows kept beyond the ratio */
        int since_kept;
        int recent_count;
        double recent[MAX_CONTEXT]; /* the scores that ended the last buffer */
        int score_count;
        float scores[MAX_SCORES]; /* oldest first */
    } history;
};

static bool uses_baseline(const SelectorSettings *settings)
{
    return settings->method != INSTANCES_RANDOM && settings->method != INSTANCES_NONE;
}

Selector *selector_create(const SelectorSettings *settings, int width, const char *place)
{
    Selector *selector = budget_array(Selector, 1, "each place's baseline");

    selector->settings = settings;
    selector->seed =
        hash_bytes_extended((const unsigned char *)place, (int)strlen(place), settings->seed);
    if (uses_baseline(settings))
        selector->baseline =
            baseline_create(width, settings->memory, settings->method == INSTANCES_JOINT);
    return selector;
}

void selector_copy(Selector *to, const Selector *from)
{
    to->history = from->history;
    baseline_copy(&to->baseline, &from->baseline);
}

void selector_transfer(Codec *codec, Selector *selector)
{
    struct History *history = &selector->history;
    float *scores = history->scores;

    codec_int64(codec, &history->buffers, 0, PG_INT64_MAX / 2);
    codec_double(codec, &history->debt, -1e9, 1e9);
    codec_int(codec, &history->since_kept, 0, PG_INT32_MAX / 2);
    codec_int(codec, &history->recent_count, 0, selector->settings->context);
    for (int i = 0; i < history->recent_count; i++)
        codec_double(codec, &history->recent[i], 0, STATISTIC_CAP);
    codec_int(codec, &history->score_count, 0, MAX_SCORES);
    codec_floats(codec, &scores, history->score_count);
    memmove(history->scores, scores, history->score_count * sizeof(float));
    baseline_transfer(codec, &selector->baseline);
}

/* The share to keep now, so that the long run comes to the ratio. */
static double due_rate(const Selector *selector)
{
    const SelectorSettings *settings = selector->settings;

    return settings->ratio *
           exp(-selector->history.debt / (settings->ratio * settings->buffer * REPAYMENT));
}

static void settle_debt(Selector *selector, const bool *keep, int count)
{
    const SelectorSettings *settings = selector->settings;
    double limit = 3 * settings->ratio * settings->buffer * REPAYMENT;
    double debt = selector->history.debt - settings->ratio * count;

    for (int row = 0; row < count; row++)
        debt += keep[row];
    selector->history.debt = Max(Min(debt, limit), -limit);
}

/* Remembers some of these scores, and gives the one that a share of all remembered reach. */
static double threshold_for(Selector *selector, const float *scores, int count, double share)
{
    struct History *history = &selector->history;
    int taken = Min(count, SCORES_PER_BUFFER);
    int room = selector->settings->method == INSTANCES_KD_TREE ? SCORED_BUFFERS : MAX_SCORES;
    int staying = Min(history->score_count, room - taken);
    float values[MAX_SCORES], spare[MAX_SCORES];

    if (selector->settings->threshold > 0)
        return selector->settings->threshold;
    memmove(history->scores, history->scores + history->score_count - staying,
            staying * sizeof(float));
    for (int i = 0; i < taken; i++)
        history->scores[staying + i] = scores[(2 * i + 1) * count / (2 * taken)];
    history->score_count = staying + taken;

    if (!(share > 0))
        return INFINITY;

    /* Just above the quantile, or rows that all score alike would all be kept. */
    int rank = (int)((1 - Min(share, 1)) * (history->score_count - 1) + 0.5);
    memcpy(values, history->scores, history->score_count * sizeof(float));
    return fmaxf(nextafterf(select_float(values, spare, history->score_count, rank), INFINITY),
                 LOWEST_THRESHOLD);
}

static float mean_around(const double *sums, int count, int at, int reach)
{
    int from = Max(at - reach, 0), to = Min(at + reach + 1, count);

    return (float)((sums[to] - sums[from]) / (to - from));
}

/* Faults last, so neighbours are evidence too. The next buffer's rows have not yet arrived. */
static void add_context(Selector *selector, float *scores, int count)
{
    struct History *history = &selector->history;
    int context = selector->settings->context, before = history->recent_count;
    double *sums = budget_array(double, before + count + 1, WHAT);

    if (context == 0)
        return;
    for (int i = 0; i < before + count; i++)
        sums[i + 1] = sums[i] + (i < before ? history->recent[i] : scores[i - before]);
    history->recent_count = Min(context, before + count);
    for (int i = 0, at = before + count - history->recent_count; i < history->recent_count;
         i++, at++)
        history->recent[i] = at < before ? history->recent[at] : scores[at - before];
    for (int row = 0; row < count; row++)
        scores[row] = (mean_around(sums, before + count, before + row, context) +
                       mean_around(sums, before + count, before + row, context / NEAR_DIVISOR)) /
                      2;
}

/* At least k of the drawn sensors deviate by a threshold just when the k-th furthest does. */
static void statistic_scores(const Selector *selector, const float *deviations, int count,
                             pg_prng_state *random, float *scores)
{
    const SelectorSettings *settings = selector->settings;
    int width = selector->baseline.width;
    int compared = settings->compared > 0 ? Min(settings->compared, width) : width;
    int deviating =
        settings->deviating > 0 ? Min(settings->deviating, compared) : (compared + 15) / 16;
    int *drawn = budget_array(int, compared, WHAT);
    float *sizes = budget_array(float, 2 * (Size)compared, WHAT);

    for (int sensor = 0, found = 0; found < compared; sensor++)
        if (pg_prng_double(random) * (width - sensor) < compared - found)
            drawn[found++] = sensor;
    for (int row = 0; row < count; row++, deviations += width) {
        for (int i = 0; i < compared; i++)
            sizes[i] = fabsf(deviations[drawn[i]]);
        scores[row] = select_float(sizes, sizes + compared, compared, compared - deviating);
    }
}

/* "distances" is NULL for Algorithm 2. */
static void select_by_score(Selector *selector, const float *deviations, const float *distances,
                            int count, pg_prng_state *random, bool *keep)
{
    float *scores = budget_array(float, count, WHAT);

    if (distances == NULL)
        statistic_scores(selector, deviations, count, random, scores);
    for (int row = 0; distances != NULL && row < count; row++)
        scores[row] = log1pf(fminf(distances[row], STATISTIC_CAP));
    add_context(selector, scores, count);

    double threshold = threshold_for(selector, scores, count, due_rate(selector));
    for (int row = 0; row < count; row++)
        keep[row] = scores[row] >= threshold;
}

/* The root mean square, over the sensors, of how far the buffer's mean has moved. */
static float buffer_shift(const float *deviations, int count, int width)
{
    double *sums = budget_array(double, width, WHAT), squares = 0;

    for (int row = 0; row < count; row++, deviations += width)
        for (int i = 0; i < width; i++)
            sums[i] += deviations[i];
    for (int i = 0; i < width; i++)
        squares += sums[i] * sums[i];
    return (float)(sqrt(squares / width) / count);
}

static void select_by_tree(Selector *selector, const double *readings, const float *deviations,
                           int count, uint64 seed, bool *keep)
{
    const SelectorSettings *settings = selector->settings;
    int width = selector->baseline.width;
    KdLeaves leaves = kd_leaves(readings, NULL, count, width, settings->leaf_size);
    double low = (double)kd_sample(leaves, settings->low_rate, seed, keep) / count;
    double moved_share = (due_rate(selector) - low) / Max(settings->high_rate - low, 1e-9);
    float shift = buffer_shift(deviations, count, width);

    if (shift >= threshold_for(selector, &shift, 1, moved_share))
        kd_sample(leaves, settings->high_rate, seed, keep);
}

static void add_heartbeat(Selector *selector, bool *keep, int count)
{
    int heartbeat = selector->settings->heartbeat;
    int *since_kept = &selector->history.since_kept;

    for (int row = 0; heartbeat > 0 && row < count; row++) {
        keep[row] |= *since_kept + 1 >= heartbeat;
        *since_kept = keep[row] ? 0 : *since_kept + 1;
    }
}

static void select_by_baseline(Selector *selector, const double *readings, int count,
                               pg_prng_state *random, bool *keep)
{
    const SelectorSettings *settings = selector->settings;
    Baseline *baseline = &selector->baseline;
    bool is_first = selector->history.buffers == 0;
    /* The few rows that end a run are too few to stand for a buffer. */
    bool learn = is_first || 2 * count >= settings->buffer;
    float *deviations = budget_array(float, (Size)count * baseline->width, WHAT);
    float *distances = NULL;

    baseline_deviations(baseline, readings, count,
                        settings->method == INSTANCES_STATISTIC ? STATISTIC_CAP : JOINT_CAP,
                        deviations);
    if (settings->method == INSTANCES_JOINT && !is_first) {
        distances = budget_array(float, count, WHAT);
        baseline_distances(baseline, deviations, count, distances);
    }
    if (is_first)
        memset(keep, true, count);
    else if (settings->method == INSTANCES_KD_TREE)
        select_by_tree(selector, readings, deviations, count, pg_prng_uint64(random), keep);
    else
        select_by_score(selector, deviations, distances, count, random, keep);
    if (learn)
        baseline_learn(baseline, readings, distances, count);
    if (learn && distances != NULL)
        baseline_learn_products(baseline, deviations, distances, count);
    add_heartbeat(selector, keep, count);
    settle_debt(selector, keep, count);
}

void selector_run(Selector *selector, const double *readings, int count, bool *keep)
{
    const SelectorSettings *settings = selector->settings;
    pg_prng_state random;

    pg_prng_seed(&random, selector->seed + selector->history.buffers);
    if (uses_baseline(settings)) {
        MemoryContext scratch = scratch_context();
        MemoryContext caller = MemoryContextSwitchTo(scratch);

        select_by_baseline(selector, readings, count, &random, keep);
        MemoryContextSwitchTo(caller);
        MemoryContextDelete(scratch);
    } else
        for (int row = 0; row < count; row++)
            keep[row] =
                settings->method == INSTANCES_NONE || pg_prng_double(&random) < settings->ratio;
    selector->history.buffers++;
}
