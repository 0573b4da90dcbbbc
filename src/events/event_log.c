#include "postgres.h"

#include <math.h>

#include "catalog/pg_collation.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "regex/regex.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "base/errors.h"
#include "base/memory.h"
#include "events/event_log.h"
#include "events/template.h"
#include "events/window_features.h"

#define MAX_FIELD_LENGTH 200
#define MAX_LOCATION_LENGTH 1000
#define MAX_EVENT_COUNT 1e9
#define KIND_FIELDS 3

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

/* A kind's key is its name and then this, which lets the name be taken apart again. */
typedef struct KeyTail {
    uint8 lengths[KIND_FIELDS];
    uint8 is_failure;
} KeyTail;

typedef struct Reader {
    EventLog *log;
    Dictionary *keys;
    Dictionary *severity_texts;
    uint8 severities[64]; /* of the first of those texts */
    const Source *source;
    FailureRule rule;
    bool failures_only;
    bool is_second_relation;
    int64 bad_times;
    int64 bad_counts;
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
    char key[KIND_FIELDS * (MAX_FIELD_LENGTH + 1) + MAX_TEMPLATE_LENGTH + sizeof(KeyTail)];
    KeyTail tail = {.is_failure = is_failure};
    int length = 0;

    for (int i = 0; i < KIND_FIELDS; i++) {
        Span field = span_trim(span_of_text(values[EVENT_SEVERITY + i], nulls[EVENT_SEVERITY + i]));
        if (field.length > MAX_FIELD_LENGTH)
            field.length = pg_mbcliplen(field.data, field.length, MAX_FIELD_LENGTH);
        memcpy(key + length, field.data, field.length);
        tail.lengths[i] = field.length;
        length += field.length;
        key[length++] = '|';
    }
    for (int i = 0; i < tail.lengths[0]; i++)
        key[i] = (char)pg_ascii_toupper(key[i]);
    length +=
        template_mask(span_of_text(values[EVENT_MESSAGE], nulls[EVENT_MESSAGE]), key + length);
    memcpy(key + length, &tail, sizeof(tail));
    return dictionary_add(reader->keys, (Span){key, length + (int)sizeof(tail)});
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

    event_store_add(log->store, (Event){ts, dictionary_add(log->locations, location),
                                        kind_of(reader, values, nulls, is_failure), (uint32)count});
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
    SourceScan scan = {.time = source_time(reader->source), .period = period};
    StringInfoData list;

    initStringInfo(&list);
    for (int i = 0; i < EVENT_COLUMNS; i++)
        appendStringInfo(&list, "%s, ", column_as(columns[i], types[EVENT_ROLES[i]->type]));
    appendStringInfoString(&list, column_as_time(scan.time));
    scan.select_list = list.data;
    if (reader->failures_only && reader->rule == FAILURE_BY_COLUMN)
        scan.condition = column_as(columns[EVENT_FAILURE], "bool");

    reader->bad_times = reader->bad_counts = 0;
    source_scan(reader->source, &scan, add_row, reader);
    reader->log->skipped_rows += reader->bad_times + reader->bad_counts;
    report_skipped(reader->source, reader->bad_times, "with a null or infinite time");
    report_skipped(reader->source, reader->bad_counts,
                   "with an event_count outside 1 to 1000000000");
}

static int place_requirement(const EventSource *source)
{
    return source->per != LEVEL_MACHINE ? 1 << EVENT_LOCATION : 0;
}

static void read_events(Reader *reader, const EventSource *source)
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
        read_rows(reader, columns, source->period);
}

static void read_failures(Reader *reader, const EventSource *source)
{
    const Column *columns[EVENT_COLUMNS];

    reader->source = reader->log->failures = source_open(source->failures);
    select_columns(reader->source, place_requirement(source), 0, columns);
    reader->rule = columns[EVENT_FAILURE] != NULL ? FAILURE_BY_COLUMN : FAILURE_ALWAYS;
    reader->failures_only = reader->is_second_relation = true;
    read_rows(reader, columns, source->period);
}

static void describe_kinds(EventLog *log, const Dictionary *keys)
{
    log->kind_count = keys->count;
    log->kinds = budget_array(Kind, keys->count, keys->what);
    for (int i = 0; i < keys->count; i++) {
        Kind *kind = &log->kinds[i];
        KeyTail tail;

        kind->name = (Span){keys->words[i].data, keys->words[i].length - (int)sizeof(tail)};
        memcpy(&tail, kind->name.data + kind->name.length, sizeof(tail));
        kind->severity = severity_parse((Span){kind->name.data, tail.lengths[0]});
        Span component = (Span){kind->name.data + tail.lengths[0] + 1, tail.lengths[1]};
        Span category = (Span){component.data + tail.lengths[1] + 1, tail.lengths[2]};
        int head = tail.lengths[0] + tail.lengths[1] + tail.lengths[2] + KIND_FIELDS;
        kind->template = (Span){kind->name.data + head, kind->name.length - head};
        kind->first_seen = DT_NOEND;
        kind->pair = pair_name(component, category);
        kind->is_failure = tail.is_failure;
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

static void describe_locations(EventLog *log, Level per)
{
    const Dictionary *locations = log->locations;
    Dictionary *unordered = dictionary_create("scopes");

    log->places = budget_array(Place, locations->count, locations->what);
    log->scope_of = budget_array(int, locations->count, locations->what);
    for (int i = 0; i < locations->count; i++) {
        log->places[i] = place_of(locations->words[i]);
        log->scope_of[i] = dictionary_add(unordered, location_scope(locations->words[i], per));
        CHECK_FOR_INTERRUPTS();
    }

    int *order = dictionary_order(unordered);
    log->scopes = dictionary_create("scopes");
    for (int i = 0; i < unordered->count; i++)
        dictionary_add(log->scopes, unordered->words[order[i]]);
    for (int i = 0; i < locations->count; i++)
        log->scope_of[i] = dictionary_find(log->scopes, unordered->words[log->scope_of[i]]);
}

static void add_watched(Reader *reader, const EventSource *source)
{
    Datum values[EVENT_COLUMNS] = {0};
    bool nulls[EVENT_COLUMNS];

    memset(nulls, true, sizeof(nulls));
    for (int i = 0; i < source->watched_count; i++) {
        int location =
            dictionary_add(reader->log->locations, span_trim(span_of(source->watched[i].location)));
        event_store_add(reader->log->store, (Event){source->watched[i].since, location,
                                                    kind_of(reader, values, nulls, false), 0});
        reader->log->watched = period_hull(
            reader->log->watched, (Period){source->watched[i].since, source->watched_until});
        reader->log->span = period_hull(reader->log->span, reader->log->watched);
    }
}

EventLog *event_log_read(const EventSource *source)
{
    EventLog *log = palloc0(sizeof(EventLog));
    Reader reader = {.log = log,
                     .keys = dictionary_create("kinds of event"),
                     .severity_texts = dictionary_create("severities")};

    log->locations = dictionary_create("locations");
    log->maintenance = maintenance_read(source->maintenance);
    log->store = event_store_create(log->locations, reader.keys);
    read_events(&reader, source);
    if (OidIsValid(source->failures))
        read_failures(&reader, source);
    add_watched(&reader, source);
    event_store_sort(log->store);

    describe_kinds(log, reader.keys);
    if (source->failure_kind != NULL)
        keep_failures_of_kind(log, source->failure_kind);
    describe_locations(log, source->per);
    return log;
}

void event_log_close(EventLog *log)
{
    event_store_close(log->store);
}
