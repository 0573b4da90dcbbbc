/* The inside of Counts, which counts.c and count_causes.c share. */
#ifndef RASFP_PREDICT_COUNT_TABLES_H
#define RASFP_PREDICT_COUNT_TABLES_H

#include "predict/closeness.h"
#include "predict/counts.h"

enum {
    SERIES_EVENTS,
    SERIES_FAILURES,
    SERIES_INCIDENTS,
    MACHINE_SERIES,
    SERIES_SIGNS = MACHINE_SERIES, /* pools the evidence of the kinds that warn */
    SERIES_WARNINGS,               /* then errors, then fatal rows */
    SERIES_OTHER_KINDS = SERIES_WARNINGS + SEVERITY_COUNT - SEVERITY_WARNING,
    SERIES_FIRST_WORD,
};

/* The columns before the words: one vector, so that a row adds to its share without a branch. */
#define POOLED_SERIES SERIES_FIRST_WORD

/* What one event adds to each series. */
typedef struct KindSeries {
    uint8 pooled[POOLED_SERIES]; /* 1 or 0, and 0 for its own series */
    int own;
} KindSeries;

/* The closeness of the rows in the short span and some after it, in order. A ring. */
typedef struct Measured {
    MemoryContext context;
    Closeness *closeness;
    EventCursor cursor;
    Measures *items;
    int64 size; /* a power of two */
    int64 count;
} Measured;

/* Where the adding has got to, or the taking out for one span. */
typedef struct Edge {
    int64 lag;
    EventCursor cursor;
    int incident;
    bool has_closeness;
    int64 measured; /* how many rows it has added or taken out with their closeness */
} Edge;

struct Counts {
    const Task *task;
    CountLayout layout;
    int series;
    int spans;
    KindSeries *kinds;
    TimestampTz now;
    Edge front;
    Edge backs[MAX_SPANS];
    Measured measured;
    float recency_unit; /* per microsecond */
    float longest_recency;
    Size table_size;
    double *tables;  /* one for each scope, then the quiet scope's */
    double *machine; /* a table of MACHINE_SERIES columns, or NULL if it gives no inputs */
};

/* A table's rows: a count for each span, the closeness sums, and the time of the latest row. */
#define closeness_row(spans) (spans)
#define latest_row(spans) ((spans) + CLOSENESS_MEASURES)
#define MAX_MACHINE_CELLS ((latest_row(MAX_SPANS) + 1) * MACHINE_SERIES)

/* The span that closeness and the rule "too many events" look back over. */
static inline int short_span(const Settings *settings)
{
    return Min(1, settings->span_count - 1);
}

static inline double *table_of(const Counts *counts, int scope)
{
    return counts->tables + scope * counts->table_size;
}

/* The first time within a span that ends at "ts". */
static inline TimestampTz span_start(const Counts *counts, int span, TimestampTz ts)
{
    return (span < 0 ? ts : time_before(ts, counts->backs[span].lag)) + 1;
}

static inline void add_closeness(const Counts *counts, double *table, const KindSeries *kind,
                                 int measure, double amount)
{
    double *sums = table + (Size)(closeness_row(counts->spans) + measure) * counts->series;

    sums[SERIES_EVENTS] += amount;
    sums[kind->own] += amount;
    sums[SERIES_SIGNS] += kind->pooled[SERIES_SIGNS] * amount;
}

void table_clear(const Counts *counts, double *table, int series);

/* Ready for the events from a time on. */
Closeness *closeness_from(const Counts *counts, TimestampTz since);

void table_inputs(const Counts *counts, const double *table, const double *machine, TimestampTz ts,
                  float *inputs);

#endif
