/* rasfp.incidents: each storm as one row, with its first event and the places that it hit. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "base/job.h"
#include "base/memory.h"
#include "base/rows.h"
#include "events/events_sql.h"
#include "events/hostlist.h"
#include "events/incidents.h"
#include "events/template.h"

#define WHAT "incidents"

typedef struct Details {
    const EventLog *log;
    Incidents incidents;
    MemoryContext context;
    Dictionary *onsets; /* numbered as the incidents */
    Span *messages;     /* by incident; no data for none */
    struct Places {
        int *locations;
        int64 count;
        int64 capacity;
    } * places;
} Details;

/* Names an incident's first row by its location, and by the number of onsets before its time. */
static Span onset_key(const Details *details, TimestampTz ts, int location, int key[2])
{
    key[0] = incidents_before(&details->incidents, ts);
    key[1] = location;
    return (Span){(const char *)key, 2 * sizeof(int)};
}

/* Of the rows that could be an incident's first, the bytewise first message is kept. */
static void note_message(const Datum *values, const bool *nulls, void *state)
{
    enum {
        TIME,
        PLACE,
        MESSAGE,
        SEVERITY
    };
    Details *details = state;
    const EventLog *log = details->log;
    TimestampTz ts = DatumGetTimestampTz(values[TIME]);
    int i = nulls[TIME] ? details->incidents.count : incidents_before(&details->incidents, ts);
    char room[MAX_TEMPLATE_LENGTH];
    int key[2];

    if (nulls[MESSAGE] || i == details->incidents.count ||
        details->incidents.items[i].first.ts != ts)
        return;
    Span location = span_trim(span_of_text(values[PLACE], nulls[PLACE]));
    i = dictionary_find(details->onsets,
                        onset_key(details, ts, dictionary_find(log->locations, location), key));
    if (i < 0)
        return;

    const Kind *kind = &log->kinds[details->incidents.items[i].first.kind];
    Span severity = span_trim(span_of_text(values[SEVERITY], nulls[SEVERITY]));
    Span message = span_of_text(values[MESSAGE], false);
    Span *kept = &details->messages[i];
    if (severity_parse(severity) != kind->severity ||
        !span_equal(kind->template, (Span){room, template_mask(message, room)}) ||
        (kept->data != NULL && span_compare(*kept, message) <= 0))
        return;

    MemoryContext row_context = MemoryContextSwitchTo(details->context);
    if (kept->data != NULL)
        pfree(unconstify(char *, kept->data));
    if (i % 256 == 0 || message.length > BLCKSZ)
        budget_check(message.length, WHAT);
    *kept = (Span){pnstrdup(message.data, message.length), message.length};
    MemoryContextSwitchTo(row_context);
}

/* The log keeps only templates, so whole messages take a second scan. */
static void read_messages(Details *details, Period period)
{
    const Source *source = details->log->failures;
    const Column *message = source_find(source, EVENT_ROLES[EVENT_MESSAGE]);
    const Column *failure = source_find(source, EVENT_ROLES[EVENT_FAILURE]);
    SourceScan scan = {.time = source_time(source),
                       .period = period,
                       .condition = failure != NULL ? column_as(failure, "bool") : NULL};
    int key[2];

    details->messages = budget_array(Span, details->incidents.count, WHAT);
    if (message == NULL || details->incidents.count == 0)
        return;
    details->onsets = dictionary_create(WHAT);
    for (int i = 0; i < details->incidents.count; i++) {
        const Event *first = &details->incidents.items[i].first;
        dictionary_add(details->onsets, onset_key(details, first->ts, first->location, key));
    }
    scan.select_list =
        psprintf("%s, %s, %s, %s", column_as_time(scan.time),
                 column_as(source_find(source, &PLACE_ROLE), "text"), column_as(message, "text"),
                 column_as(source_find(source, EVENT_ROLES[EVENT_SEVERITY]), "text"));
    source_scan(source, &scan, note_message, details);
}

