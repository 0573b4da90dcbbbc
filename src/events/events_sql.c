/* The SQL face of locations, severities, templates and incidents. */
#include "postgres.h"

#include "utils/builtins.h"

#include "base/job.h"
#include "base/rows.h"
#include "events/events_sql.h"
#include "events/incidents.h"
#include "events/template.h"

Span span_argument(FunctionCallInfo fcinfo, int argument)
{
    return span_trim(span_of_text(PG_GETARG_DATUM(argument), PG_ARGISNULL(argument)));
}

static Level level_argument(FunctionCallInfo fcinfo, int argument)
{
    return choice_of(text_argument(fcinfo, argument, "per"), LEVEL_NAMES, "level");
}

EventSource event_source_arguments(FunctionCallInfo fcinfo, int events, int per)
{
    return (EventSource){.events = DatumGetObjectId(required_argument(fcinfo, events, "events")),
                         .per = level_argument(fcinfo, per),
                         .period = ALL_TIME};
}

void failure_arguments(FunctionCallInfo fcinfo, int failure_kind, EventSource *source)
{
    if (!PG_ARGISNULL(failure_kind))
        source->failure_kind = text_argument(fcinfo, failure_kind, "failure_kind");
    source->failures = relation_argument(fcinfo, failure_kind + 1);
    source->maintenance = relation_argument(fcinfo, failure_kind + 2);
}

PG_FUNCTION_INFO_V1(rasfp_scope);
Datum rasfp_scope(PG_FUNCTION_ARGS)
{
    Span scope = location_scope(span_argument(fcinfo, 0), level_argument(fcinfo, 1));

    PG_RETURN_TEXT_P(cstring_to_text_with_len(scope.data, scope.length));
}

PG_FUNCTION_INFO_V1(rasfp_spatial_difference);
Datum rasfp_spatial_difference(PG_FUNCTION_ARGS)
{
    Place a = place_of(span_argument(fcinfo, 0));
    Place b = place_of(span_argument(fcinfo, 1));

    PG_RETURN_INT32(spatial_difference(&a, &b));
}

PG_FUNCTION_INFO_V1(rasfp_severity_level);
Datum rasfp_severity_level(PG_FUNCTION_ARGS)
{
    const char *name = SEVERITY_NAMES[severity_parse(span_argument(fcinfo, 0))];

    if (name == NULL)
        PG_RETURN_NULL();
    PG_RETURN_TEXT_P(cstring_to_text(name));
}

PG_FUNCTION_INFO_V1(rasfp_message_template);
Datum rasfp_message_template(PG_FUNCTION_ARGS)
{
    char template[MAX_TEMPLATE_LENGTH];
    int length = template_mask(span_argument(fcinfo, 0), template);

    PG_RETURN_TEXT_P(cstring_to_text_with_len(template, length));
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
    source.period.until = period.until;
    EventLog *log = event_log_read(&source);
    Incidents incidents = incidents_find(log, gap);

    for (int i = incidents_before(&incidents, period.since); i < incidents.count; i++) {
        const Incident *incident = &incidents.items[i];
        put_span(rows, log->scopes->words[incident->scope]);
        put_time(rows, incident->first.ts);
        put_time(rows, incident->ended);
        put_bigint(rows, incident->events);
        put_span(rows, log->locations->words[incident->first.location]);
        put_span(rows, log->kinds[incident->first.kind].name);
    }
    event_log_close(log);
    job_end(job);
    return (Datum)0;
}
