#include "postgres.h"

#include "formats/parser.h"

const char HEADER_LINE[] = "a header";
const char TIME_LINE[] = "the time of the readings below";
const char NEEDS_BOOT[] = "its time counts from boot";
const char NEEDS_DAY_ORDER[] = "its date may have the day or the month first";
const char NEEDS_TIME[] = "nothing gives its time";

Parser parser_create(const char *zone, int year)
{
    return (Parser){.calendar = calendar_create(zone, year),
                    .booted = NO_TIME,
                    .context = CurrentMemoryContext};
}

void take_host_prefix(Span *line, Record *record)
{
    Span rest = *line;

    if (record->location.length > 0 || !(is_letter(peek(rest)) || is_digit(peek(rest))))
        return;
    while (is_letter(peek(rest)) || is_digit(peek(rest)) || peek(rest) == '-' ||
           peek(rest) == '.' || peek(rest) == '_')
        take_bytes(&rest, 1);

    Span host = {line->data, line->length - rest.length};
    if (take(&rest, ": ")) {
        record->location = host;
        *line = rest;
    }
}

Span priority_name(int64 priority)
{
    static const char *const names[] = {"emerg",   "alert",  "crit", "err",
                                        "warning", "notice", "info", "debug"};

    return span_of(names[priority]);
}

void take_priority(Span *line, Record *record)
{
    Span rest = *line;
    int64 priority = take(&rest, "<") ? take_digits(&rest, 1, 3) : -1;

    if (priority >= 0 && take(&rest, ">")) {
        record->severity = priority_name(priority % 8);
        *line = rest;
    }
}

Span join_spans(Span first, const char *separator, Span second)
{
    if (first.length == 0 || second.length == 0)
        return first.length == 0 ? second : first;

    Span middle = span_of(separator);
    int length = first.length + middle.length + second.length;
    char *joined = palloc(length);

    memcpy(joined, first.data, first.length);
    memcpy(joined + first.length, middle.data, middle.length);
    memcpy(joined + length - second.length, second.data, second.length);
    return (Span){joined, length};
}
