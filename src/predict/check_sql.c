/* Describes an events relation as the other calls read it. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "base/job.h"
#include "base/memory.h"
#include "base/rows.h"
#include "events/events_sql.h"
#include "events/incidents.h"
#include "predict/train.h"

#define EXAMPLES 5
#define LISTED_GAPS 3
#define NO_NUMBER (-1)

/* A silence stands out at this many times the mean time between rows, and this share of the log. */
#define GAP_FACTOR 50
#define GAP_SHARE 0.01

/* Rows, counted by a text. */
typedef struct TextCounts {
    Dictionary *texts;
    int64 *rows;
    int64 capacity;
    int64 total;
} TextCounts;

typedef struct Census {
    int64 *by_kind;
    int64 *by_location;
    Period gaps[LISTED_GAPS]; /* the longest first */
} Census;

static void put_item(Rows *rows, const char *item, int64 number, const char *detail,
                     const char *advice)
{
    put_text(rows, item);
    put_datum(rows, Int64GetDatum(number), number == NO_NUMBER);
    put_text(rows, detail);
    put_text(rows, advice);
}

/* Whatever the session's zone and style. */
static char *period_text(Period period)
{
    char texts[2][64];
    pg_time_t times[] = {timestamptz_to_time_t(period.since), timestamptz_to_time_t(period.until)};

    for (int i = 0; i < 2; i++)
        pg_strftime(texts[i], sizeof(texts[i]), "%Y-%m-%d %H:%M:%S", pg_gmtime(&times[i]));
    return psprintf("%s to %s UTC", texts[0], texts[1]);
}

static TextCounts counts_create(void)
{
    return (TextCounts){.texts = dictionary_create("names")};
}

static void counts_add(TextCounts *counts, Span text, int64 rows)
{
    int known = counts->texts->count;
    int number = dictionary_add(counts->texts, text);

    budget_reserve(counts->rows, counts->capacity, number + 1, "names");
    counts->rows[number] = rows + (number < known ? counts->rows[number] : 0);
    counts->total += rows;
}

/* The most frequent texts, or NULL. Uses up the counts. */
static char *counts_text(TextCounts *counts)
{
    int count = counts->texts->count;
    const Span *texts = counts->texts->words;
    StringInfo list = makeStringInfo();

    for (int listed = 0; listed < Min(count, EXAMPLES); listed++) {
        int best = 0;
        for (int i = 1; i < count; i++)
            if (counts->rows[i] > counts->rows[best] ||
                (counts->rows[i] == counts->rows[best] && span_compare(texts[i], texts[best]) < 0))
                best = i;
        appendStringInfo(list, "%s%s (%lld)", listed > 0 ? ", " : "",
                         texts[best].length > 0 ? texts[best].data : "none",
                         (long long)counts->rows[best]);
        counts->rows[best] = -1;
    }
    if (count > EXAMPLES)
        appendStringInfo(list, " and %d more", count - EXAMPLES);
    return count > 0 ? list->data : NULL;
}

static Census take_census(const EventLog *log)
{
    Census census = {budget_array(int64, log->kind_count, "kinds of event"),
                     budget_array(int64, log->locations->count, "locations"),
                     {{0}}};
    EventCursor cursor = event_cursor(log->store, DT_NOBEGIN);
    TimestampTz previous = log->span.since;

    for (const Event *event; (event = event_take(&cursor, DT_NOEND)) != NULL;) {
        Period gap = {previous, event->ts};
        for (Period *kept = census.gaps; kept < census.gaps + LISTED_GAPS; kept++)
            if (period_length(gap) > period_length(*kept)) {
                Period shorter = *kept;
                *kept = gap;
                gap = shorter;
            }
        census.by_kind[event->kind]++;
        census.by_location[event->location]++;
        previous = event->ts;
    }
    return census;
}

static void put_columns(Rows *rows, const Source *source)
{
    const Column *time = source_time(source);
    bool *is_used = palloc0(source->column_count * sizeof(bool));
    StringInfo used = makeStringInfo();
    StringInfo ignored = makeStringInfo();
    int count = 1;

    is_used[time - source->columns] = true;
    appendStringInfoString(used, quote_identifier(time->name));
    if (strcmp(time->name, "ts") != 0)
        appendStringInfoString(used, " as ts");
    for (int i = 0; i < EVENT_COLUMNS; i++) {
        const Column *column = source_find(source, EVENT_ROLES[i]);
        if (column == NULL)
            continue;
        count++;
        is_used[column - source->columns] = true;
        appendStringInfo(used, ", %s", quote_identifier(column->name));
        if (strcmp(column->name, EVENT_ROLES[i]->names[0]) != 0)
            appendStringInfo(used, " as %s", EVENT_ROLES[i]->names[0]);
    }
    for (int i = 0; i < source->column_count; i++)
        if (!is_used[i])
            appendStringInfo(ignored, "%s%s", ignored->len > 0 ? ", " : "",
                             quote_identifier(source->columns[i].name));
    put_item(rows, "columns", count, used->data,
             time->type != TIMESTAMPTZOID ? "The time has no zone, and is read as UTC." : NULL);
    put_item(rows, "ignored columns", source->column_count - count,
             ignored->len > 0 ? ignored->data : NULL, NULL);
}

