/* rasfp.reliability: incidents over the time watched, by scope, kind and period. */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/memory.h"
#include "base/rows.h"
#include "events/coverage.h"
#include "events/events_sql.h"
#include "events/incidents.h"
#include "events/mined_kinds.h"
#include "learn/distributions.h"

#define MAX_CELLS 1e7
#define REMEMBERED_COUNTS 64

typedef enum Grouping {
    BY_NOTHING,
    BY_CATEGORY,
    BY_TEMPLATE,
} Grouping;

static const char *const GROUPINGS[] = {"none", "category", "template", NULL};
static const char *const UNITS[] = {"hour", "day", "week", "month", "quarter", "year", NULL};
static const Interval UNIT_LENGTHS[] = {
    {.time = USECS_PER_HOUR}, {.day = 1}, {.day = 7}, {.month = 1}, {.month = 3}, {.month = 12}};

typedef struct Failure {
    int scope;
    Span kind;
    TimestampTz onset;
} Failure;

typedef struct Table {
    Rows *rows;
    const EventLog *log;
    TimestampTz *edges; /* of the periods */
    int64 periods;
    double intervals[REMEMBERED_COUNTS][2];
} Table;

static void cut_periods(Table *table, Period whole, int unit)
{
    int64 capacity = 0;
    /* Calendar arithmetic on a timestamp without zone is in UTC. */
    Datum edge = unit < 0 ? 0
                          : DirectFunctionCall2(timestamp_trunc, CStringGetTextDatum(UNITS[unit]),
                                                TimestampGetDatum(whole.since));

    budget_reserve(table->edges, capacity, 2, "periods");
    table->edges[0] = whole.since;
    do {
        if ((double)++table->periods * table->log->scopes->count > MAX_CELLS)
            refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
                   errmsg("scopes times periods exceed the limit of %.0f", MAX_CELLS),
                   errhint("Use a coarser per or every, or set since and until."));
        edge = unit < 0 ? TimestampGetDatum(whole.until)
                        : DirectFunctionCall2(timestamp_pl_interval, edge,
                                              PointerGetDatum(&UNIT_LENGTHS[unit]));
        budget_reserve(table->edges, capacity, table->periods + 1, "periods");
        table->edges[table->periods] = Min(DatumGetTimestamp(edge), whole.until);
    } while (table->edges[table->periods] < whole.until);
}

static int compare_failures(const void *left, const void *right, void *unused)
{
    const Failure *a = left;
    const Failure *b = right;
    int order = a->scope != b->scope ? a->scope - b->scope : span_compare(a->kind, b->kind);

    return order != 0 ? order : (a->onset > b->onset) - (a->onset < b->onset);
}

static Failure *list_failures(const EventLog *log, const Incident *incidents, int count,
                              Grouping grouping)
{
    Failure *failures = budget_array(Failure, count, "incidents");
    MinedKinds mined =
        mined_kinds(log, mine_log(log, grouping == BY_TEMPLATE ? DT_NOEND : DT_NOBEGIN));

    for (int i = 0; i < count; i++) {
        int kind = incidents[i].first.kind;
        failures[i] = (Failure){incidents[i].scope,
                                grouping == BY_TEMPLATE   ? mined.names->words[mined.of_kind[kind]]
                                : grouping == BY_CATEGORY ? log->kinds[kind].pair
                                                          : span_of(""),
                                incidents[i].first.ts};
    }
    qsort_interruptible(failures, count, sizeof(Failure), compare_failures, NULL);
    return failures;
}

static void put_time_between(Rows *rows, double watched, double count)
{
    bool is_finite = count > 0 && watched / count < (double)PG_INT64_MAX;

    put_duration(rows,
                 is_finite ? (int64)(watched / count / USECS_PER_SEC + 0.5) * USECS_PER_SEC : -1);
}

static void put_rates(Table *table, int count, double watched)
{
    double own[2] = {0};
    double *interval = count < REMEMBERED_COUNTS ? table->intervals[count] : own;
    double days = watched / USECS_PER_DAY;

    if (interval[1] == 0)
        poisson_interval(count, &interval[0], &interval[1]);
    put_int(table->rows, count);
    put_double(table->rows, watched / USECS_PER_HOUR);
    put_time_between(table->rows, watched, count);
    put_time_between(table->rows, watched, interval[1]);
    put_time_between(table->rows, watched, interval[0]);
    put_double(table->rows, count / days);
    put_double(table->rows, interval[0] / days);
    put_double(table->rows, interval[1] / days);
}

