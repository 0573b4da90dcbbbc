/*
 * The search asks what each other node would add to a family. So rows are sorted by the family's
 * cell once, and then the levels of all nodes are tallied within each cell, a vector of nodes at a
 * time. Only whole counts reach the scores, so the order of the rows plays no part.
 */
#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"
#include "miscadmin.h"

#include "base/memory.h"
#include "learn/bayes_score.h"
#include "learn/vectors.h"

#define WHAT "a network's rows"
#define LANES 32
#define LEVELS_A_PASS 4
#define ROWS_AHEAD 48 /* how far the tally prefetches */
#define MEMO_SIZE 65536

/* How many rows have a level, in each node of a block. */
typedef int Tally[LANES];

/* LANES nodes, side by side. */
typedef struct Block {
    uint8 (*rows)[LANES];
    int width;
    int levels; /* the most of any node, rounded up to whole passes */
} Block;

typedef struct Memo {
    int parts;
    int count;
    double value;
} Memo;

struct Scorer {
    const BayesSettings *settings;
    int row_count;
    int nodes;
    const int *levels;
    uint8 *columns;
    Block *blocks;
    double *terms; /* by count: ln n! for K2, and n ln n for BIC */
    Memo *memos;   /* for BDeu, whose terms depend on the table's size too */

    /* Of the family last counted. */
    uint16 *cells;
    int *counts;
    int *order; /* rows by cell */
    int *ends;  /* of each cell in that order */
    Tally *line;
};

static Block make_block(Scorer *scorer, const uint8 *rows, int first)
{
    Block block = {.rows = budget_alloc(scorer->row_count, LANES, WHAT),
                   .width = Min(LANES, scorer->nodes - first)};

    for (int lane = 0; lane < block.width; lane++)
        block.levels =
            Max(block.levels, (int)TYPEALIGN(LEVELS_A_PASS, scorer->levels[first + lane]));
    for (Size row = 0; row < (Size)scorer->row_count; row++) {
        CHECK_FOR_INTERRUPTS();
        for (int lane = 0; lane < block.width; lane++) {
            uint8 level = rows[row * scorer->nodes + first + lane];

            block.rows[row][lane] = level;
            scorer->columns[(Size)(first + lane) * scorer->row_count + row] = level;
        }
    }
    return block;
}

/* Columns and blocks, then cells, order and terms. */
Size scorer_row_bytes(int nodes)
{
    return nodes + TYPEALIGN(LANES, nodes) + sizeof(uint16) + sizeof(int) + sizeof(double);
}

Scorer *scorer_create(const uint8 *rows, int row_count, const int *levels, int nodes,
                      const BayesSettings *settings)
{
    Scorer *scorer = palloc0(sizeof(Scorer));
    int most_levels = 0;

    *scorer =
        (Scorer){.settings = settings, .row_count = row_count, .nodes = nodes, .levels = levels};
    scorer->columns = budget_alloc(row_count, nodes, WHAT);
    scorer->blocks = palloc((nodes / LANES + 1) * sizeof(Block));
    for (int first = 0; first < nodes; first += LANES) {
        scorer->blocks[first / LANES] = make_block(scorer, rows, first);
        most_levels = Max(most_levels, scorer->blocks[first / LANES].levels);
    }
    scorer->cells = budget_array(uint16, row_count, WHAT);
    scorer->order = budget_array(int, row_count + ROWS_AHEAD, WHAT);
    scorer->counts = budget_array(int, BAYES_MAX_CELLS, WHAT);
    scorer->ends = budget_array(int, BAYES_MAX_CELLS, WHAT);
    scorer->line = budget_array(Tally, most_levels * most_levels, WHAT);

    if (settings->score == BAYES_BDEU) {
        scorer->memos = budget_array(Memo, MEMO_SIZE, WHAT);
        return scorer;
    }
    scorer->terms = budget_array(double, row_count + BAYES_MAX_LEVELS, WHAT);
    for (int n = 1; n < row_count + BAYES_MAX_LEVELS; n++) {
        CHECK_FOR_INTERRUPTS();
        scorer->terms[n] = settings->score == BAYES_K2 ? lgamma(n + 1) : n * log(n);
    }
    return scorer;
}

bool scorer_varies(const Scorer *scorer, int node)
{
    const uint8 *column = scorer->columns + (Size)node * scorer->row_count;

    return memcmp(column, column + 1, scorer->row_count - 1) != 0;
}

/* ln of Gamma(a + count) / Gamma(a), where a is one of so many equal parts of BDeu's prior. */
static double bdeu_term(const Scorer *scorer, int parts, int count)
{
    if (count == 0)
        return 0;

    Memo *memo = &scorer->memos[(murmurhash32(parts) + count) % MEMO_SIZE];
    if (memo->parts != parts || memo->count != count) {
        double prior = scorer->settings->prior_rows / parts;

        *memo = (Memo){parts, count, lgamma(prior + count) - lgamma(prior)};
    }
    return memo->value;
}

/* What one line of a table with so many lines adds to the score. Its counts lie "stride" apart. */
static inline double line_score(const Scorer *scorer, const int *counts, int stride, int levels,
                                int lines)
{
    const double *terms = scorer->terms;
    double score = 0;
    int total = 0;

    for (int level = 0; level < levels; level++) {
        int count = counts[level * stride];

        total += count;
        score += terms != NULL ? terms[count] : bdeu_term(scorer, lines * levels, count);
    }
    switch (scorer->settings->score) {
    case BAYES_K2:
        return score - (terms[total + levels - 1] - terms[levels - 1]);
    case BAYES_BDEU:
        return score - bdeu_term(scorer, lines, total);
    default:
        return score - terms[total];
    }
}

