/* InfluxDB's line protocol, which Telegraf writes to files: measurement,tag=v field=1,other=2i time
 */
#include "postgres.h"

#include <math.h>

#include "formats/parser.h"

#define MAX_NAME_LENGTH 1000

/* In order of preference: "server" is the machine that was asked, and "host" the one that asked. */
static const char *const PLACE_TAGS[] = {"server", "Hostname", "hostname", "node", "host"};

/* Up to a separator that is not escaped, nor in a string value. */
static Span take_part(Span *text, char separator)
{
    bool is_quoted = false;
    int at = 0;

    for (; at < text->length && (is_quoted || text->data[at] != separator); at++)
        if (text->data[at] == '\\' && at + 1 < text->length)
            at++;
        else if (text->data[at] == '"')
            is_quoted = !is_quoted && at > 0 && text->data[at - 1] == '=';

    Span part = take_bytes(text, at);
    take_bytes(text, text->length > 0);
    return part;
}

static Span unescape(Span name)
{
    if (memchr(name.data, '\\', name.length) == NULL)
        return name;

    char *copy = palloc(name.length);
    int length = 0;
    for (int i = 0; i < name.length; i++) {
        i += name.data[i] == '\\' && i + 1 < name.length && strchr(" ,=", name.data[i + 1]) != NULL;
        copy[length++] = name.data[i];
    }
    return (Span){copy, length};
}

/* The precision is not written, but a time of this era shows it by its length. */
static TimestampTz time_of(Span digits)
{
    int fraction_digits = digits.length - 10;

    if (fraction_digits < 0 || fraction_digits > 9 || fraction_digits % 3 != 0)
        return NO_TIME;

    TimestampTz ts = time_of_epoch(take_bytes(&digits, 10));
    int64 fraction = whole_number(digits, 0, 9);
    for (; fraction_digits < 9; fraction_digits += 3)
        fraction *= 1000;
    return ts == NO_TIME || fraction < 0 ? NO_TIME : ts + fraction / 1000;
}

/* Returns the measurement and the values of the tags that say which sensor it is. */
static Span read_tags(Span tags, Record *record)
{
    Span name = unescape(take_part(&tags, ','));
    size_t place_rank = lengthof(PLACE_TAGS);

    while (tags.length > 0) {
        Span value = take_part(&tags, ',');
        Span key = take_part(&value, '=');
        size_t rank = 0;

        while (rank < lengthof(PLACE_TAGS) && !is_text(key, PLACE_TAGS[rank]))
            rank++;
        if (rank < place_rank) {
            record->location = unescape(value);
            place_rank = rank;
        } else if (is_text(key, "unit")) {
            record->unit = unescape(value);
        } else if (rank == lengthof(PLACE_TAGS)) {
            name = join_spans(name, ".", unescape(value));
        }
    }
    return name;
}

static double value_of(Span text)
{
    if (span_spells(text, "t") || span_spells(text, "true"))
        return 1;
    if (span_spells(text, "f") || span_spells(text, "false"))
        return 0;

    double value = take_decimal(&text);
    return text.length == 0 || is_text(text, "i") || is_text(text, "u") ? value : NAN;
}

const char *parse_influx(Parser *parser, Span line, Record *record)
{
    line = span_trim(line);
    if (peek(line) == '#')
        return HEADER_LINE;

    Span tags = take_part(&line, ' ');
    Span fields = take_part(&line, ' ');
    if (memchr(fields.data, '=', fields.length) == NULL)
        return "it has no fields";
    if (tags.length > MAX_NAME_LENGTH)
        return "its tags are longer than 1000 bytes";
    if (line.length > 0 && (record->ts = time_of(line)) == NO_TIME)
        return "it does not end with a time";
    if (record->ts == NO_TIME)
        return "it has no time";

    Span name = read_tags(tags, record);
    Span unit = record->unit;
    bool has_reading = false;
    while (fields.length > 0) {
        Span value = take_part(&fields, ',');
        Span key = unescape(take_part(&value, '='));
        bool is_main = is_text(key, "value");

        if (isnan(record->value = value_of(value)))
            continue;
        record->sensor = is_main ? name : join_spans(name, ".", key);
        record->unit = is_main ? unit : NO_TEXT;
        parser->add_reading(parser, record);
        has_reading = true;
        if (!is_main && name.length > 0 && key.length > 0)
            pfree(unconstify(char *, record->sensor.data));
    }
    return has_reading ? NULL : "none of its fields is a number";
}
