/* Time series for dashboards: their buckets, counts of events, and the text of annotations. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/memory.h"
#include "base/rows.h"
#include "events/events_sql.h"
#include "report/markup.h"

#define MAX_BUCKETS 100000
#define USUAL_BUCKETS 200
#define MAX_TOP 100
#define WHAT "series"

/* Every series function starts its own arguments with these, in this order. */
enum {
    SERIES_SINCE,
    SERIES_UNTIL,
    SERIES_EVERY,
    SERIES_TOP,
    SERIES_ARGUMENTS
};

typedef struct Frame {
    Period period;
    int64 step;
    int top;
} Frame;

/* The levels of a location follow these. */
typedef enum Split {
    BY_SEVERITY,
    BY_CATEGORY,
    BY_KIND,
    BY_LEVEL,
} Split;

static const char *const SPLITS[] = {"severity", "category", "kind", "machine",  "rack",
                                     "midplane", "board",    "node", "location", NULL};

typedef struct Metrics {
    Dictionary *names;
    int *of_key; /* by an event's location or kind */
    bool is_by_location;
    double *totals;
} Metrics;

static Frame frame_arguments(FunctionCallInfo fcinfo, int first)
{
    Frame frame = {.period = period_arguments(fcinfo, first + SERIES_SINCE),
                   .top = DatumGetInt32(required_argument(fcinfo, first + SERIES_TOP, "top"))};

    if (TIMESTAMP_NOT_FINITE(frame.period.since) || TIMESTAMP_NOT_FINITE(frame.period.until))
        refuse_value(errmsg("a series needs a finite since and until"));
    if (frame.top < 1 || frame.top > MAX_TOP)
        refuse_value(errmsg("top must be from 1 to %d, not %d", MAX_TOP, frame.top));

    double length = period_length(frame.period);
    frame.step = PG_ARGISNULL(first + SERIES_EVERY)
                     ? Max((int64)(length / USUAL_BUCKETS / USECS_PER_SEC), 1) * USECS_PER_SEC
                     : duration_argument(fcinfo, first + SERIES_EVERY, "every", 1000);
    if (length / (double)frame.step > MAX_BUCKETS)
        refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
               errmsg("every (%s) gives %.0f buckets, but the limit is %d",
                      duration_text(frame.step), length / (double)frame.step, MAX_BUCKETS));
    if (bucket_start(frame.period.since, frame.step) < MIN_TIMESTAMP)
        refuse(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE, errmsg("the first bucket is out of range"));
    return frame;
}

PG_FUNCTION_INFO_V1(rasfp_series_step);
Datum rasfp_series_step(PG_FUNCTION_ARGS)
{
    return duration_datum(frame_arguments(fcinfo, 0).step);
}

static Span metric_name(const EventLog *log, int split, int key)
{
    Span name;

    if (split == BY_LEVEL + LEVEL_MACHINE)
        return span_of("events");
    if (split >= BY_LEVEL)
        name = log->scopes->words[log->scope_of[key]];
    else if (split != BY_SEVERITY)
        name = split == BY_KIND ? log->kinds[key].name : log->kinds[key].pair;
    else
        name = span_of(log->kinds[key].severity == SEVERITY_UNKNOWN
                           ? ""
                           : SEVERITY_NAMES[log->kinds[key].severity]);
    return name.length > 0 ? name : span_of("(none)");
}

static int metric_of(const Metrics *metrics, const Event *event)
{
    return metrics->of_key[metrics->is_by_location ? event->location : event->kind];
}

static Metrics find_metrics(const EventLog *log, int split)
{
    int keys = split >= BY_LEVEL ? log->locations->count : log->kind_count;
    Metrics metrics = {dictionary_create(WHAT), budget_array(int, keys, WHAT), split >= BY_LEVEL,
                       budget_array(double, keys, WHAT)};
    EventCursor cursor = event_cursor(log->store, DT_NOBEGIN);

    for (int key = 0; key < keys; key++)
        metrics.of_key[key] = dictionary_add(metrics.names, metric_name(log, split, key));
    for (const Event *event; (event = event_take(&cursor, DT_NOEND)) != NULL;)
        metrics.totals[metric_of(&metrics, event)] += event->count;
    return metrics;
}

static int compare_metrics(const void *left, const void *right, void *state)
{
    const Metrics *metrics = state;
    int a = *(const int *)left;
    int b = *(const int *)right;

    if (metrics->totals[a] != metrics->totals[b])
        return metrics->totals[a] > metrics->totals[b] ? -1 : 1;
    return span_compare(metrics->names->words[a], metrics->names->words[b]);
}

/* The largest metrics get a series each, and the rest share the last. */
static void put_counts(Rows *rows, const EventLog *log, Metrics *metrics, Frame frame)
{
    int count = metrics->names->count;
    int *order = dictionary_order(metrics->names);
    int *series_of = budget_array(int, count, WHAT);
    EventCursor cursor = event_cursor(log->store, DT_NOBEGIN);

    qsort_interruptible(order, count, sizeof(int), compare_metrics, metrics);
    for (int rank = 0; rank < count; rank++)
        series_of[order[rank]] = Min(rank, frame.top);
    for (TimestampTz start = bucket_start(frame.period.since, frame.step);
         start < frame.period.until; start = time_after(start, frame.step)) {
        int64 counts[MAX_TOP + 1] = {0};
        TimestampTz last = time_after(start, frame.step) - 1;

        CHECK_FOR_INTERRUPTS();
        for (const Event *event; (event = event_take(&cursor, last)) != NULL;)
            counts[series_of[metric_of(metrics, event)]] += event->count;
        for (int series = 0; series < Min(count, frame.top + 1); series++) {
            put_time(rows, start);
            put_span(rows, series < frame.top ? metrics->names->words[order[series]]
                                              : span_of("(others)"));
            put_bigint(rows, counts[series]);
        }
    }
}

PG_FUNCTION_INFO_V1(rasfp_event_series);
Datum rasfp_event_series(PG_FUNCTION_ARGS)
{
    enum {
        EVENTS,
        FRAME,
        BY = FRAME + SERIES_ARGUMENTS
    };
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    Frame frame = frame_arguments(fcinfo, FRAME);
    int split = choice_of(text_argument(fcinfo, BY, "by"), SPLITS, "by");
    EventSource source = {.events = DatumGetObjectId(required_argument(fcinfo, EVENTS, "events")),
                          .per = split >= BY_LEVEL ? split - BY_LEVEL : LEVEL_MACHINE,
                          .period = frame.period,
                          .failures_unused = true,
                          .ignored_columns = split != BY_KIND ? 1 << EVENT_MESSAGE : 0};
    EventLog *log = event_log_read(&source);
    Metrics metrics = find_metrics(log, split);

    put_counts(rows, log, &metrics, frame);
    event_log_close(log);
    job_end(job);
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(rasfp_html_text);
Datum rasfp_html_text(PG_FUNCTION_ARGS)
{
    StringInfo html = makeStringInfo();

    put(html, "%s", text_to_cstring(PG_GETARG_TEXT_PP(0)));
    PG_RETURN_TEXT_P(cstring_to_text_with_len(html->data, html->len));
}
