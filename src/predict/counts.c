/*
 * Each scope has a table with a column for each series (all events, one severity, one kind) and a
 * row for each measure. One cursor adds events as time passes; for each span, another follows it
 * and takes them out again. Every sum is a whole number, so a feature depends on the rows within
 * its span alone, exactly.
 */
#include "postgres.h"

#include <math.h>

#include "learn/vectors.h"
#include "predict/count_tables.h"

/* Measuring many rows in one go lets their cache misses overlap. */
#define MEASURED_AT_ONCE 256
#define ROWS_AHEAD 8

enum {
    HOUR_OF_DAY,
    DAY_OF_WEEK,
    DAY_SINE,
    DAY_COSINE,
    CALENDAR_INPUTS,
};

/* Log2(1 + x), exact at powers of two and linear between: the same on every machine, and quick. */
static inline float magnitude(float x)
{
    union {
        float value;
        int32 bits;
    } number = {1 + x}, one = {1};

    return (float)(number.bits - one.bits) * 0x1p-23F;
}

static int series_count(const Vocabulary *vocabulary)
{
    return SERIES_FIRST_WORD + vocabulary->words->count;
}

static bool counts_machine(const Settings *settings, CountLayout layout)
{
    return layout == COUNTS_BY_SPAN && settings->per != LEVEL_MACHINE && !settings->isolated;
}

int counts_width(const Settings *settings, const Vocabulary *vocabulary, CountLayout layout)
{
    if (layout == COUNTS_BY_PERIOD)
        return settings->periods * series_count(vocabulary) + 1;
    return (latest_row(settings->span_count) + 1) * series_count(vocabulary) +
           (counts_machine(settings, layout) ? (settings->span_count + 1) * MACHINE_SERIES : 0) +
           CALENDAR_INPUTS;
}

bool counts_is_particular(const Settings *settings, const Vocabulary *vocabulary,
                          CountLayout layout, int input)
{
    int series = series_count(vocabulary);

    if (layout == COUNTS_BY_PERIOD || input < (latest_row(settings->span_count) + 1) * series)
        return input % series >= SERIES_OTHER_KINDS;
    return input >= counts_width(settings, vocabulary, COUNTS_BY_SPAN) - CALENDAR_INPUTS;
}

static KindSeries series_of(const Vocabulary *vocabulary, const Kind *kind, int word)
{
    KindSeries of = {.pooled = {[SERIES_EVENTS] = 1,
                                [SERIES_FAILURES] = kind->is_failure,
                                [SERIES_SIGNS] = word >= 0 && word < vocabulary->signs},
                     .own = SERIES_FIRST_WORD + word};

    if (kind->severity >= SEVERITY_WARNING)
        of.pooled[SERIES_WARNINGS + kind->severity - SEVERITY_WARNING] = 1;
    return of;
}

static void grow_ring(Measured *measured, int64 oldest)
{
    MemoryContext caller = MemoryContextSwitchTo(measured->context);
    int64 size = Max(2 * measured->size, 2 * MEASURED_AT_ONCE);
    Measures *items = budget_array(Measures, size, "the events of a short span");

    for (int64 i = oldest; i < measured->count; i++)
        items[i & (size - 1)] = measured->items[i & (measured->size - 1)];
    if (measured->items != NULL)
        pfree(measured->items);
    measured->items = items;
    measured->size = size;
    MemoryContextSwitchTo(caller);
}

static void measure_more(Counts *counts)
{
    Measured *measured = &counts->measured;
    int64 oldest = counts->backs[short_span(counts->task->settings)].measured;
    int64 end = measured->count + MEASURED_AT_ONCE;
    const Event *event;

    if (end - oldest > measured->size)
        grow_ring(measured, oldest);
    while (measured->count < end && (event = event_take(&measured->cursor, DT_NOEND)) != NULL) {
        const Event *soon = event_ahead(&measured->cursor, ROWS_AHEAD);

        closeness_prefetch(measured->closeness, soon, counts->kinds[soon->kind].own,
                           event_ahead(&measured->cursor, 2 * ROWS_AHEAD));
        if (event->count > 0)
            measured->items[measured->count++ & (measured->size - 1)] =
                closeness_measure(measured->closeness, event, counts->kinds[event->kind].own);
    }
}

