/* A fitted filter, applied to the rows of a batch. */
#ifndef RASFP_RETENTION_SELECTION_H
#define RASFP_RETENTION_SELECTION_H

#include "filter/filter.h"
#include "retention/batch.h"

/* One sensor's part of a batch: a column of a wide table, or some rows of a long one. */
typedef struct Sensor {
    Span name;
    Cells *cells;
    const int *rows;
    int count;
    double bound; /* 0 while its readings are exact; infinite when they were dropped */
} Sensor;

typedef struct Sensors {
    Sensor *items;
    int count;
    int *of_row; /* in a long table, a position in "items" or -1; otherwise NULL */
} Sensors;

/*
 * By row, whether instance selection keeps it. The rows of one place and bucket are one snapshot,
 * and share their fate. With no sensor that the filter knows, every row is kept.
 */
bool *selected_rows(const Filter *filter, const Batch *batch, const Sensors *sensors);

#endif
