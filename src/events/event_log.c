#include "postgres.h"

#include <math.h>

#include "catalog/pg_collation.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "regex/regex.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "base/errors.h"
#include "base/memory.h"
#include "events/event_log.h"
#include "events/kind_memo.h"

#define MAX_LOCATION_LENGTH 1000

const Role *const EVENT_ROLES[EVENT_COLUMNS] = {
    [EVENT_LOCATION] = &PLACE_ROLE,
    [EVENT_SEVERITY] = &(const Role){COLUMN_TEXT, {"severity"}},
    [EVENT_COMPONENT] = &(const Role){COLUMN_TEXT, {"component"}},
    [EVENT_CATEGORY] = &(const Role){COLUMN_TEXT, {"category"}},
    [EVENT_MESSAGE] = &(const Role){COLUMN_TEXT, {"message"}},
    [EVENT_COUNT] = &(const Role){COLUMN_NUMBER, {"event_count"}},
    [EVENT_FAILURE] = &(const Role){COLUMN_BOOLEAN, {"failure"}},
};

typedef enum FailureRule {
    FAILURE_BY_COLUMN,
    FAILURE_BY_SEVERITY,
    FAILURE_ALWAYS,
    FAILURE_NEVER,
} FailureRule;

typedef struct Reader {
    EventLog *log;
    KindMemo *kinds;
    Dictionary *severity_texts;
    uint8 severities[64]; /* of the first of those texts */
    const Source *source;
    FailureRule rule;
    bool failures_only;
    bool is_second_relation;
    bool timed_only;
    bool is_recalling;       /* rows only leave their times in the next field */
    TimestampTz *last_times; /* by location */
    int64 last_count;
    int64 last_capacity;
    MemoryContext context;
    int64 bad_times;
    int64 bad_counts;

    /* A row is stored during the next, by when its location's entry has reached the cache. */
    Event waiting; /* its count is 0 for none */
    int waiting_length;
    char waiting_location[MAX_LOCATION_LENGTH];
} Reader;

static Severity severity_of(Reader *reader, Span text)
{
    int known = reader->severity_texts->count;
    int number = dictionary_find(reader->severity_texts, text);

    if (number >= 0)
        return reader->severities[number];
    Severity severity = severity_parse(text);
    if (known < (int)lengthof(reader->severities))
        reader->severities[dictionary_add(reader->severity_texts, text)] = severity;
    return severity;
}

static int kind_of(Reader *reader, const Datum *values, const bool *nulls, bool is_failure)
{
    Span parts[KIND_PARTS];

    for (int i = 0; i < KIND_PARTS; i++)
        parts[i] = span_of_text(values[EVENT_SEVERITY + i], nulls[EVENT_SEVERITY + i]);
    return kind_memo_add(reader->kinds, parts, is_failure);
}

static void recall_time(Reader *reader, int location, TimestampTz ts)
{
    if (location >= reader->last_count) {
        MemoryContext row_context = MemoryContextSwitchTo(reader->context);
        budget_reserve(reader->last_times, reader->last_capacity, location + 1, "locations");
        MemoryContextSwitchTo(row_context);
        while (reader->last_count <= location)
            reader->last_times[reader->last_count++] = DT_NOBEGIN;
    }
    reader->last_times[location] = Max(reader->last_times[location], ts);
}

static inline void store_waiting(Reader *reader)
{
    if (reader->waiting.count == 0)
        return;
    reader->waiting.location = dictionary_add(
        reader->log->locations, (Span){reader->waiting_location, reader->waiting_length});
    event_store_add(reader->log->store, reader->waiting);
    reader->waiting.count = 0;
}

static bool row_is_failure(Reader *reader, const Datum *values, const bool *nulls)
{
    if (reader->rule == FAILURE_BY_COLUMN)
        return !nulls[EVENT_FAILURE] && DatumGetBool(values[EVENT_FAILURE]);
    if (reader->rule == FAILURE_BY_SEVERITY)
        return severity_of(reader, span_of_text(values[EVENT_SEVERITY], nulls[EVENT_SEVERITY])) ==
               SEVERITY_FATAL;
    return reader->rule == FAILURE_ALWAYS;
}

