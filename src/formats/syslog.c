/* RFC 5424, RFC 3164, and the files that rsyslog, syslog-ng and journalctl's short formats write.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "formats/parser.h"

static Span unless_nil(Span field)
{
    return is_text(field, "-") ? NO_TEXT : field;
}

/* syslog-ng chains names, as source@host and host/relay. A slash would make a path of them. */
static void set_host(Record *record, Span host)
{
    host = take_field(&host, '/');
    take_through(&host, "@");
    if (unless_nil(host).length > 0)
        record->location = host;
}

static bool take_structured_data(Span *line)
{
    int at = 0;

    if (take(line, "-"))
        return true;
    while (at < line->length && line->data[at] == '[') {
        for (bool is_quoted = false; at < line->length && (is_quoted || line->data[at] != ']');
             at++) {
            is_quoted ^= line->data[at] == '"';
            at += is_quoted && line->data[at] == '\\';
        }
        if (at++ >= line->length)
            return false;
    }
    take_bytes(line, at);
    return at > 0;
}

static const char *parse_rfc5424(Parser *parser, Span line, Record *record)
{
    Stamp stamp;

    if (!take_iso_stamp(&line, &stamp) || !take(&line, " "))
        return "no time follows the version";
    set_host(record, take_word(&line));
    record->component = unless_nil(take_word(&line));
    take_word(&line);
    record->category = unless_nil(take_word(&line));

    Span data = line;
    if (!take_structured_data(&line) || !(take(&line, " ") || line.length == 0))
        return "its structured data is malformed";
    if (GetDatabaseEncoding() == PG_UTF8)
        take(&line, "\xEF\xBB\xBF");
    record->message = line.length > 0 ? line : unless_nil(span_trim(data));
    return calendar_time(&parser->calendar, stamp, &record->ts);
}

/* "host program[pid]: message", where the host and the program may be missing. */
static void read_rfc3164_text(Span line, Record *record)
{
    Span rest = line;
    Span tag = take_word(&rest);

    if (last_of(tag) != ':') {
        set_host(record, tag);
        line = rest;
        tag = take_word(&rest);
    }
    record->message = line;
    if (last_of(tag) == ':') {
        tag.length--;
        record->component = take_field(&tag, '[');
        record->message = rest;
    }
}

/* rsyslog writes "message repeated 5 times: [ text]". */
static void read_repeats(Record *record)
{
    Span rest = span_trim(record->message);
    int64 count = take(&rest, "message repeated ") ? take_digits(&rest, 1, 9) : -1;

    if (count > 0 && take(&rest, " times: [") && last_of(rest) == ']') {
        rest.length--;
        take(&rest, " ");
        record->message = rest;
        record->count = (int)count;
    }
}

/* Loghub and USENIX put "alert epoch date host" before each line. */
static TimestampTz take_loghub_prefix(Span *line, Record *record)
{
    Span alert = take_word(line);
    TimestampTz ts = time_of_epoch(take_word(line));

    take_word(line);
    take_word(line);
    record->code = unless_nil(alert);
    return ts;
}

static const char *parse_rfc3164(Parser *parser, Span line, Record *record)
{
    const char *start = line.data;
    Stamp stamp;
    bool has_own_time = take_month_stamp(&line, &stamp) || take_iso_stamp(&line, &stamp);

    if (!has_own_time && ((record->ts = take_loghub_prefix(&line, record)) == NO_TIME ||
                          !take_month_stamp(&line, &stamp)))
        return "it does not start with a time";
    if (memchr(start, ',', line.data - start) != NULL && stamp.has_offset)
        return "its time is that of dmesg, which no host follows";
    if (!take(&line, " "))
        return "no host follows the time";

    /* Left alone, these would pass for the host. */
    Span rest = line;
    Span word = take_word(&rest);
    if (has_own_time && stamp.year == 0 && whole_number(word, 4, 4) >= 1970) {
        stamp.year = (int)whole_number(word, 4, 4);
        line = rest;
    } else if (!stamp.has_offset && (is_text(word, "UTC") || take_offset(&word, &stamp))) {
        stamp.has_offset = true;
        line = rest;
    }
    read_rfc3164_text(line, record);
    return has_own_time ? calendar_time(&parser->calendar, stamp, &record->ts) : NULL;
}

const char *parse_syslog(Parser *parser, Span line, Record *record)
{
    take_spaces(&line);
    take_priority(&line, record);

    const char *fault = take(&line, "1 ") ? parse_rfc5424(parser, line, record)
                                          : parse_rfc3164(parser, line, record);
    if (fault != NULL)
        return fault;
    read_repeats(record);
    if (is_text(record->component, "kernel"))
        classify_kernel_message(record);
    return NULL;
}
