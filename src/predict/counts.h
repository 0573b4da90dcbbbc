/* Features from counts of each kind over several spans that end at a moment. */
#ifndef RASFP_PREDICT_COUNTS_H
#define RASFP_PREDICT_COUNTS_H

#include "predict/vocabulary.h"

typedef enum CountLayout {
    COUNTS_BY_SPAN,   /* with recency, closeness, the machine's totals and the time of the week */
    COUNTS_BY_PERIOD, /* the period-based method */
} CountLayout;

typedef struct Counts Counts;

int counts_width(const Settings *settings, const Vocabulary *vocabulary, CountLayout layout);

/* Whether an input is about one kind of event or the calendar, not about totals. */
bool counts_is_particular(const Settings *settings, const Vocabulary *vocabulary,
                          CountLayout layout, int input);

/* No moment will come before "since". */
Counts *counts_open(const Task *task, const Vocabulary *vocabulary, CountLayout layout,
                    TimestampTz since);

/* No input depends on a row that lies further before its moment than this. */
int64 counts_reach(const Settings *settings, CountLayout layout);

/* Nor on where in its scope a row was, if it lies further back than this. */
int64 closeness_reach(const Settings *settings);

/* Uses the rows up to "ts", which must never go back. The scope may be quiet_scope(). */
void counts_inputs(Counts *counts, int scope, TimestampTz ts, float *inputs);

/* The scores of the two rules, read from the inputs of COUNTS_BY_SPAN. */
float recent_failure_score(const Settings *settings, const Vocabulary *vocabulary,
                           const float *inputs);
float event_count_score(const Settings *settings, const Vocabulary *vocabulary,
                        const float *inputs);

#endif
