/*
 * Each scope has a table with a column for each series (all events, one severity, one kind) and a
 * row for each measure. One cursor adds events as time passes; for each span, another follows it
 * and takes them out again. Every sum is a whole number, so a feature depends on the rows within
 * its span alone, exactly.
 */
#include "postgres.h"

#include <math.h>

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

enum {
    HOUR_OF_DAY,
    DAY_OF_WEEK,
    DAY_SINE,
    DAY_COSINE,
    CALENDAR_INPUTS,
};

#define MAX_SERIES_OF_KIND 5

typedef struct KindSeries {
    bool is_sign;
    int count;
    int series[MAX_SERIES_OF_KIND]; /* SERIES_EVENTS, then the kind's own, then any others */
} KindSeries;

/* Where the adding has got to, or the taking out for one span. */
typedef struct Edge {
    int64 lag;
    EventCursor cursor;
    int incident;
    Closeness *closeness; /* only where closeness is added or taken out */
} Edge;

struct Counts {
    const Task *task;
    CountLayout layout;
    int series;
    int spans;
    KindSeries *kinds;
    Edge front;
    Edge backs[MAX_SPANS];
    Size table_size;
    double *tables; /* one for each scope, then the machine's */
};

/* A table's rows: a count for each span, the closeness sums, and the time of the latest row. */
#define closeness_row(spans) (spans)
#define latest_row(spans) ((spans) + CLOSENESS_MEASURES)

static int series_count(const Vocabulary *vocabulary)
{
    return SERIES_FIRST_WORD + vocabulary->words->count;
}

/* The span that closeness and the rule "too many events" look back over. */
static int short_span(const Settings *settings)
{
    return Min(1, settings->span_count - 1);
}

int counts_width(const Settings *settings, const Vocabulary *vocabulary, CountLayout layout)
{
    if (layout == COUNTS_BY_PERIOD)
        return settings->periods * series_count(vocabulary) + 1;
    return (latest_row(settings->span_count) + 1) * series_count(vocabulary) +
           (settings->per != LEVEL_MACHINE ? (settings->span_count + 1) * MACHINE_SERIES : 0) +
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
    KindSeries of = {
        word >= 0 && word < vocabulary->signs, 2, {SERIES_EVENTS, SERIES_FIRST_WORD + word}};

    if (of.is_sign)
        of.series[of.count++] = SERIES_SIGNS;
    if (kind->is_failure)
        of.series[of.count++] = SERIES_FAILURES;
    if (kind->severity >= SEVERITY_WARNING)
        of.series[of.count++] = SERIES_WARNINGS + (int)kind->severity - SEVERITY_WARNING;
    return of;
}

Counts *counts_open(const Task *task, const Vocabulary *vocabulary, CountLayout layout,
                    TimestampTz since)
{
    const Settings *settings = task->settings;
    const EventLog *log = task->log;
    int64 horizon = primary_horizon(settings);
    const int *words = vocabulary_words(vocabulary, log);
    Counts *counts = palloc0(sizeof(Counts));

    counts->task = task;
    counts->layout = layout;
    counts->series = series_count(vocabulary);
    counts->spans = layout == COUNTS_BY_PERIOD ? settings->periods : settings->span_count;
    counts->kinds = budget_array(KindSeries, log->kind_count, "kinds of event");
    for (int i = 0; i < log->kind_count; i++)
        counts->kinds[i] = series_of(vocabulary, &log->kinds[i], words[i]);

    counts->table_size = (Size)(latest_row(counts->spans) + 1) * counts->series;
    counts->tables =
        budget_array(double, counts->table_size *(log->scopes->count + 1), "counts of each scope");
    for (int scope = 0; scope <= log->scopes->count; scope++)
        for (int series = 0; series < counts->series; series++)
            counts->tables[(scope + 1) * counts->table_size - 1 - series] = -INFINITY;

    for (int span = 0; span < counts->spans; span++)
        counts->backs[span].lag =
            layout == COUNTS_BY_PERIOD ? (span + 1) * horizon : settings->spans[span];
    TimestampTz start = time_before(since, counts->backs[counts->spans - 1].lag + horizon);
    for (int span = -1; span < counts->spans; span++) {
        Edge *edge = span < 0 ? &counts->front : &counts->backs[span];
        edge->cursor = event_cursor(log->store, start);
        edge->incident = incidents_before(&task->incidents, start);
        if (layout == COUNTS_BY_SPAN && (span < 0 || span == short_span(settings)))
            edge->closeness = closeness_open(log, counts->series, horizon);
    }
    return counts;
}

static inline double *table_of(const Counts *counts, int scope)
{
    return counts->tables + scope * counts->table_size;
}