static void gather_places(Details *details)
{
    const EventLog *log = details->log;
    const Incident *incidents = details->incidents.items;
    int *current = budget_array(int, log->scopes->count, WHAT);
    int *counted_in = budget_array(int, log->locations->count, WHAT);
    EventCursor cursor = event_cursor(log->store, DT_NOBEGIN);
    const Event *event;

    details->places = budget_array(struct Places, details->incidents.count, WHAT);
    memcpy(current, details->incidents.first_in_scope, log->scopes->count * sizeof(int));
    memset(counted_in, -1, log->locations->count * sizeof(int));
    while ((event = event_take(&cursor, DT_NOEND)) != NULL) {
        int *incident = &current[log->scope_of[event->location]];

        if (!log->kinds[event->kind].is_failure ||
            log->places[event->location].part[LEVEL_LOCATION] == 0)
            continue;
        while (incidents[*incident].ended < event->ts)
            *incident = incidents[*incident].next_in_scope;
        if (counted_in[event->location] == *incident)
            continue;
        counted_in[event->location] = *incident;

        struct Places *places = &details->places[*incident];
        budget_reserve(places->locations, places->capacity, places->count + 1, WHAT);
        places->locations[places->count++] = event->location;
    }
}

/* Places in the order that they were hit, their common ancestor, and the nodes among them. */
static void put_places(Rows *rows, const EventLog *log, const struct Places *places)
{
    int count = (int)places->count;
    Datum *texts = palloc(count * sizeof(Datum));
    Span *nodes = palloc(count * sizeof(Span));
    int node_count = 0;
    Span ancestor = count > 0 ? log->locations->words[places->locations[0]] : span_of("");

    for (int i = 0; i < count; i++) {
        Span location = log->locations->words[places->locations[i]];
        texts[i] = CStringGetTextDatum(location.data);
        ancestor = common_ancestor(ancestor, location);
        if (log->places[places->locations[i]].part[LEVEL_NODE] != 0)
            nodes[node_count++] = node_name(location);
    }
    put_datum(rows,
              PointerGetDatum(construct_array(texts, count, TEXTOID, -1, false, TYPALIGN_INT)),
              false);
    put_span(rows, ancestor);
    put_text(rows, node_count > 0 ? hostlist_fold(nodes, node_count) : NULL);
}

/*
 * Reads only as much as the incidents that start in a period need: a gap before it, to tell an
 * onset from a storm that is on, and after it until the last of them has ended.
 */
static EventLog *read_around(EventSource *source, Period period, int64 gap, Incidents *incidents)
{
    source->period.since = period.since == DT_NOEND || period.since <= MIN_TIMESTAMP + gap
                               ? DT_NOBEGIN
                               : period.since - gap;
    for (int64 margin = Max(2 * gap, USECS_PER_HOUR);; margin *= 8) {
        TimestampTz ended = DT_NOBEGIN;

        source->period.until = margin > MAX_DURATION || TIMESTAMP_NOT_FINITE(period.until)
                                   ? DT_NOEND
                                   : time_after(period.until, margin);
        EventLog *log = event_log_read(source);
        *incidents = incidents_find(log, gap);
        for (int i = incidents_before(incidents, period.since),
                 end = incidents_before(incidents, period.until);
             i < end; i++)
            ended = Max(ended, incidents->items[i].ended);
        if (source->period.until == DT_NOEND || time_after(ended, gap) < source->period.until)
            return log;
        event_log_close(log);
    }
}

PG_FUNCTION_INFO_V1(rasfp_incidents);
Datum rasfp_incidents(PG_FUNCTION_ARGS)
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
    Period period = period_arguments(fcinfo, SINCE);

    failure_arguments(fcinfo, FAILURE_KIND, &source);
    source.failures_only = true;
    Details details = {.context = job};
    EventLog *log = read_around(&source, period, gap, &details.incidents);
    details.log = log;
    read_messages(&details, period);
    gather_places(&details);

    int end = incidents_before(&details.incidents, period.until);
    MemoryContext row_context = scratch_context();
    MemoryContextSwitchTo(row_context);
    for (int i = incidents_before(&details.incidents, period.since); i < end; i++) {
        const Incident *incident = &details.incidents.items[i];
        put_span(rows, log->scopes->words[incident->scope]);
        put_time(rows, incident->first.ts);
        put_time(rows, incident->ended);
        put_bigint(rows, incident->events);
        put_span(rows, log->locations->words[incident->first.location]);
        put_span(rows, log->kinds[incident->first.kind].name);
        put_text(rows, details.messages[i].data);
        put_places(rows, log, &details.places[i]);
        MemoryContextReset(row_context);
    }
    event_log_close(log);
    job_end(job);
    return (Datum)0;
}
