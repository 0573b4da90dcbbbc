/*
 * Learning a network. Scores of families that see different rows can't be compared, so missing
 * levels are filled in: drawn from the network so far, which is then learned again from the
 * completed rows (stochastic structural EM).
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "miscadmin.h"

#include "base/job.h"
#include "base/memory.h"
#include "learn/bayes_score.h"

#define WHAT "a network's rows"
#define ROUNDS 8
#define BRIEF_SHARE 10 /* a round before the last makes one in so many of the restarts */

typedef struct Sample {
    const uint8 *given;
    int rows;
    int nodes;
    const int *levels;

    /* Only where levels are missing. */
    uint8 *completed;
    int *incomplete; /* rows, by their content, so that no draw depends on their order */
    int incomplete_count;
    bool (*is_seen)[BAYES_MAX_LEVELS];
} Sample;

double bayes_learning_bytes(int64 row_count, int nodes)
{
    return (double)row_count * (double)(scorer_row_bytes(nodes) + nodes + sizeof(int));
}

/* The network of a graph, which a search may first improve. */
static BayesNet *fit(const Sample *sample, const BayesSettings *settings, bool searches,
                     Parents *parents)
{
    MemoryContext work = scratch_context(), caller = MemoryContextSwitchTo(work);
    const uint8 *rows = sample->completed != NULL ? sample->completed : sample->given;
    Scorer *scorer = scorer_create(rows, sample->rows, sample->levels, sample->nodes, settings);

    if (searches)
        bayes_search(scorer, sample->rows, sample->levels, sample->nodes, settings, parents);
    MemoryContextSwitchTo(caller);

    BayesNet *net = palloc(sizeof(BayesNet));
    *net = (BayesNet){*settings, sample->rows, 0, sample->nodes,
                      budget_array(BayesNode, sample->nodes, "a network's tables")};
    for (int i = 0; i < sample->nodes; i++) {
        BayesNode *node = &net->nodes[i];
        int cells = family_cells(sample->levels, i, &parents[i]);

        node->levels = sample->levels[i];
        node->parents = parents[i];
        node->configurations = cells / node->levels;
        node->counts = budget_array(int, cells, "a network's tables");
        memcpy(node->counts,
               family_counts(scorer, i, &parents[i], rows != sample->given ? sample->given : NULL),
               cells * sizeof(int));
        net->score += family_score(scorer, i, &parents[i]);
    }
    MemoryContextDelete(work);
    bayes_derive(net);
    return net;
}

static int compare_rows(const void *a, const void *b, void *argument)
{
    const Sample *sample = argument;

    return memcmp(sample->given + (Size) * (const int *)a * sample->nodes,
                  sample->given + (Size) * (const int *)b * sample->nodes, sample->nodes);
}

/* Every gap starts as level 0, which settles it in a node with one level. */
static void find_gaps(Sample *sample)
{
    sample->completed = budget_alloc(sample->rows, sample->nodes, WHAT);
    sample->incomplete = budget_array(int, sample->rows, WHAT);
    sample->is_seen = budget_alloc(sample->nodes, sizeof(*sample->is_seen), WHAT);
    for (int row = 0; row < sample->rows; row++) {
        Size first = (Size)row * sample->nodes;
        const uint8 *given = sample->given + first;
        bool needs_draws = false;

        CHECK_FOR_INTERRUPTS();
        for (int node = 0; node < sample->nodes; node++)
            if (given[node] != BAYES_MISSING) {
                sample->completed[first + node] = given[node];
                sample->is_seen[node][given[node]] = true;
            } else if (sample->levels[node] > 1) {
                needs_draws = true;
            }
        if (needs_draws)
            sample->incomplete[sample->incomplete_count++] = row;
    }
    qsort_interruptible(sample->incomplete, sample->incomplete_count, sizeof(int), compare_rows,
                        sample);
}

/* Given the node's blanket, and among the levels that some row has. */
static uint8 draw_level(const Sample *sample, const BayesNet *net, int node, const uint8 *row,
                        pg_prng_state *random)
{
    double chances[BAYES_MAX_LEVELS], left = 0;
    int drawn = 0;

    bayes_surprise(net, node, row, chances);
    for (int level = 0; level < sample->levels[node]; level++)
        left += sample->is_seen[node][level] * chances[level];
    left *= pg_prng_double(random);
    for (int level = 0; level < sample->levels[node] && left >= 0; level++)
        if (sample->is_seen[node][level]) {
            left -= chances[level];
            drawn = level;
        }
    return drawn;
}

/* Gibbs sampling, which goes on from the last round's levels. */
static void fill_gaps(Sample *sample, const BayesNet *net, pg_prng_state *random)
{
    for (int i = 0; i < sample->incomplete_count; i++) {
        Size first = (Size)sample->incomplete[i] * sample->nodes;
        uint8 *row = sample->completed + first;

        CHECK_FOR_INTERRUPTS();
        for (int node = 0; node < sample->nodes; node++)
            if (sample->given[first + node] == BAYES_MISSING)
                row[node] = draw_level(sample, net, node, row, random);
    }
}

/* Every round but the last. The first draws from a network with no edges. */
static void complete(Sample *sample, const BayesSettings *settings, Parents *parents)
{
    MemoryContext round_context = scratch_context();
    BayesSettings brief = *settings;
    pg_prng_state random;

    find_gaps(sample);
    pg_prng_seed(&random, settings->seed);
    brief.restarts /= BRIEF_SHARE;
    for (int round = 0; round < ROUNDS && sample->incomplete_count > 0; round++) {
        MemoryContext caller = MemoryContextSwitchTo(round_context);

        brief.seed = pg_prng_uint64(&random);
        fill_gaps(sample, fit(sample, &brief, round > 0, parents), &random);
        MemoryContextSwitchTo(caller);
        MemoryContextReset(round_context);
    }
}

BayesNet *bayes_learn(const uint8 *rows, int row_count, const int *levels, int nodes,
                      const BayesSettings *settings)
{
    MemoryContext work = scratch_context(), caller = MemoryContextSwitchTo(work);
    Sample sample = {.given = rows, .rows = row_count, .nodes = nodes, .levels = levels};
    Parents *parents = palloc0(nodes * sizeof(Parents));

    if (memchr(rows, BAYES_MISSING, (Size)row_count * nodes) != NULL)
        complete(&sample, settings, parents);
    MemoryContextSwitchTo(caller);

    BayesNet *net = fit(&sample, settings, true, parents);
    MemoryContextDelete(work);
    return net;
}
