/* Labelled rows, as every classifier here takes them. */
#ifndef RASFP_LEARN_SAMPLES_H
#define RASFP_LEARN_SAMPLES_H

#define MAX_CLASSES 9

typedef struct Samples {
    int64 count; /* in time order, so the last ones can stand in for the future */
    int width;
    int classes;
    float *inputs;  /* count x width, finite */
    uint8 *labels;  /* from 0 to classes - 1 */
    float *weights; /* positive: how much each row counts */
    /* Or NULL. By input: whether it is one of many, most of which are likely to mean nothing. */
    const bool *doubtful;
} Samples;

#endif
