/* Remembers the families that a search has scored, since restarts meet the same ones again. */
#ifndef RASFP_LEARN_BAYES_FAMILIES_H
#define RASFP_LEARN_BAYES_FAMILIES_H

#include "learn/bayes_score.h"

typedef struct Family {
    double score;
    double *gains;  /* by node: from adding or removing it as a parent; -infinity if it can't be */
    uint16 *ranked; /* nodes, by falling gain */
} Family;

typedef struct Families Families;

/* "edge_cost" is taken from a score for each parent. */
Families *families_create(Scorer *scorer, const int *levels, int nodes, int max_parents,
                          double edge_cost);

/* Depends on the arguments alone, whatever is remembered. */
const Family *family_of(Families *families, int child, const Parents *parents);

/* Forgets every family if they fill their share of the memory budget, and says whether it did. */
bool families_trim(Families *families);

#endif
