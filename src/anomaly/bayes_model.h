/* What bn_learn returns: a network, with the integers that its levels stand for. */
#ifndef RASFP_ANOMALY_BAYES_MODEL_H
#define RASFP_ANOMALY_BAYES_MODEL_H

#include "learn/bayes.h"

/* Numbers the integers of one node from 0. All zeros is an empty one. */
typedef struct Levels {
    int count;
    int32 values[BAYES_MAX_LEVELS];
    uint8 guesses[256]; /* a level, by the low byte of its value */
} Levels;

typedef struct BayesModel {
    BayesNet *net;
    Levels *levels; /* by node, each ascending */
} BayesModel;

/* The rows to learn from. Levels are numbered in the order of their arrival. */
typedef struct LevelRows {
    int nodes;
    Levels *levels;
    uint8 *bytes;
    int64 count;
    int64 capacity;
} LevelRows;

/* BAYES_UNSEEN if the node lacks the value. */
static inline uint8 level_of(const Levels *levels, int32 value)
{
    int guess = levels->guesses[(uint8)value];

    if (guess < levels->count && levels->values[guess] == value)
        return guess;
    for (int level = 0; level < levels->count; level++)
        if (levels->values[level] == value)
            return level;
    return BAYES_UNSEEN;
}

/* Numbers a value that the node lacks. */
uint8 level_add(Levels *levels, int32 value, int node);

/* Appends rows for the caller to fill, and returns the first. */
uint8 *level_rows_extend(LevelRows *rows, int nodes, int64 count);
void level_rows_merge(LevelRows *rows, const LevelRows *other);

/* Renumbers the levels in ascending order, which leaves the rows' meaning as it was. */
BayesModel bayes_model_learn(LevelRows *rows, const BayesSettings *settings);

bytea *bayes_model_encode(BayesModel *model);
BayesModel *bayes_model_decode(const bytea *value);
void bayes_model_describe(StringInfo json, const BayesModel *model);

#endif