/* "span" is -1 to add to every span, or the span to take out of. */
static inline void tally(const Counts *counts, double *table, int series, int span, TimestampTz ts,
                         double amount)
{
    if (span >= 0) {
        table[span * counts->series + series] -= amount;
        return;
    }
    for (int each = 0; each < counts->spans; each++)
        table[each * counts->series + series] += amount;
    table[latest_row(counts->spans) * counts->series + series] = (double)ts;
}

static inline void tally_closeness(const Counts *counts, Edge *edge, const Event *event, int sign)
{
    double *sums = table_of(counts, counts->task->log->scope_of[event->location]) +
                   (Size)closeness_row(counts->spans) * counts->series;
    const KindSeries *kind = &counts->kinds[event->kind];
    int own = kind->series[1];
    int measures[CLOSENESS_MEASURES];

    closeness_measure(edge->closeness, event, own, measures);
    for (int i = 0; i < CLOSENESS_MEASURES; i++) {
        sums[i * counts->series + SERIES_EVENTS] += sign * measures[i];
        sums[i * counts->series + own] += sign * measures[i];
        sums[i * counts->series + SERIES_SIGNS] += kind->is_sign ? sign * measures[i] : 0;
    }
}

static inline void advance(const Counts *counts, Edge *edge, int span, TimestampTz until)
{
    const Task *task = counts->task;
    double *machine =
        task->settings->per != LEVEL_MACHINE ? table_of(counts, task->log->scopes->count) : NULL;
    const Event *event;

    while ((event = event_take(&edge->cursor, until)) != NULL) {
        if (event->count == 0)
            continue;
        const KindSeries *kind = &counts->kinds[event->kind];
        double *table = table_of(counts, task->log->scope_of[event->location]);
        for (int i = 0; i < kind->count; i++) {
            tally(counts, table, kind->series[i], span, event->ts, event->count);
            if (machine != NULL && kind->series[i] < MACHINE_SERIES)
                tally(counts, machine, kind->series[i], span, event->ts, event->count);
        }
        if (edge->closeness != NULL)
            tally_closeness(counts, edge, event, span < 0 ? 1 : -1);
    }
    for (; edge->incident < task->incidents.count && onset_of(task, edge->incident) <= until;
         edge->incident++) {
        const Incident *incident = &task->incidents.items[edge->incident];
        tally(counts, table_of(counts, incident->scope), SERIES_INCIDENTS, span, incident->first.ts,
              1);
        if (machine != NULL)
            tally(counts, machine, SERIES_INCIDENTS, span, incident->first.ts, 1);
    }
}

/* Log2(1 + x), exact at powers of two and linear between: the same on every machine, and quick. */
static inline float magnitude(float x)
{
    union {
        float value;
        int32 bits;
    } number = {1 + x}, one = {1};

    return (float)(number.bits - one.bits) * 0x1p-23F;
}

static inline float *put_magnitudes(float *restrict inputs, const double *restrict sums, int count)
{
    for (int i = 0; i < count; i++)
        inputs[i] = magnitude((float)sums[i]);
    return inputs + count;
}

/* Highest for a row at this moment, and 0 for none within the longest span. */
static inline float *put_recency(const Counts *counts, float *restrict inputs,
                                 const double *restrict latest, int count, TimestampTz ts)
{
    float per_unit = 120 / (float)primary_horizon(counts->task->settings);
    float longest = magnitude((float)counts->backs[counts->spans - 1].lag * per_unit);

    for (int i = 0; i < count; i++) {
        float recency = longest - magnitude((float)((double)ts - latest[i]) * per_unit);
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

static void put_by_span(const Counts *counts, const double *table, TimestampTz ts, float *inputs)
{
    int sums = latest_row(counts->spans) * counts->series;

    inputs = put_magnitudes(inputs, table, sums);
    inputs = put_recency(counts, inputs, table + sums, counts->series, ts);
    if (counts->task->settings->per != LEVEL_MACHINE) {
        const double *machine = table_of(counts, counts->task->log->scopes->count);
        for (int span = 0; span < counts->spans; span++)
            inputs = put_magnitudes(inputs, machine + (Size)span * counts->series, MACHINE_SERIES);
        inputs = put_recency(counts, inputs, machine + sums, MACHINE_SERIES, ts);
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

void counts_inputs(Counts *counts, int scope, TimestampTz ts, float *inputs)
{
    advance(counts, &counts->front, -1, ts);
    for (int span = 0; span < counts->spans; span++)
        advance(counts, &counts->backs[span], span, time_before(ts, counts->backs[span].lag));
    if (counts->layout == COUNTS_BY_SPAN)
        put_by_span(counts, table_of(counts, scope), ts, inputs);
    else
        put_by_period(counts, table_of(counts, scope), ts, inputs);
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
