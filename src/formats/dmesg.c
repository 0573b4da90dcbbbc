/* The kernel's ring buffer: dmesg alone, or with -T, --time-format iso, -x or -r. */
#include "postgres.h"

#include "events/severity.h"
#include "formats/parser.h"

#define ISO_COMMA ((int)strlen("2025-03-14T09:26:53"))

/* -x prints "kern  :err   : ". */
static void take_decoded_level(Span *line, Record *record)
{
    Span rest = *line;

    if (!is_letter(peek(rest)) || take_field(&rest, ':').length > (int)strlen("authpriv"))
        return;

    Span level = span_trim(take_field(&rest, ':'));
    if (is_letter(peek(level)) && severity_parse(level) != SEVERITY_UNKNOWN) {
        record->severity = level;
        take_spaces(&rest);
        *line = rest;
    }
}

static const char *take_time(Parser *parser, Span *line, TimestampTz *ts)
{
    Stamp stamp;

    /* The comma before the fraction sets it apart from syslog's. */
    if (line->length > ISO_COMMA && line->data[ISO_COMMA] == ',' && take_iso_stamp(line, &stamp))
        return calendar_time(&parser->calendar, stamp, ts);
    if (!take(line, "["))
        return "it does not start with a time";
    take_spaces(line);
    if (take_ctime_stamp(line, &stamp) && take(line, "]"))
        return calendar_time(&parser->calendar, stamp, ts);

    int64 seconds = take_digits(line, 1, 9);
    if (seconds < 0 || peek(*line) != '.')
        return "its brackets hold no time";
    int64 uptime = seconds * USECS_PER_SEC + take_fraction(line);
    if (!take(line, "]"))
        return "its brackets hold no time";
    if (parser->booted == NO_TIME)
        return NEEDS_BOOT;
    *ts = parser->booted + uptime;
    return IS_VALID_TIMESTAMP(*ts) ? NULL : "no such date";
}

const char *parse_dmesg(Parser *parser, Span line, Record *record)
{
    take_host_prefix(&line, record);
    take_spaces(&line);
    take_priority(&line, record);
    take_decoded_level(&line, record);

    const char *fault = take_time(parser, &line, &record->ts);
    if (fault != NULL)
        return fault;
    take(&line, " ");
    record->component = span_of("kernel");
    record->message = line;
    classify_kernel_message(record);
    return NULL;
}