/*
 * Adds to the first columns of a table, in the spans from "first" to before "end". What is added,
 * not taken out, is also the latest.
 */
static pg_attribute_always_inline void tally(const Counts *counts, double *table, Size width,
                                             const uint8 *shares, int columns, int first, int end,
                                             bool adds, TimestampTz ts, double amount)
{
    double *latest = table + latest_row(counts->spans) * width;
    double amounts[POOLED_SERIES];

    for (int i = 0; i < columns; i++)
        amounts[i] = shares[i] * (adds ? amount : -amount);
    for (int span = first; span < end; span++)
        for (int i = 0; i < columns; i++)
            table[span * width + i] += amounts[i];
    for (int i = 0; adds && i < columns; i++)
        latest[i] = amounts[i] > 0 ? (double)ts : latest[i];
}

static pg_attribute_always_inline void advance(Counts *counts, Edge *edge, int first, int end,
                                               bool adds, TimestampTz until)
{
    static const uint8 whole[] = {1};
    const Task *task = counts->task;
    double *machine = counts->machine;
    Measured *measured = &counts->measured;
    const Event *event;

    while ((event = event_take(&edge->cursor, until)) != NULL) {
        __builtin_prefetch(&task->log->scope_of[event_ahead(&edge->cursor, ROWS_AHEAD)->location]);
        if (event->count == 0)
            continue;
        const KindSeries *kind = &counts->kinds[event->kind];
        double *table = table_of(counts, task->log->scope_of[event->location]);
        tally(counts, table, counts->series, kind->pooled, POOLED_SERIES, first, end, adds,
              event->ts, event->count);
        tally(counts, table + kind->own, counts->series, whole, 1, first, end, adds, event->ts,
              event->count);
        if (machine != NULL)
            tally(counts, machine, MACHINE_SERIES, kind->pooled, MACHINE_SERIES, first, end, adds,
                  event->ts, event->count);
        if (!edge->has_closeness)
            continue;

        if (adds && edge->measured == measured->count)
            measure_more(counts);
        const uint16 *measures = measured->items[edge->measured++ & (measured->size - 1)].of;
        for (int i = 0; i < CLOSENESS_MEASURES; i++)
            add_closeness(counts, table, kind, i, adds ? measures[i] : -measures[i]);
    }
    for (; edge->incident < task->incidents.count && onset_of(task, edge->incident) <= until;
         edge->incident++) {
        const Incident *incident = &task->incidents.items[edge->incident];
        tally(counts, table_of(counts, incident->scope) + SERIES_INCIDENTS, counts->series, whole,
              1, first, end, adds, incident->first.ts, 1);
        if (machine != NULL)
            tally(counts, machine + SERIES_INCIDENTS, MACHINE_SERIES, whole, 1, first, end, adds,
                  incident->first.ts, 1);
    }
}

void table_clear(const Counts *counts, double *table, int series)
{
    Size sums = (Size)latest_row(counts->spans) * series;

    memset(table, 0, sums * sizeof(double));
    for (int i = 0; i < series; i++)
        table[sums + i] = -INFINITY;
}

Closeness *closeness_from(const Counts *counts, TimestampTz since)
{
    int64 horizon = primary_horizon(counts->task->settings);
    Closeness *closeness = closeness_open(counts->task->log, counts->series, horizon);
    EventCursor cursor = event_cursor(counts->task->log->store, time_before(since, horizon));

    for (const Event *event; (event = event_take(&cursor, since - 1)) != NULL;)
        if (event->count > 0)
            closeness_measure(closeness, event, counts->kinds[event->kind].own);
    return closeness;
}

static void start_edge(const Task *task, Edge *edge, TimestampTz since)
{
    edge->cursor = event_cursor(task->log->store, since);
    edge->incident = incidents_before(&task->incidents, since);
}