/* The select list is the columns of EventColumn, then the time. */
static void add_row(const Datum *values, const bool *nulls, void *state)
{
    Reader *reader = state;
    EventLog *log = reader->log;
    bool is_failure = row_is_failure(reader, values, nulls);

    if (reader->failures_only && !is_failure)
        return;
    TimestampTz ts = DatumGetTimestampTz(values[EVENT_COLUMNS]);
    if (nulls[EVENT_COLUMNS] || TIMESTAMP_NOT_FINITE(ts)) {
        reader->bad_times++;
        return;
    }
    if (!reader->is_second_relation)
        log->newest_event = Max(log->newest_event, ts);
    double count = nulls[EVENT_COUNT] ? 1 : rint(DatumGetFloat8(values[EVENT_COUNT]));
    if (!(count >= 1 && count <= MAX_EVENT_COUNT)) {
        reader->bad_counts++;
        return;
    }
    Span location = span_trim(span_of_text(values[EVENT_LOCATION], nulls[EVENT_LOCATION]));
    if (location.length > MAX_LOCATION_LENGTH)
        refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
               errmsg("a location in %s is longer than %d bytes", reader->source->name,
                      MAX_LOCATION_LENGTH),
               errdetail("Its row is at %s.", timestamptz_to_str(ts)));
    if (under_maintenance(log->maintenance, location, ts))
        return;

    if (reader->is_recalling) {
        recall_time(reader, dictionary_add(log->locations, location), ts);
    } else {
        dictionary_prefetch(log->locations, location);
        int kind = kind_of(reader, values, nulls, is_failure);
        store_waiting(reader);
        reader->waiting = (Event){.ts = ts, .kind = kind, .count = (uint32)count};
        reader->waiting_length = location.length;
        memcpy(reader->waiting_location, location.data, location.length);
    }
    if (!reader->is_second_relation)
        log->span = period_hull(log->span, (Period){ts, ts + 1});
    log->rows++;
}

/* Finds the columns, and returns their bits. */
static int select_columns(const Source *source, int required, int ignored, const Column **columns)
{
    int found = 0;

    for (int i = 0; i < EVENT_COLUMNS; i++) {
        if (required & (1 << i))
            columns[i] = source_require(source, EVENT_ROLES[i]);
        else
            columns[i] = ignored & (1 << i) ? NULL : source_find(source, EVENT_ROLES[i]);
        found |= (columns[i] != NULL) << i;
    }
    return found;
}

static void read_rows(Reader *reader, const Column **columns, Period period)
{
    static const char *const types[] = {
        [COLUMN_TEXT] = "text", [COLUMN_NUMBER] = "float8", [COLUMN_BOOLEAN] = "bool"};
    SourceScan scan = {.time = source_time(reader->source),
                       .period = period,
                       .timed_only = reader->timed_only || reader->is_recalling};
    StringInfoData list;

    for (int i = EVENT_SEVERITY; i <= EVENT_MESSAGE && reader->is_recalling; i++)
        columns[i] = NULL;
    initStringInfo(&list);
    for (int i = 0; i < EVENT_COLUMNS; i++)
        appendStringInfo(&list, "%s, ", column_as(columns[i], types[EVENT_ROLES[i]->type]));
    appendStringInfoString(&list, column_as_time(scan.time));
    scan.select_list = list.data;
    if (reader->failures_only && reader->rule == FAILURE_BY_COLUMN)
        scan.condition = column_as(columns[EVENT_FAILURE], "bool");

    reader->bad_times = reader->bad_counts = 0;
    source_scan(reader->source, &scan, add_row, reader);
    store_waiting(reader);
    reader->log->skipped_rows += reader->bad_times + reader->bad_counts;
    report_skipped(reader->source, reader->bad_times, "with a null or infinite time");
    report_skipped(reader->source, reader->bad_counts,
                   "with an event_count outside 1 to 1000000000");
}

static int place_requirement(const EventSource *source)
{
    return source->per != LEVEL_MACHINE ? 1 << EVENT_LOCATION : 0;
}

static void read_events(Reader *reader, const EventSource *source, Period period)
{
    const Column *columns[EVENT_COLUMNS];
    bool failures_elsewhere = OidIsValid(source->failures);

    reader->source = reader->log->events = reader->log->failures = source_open(source->events);
    source_time(reader->source);
    reader->log->name = reader->source->name;
    reader->log->columns = select_columns(
        reader->source, source->required_columns | place_requirement(source),
        source->ignored_columns | (failures_elsewhere ? 1 << EVENT_FAILURE : 0), columns);
    reader->failures_only = source->failures_only;
    reader->is_second_relation = false;
    if (columns[EVENT_FAILURE] != NULL)
        reader->rule = FAILURE_BY_COLUMN;
    else if (columns[EVENT_SEVERITY] != NULL && !failures_elsewhere)
        reader->rule = FAILURE_BY_SEVERITY;
    else if (failures_elsewhere || source->failures_unused)
        reader->rule = FAILURE_NEVER;
    else
        source_refuse(reader->source, ERRCODE_UNDEFINED_COLUMN,
                      "has no column \"failure\" or \"severity\" to tell which rows are failures",
                      "failure");
    if (!(reader->failures_only && reader->rule == FAILURE_NEVER))
        read_rows(reader, columns, period);
}

static void read_failures(Reader *reader, const EventSource *source, Period period)
{
    const Column *columns[EVENT_COLUMNS];

    reader->source = reader->log->failures = source_open(source->failures);
    select_columns(reader->source, place_requirement(source), 0, columns);
    reader->rule = columns[EVENT_FAILURE] != NULL ? FAILURE_BY_COLUMN : FAILURE_ALWAYS;
    reader->failures_only = reader->is_second_relation = true;
    read_rows(reader, columns, period);
}

