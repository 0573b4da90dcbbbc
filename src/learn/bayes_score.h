/* Counts and scores a family: a node with its parents. A network's score is its families' sum. */
#ifndef RASFP_LEARN_BAYES_SCORE_H
#define RASFP_LEARN_BAYES_SCORE_H

#include "learn/bayes.h"

typedef struct Scorer Scorer;

/* Copies the rows, which are as for bayes_learn but miss no level. */
Scorer *scorer_create(const uint8 *rows, int row_count, const int *levels, int nodes,
                      const BayesSettings *settings);

/* What a scorer takes for each row. */
Size scorer_row_bytes(int nodes);

/* Whether the rows show two or more of the node's levels. */
bool scorer_varies(const Scorer *scorer, int node);

/* The cells of the family's table, or any number past BAYES_MAX_CELLS. */
int family_cells(const int *levels, int child, const Parents *parents);

/*
 * Laid out as in a BayesNode, and valid until the scorer's next call. Unless "given" is NULL, it
 * holds the rows before their gaps were filled, and those that miss the child's level don't count.
 */
const int *family_counts(Scorer *scorer, int child, const Parents *parents, const uint8 *given);

double family_score(Scorer *scorer, int child, const Parents *parents);

/* For each node, the family's score with that node as one more parent. One pass over the rows. */
void family_extensions(Scorer *scorer, int child, const Parents *parents, double *scores);

/*
 * Replaces each node's parents with those in the best graph that the search meets. They start
 * empty, or as an earlier search with the same constraints left them.
 */
void bayes_search(Scorer *scorer, int row_count, const int *levels, int nodes,
                  const BayesSettings *settings, Parents *best);

#endif