static void put_times(Rows *rows, const EventLog *log, const Census *census)
{
    put_item(rows, "rows", log->rows, NULL, NULL);
    put_item(rows, "skipped rows", log->skipped_rows, NULL,
             log->skipped_rows > 0 ? "They lack a finite time, or a valid event_count." : NULL);
    if (log->rows == 0)
        return;

    double length = period_length(log->span);
    put_item(rows, "days", (int64)(length / USECS_PER_DAY),
             period_text((Period){log->span.since, log->span.until - 1}), NULL);
    for (int i = 0; i < LISTED_GAPS; i++) {
        Period gap = census->gaps[i];
        bool stands_out = watched_time(log->maintenance, span_of(""), gap) >
                          length * Max(GAP_FACTOR / (double)log->rows, GAP_SHARE);
        if (i == 0 || stands_out)
            put_item(rows, "hours without rows", (int64)(period_length(gap) / USECS_PER_HOUR),
                     period_length(gap) > 0 ? period_text(gap) : NULL,
                     stands_out ? "If nothing was logged then, pass the period as maintenance."
                                : NULL);
    }
}

static void put_kinds(Rows *rows, const EventLog *log, const Census *census)
{
    TextCounts known = counts_create();
    TextCounts unknown = counts_create();

    for (int i = 0; i < log->kind_count; i++) {
        const Kind *kind = &log->kinds[i];
        const char *bar = memchr(kind->name.data, '|', kind->name.length);
        if (kind->severity != SEVERITY_UNKNOWN)
            counts_add(&known, span_of(SEVERITY_NAMES[kind->severity]), census->by_kind[i]);
        else
            counts_add(&unknown, (Span){kind->name.data, (int)(bar - kind->name.data)},
                       census->by_kind[i]);
    }
    put_item(rows, "kinds", log->kind_count, NULL, NULL);
    put_item(rows, "known severities", known.total, counts_text(&known), NULL);

    bool is_spelled = unknown.texts->count > (dictionary_find(unknown.texts, span_of("")) >= 0);
    put_item(rows, "unknown severities", unknown.total, counts_text(&unknown),
             is_spelled ? "Map them to info, warning, error or fatal in a view." : NULL);
}

static void put_locations(Rows *rows, const EventLog *log, const Census *census, Level per)
{
    TextCounts unknown = counts_create();
    TextCounts flat = counts_create();

    for (int i = 0; i < log->locations->count; i++)
        if (log->places[i].part[LEVEL_LOCATION] == 0)
            counts_add(&unknown, log->locations->words[i], census->by_location[i]);
        else if (log->places[i].part[LEVEL_RACK] == 0)
            counts_add(&flat, log->locations->words[i], census->by_location[i]);
    put_item(rows, "locations", log->locations->count - unknown.texts->count, NULL, NULL);
    put_item(rows, "unknown locations", unknown.total, counts_text(&unknown), NULL);
    put_item(rows, "locations without a rack", flat.total, counts_text(&flat),
             flat.texts->count > 1 ? "rasfp.host_location puts hosts in racks." : NULL);
    put_item(rows, "scopes", log->scopes->count, psprintf("per %s", LEVEL_NAMES[per]), NULL);
}

static void put_failures(Rows *rows, const EventLog *log, const Census *census,
                         const EventSource *source, int64 gap)
{
    int incidents = incidents_find(log, gap).count;
    int64 failures = 0;
    const char *rule = OidIsValid(source->failures)           ? "those of the failures relation"
                       : log->columns & (1 << EVENT_FAILURE)  ? "where failure is true"
                       : log->columns & (1 << EVENT_SEVERITY) ? "where the severity is fatal"
                                                              : "no column tells them";

    for (int i = 0; i < log->kind_count; i++)
        failures += log->kinds[i].is_failure ? census->by_kind[i] : 0;
    put_item(rows, "failure rows", failures,
             psprintf("%s%s", rule, source->failure_kind != NULL ? ", if the kind matches" : ""),
             failures == 0 ? "Mark them in a boolean column \"failure\"." : NULL);
    put_item(rows, "incidents", incidents, NULL, NULL);
    put_item(rows, "enough to train", NO_NUMBER, incidents >= MIN_INCIDENTS ? "yes" : "no",
             incidents < MIN_INCIDENTS ? psprintf("Training needs %d incidents.", MIN_INCIDENTS)
             : incidents < 5 * MIN_INCIDENTS
                 ? "With so few incidents, a backtest's intervals will be wide."
                 : NULL);
}

PG_FUNCTION_INFO_V1(rasfp_check_events);
Datum rasfp_check_events(PG_FUNCTION_ARGS)
{
    enum {
        EVENTS,
        GAP,
        PER,
        SINCE,
        UNTIL,
        FAILURE_KIND
    };
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    EventSource source = event_source_arguments(fcinfo, EVENTS, PER);
    int64 gap = duration_argument(fcinfo, GAP, "gap", 1);

    failure_arguments(fcinfo, FAILURE_KIND, &source);
    source.period = period_arguments(fcinfo, SINCE);
    source.failures_unused = true;
    EventLog *log = event_log_read(&source);
    Census census = take_census(log);

    put_columns(rows, source_open(source.events));
    put_times(rows, log, &census);
    put_kinds(rows, log, &census);
    put_locations(rows, log, &census, source.per);
    put_failures(rows, log, &census, &source, gap);
    event_log_close(log);
    job_end(job);
    return (Datum)0;
}
