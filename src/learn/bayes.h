/*
 * Discrete Bayesian networks: learning one from rows of levels, and reading it (docs/networks.md).
 * Nodes and levels count from 0. A row is one byte a node.
 */
#ifndef RASFP_LEARN_BAYES_H
#define RASFP_LEARN_BAYES_H

#include "base/codec.h"
#include "base/options.h"

#define BAYES_MAX_NODES 2000
#define BAYES_MAX_LEVELS 128
#define BAYES_MAX_PARENTS 12
#define BAYES_MAX_CELLS 32768 /* in a table: a node's levels times those of each parent */
#define BAYES_MAX_WINDOW 100
#define BAYES_MAX_ROWS 1000000000

#define BAYES_MISSING 255
#define BAYES_UNSEEN 254 /* a level that the node lacks; not for learning */

/* These numbers are stored. */
typedef enum BayesScore {
    BAYES_K2,
    BAYES_BDEU,
    BAYES_BIC,
} BayesScore;

typedef struct Edge {
    int parent;
    int child;
} Edge;

typedef struct EdgeList {
    int count;
    Edge *edges;
} EdgeList;

typedef struct BayesSettings {
    BayesScore score;
    double prior_rows; /* BDeu's equivalent sample size */
    int max_parents;
    bool search; /* false keeps to the required edges */
    int restarts;
    bool random_graphs; /* restart from these, not from the best graph with a part shaken */
    int window;         /* of the stop rule, in steps */
    double epsilon;
    uint64 seed;
    EdgeList required;
    EdgeList forbidden;
} BayesSettings;

/* Ascending, and zero past the count. */
typedef struct Parents {
    uint16 count;
    uint16 nodes[BAYES_MAX_PARENTS];
} Parents;

/*
 * A table has a line for each configuration of the parents' levels, in which the last parent
 * changes fastest, and a cell in the line for each of the node's levels.
 */
typedef struct BayesNode {
    int levels;
    Parents parents;
    int configurations;
    int *counts;  /* of the rows that had the node's level */
    double prior; /* added to each count */
    double *log_probabilities;
    int child_count;
    int *children; /* ascending */
} BayesNode;

typedef struct BayesNet {
    BayesSettings settings;
    int rows;
    double score; /* a natural logarithm; higher is better */
    int node_count;
    BayesNode *nodes;
} BayesNet;

/* The defaults if "options" is NULL. Leaves the options "seed" and options_finish to the caller. */
BayesSettings bayes_settings(Options *options, uint64 seed);
void bayes_settings_transfer(Codec *codec, BayesSettings *settings, int nodes);
void bayes_settings_describe(StringInfo json, const BayesSettings *settings);

/*
 * "rows" holds row after row, at least one. Node i has levels[i] levels, at least one, and each of
 * its bytes is one of those or BAYES_MISSING. The order of the rows plays no part. Only the result
 * is left in the current context.
 */
BayesNet *bayes_learn(const uint8 *rows, int row_count, const int *levels, int nodes,
                      const BayesSettings *settings);

/* What bayes_learn needs for so many rows. Its search adds more, which grows with the nodes alone.
 */
double bayes_learning_bytes(int64 row_count, int nodes);

/* Fills in what follows from the nodes' parents and counts. Learning and reading call it. */
void bayes_derive(BayesNet *net);

/* Reading allocates the network. */
void bayes_transfer(Codec *codec, BayesNet **stored);

/* Writes the node's parents, children and children's parents, ascending. Returns how many. */
int bayes_blanket(const BayesNet *net, int node, int *members);

/* The parents' levels in a line of the node's table. */
void bayes_configuration(const BayesNet *net, int node, int line, uint8 *parent_levels);

/*
 * Minus the natural logarithm of the probability of the node's level in the row, given its Markov
 * blanket: finite, or NaN if that level is missing. Unless "posterior" is NULL, writes there the
 * probability of each of the node's levels, in either case.
 *
 * A missing or unseen parent is summed out of its child's counts, and such a child is ignored.
 */
double bayes_surprise(const BayesNet *net, int node, const uint8 *row, double *posterior);

/* Minus the natural logarithm of the probability of the levels that the row has. */
double bayes_row_surprise(const BayesNet *net, const uint8 *row);

#endif