static int64 period_of(const Table *table, TimestampTz ts)
{
    int64 low = 0;

    for (int64 high = table->periods; high - low > 1;) {
        int64 middle = low + (high - low) / 2;
        *(table->edges[middle] <= ts ? &low : &high) = middle;
    }
    return low;
}

/* The failures are those of one scope and kind. "kind" is NULL for all kinds. */
static void put_periods(Table *table, int scope, const char *kind, const Failure *next,
                        const Failure *end)
{
    Span name = table->log->scopes->words[scope];

    for (int64 i = 0; i < table->periods && (kind == NULL || next < end); i++) {
        if (kind != NULL)
            i = period_of(table, next->onset);

        Period period = {table->edges[i], table->edges[i + 1]};
        double watched = watched_time(table->log->maintenance, name, period);
        int count = 0;

        for (; next < end && next->onset < period.until; next++)
            count++;
        if (watched <= 0)
            continue;
        put_span(table->rows, name);
        put_text(table->rows, kind);
        put_time(table->rows, period.since);
        put_time(table->rows, period.until);
        put_rates(table, count, watched);
        put_datum(table->rows, count > 0 ? TimestampTzGetDatum(next[-1].onset) : 0, count == 0);
    }
}

static void put_scopes(Table *table, Grouping grouping, const Failure *next, const Failure *end)
{
    for (int scope = 0; scope < table->log->scopes->count; scope++) {
        if (grouping == BY_NOTHING && (next == end || next->scope != scope))
            put_periods(table, scope, NULL, next, next);
        while (next < end && next->scope == scope) {
            const Failure *first = next;
            while (next < end && next->scope == scope && span_equal(next->kind, first->kind))
                next++;
            put_periods(table, scope,
                        grouping == BY_NOTHING ? NULL
                                               : pnstrdup(first->kind.data, first->kind.length),
                        first, next);
        }
    }
}

PG_FUNCTION_INFO_V1(rasfp_reliability);
Datum rasfp_reliability(PG_FUNCTION_ARGS)
{
    enum {
        EVENTS,
        PER,
        BY_KIND,
        EVERY,
        GAP,
        SINCE,
        UNTIL,
        FAILURE_KIND
    };
    Table table = {.rows = rows_begin(fcinfo)};
    MemoryContext job = job_begin();
    EventSource source = event_source_arguments(fcinfo, EVENTS, PER);
    Grouping grouping = choice_of(text_argument(fcinfo, BY_KIND, "by_kind"), GROUPINGS, "by_kind");
    int unit = PG_ARGISNULL(EVERY)
                   ? -1
                   : choice_of(text_argument(fcinfo, EVERY, "every"), UNITS, "period");
    int64 gap = duration_argument(fcinfo, GAP, "gap", 1);
    Period period = period_arguments(fcinfo, SINCE);

    failure_arguments(fcinfo, FAILURE_KIND, &source);
    source.period.until = period.until;
    /* Messages take most of a read, and only a kind needs them. */
    if (grouping == BY_NOTHING && PG_ARGISNULL(FAILURE_KIND))
        source.ignored_columns |= 1 << EVENT_MESSAGE;
    EventLog *log = event_log_read(&source);
    Incidents incidents = incidents_find(log, gap);

    table.log = log;
    period = period_overlap(period, log_coverage(&source, log));
    if (period.since < period.until) {
        int first = incidents_before(&incidents, period.since);
        int count = incidents_before(&incidents, period.until) - first;
        const Failure *failures = list_failures(log, incidents.items + first, count, grouping);
        cut_periods(&table, period, unit);
        put_scopes(&table, grouping, failures, failures + count);
    }
    event_log_close(log);
    job_end(job);
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(rasfp_binomial_tail);
Datum rasfp_binomial_tail(PG_FUNCTION_ARGS)
{
    double tail = binomial_tail(PG_GETARG_FLOAT8(0), PG_GETARG_FLOAT8(1), PG_GETARG_FLOAT8(2));

    if (isnan(tail))
        PG_RETURN_NULL();
    PG_RETURN_FLOAT8(tail);
}
