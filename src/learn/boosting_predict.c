/*
 * Scoring. Each split is put to a block of rows at once, from the leaves up, as a vector select.
 * Most nodes don't split, so that is less work than a walk down each tree for each row.
 */
#include "postgres.h"

#include <float.h>

#include "utils/memutils.h"

#include "base/memory.h"
#include "learn/booster.h"
#include "learn/vectors.h"

#define WHAT "boosted trees"
#define ROWS 32

/* Leaves are added in groups of this many trees, and then the groups: the order decides the bits.
 */
#define TREES_IN_GROUP 8

#define LEAF (-1)

/* A leaf's value, or a level of the stack that holds a value for each row. */
typedef struct Branch {
    int level;
    float leaf;
} Branch;

typedef struct Split {
    int input; /* among the forest's */
    float threshold;
    Branch left;
    Branch right;
    int level; /* of the result */
} Split;

typedef struct Tree {
    int end; /* of its splits */
    Branch root;
} Tree;

typedef struct Forest {
    Tree *trees;
    Split *splits; /* children before their parent */
    int split_count;
    int *columns; /* the inputs that some split uses */
    int column_count;
    float (*inputs)[ROWS];
} Forest;

/* "inputs" numbers the columns, from 1. Leaves the stack below "level" alone. */
static Branch plant(const Booster *booster, int *inputs, Size tree, int node, int level)
{
    Forest *forest = booster->forest;
    int nodes = 1 << booster->depth;
    Size at = tree * nodes + node;

    if (node >= nodes)
        return (Branch){LEAF, booster->leaves[at - nodes]};
    if (booster->thresholds[at] == FLT_MAX)
        return plant(booster, inputs, tree, 2 * node, level);

    Branch left = plant(booster, inputs, tree, 2 * node, level + 1);
    Branch right = plant(booster, inputs, tree, 2 * node + 1, level + 2);
    int column = booster->columns[at];
    if (inputs[column] == 0) {
        forest->columns[forest->column_count++] = column;
        inputs[column] = forest->column_count;
    }
    forest->splits[forest->split_count++] =
        (Split){inputs[column] - 1, booster->thresholds[at], left, right, level};
    return (Branch){level, 0};
}

static void plant_forest(Booster *booster)
{
    MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(booster));
    Forest *forest = palloc(sizeof(Forest));
    int *inputs = budget_array(int, booster->width, WHAT);

    *forest = (Forest){.trees = budget_array(Tree, booster->trees, WHAT),
                       .splits = budget_array(Split, (Size)booster->trees << booster->depth, WHAT),
                       .columns = budget_array(int, booster->width, WHAT)};
    booster->forest = forest;
    for (int tree = 0; tree < booster->trees; tree++) {
        forest->trees[tree].root = plant(booster, inputs, tree, 1, 0);
        forest->trees[tree].end = forest->split_count;
    }
    forest->inputs = budget_alloc(forest->column_count, sizeof(*forest->inputs), WHAT);
    pfree(inputs);
    MemoryContextSwitchTo(caller);
}

static pg_attribute_always_inline void choose(const float *restrict input, float threshold,
                                              const float *restrict left, Size left_step,
                                              const float *restrict right, Size right_step,
                                              float *restrict out)
{
    /* Keeps GCC from unrolling the loop into scalars before it vectorises. */
#pragma GCC unroll 8
    for (Size r = 0; r < ROWS; r++) {
        float low = left[r * left_step], high = right[r * right_step];

        out[r] = input[r] > threshold ? high : low;
    }
}

VECTOR_KERNEL(sum_trees, (const Booster *booster, float *restrict scores), booster, scores)
{
    const Forest *forest = booster->forest;
    const Split *split = forest->splits;
    float pg_attribute_aligned(64) stack[2 * MAX_TREE_DEPTH + 1][ROWS];
    float group[ROWS] = {0};

    for (int r = 0; r < ROWS; r++)
        scores[r] = (float)booster->base;
    for (int t = 0; t < booster->trees; t++) {
        const Tree *tree = &forest->trees[t];

        for (; split < forest->splits + tree->end; split++) {
            const float *input = forest->inputs[split->input];
            const Branch *left = &split->left, *right = &split->right;
            float *out = stack[split->level];

            if (left->level == LEAF && right->level == LEAF)
                choose(input, split->threshold, &left->leaf, 0, &right->leaf, 0, out);
            else if (left->level == LEAF)
                choose(input, split->threshold, &left->leaf, 0, stack[right->level], 1, out);
            else if (right->level == LEAF)
                choose(input, split->threshold, stack[left->level], 1, &right->leaf, 0, out);
            else
                choose(input, split->threshold, stack[left->level], 1, stack[right->level], 1, out);
        }
        if (tree->root.level == LEAF)
            for (int r = 0; r < ROWS; r++)
                group[r] += tree->root.leaf;
        else
            for (int r = 0; r < ROWS; r++)
                group[r] += stack[tree->root.level][r];
        if ((t + 1) % TREES_IN_GROUP == 0 || t + 1 == booster->trees)
            for (int r = 0; r < ROWS; r++) {
                scores[r] += group[r];
                group[r] = 0;
            }
    }
}

void booster_predict(Booster *booster, const float *inputs, int count, float *scores)
{
    if (booster->forest == NULL)
        plant_forest(booster);

    const Forest *forest = booster->forest;
    for (int first = 0; first < count; first += ROWS) {
        int rows = Min(ROWS, count - first);
        float sums[ROWS];

        for (int r = 0; r < rows; r++) {
            const float *row = inputs + (Size)(first + r) * booster->width;

            for (int i = 0; i < forest->column_count; i++)
                forest->inputs[i][r] = row[forest->columns[i]];
        }
        sum_trees(booster, sums);
        memcpy(scores + first, sums, rows * sizeof(float));
    }
}