static void accumulate_spans(const Counts *counts, double *table, int series)
{
    for (int i = series; i < counts->spans * series; i++)
        table[i] += table[i - series];
}

/* Each row is met once, under the shortest span that holds it. */
VECTOR_KERNEL(fill_tables, (Counts * counts, TimestampTz ts), counts, ts)
{
    const Task *task = counts->task;

    start_edge(task, &counts->front, span_start(counts, counts->spans - 1, ts));
    for (int span = counts->spans - 1; span >= 0; span--) {
        TimestampTz since = span_start(counts, span, ts);

        start_edge(task, &counts->backs[span], since);
        if (counts->layout == COUNTS_BY_SPAN && span == short_span(task->settings)) {
            counts->front.has_closeness = counts->backs[span].has_closeness = true;
            counts->measured = (Measured){.context = CurrentMemoryContext,
                                          .closeness = closeness_from(counts, since),
                                          .cursor = event_cursor(task->log->store, since)};
        }
        advance(counts, &counts->front, span, span + 1, true, span_start(counts, span - 1, ts) - 1);
    }
    for (int scope = 0; scope < task->log->scopes->count; scope++)
        accumulate_spans(counts, table_of(counts, scope), counts->series);
    if (counts->machine != NULL)
        accumulate_spans(counts, counts->machine, MACHINE_SERIES);
}

Counts *counts_open(const Task *task, const Vocabulary *vocabulary, CountLayout layout,
                    TimestampTz since)
{
    const Settings *settings = task->settings;
    const EventLog *log = task->log;
    const int *words = vocabulary_words(vocabulary, log);
    Counts *counts = palloc0(sizeof(Counts));

    counts->task = task;
    counts->layout = layout;
    counts->series = series_count(vocabulary);
    counts->spans = layout == COUNTS_BY_PERIOD ? settings->periods : settings->span_count;
    counts->kinds = budget_array(KindSeries, log->kind_count, "kinds of event");
    for (int i = 0; i < log->kind_count; i++)
        counts->kinds[i] = series_of(vocabulary, &log->kinds[i], words[i]);
    for (int span = 0; span < counts->spans; span++)
        counts->backs[span].lag = layout == COUNTS_BY_PERIOD
                                      ? (span + 1) * primary_horizon(settings)
                                      : settings->spans[span];
    counts->recency_unit = 120 / (float)primary_horizon(settings);
    counts->longest_recency =
        magnitude((float)counts->backs[counts->spans - 1].lag * counts->recency_unit);

    counts->table_size = (Size)(latest_row(counts->spans) + 1) * counts->series;
    counts->tables =
        budget_array(double, counts->table_size *(log->scopes->count + 1), "counts of each scope");
    for (int scope = 0; scope <= log->scopes->count; scope++)
        table_clear(counts, table_of(counts, scope), counts->series);
    if (counts_machine(settings, layout)) {
        counts->machine = palloc(MAX_MACHINE_CELLS * sizeof(double));
        table_clear(counts, counts->machine, MACHINE_SERIES);
    }
    fill_tables(counts, since);
    counts->now = since;
    return counts;
}

int64 closeness_reach(const Settings *settings)
{
    return settings->spans[short_span(settings)] + primary_horizon(settings) / 2 + 1;
}

int64 counts_reach(const Settings *settings, CountLayout layout)
{
    int64 horizon = primary_horizon(settings);
    int64 longest = layout == COUNTS_BY_PERIOD ? settings->periods * horizon
                                               : settings->spans[settings->span_count - 1];

    /* Closeness looks half a horizon behind a row, and an incident's onset a gap. */
    return longest + Max(horizon / 2, settings->gap) + 1;
}

static pg_attribute_always_inline float *put_magnitudes(float *restrict inputs,
                                                        const double *restrict sums, int count)
{
    for (int i = 0; i < count; i++)
        inputs[i] = magnitude((float)sums[i]);
    return inputs + count;
}