static double penalty(const Scorer *scorer, int levels, int lines)
{
    bool is_bic = scorer->settings->score == BAYES_BIC;

    return is_bic ? log(scorer->row_count) / 2 * (levels - 1) * lines : 0;
}

int family_cells(const int *levels, int child, const Parents *parents)
{
    int cells = levels[child];

    for (int i = 0; i < parents->count && cells <= BAYES_MAX_CELLS; i++)
        cells *= levels[parents->nodes[i]];
    return cells;
}

VECTOR_KERNEL(split_cells,
              (uint16 *restrict cells, const uint8 *restrict column, int rows, uint16 levels),
              cells, column, rows, levels)
{
    for (int row = 0; row < rows; row++)
        cells[row] = cells[row] * levels + column[row];
}

/* Returns the number of cells. */
static int count_cells(Scorer *scorer, int child, const Parents *parents)
{
    int size = family_cells(scorer->levels, child, parents), rows = scorer->row_count;
    uint16 *cells = scorer->cells;
    int *counts = scorer->counts;

    memset(cells, 0, rows * sizeof(uint16));
    for (int i = 0; i <= parents->count; i++) {
        int node = i < parents->count ? parents->nodes[i] : child;

        CHECK_FOR_INTERRUPTS();
        split_cells(cells, scorer->columns + (Size)node * rows, rows, scorer->levels[node]);
    }
    memset(counts, 0, size * sizeof(int));
    for (int row = 0; row < rows; row++)
        counts[cells[row]]++;
    return size;
}

const int *family_counts(Scorer *scorer, int child, const Parents *parents, const uint8 *given)
{
    count_cells(scorer, child, parents);
    for (Size row = 0; given != NULL && row < (Size)scorer->row_count; row++)
        if (given[row * scorer->nodes + child] == BAYES_MISSING)
            scorer->counts[scorer->cells[row]]--;
    return scorer->counts;
}

double family_score(Scorer *scorer, int child, const Parents *parents)
{
    int levels = scorer->levels[child], lines = count_cells(scorer, child, parents) / levels;
    double score = -penalty(scorer, levels, lines);

    for (int line = 0; line < lines; line++)
        score += line_score(scorer, scorer->counts + line * levels, 1, levels, lines);
    return score;
}

/* Sums are kept in bytes, so that they stay in registers, and are emptied before they overflow. */
VECTOR_KERNEL(tally_rows, (const Block *block, const int *rows, int count, Tally *tallies), block,
              rows, count, tallies)
{
    memset(tallies, 0, block->levels * sizeof(Tally));
    for (int from = 0; from < count; from += PG_UINT8_MAX)
        for (int first = 0; first < block->levels; first += LEVELS_A_PASS) {
            int until = Min(count, from + PG_UINT8_MAX);
            uint8 sums[LEVELS_A_PASS][LANES] = {0};

            for (int i = from; i < until; i++) {
                const uint8 *row = block->rows[rows[i]];

                __builtin_prefetch(block->rows[rows[i + ROWS_AHEAD]]);
                for (int level = 0; level < LEVELS_A_PASS; level++)
                    for (int lane = 0; lane < LANES; lane++)
                        sums[level][lane] += row[lane] == (uint8)(first + level);
            }
            for (int level = 0; level < LEVELS_A_PASS; level++)
                for (int lane = 0; lane < LANES; lane++)
                    tallies[first + level][lane] += sums[level][lane];
        }
}

static void extend_by_block(Scorer *scorer, int child, int size, int first, double *scores)
{
    const Block *block = &scorer->blocks[first / LANES];
    const int *added_levels = scorer->levels + first;
    int levels = scorer->levels[child], lines = size / levels;

    for (int lane = 0; lane < block->width; lane++)
        scores[lane] = -penalty(scorer, levels, lines * added_levels[lane]);
    for (int cell = 0; cell < size; cell += levels) {
        if (scorer->ends[cell + levels - 1] == scorer->ends[cell] - scorer->counts[cell])
            continue;
        CHECK_FOR_INTERRUPTS();
        for (int level = 0; level < levels; level++) {
            Tally *tallies = scorer->line + level * block->levels;
            int count = scorer->counts[cell + level];

            tally_rows(block, scorer->order + scorer->ends[cell + level] - count, count, tallies);
        }
        for (int lane = 0; lane < block->width; lane++)
            for (int added = 0; added < added_levels[lane]; added++)
                scores[lane] +=
                    line_score(scorer, &scorer->line[added][lane], block->levels * LANES, levels,
                               lines * added_levels[lane]);
    }
}

void family_extensions(Scorer *scorer, int child, const Parents *parents, double *scores)
{
    int size = count_cells(scorer, child, parents), rows = scorer->row_count;
    const uint16 *cells = scorer->cells;
    int *ends = scorer->ends, *order = scorer->order;

    ends[0] = 0;
    for (int cell = 1; cell < size; cell++)
        ends[cell] = ends[cell - 1] + scorer->counts[cell - 1];
    for (int row = 0; row < rows; row++)
        order[ends[cells[row]]++] = row;
    for (int first = 0; first < scorer->nodes; first += LANES)
        extend_by_block(scorer, child, size, first, scores + first);
}
