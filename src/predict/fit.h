/* Fits methods on one period, and scores another with them. */
#ifndef RASFP_PREDICT_FIT_H
#define RASFP_PREDICT_FIT_H

#include "predict/features.h"

typedef struct Learners {
    Network *networks[METHOD_AUTO];
    Booster *booster;
    Svm *svm;
} Learners;

typedef struct Fit {
    int methods; /* the bits of those that it can score; the rules need no fitting */
    Encoding encoding;
    /* Each horizon is fitted apart, so that asking for more never changes the alarms. */
    Learners by_horizon[MAX_HORIZONS];
} Fit;

/*
 * The period is finite. A method is left out if the period gives it only one class to learn at the
 * primary horizon. Any other such horizon gets the primary's learners.
 */
Fit *fit_methods(const Task *task, int methods, Period period);

/* Stores what "methods" need. */
void fit_transfer(Codec *codec, Fit *fit, const Settings *settings, int methods);

/* Higher for more risk, and on the scale of log odds for the learned methods. */
typedef struct Scores {
    float of[METHOD_AUTO][MAX_HORIZONS];
} Scores;

/* Rows of inputs, and their scores. */
#define BATCH_SIZE 32
typedef struct InputBatch {
    int count;
    int width;
    float *inputs;
    Scores scores[BATCH_SIZE];
} InputBatch;

InputBatch *input_batch_create(const Features *features);

/* Where the inputs of one more row go. */
static inline float *input_batch_add(InputBatch *batch)
{
    return batch->inputs + (Size)batch->count++ * batch->width;
}

/* The methods belong to the batch's set. */
#define ALL_HORIZONS (-1)
void input_batch_score(InputBatch *batch, const Settings *settings, const Fit *fit, int methods,
                       int horizon);

typedef struct Scoring {
    const Fit *fit;
    FeatureSet set;
    int methods; /* those of other sets are ignored */
    Period period;
    bool with_storms;
    /* Runs in the caller's memory context, for each moment in order. */
    void (*receive)(const Point *point, const Scores *scores, void *state);
    void *state;
} Scoring;

void score_moments(const Task *task, const Scoring *scoring);

/* The same, for a caller that has opened the set and period itself. */
void score_features(Features *features, const Scoring *scoring);

#endif
