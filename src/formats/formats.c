#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "formats/formats.h"

#define MAX_LINE_LENGTH (16 * 1024 * 1024)

const Format FORMATS[FORMAT_COUNT] = {
    {"alcf", parse_alcf, false},
    {"bgl", parse_bgl, false},
    {"dmesg", parse_dmesg, false},
    {"ipmi_sel", parse_ipmi_sel, false},
    {"journal", parse_journal, false},
    {"lanl", parse_lanl, false},
    {"syslog", parse_syslog, false},
    {"influx", parse_influx, true},
    {"ipmi_sensors", parse_ipmi_sensors, true},
    {"nvidia_smi", parse_nvidia_smi, true},
};

const char BLANK_LINE[] = "a blank line";

/* Drops a terminal's ESC [ ... m, and the ESC [ K that grep adds. */
static Span without_colours(Span line)
{
    char *plain = palloc(line.length);
    int length = 0;

    while (line.length > 0) {
        CHECK_FOR_INTERRUPTS();

        Span rest = line;
        bool is_code = take(&rest, "\033[");
        while (is_code && (is_digit(peek(rest)) || peek(rest) == ';'))
            take_bytes(&rest, 1);
        if (is_code && (take(&rest, "m") || take(&rest, "K")))
            line = rest;
        else
            plain[length++] = *take_bytes(&line, 1).data;
    }
    return (Span){plain, length};
}

const char *parse_line(const Format *format, Parser *parser, Span *line, Record *record)
{
    if (starts_with(*line, "\xEF\xBB\xBF") && GetDatabaseEncoding() == PG_UTF8)
        take_bytes(line, 3);
    if (memchr(line->data, '\033', line->length) != NULL)
        *line = without_colours(*line);
    while (last_of(*line) == '\r')
        line->length--;
    if (line->length > MAX_LINE_LENGTH)
        return "it is longer than 16 MB";
    return span_trim(*line).length == 0 ? BLANK_LINE : format->parse(parser, *line, record);
}

const char *argument_hint(const char *reason)
{
    if (reason == NEEDS_YEAR)
        return "Give the year of the first line, as in year => 2025.";
    if (reason == NEEDS_ZONE)
        return "Give the zone's full name, as in time_zone => 'Europe/Berlin'.";
    if (reason == NEEDS_BOOT)
        return "Give the time of boot as booted, or run dmesg --time-format iso.";
    if (reason == NEEDS_DAY_ORDER)
        return "Give day_first => true or day_first => false.";
    if (reason == NEEDS_TIME)
        return "Give the time as ts, in an argument or a column.";
    return NULL;
}

bool is_fault(const char *reason)
{
    return reason != NULL && reason != BLANK_LINE && reason != HEADER_LINE && reason != TIME_LINE &&
           argument_hint(reason) == NULL;
}
