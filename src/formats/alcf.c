/* The RAS CSV of Argonne's Blue Genes. Its header says where the columns are. */
#include "postgres.h"

#include "formats/parser.h"

#define MAX_FIELDS 64

enum {
    EVENT_TIME,
    MSG_ID,
    SEVERITY,
    COMPONENT,
    CATEGORY,
    LOCATION,
    MESSAGE,
    COLUMNS
};

static const char *const NAMES[COLUMNS] = {"EVENT_TIME", "MSG_ID",   "SEVERITY", "COMPONENT",
                                           "CATEGORY",   "LOCATION", "MESSAGE"};

typedef struct Layout {
    int fields;
    int position[COLUMNS]; /* MAX_FIELDS for a column that is absent */
} Layout;

/* Takes what follows an opening quote, through the closing one. */
static bool take_quoted(Span *line, Span *field)
{
    const char *end = line->data + line->length;
    const char *quote = memchr(line->data, '"', line->length);
    bool has_doubled = false;

    for (; quote != NULL && quote + 1 < end && quote[1] == '"'; has_doubled = true)
        quote = memchr(quote + 2, '"', end - quote - 2);
    if (quote == NULL)
        return false;
    *field = take_bytes(line, (int)(quote - line->data));
    take_bytes(line, 1);
    if (has_doubled) {
        char *copy = palloc(field->length);
        int length = 0;
        for (int i = 0; i < field->length; i += field->data[i] == '"' ? 2 : 1)
            copy[length++] = field->data[i];
        *field = (Span){copy, length};
    }
    return true;
}

static const char *split(Span line, Span *fields, int *count)
{
    for (*count = 0; *count < MAX_FIELDS;) {
        Span *field = &fields[(*count)++];
        take_spaces(&line);
        if (take(&line, "\"")) {
            if (!take_quoted(&line, field))
                return "a quote is not closed";
            take_spaces(&line);
        } else {
            const char *comma = memchr(line.data, ',', line.length);
            *field = take_bytes(&line, comma != NULL ? (int)(comma - line.data) : line.length);
        }
        if (!take(&line, ","))
            return line.length == 0 ? NULL : "text follows a closing quote";
    }
    return "too many fields";
}

static bool read_header(Parser *parser, const Span *fields, int count)
{
    Layout layout = {.fields = count};

    for (int column = 0; column < COLUMNS; column++) {
        layout.position[column] = MAX_FIELDS;
        for (int i = 0; i < count; i++)
            if (span_spells(span_trim(fields[i]), NAMES[column]))
                layout.position[column] = i;
        if (column <= SEVERITY && layout.position[column] == MAX_FIELDS)
            return false;
    }
    if (parser->state == NULL)
        parser->state = MemoryContextAlloc(parser->context, sizeof(Layout));
    *(Layout *)parser->state = layout;
    return true;
}

const char *parse_alcf(Parser *parser, Span line, Record *record)
{
    const Layout *layout = parser->state;
    Span fields[MAX_FIELDS + 1];
    int count;
    Stamp stamp;
    const char *fault = split(line, fields, &count);

    if (fault != NULL)
        return fault;
    if (layout == NULL || count != layout->fields ||
        !is_iso_stamp(span_trim(fields[layout->position[EVENT_TIME]]), &stamp))
        return read_header(parser, fields, count) ? HEADER_LINE
               : layout == NULL ? "no header with EVENT_TIME, MSG_ID and SEVERITY comes before"
               : count != layout->fields ? "the header has another number of fields"
                                         : "EVENT_TIME is not year-month-day and a time";

    fields[MAX_FIELDS] = NO_TEXT;
    record->code = span_trim(fields[layout->position[MSG_ID]]);
    record->severity = span_trim(fields[layout->position[SEVERITY]]);
    record->component = span_trim(fields[layout->position[COMPONENT]]);
    record->category = span_trim(fields[layout->position[CATEGORY]]);
    record->location = span_trim(fields[layout->position[LOCATION]]);
    record->message = fields[layout->position[MESSAGE]];
    return calendar_time(&parser->calendar, stamp, &record->ts);
}