static void read_period(Reader *reader, const EventSource *source, Period period)
{
    read_events(reader, source, period);
    if (OidIsValid(source->failures))
        read_failures(reader, source, period);
}

static void describe_kinds(EventLog *log)
{
    log->kind_count = log->keys->count;
    log->kinds = budget_array(Kind, log->kind_count, log->keys->what);
    for (int i = 0; i < log->kind_count; i++) {
        log->kinds[i] = kind_of_key(log->keys->words[i]);
        CHECK_FOR_INTERRUPTS();
    }

    EventCursor cursor = event_cursor(log->store, DT_NOBEGIN);
    for (const Event *event; (event = event_take(&cursor, DT_NOEND)) != NULL;)
        log->kinds[event->kind].first_seen = Min(log->kinds[event->kind].first_seen, event->ts);
}

static void keep_failures_of_kind(EventLog *log, const char *pattern)
{
    text *expression = cstring_to_text(pattern);

    RE_compile_and_cache(expression, REG_ADVANCED | REG_ICASE, C_COLLATION_OID);
    for (Kind *kind = log->kinds; kind < log->kinds + log->kind_count; kind++)
        kind->is_failure = kind->is_failure &&
                           RE_compile_and_execute(expression, unconstify(char *, kind->name.data),
                                                  kind->name.length, REG_ADVANCED | REG_ICASE,
                                                  C_COLLATION_OID, 0, NULL);
}

static void describe_locations(EventLog *log, const EventSource *source)
{
    const Dictionary *locations = log->locations;
    Dictionary *unordered = dictionary_create("scopes");

    if (!source->places_unused)
        log->places = budget_array(Place, locations->count, locations->what);
    log->scope_of = budget_array(int, locations->count, locations->what);
    for (int i = 0; i < locations->count; i++) {
        if (log->places != NULL)
            log->places[i] = place_of(locations->words[i]);
        log->scope_of[i] =
            dictionary_add(unordered, location_scope(locations->words[i], source->per));
        CHECK_FOR_INTERRUPTS();
    }

    int *order = dictionary_order(unordered);
    log->scopes = dictionary_create("scopes");
    int *ordered = budget_array(int, unordered->count, "scopes");
    for (int i = 0; i < unordered->count; i++)
        ordered[order[i]] = dictionary_add(log->scopes, unordered->words[order[i]]);
    for (int i = 0; i < locations->count; i++)
        log->scope_of[i] = ordered[log->scope_of[i]];
}

static void add_blank_row(EventLog *log, TimestampTz ts, int location)
{
    const Span none = span_of("");
    const Span parts[KIND_PARTS] = {none, none, none, none};

    event_store_add(log->store, (Event){ts, location, kind_key_add(log->keys, parts, false), 0});
}

/* An earlier row can only matter by making a scope known, or by starting its silence. */
static void recall_earlier(Reader *reader, const EventSource *source)
{
    EventLog *log = reader->log;

    if (source->per == LEVEL_MACHINE && log->span.since < log->span.until &&
        log->span.since < source->judged_since)
        return;
    reader->is_recalling = true;
    read_period(reader, source, (Period){DT_NOBEGIN, source->period.since});
    for (int location = 0; location < reader->last_count; location++)
        if (reader->last_times[location] != DT_NOBEGIN)
            add_blank_row(log, reader->last_times[location], location);
}

static void add_watched(EventLog *log, const EventSource *source)
{
    for (int i = 0; i < source->watched_count; i++) {
        const Watched *watched = &source->watched[i];

        add_blank_row(log, watched->since,
                      dictionary_add(log->locations, span_trim(span_of(watched->location))));
        log->watched = period_hull(log->watched, (Period){watched->since, source->watched_until});
    }
    log->span = period_hull(log->span, log->watched);
}

static EventLog *empty_log(void)
{
    EventLog *log = palloc0(sizeof(EventLog));

    log->locations = dictionary_create("locations");
    log->keys = dictionary_create("kinds of event");
    log->store = event_store_create(log->locations, log->keys);
    return log;
}

EventLog *event_log_read(const EventSource *source)
{
    EventLog *log = source->tail != NULL ? source->tail : empty_log();
    Reader reader = {.log = log,
                     .kinds = kind_memo_create(log->keys),
                     .severity_texts = dictionary_create("severities"),
                     .timed_only = source->timed_only,
                     .context = CurrentMemoryContext};

    log->newest_event = DT_NOBEGIN;
    log->maintenance = maintenance_read(source->maintenance);
    read_period(&reader, source, source->period);
    if (source->recalls_earlier && source->period.since != DT_NOBEGIN)
        recall_earlier(&reader, source);
    add_watched(log, source);
    event_store_sort(log->store);

    describe_kinds(log);
    if (source->failure_kind != NULL)
        keep_failures_of_kind(log, source->failure_kind);
    describe_locations(log, source);
    return log;
}

void event_log_close(EventLog *log)
{
    event_store_close(log->store);
}
