/* The inside of a Booster, which boosting.c and boosting_predict.c share. */
#ifndef RASFP_LEARN_BOOSTER_H
#define RASFP_LEARN_BOOSTER_H

#include "learn/boosting.h"

#define MAX_TREE_DEPTH 8

/*
 * Trees are complete, in heap order from 1: node n has children 2n and 2n + 1, and a row goes
 * right if its input exceeds the threshold. A node that does not split sends every row left.
 */
struct Booster {
    int width;
    int trees;
    int depth;
    double base;
    int *columns; /* trees x 2^depth, as the next two */
    float *thresholds;
    float *leaves;
    struct Forest *forest; /* made by the first booster_predict */
};

#endif
