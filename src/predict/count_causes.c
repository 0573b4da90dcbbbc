/* A scope's table of counts is a sum over classes of rows, so any class can be left out of it. */
#include "postgres.h"

#include <math.h>

#include "predict/causes.h"
#include "predict/count_tables.h"

#define WHAT "the causes of a risk"

typedef struct Sorter {
    const Counts *counts;
    Causes *scopes;
    int *wanted;   /* by scope: its position in "scopes", from 1, or 0 */
    int *class_of; /* by kind; the kinds of a class have the same series */
    int classes;
    int *positions; /* wanted scopes x classes: of a cause, from 1, or 0 */
} Sorter;

/* The two scopes with the latest rows in a series. */
typedef struct Leaders {
    int scope;
    double first;
    double second;
} Leaders;

static Sorter sorter_of(const Counts *counts, Causes *scopes, int count)
{
    const EventLog *log = counts->task->log;
    Dictionary *classes = dictionary_create(WHAT);
    Sorter sorter = {.counts = counts,
                     .scopes = scopes,
                     .wanted = budget_array(int, log->scopes->count + 1, WHAT),
                     .class_of = budget_array(int, log->kind_count, WHAT)};
    bool is_new;

    for (int i = 0; i < count; i++)
        sorter.wanted[scopes[i].moment.scope] = i + 1;
    for (int i = 0; i < log->kind_count; i++)
        sorter.class_of[i] = dictionary_add_pair(
            classes, counts->kinds[i].own,
            2 * (int)log->kinds[i].severity + log->kinds[i].is_failure, &is_new);
    sorter.classes = classes->count;
    sorter.positions = budget_array(int, (Size)count * classes->count, WHAT);
    return sorter;
}

/* NULL if the row's scope is not wanted. */
static inline Cause *cause_of(const Sorter *sorter, const Event *row)
{
    int wanted = sorter->wanted[sorter->counts->task->log->scope_of[row->location]] - 1;

    if (wanted < 0 || row->count == 0)
        return NULL;

    Causes *causes = &sorter->scopes[wanted];
    int *position =
        &sorter->positions[(Size)wanted * sorter->classes + sorter->class_of[row->kind]];
    if (*position == 0) {
        cause_add(causes, CAUSE_ROWS, 0);
        *position = causes->count;
    }
    return &causes->items[*position - 1];
}

/* Counts each row under the shortest span that holds it. */
static void sort_rows(const Sorter *sorter, const int *mined, TimestampTz ts)
{
    const Counts *counts = sorter->counts;
    const Task *task = counts->task;
    TimestampTz since = span_start(counts, counts->spans - 1, ts);
    EventCursor cursor = event_cursor(task->log->store, since);
    int incident = incidents_before(&task->incidents, since);
    Closeness *closeness = NULL;

    for (int span = counts->spans - 1; span >= 0; span--) {
        TimestampTz last = span_start(counts, span - 1, ts) - 1;

        if (counts->backs[span].has_closeness)
            closeness = closeness_from(counts, span_start(counts, span, ts));
        for (const Event *row; (row = event_take(&cursor, last)) != NULL;) {
            Cause *cause = cause_of(sorter, row);
            Measures measures = {0};

            if (closeness != NULL && row->count > 0)
                measures = closeness_measure(closeness, row, counts->kinds[row->kind].own);
            if (cause == NULL)
                continue;
            cause_take_row(cause, row, mined);
            cause->events[span] += row->count;
            for (int i = 0; closeness != NULL && i < CLOSENESS_MEASURES; i++)
                cause->closeness[i] += measures.of[i];
        }
        for (; incident < task->incidents.count && onset_of(task, incident) <= last; incident++) {
            Cause *cause = cause_of(sorter, &task->incidents.items[incident].first);

            if (cause != NULL) {
                cause->incidents[span]++;
                cause->latest_onset = onset_of(task, incident);
            }
        }
    }
}

static Leaders leaders_in(const Counts *counts, int series)
{
    Leaders leaders = {-1, -INFINITY, -INFINITY};

    for (int scope = 0; scope < counts->task->log->scopes->count; scope++) {
        double latest =
            table_of(counts, scope)[latest_row(counts->spans) * counts->series + series];

        if (latest > leaders.first)
            leaders = (Leaders){scope, latest, leaders.first};
        else
            leaders.second = Max(leaders.second, latest);
    }
    return leaders;
}

static TimestampTz latest_outside(const Leaders *leaders, int scope)
{
    double latest = scope == leaders->scope ? leaders->second : leaders->first;

    return isinf(latest) ? DT_NOBEGIN : (TimestampTz)latest;
}

