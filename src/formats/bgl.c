/*
 * Blue Gene/L, as USENIX and Loghub publish it:
 * alert epoch date location local-time location type component severity message
 */
#include "postgres.h"

#include "events/severity.h"
#include "formats/parser.h"

const char *parse_bgl(Parser *parser, Span line, Record *record)
{
    Span alert = take_word(&line);

    if ((record->ts = time_of_epoch(take_word(&line))) == NO_TIME)
        return "the second field is not a time in seconds";
    take_word(&line);
    record->location = take_word(&line);

    Span local_time = take_word(&line);
    if (local_time.length != (int)strlen("2005-06-03-15.42.50.675872"))
        return "the fifth field is not a local time";
    take_bytes(&local_time, (int)strlen("2005-06-03-15.42.50"));
    record->ts += take_fraction(&local_time);

    /* The location "-" is not repeated. */
    if (span_equal(take_word(&line), record->location))
        take_word(&line);
    record->component = take_word(&line);
    record->severity = take_word(&line);
    if (severity_parse(record->severity) == SEVERITY_UNKNOWN)
        return "no severity follows the component";
    record->message = line;
    record->code = is_text(alert, "-") ? NO_TEXT : alert;
    return NULL;
}
