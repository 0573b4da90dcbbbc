/* The SQL face of locations, severities and templates. */
#include "postgres.h"

#include "utils/builtins.h"

#include "events/events_sql.h"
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