static void add_elsewhere(const Counts *counts, const Leaders *leaders, const int *mined,
                          Causes *causes)
{
    const Incidents *incidents = &counts->task->incidents;
    int scope = causes->moment.scope;
    const double *own = table_of(counts, scope);

    causes->latest_elsewhere = latest_outside(&leaders[SERIES_EVENTS], scope);
    if (latest_outside(&leaders[SERIES_FAILURES], scope) == DT_NOBEGIN)
        return;

    Cause *cause = cause_add(causes, CAUSE_FAILURES_ELSEWHERE, 0);
    int first = incidents->count;
    int oldest =
        incidents_before(incidents, span_start(counts, counts->spans - 1, causes->moment.ts));
    for (int found = 0; first > oldest && found < RECENT_ROWS;)
        found += incidents->items[--first].scope != scope;
    for (const Incident *item = incidents->items + first; first < incidents->count; first++, item++)
        if (item->scope != scope)
            cause_take_row(cause, &item->first, mined);

    cause->latest = latest_outside(&leaders[SERIES_FAILURES], scope);
    cause->latest_onset = latest_outside(&leaders[SERIES_INCIDENTS], scope);
    for (int span = 0; span < counts->spans; span++) {
        const double *all = counts->machine + (Size)span * MACHINE_SERIES;
        const double *here = own + (Size)span * counts->series;

        cause->events[span] = all[SERIES_FAILURES] - here[SERIES_FAILURES];
        cause->incidents[span] = all[SERIES_INCIDENTS] - here[SERIES_INCIDENTS];
    }
}

void count_causes_find(const Counts *counts, const int *mined, Causes *scopes, int count)
{
    Sorter sorter = sorter_of(counts, scopes, count);
    Leaders leaders[MACHINE_SERIES];

    sort_rows(&sorter, mined, scopes[0].moment.ts);
    for (int series = 0; series < MACHINE_SERIES; series++)
        leaders[series] = leaders_in(counts, series);
    for (Causes *causes = scopes; causes < scopes + count; causes++) {
        for (Cause *cause = causes->items; cause < causes->items + causes->count; cause++)
            for (int span = 1; span < counts->spans; span++) {
                cause->events[span] += cause->events[span - 1];
                cause->incidents[span] += cause->incidents[span - 1];
            }
        if (counts->machine != NULL)
            add_elsewhere(counts, leaders, mined, causes);
    }
}

static inline void add_column(const Counts *counts, double *column, int width, const double *sums,
                              TimestampTz latest)
{
    double *last = column + (Size)latest_row(counts->spans) * width;

    for (int span = 0; span < counts->spans; span++)
        column[(Size)span * width] += sums[span];
    if (latest != DT_NOBEGIN)
        *last = Max(*last, (double)latest);
}

static void add_rows(const Counts *counts, const Cause *cause, double *table)
{
    const KindSeries *kind = &counts->kinds[cause_row(cause, 0)->kind];

    for (int series = 0; series < POOLED_SERIES; series++)
        if (kind->pooled[series])
            add_column(counts, table + series, counts->series, cause->events, cause->latest);
    add_column(counts, table + kind->own, counts->series, cause->events, cause->latest);
    add_column(counts, table + SERIES_INCIDENTS, counts->series, cause->incidents,
               cause->latest_onset);
    for (int i = 0; i < CLOSENESS_MEASURES; i++)
        add_closeness(counts, table, kind, i, cause->closeness[i]);
}

/* "table" is what remains of the scope's own. */
static void machine_without(const Counts *counts, const Causes *causes, const double *table,
                            double *machine)
{
    const double *own = table_of(counts, causes->moment.scope);
    double others[MAX_SPANS];

    for (int row = 0; row <= latest_row(counts->spans); row++)
        memcpy(machine + (Size)row * MACHINE_SERIES, table + (Size)row * counts->series,
               MACHINE_SERIES * sizeof(double));
    for (Size span = 0; span < (Size)counts->spans; span++)
        others[span] = counts->machine[span * MACHINE_SERIES + SERIES_EVENTS] -
                       own[span * counts->series + SERIES_EVENTS];
    for (const Cause *cause = causes->items; cause < causes->items + causes->count; cause++) {
        if (cause->type != CAUSE_FAILURES_ELSEWHERE)
            continue;
        for (int span = 0; cause->is_left_out && span < counts->spans; span++)
            others[span] -= cause->events[span];
        if (cause->is_left_out)
            break;
        add_column(counts, machine + SERIES_FAILURES, MACHINE_SERIES, cause->events, cause->latest);
        add_column(counts, machine + SERIES_INCIDENTS, MACHINE_SERIES, cause->incidents,
                   cause->latest_onset);
    }
    add_column(counts, machine + SERIES_EVENTS, MACHINE_SERIES, others, causes->latest_elsewhere);
}

void count_causes_inputs(const Counts *counts, const Causes *causes, float *inputs)
{
    double *table = palloc(counts->table_size * sizeof(double));
    double machine[MAX_MACHINE_CELLS];

    table_clear(counts, table, counts->series);
    for (const Cause *cause = causes->items; cause < causes->items + causes->count; cause++)
        if (cause->type == CAUSE_ROWS && !cause->is_left_out)
            add_rows(counts, cause, table);
    if (counts->machine != NULL)
        machine_without(counts, causes, table, machine);
    table_inputs(counts, table, machine, causes->moment.ts, inputs);
    pfree(table);
}
