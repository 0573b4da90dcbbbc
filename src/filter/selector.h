/* Instance selection at one place, buffer by buffer. It never sees a label. */
#ifndef RASFP_FILTER_SELECTOR_H
#define RASFP_FILTER_SELECTOR_H

#include "filter/baseline.h"

#define MAX_BUFFER 10000
#define MAX_CONTEXT 100

/* These numbers are stored. */
typedef enum InstanceMethod {
    INSTANCES_JOINT,
    INSTANCES_STATISTIC,
    INSTANCES_KD_TREE,
    INSTANCES_RANDOM,
    INSTANCES_NONE,
    INSTANCE_METHODS,
} InstanceMethod;

extern const char *const INSTANCE_METHOD_NAMES[];

typedef struct SelectorSettings {
    InstanceMethod method;
    double ratio;     /* of rows to keep, in the long run */
    int buffer;       /* rows */
    int memory;       /* buffers */
    int context;      /* a row's score is averaged with this many on each side */
    int heartbeat;    /* one of this many rows is kept at the least; 0 for no such rule */
    double threshold; /* on the deviation; 0 for the one that gives the ratio */
    int compared;     /* statistic: sensors drawn for each buffer; 0 for all */
    int deviating;    /* statistic: how many of them must deviate; 0 for one in sixteen */
    int leaf_size;
    double low_rate; /* kd_tree: of a buffer like the last one */
    double high_rate;
    uint64 seed;
} SelectorSettings;

typedef struct Selector Selector;

Selector *selector_create(const SelectorSettings *settings, int width, const char *place);

/* For the same settings and width. */
void selector_copy(Selector *to, const Selector *from);
void selector_transfer(Codec *codec, Selector *selector);

/* Takes the next rows, at most a buffer of them: count x width, each finite or NaN. */
void selector_run(Selector *selector, const double *readings, int count, bool *keep);

#endif