/* Highest for a row at this moment, and 0 for none within the longest span. */
static pg_attribute_always_inline float *put_recency(const Counts *counts, float *restrict inputs,
                                                     const double *restrict latest, int count,
                                                     TimestampTz ts)
{
    float per_unit = counts->recency_unit, longest = counts->longest_recency;

    /* In one loop, the product would be fused with the sum, and round differently by processor. */
    for (int i = 0; i < count; i++)
        inputs[i] = (float)((double)ts - latest[i]) * per_unit;
    for (int i = 0; i < count; i++) {
        float recency = longest - magnitude(inputs[i]);
        inputs[i] = recency > 0 ? recency : 0;
    }
    return inputs + count;
}

static void put_calendar(float *inputs, TimestampTz ts)
{
    const int64 week = 7 * USECS_PER_DAY;
    /* Timestamps count from a Saturday; the week here starts on Monday, in UTC. */
    int64 in_week = (ts % week + week + 5 * USECS_PER_DAY) % week;
    int64 day = in_week / USECS_PER_DAY;
    float of_day = (float)(in_week % USECS_PER_DAY) / (float)USECS_PER_DAY;

    inputs[HOUR_OF_DAY] = 24 * of_day;
    inputs[DAY_OF_WEEK] = (float)day;
    inputs[DAY_SINE] = sinf(2 * (float)M_PI * of_day);
    inputs[DAY_COSINE] = cosf(2 * (float)M_PI * of_day);
}

static pg_attribute_always_inline void put_by_span(const Counts *counts, const double *table,
                                                   const double *machine, TimestampTz ts,
                                                   float *inputs)
{
    int sums = latest_row(counts->spans) * counts->series;

    inputs = put_magnitudes(inputs, table, sums);
    inputs = put_recency(counts, inputs, table + sums, counts->series, ts);
    if (counts->machine != NULL) {
        inputs = put_magnitudes(inputs, machine, counts->spans * MACHINE_SERIES);
        inputs =
            put_recency(counts, inputs, machine + (Size)latest_row(counts->spans) * MACHINE_SERIES,
                        MACHINE_SERIES, ts);
    }
    put_calendar(inputs, ts);
}

static void put_by_period(const Counts *counts, const double *table, TimestampTz ts, float *inputs)
{
    int sums = counts->spans * counts->series;

    put_magnitudes(inputs, table, counts->series);
    for (int i = counts->series; i < sums; i++)
        inputs[i] = magnitude((float)(table[i] - table[i - counts->series]));
    put_recency(counts, inputs + sums,
                table + (Size)latest_row(counts->spans) * counts->series + SERIES_FAILURES, 1, ts);
}

VECTOR_KERNEL(put_inputs,
              (const Counts *counts, const double *table, const double *machine, TimestampTz ts,
               float *inputs),
              counts, table, machine, ts, inputs)
{
    if (counts->layout == COUNTS_BY_SPAN)
        put_by_span(counts, table, machine, ts, inputs);
    else
        put_by_period(counts, table, ts, inputs);
}

void table_inputs(const Counts *counts, const double *table, const double *machine, TimestampTz ts,
                  float *inputs)
{
    put_inputs(counts, table, machine, ts, inputs);
}

VECTOR_KERNEL(advance_edges, (Counts * counts, TimestampTz ts), counts, ts)
{
    advance(counts, &counts->front, 0, counts->spans, true, ts);
    for (int span = 0; span < counts->spans; span++)
        advance(counts, &counts->backs[span], span, span + 1, false,
                time_before(ts, counts->backs[span].lag));
    counts->now = ts;
}

void counts_inputs(Counts *counts, int scope, TimestampTz ts, float *inputs)
{
    if (ts != counts->now)
        advance_edges(counts, ts);
    put_inputs(counts, table_of(counts, scope), counts->machine, ts, inputs);
}

float recent_failure_score(const Settings *settings, const Vocabulary *vocabulary,
                           const float *inputs)
{
    return inputs[latest_row(settings->span_count) * series_count(vocabulary) + SERIES_FAILURES];
}

float event_count_score(const Settings *settings, const Vocabulary *vocabulary, const float *inputs)
{
    return inputs[short_span(settings) * series_count(vocabulary) + SERIES_EVENTS];
}
