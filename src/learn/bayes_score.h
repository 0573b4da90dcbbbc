/* Counts and scores a family: a node with its parents. A network's score is its families' sum. */
#ifndef RASFP_LEARN_BAYES_SCORE_H
#define RASFP_LEARN_BAYES_SCORE_H

#include "learn/bayes.h"

typedef struct Scorer Scorer;

/* Copies the rows, which are as for bayes_learn. */
Scorer *scorer_create(const uint8 *rows, int row_count, const int *levels, int nodes,
                      const BayesSettings *settings);

/* Whether the rows show two or more of the node's levels. */
bool scorer_varies(const Scorer *scorer, int node);

/* The cells of the family's table, or any number past BAYES_MAX_CELLS. */
int family_cells(const int *levels, int child, const Parents *parents);

/* Laid out as in a BayesNode. Valid until the scorer's next call. */
const int *family_counts(Scorer *scorer, int child, const Parents *parents);

double family_score(Scorer *scorer, int child, const Parents *parents);

/* For each node, the family's score with that node as one more parent. One pass over the rows. */
void family_extensions(Scorer *scorer, int child, const Parents *parents, double *scores);

/* The graph with the best score that the search meets, as each node's parents. */
const Parents *bayes_search(Scorer *scorer, int row_count, const int *levels, int nodes,
                            const BayesSettings *settings);

#endif
