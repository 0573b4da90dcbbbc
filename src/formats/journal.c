/*
 * journalctl -o json: an object a line. A value is a string, null, an array of bytes, or an array
 * of those. Most fields are of no use here, so they are stepped over and not decoded.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"

#include "formats/parser.h"

#define MALFORMED "it is not a whole JSON object"

/* The undecoded values. */
typedef struct Entry {
    Span received;
    Span sent;
    Span host;
    Span priority;
    Span identifier;
    Span command;
    Span message;
} Entry;

/* From the opening quote, returns the position after the closing one, or NULL. */
static inline const char *string_end(const char *start, const char *end)
{
    for (const char *quote = start; (quote = memchr(quote + 1, '"', end - quote - 1)) != NULL;) {
        int backslashes = 0;
        while (quote[-1 - backslashes] == '\\')
            backslashes++;
        if (backslashes % 2 == 0)
            return quote + 1;
    }
    return NULL;
}

static const char *other_value_end(const char *at, const char *end)
{
    int depth = 0;

    while (at != NULL && at < end) {
        if (depth == 0 && (*at == ',' || *at == '}'))
            return at;
        depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        at = *at == '"' ? string_end(at, end) : at + 1;
    }
    return NULL;
}

static inline bool take_value(Span *line, Span *value)
{
    take_spaces(line);

    const char *end = line->data + line->length;
    end = peek(*line) == '"' ? string_end(line->data, end) : other_value_end(line->data, end);
    if (end == NULL)
        return false;
    *value = take_bytes(line, (int)(end - line->data));
    take_spaces(line);
    return true;
}

static inline void keep_field(Entry *entry, Span key, Span value)
{
    if (is_text(key, "\"MESSAGE\""))
        entry->message = value;
    else if (is_text(key, "\"PRIORITY\""))
        entry->priority = value;
    else if (is_text(key, "\"_HOSTNAME\""))
        entry->host = value;
    else if (is_text(key, "\"_COMM\""))
        entry->command = value;
    else if (is_text(key, "\"SYSLOG_IDENTIFIER\""))
        entry->identifier = value;
    else if (is_text(key, "\"__REALTIME_TIMESTAMP\""))
        entry->received = value;
    else if (is_text(key, "\"_SOURCE_REALTIME_TIMESTAMP\""))
        entry->sent = value;
}

/* 0 if these are not four hex digits. */
static pg_wchar take_code_unit(Span *text)
{
    pg_wchar unit = 0;

    for (int i = 0; i < 4; i++) {
        if (i >= text->length || hex_value(text->data[i]) < 0)
            return 0;
        unit = unit << 4 | hex_value(text->data[i]);
    }
    take_bytes(text, 4);
    return unit;
}

/* Takes what follows \u. One that text can't hold is left as it is written. */
static bool take_code_point(Span *text, StringInfo decoded)
{
    Span rest = *text;
    pg_wchar point = take_code_unit(&rest);
    unsigned char bytes[MAX_UNICODE_EQUIVALENT_STRING + 1];

    if (is_utf16_surrogate_first(point)) {
        pg_wchar second = take(&rest, "\\u") ? take_code_unit(&rest) : 0;
        point = is_utf16_surrogate_second(second) ? surrogate_pair_to_codepoint(point, second) : 0;
    }
    if (point == 0 || is_utf16_surrogate_second(point) ||
        (point > 127 && GetDatabaseEncoding() != PG_UTF8))
        return false;
    pg_unicode_to_server(point, bytes);
    appendStringInfoString(decoded, (char *)bytes);
    *text = rest;
    return true;
}

static Span unescape(Span text)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    StringInfoData decoded;

    if (memchr(text.data, '\\', text.length) == NULL)
        return text;
    initStringInfo(&decoded);
    while (text.length > 0) {
        Span plain = take_field(&text, '\\');
        appendBinaryStringInfo(&decoded, plain.data, plain.length);
        if (text.length == 0)
            break;

        char letter = *take_bytes(&text, 1).data;
        const char *known = strchr(letters, letter);
        if (known != NULL)
            appendStringInfoChar(&decoded, meanings[known - letters]);
        else if (letter != 'u' || !take_code_point(&text, &decoded))
            appendStringInfo(&decoded, "\\%c", letter);
    }
    return (Span){decoded.data, decoded.len};
}

static Span text_of_bytes(Span numbers, bool escape_high)
{
    StringInfoData text;

    initStringInfo(&text);
    for (int64 byte; (byte = take_digits(&numbers, 1, 3)) >= 0; take_spaces(&numbers)) {
        if (byte == 0 || byte > (escape_high ? 127 : 255))
            appendStringInfo(&text, "\\x%02x", (int)byte);
        else
            appendStringInfoChar(&text, (char)byte);
        take_spaces(&numbers);
        take(&numbers, ",");
    }
    return (Span){text.data, text.len};
}

/* The first, if a field has several values. */
static Span text_of(Span value)
{
    bool is_array = false;

    for (; take(&value, "["); is_array = true)
        take_spaces(&value);
    if (peek(value) == '"') {
        if (is_array && !take_value(&(Span){value.data, value.length}, &value))
            return NO_TEXT;
        return unescape((Span){value.data + 1, value.length - 2});
    }
    if (!is_digit(peek(value)))
        return NO_TEXT;
    if (!is_array)
        return span_trim(value);

    Span text = text_of_bytes(value, GetDatabaseEncoding() != PG_UTF8);
    return pg_verifymbstr(text.data, text.length, true) ? text : text_of_bytes(value, true);
}

const char *parse_journal(Parser *parser, Span line, Record *record)
{
    Entry entry = {0};
    Span key, value;

    line = span_trim(line);
    if (!take(&line, "{"))
        return MALFORMED;
    do {
        if (!take_value(&line, &key) || !take(&line, ":") || !take_value(&line, &value))
            return MALFORMED;
        keep_field(&entry, key, value);
    } while (take(&line, ","));
    if (!is_text(line, "}"))
        return MALFORMED;

    int64 time = whole_number(text_of(entry.sent), 1, 17);
    if (time <= 0 && (time = whole_number(text_of(entry.received), 1, 17)) < 0)
        return "it has no __REALTIME_TIMESTAMP";
    record->ts = time_of_unix(time);

    int64 priority = whole_number(text_of(entry.priority), 1, 1);
    if (priority >= 0 && priority <= 7)
        record->severity = priority_name(priority);
    if (entry.host.length > 0)
        record->location = text_of(entry.host);
    record->component = text_of(entry.identifier.length > 0 ? entry.identifier : entry.command);
    record->message = text_of(entry.message);
    if (is_text(record->component, "kernel"))
        classify_kernel_message(record);
    return NULL;
}
