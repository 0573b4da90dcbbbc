/*
 * A sample of rows: those of least hash, each with how often it occurs. So it is the same in any
 * order, and however partial samples are merged.
 */
#ifndef RASFP_FILTER_ROW_SAMPLE_H
#define RASFP_FILTER_ROW_SAMPLE_H

#include "base/codec.h"

#define SAMPLED_ROWS 1024

typedef struct SampledRow {
    uint64 hash;
    int64 copies;
    double *readings;
} SampledRow;

typedef struct RowSample {
    MemoryContext context;
    int width;
    int count;
    SampledRow *rows; /* by hash */
} RowSample;

/* Grows in the current context. */
RowSample row_sample_create(int width);

/* All missing readings hash alike, and so do both zeros. */
uint64 row_hash(const double *readings, int width);

void row_sample_add(RowSample *sample, uint64 hash, const double *readings, int64 copies);
void row_sample_merge(RowSample *sample, const RowSample *other);
void row_sample_transfer(Codec *codec, RowSample *sample);

#endif
