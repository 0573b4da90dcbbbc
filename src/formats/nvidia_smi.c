/* nvidia-smi --query-gpu=... --format=csv, with or without units. Nothing in it is quoted. */
#include "postgres.h"

#include <math.h>

#include "formats/parser.h"

#define MAX_FIELDS 1000
#define ABSENT (-1)

/* In order of preference. */
static const char *const GPU_NAMES[] = {"index", "pci.bus_id", "uuid", "serial"};

/* How the names start of the fields that describe a GPU, and measure nothing. */
static const char *const DESCRIPTIONS[] = {
    "timestamp", "index",       "uuid",     "serial", "name",      "hostname",  "count", "driver_",
    "vbios_",    "compute_cap", "inforom.", "pci.",   "platform.", "fabric.cl", "vgpu_"};

typedef struct Header {
    char *text; /* which the names and units point into */
    int count;
    int time;
    int gpu;
    int host;
    Span sensors[MAX_FIELDS]; /* empty for a description */
    Span units[MAX_FIELDS];
} Header;

static int position_of(const Span *fields, int count, const char *name)
{
    for (int i = 0; i < count; i++)
        if (is_text(fields[i], name))
            return i;
    return ABSENT;
}

static bool is_header(const Span *fields, int count)
{
    bool has_dotted_name = false;

    for (int i = 0; i < count; i++) {
        if (!is_letter(peek(fields[i])))
            return false;
        has_dotted_name |= memchr(fields[i].data, '.', fields[i].length) != NULL;
    }
    return has_dotted_name && count > 1;
}

static void read_header(Parser *parser, Span line)
{
    if (parser->state == NULL)
        parser->state = MemoryContextAllocZero(parser->context, sizeof(Header));

    Header *header = parser->state;
    Span *names = header->sensors;
    if (header->text != NULL)
        pfree(header->text);
    header->text = memcpy(MemoryContextAlloc(parser->context, line.length), line.data, line.length);
    header->count = split_fields((Span){header->text, line.length}, ',', names, MAX_FIELDS);
    header->time = position_of(names, header->count, "timestamp");
    header->host = position_of(names, header->count, "hostname");
    header->gpu = ABSENT;
    for (size_t i = 0; i < lengthof(GPU_NAMES) && header->gpu == ABSENT; i++)
        header->gpu = position_of(names, header->count, GPU_NAMES[i]);
    if (header->gpu == ABSENT)
        parser->remark =
            "the header has no index, pci.bus_id or uuid, so a host's GPUs can't be told apart";

    for (int i = 0; i < header->count; i++) {
        Span rest = names[i];
        names[i] = span_trim(take_field(&rest, '['));
        header->units[i] = take_field(&rest, ']');
        for (size_t j = 0; j < lengthof(DESCRIPTIONS); j++)
            if (starts_with(names[i], DESCRIPTIONS[j]))
                names[i] = NO_TEXT;
    }
}

/* False for a field that is no reading, such as a mode or [N/A]. */
static bool read_value(Span text, Span unit, Record *record)
{
    Span rest = text;

    take(&rest, "P"); /* a performance state */
    record->value = take_decimal(&rest);
    record->unit = unit;
    record->status = NO_TEXT;
    if (!isnan(record->value) && (rest.length == 0 || span_equal(span_trim(rest), unit)))
        return true;

    record->status = text;
    if (is_text(text, "Active") || is_text(text, "Yes"))
        record->value = 1;
    else if (is_text(text, "Not Active") || is_text(text, "No"))
        record->value = 0;
    else
        record->value = NAN;
    bool is_fault = contains(text, "Error") || contains(text, "GPU ") || is_text(text, "ERR!");
    bool is_absent = text.length == 0 || peek(text) == '[' || is_text(text, "N/A");
    return !isnan(record->value) || is_fault || (unit.length > 0 && !is_absent);
}

const char *parse_nvidia_smi(Parser *parser, Span line, Record *record)
{
    const Header *header = parser->state;
    Span fields[MAX_FIELDS];
    Stamp stamp;

    take_host_prefix(&line, record);

    int count = split_fields(line, ',', fields, MAX_FIELDS);
    if (count <= MAX_FIELDS && is_header(fields, count)) {
        read_header(parser, line);
        return HEADER_LINE;
    }
    if (header == NULL)
        return "no header comes before";
    if (count != header->count)
        return "the header has another number of fields";
    if (header->time != ABSENT) {
        const char *fault = is_iso_stamp(fields[header->time], &stamp)
                                ? calendar_time(&parser->calendar, stamp, &record->ts)
                                : "its timestamp is not year/month/day and a time";
        if (fault != NULL)
            return fault;
    } else if (record->ts == NO_TIME) {
        return NEEDS_TIME;
    }
    if (header->host != ABSENT && record->location.length == 0 && peek(fields[header->host]) != '[')
        record->location = fields[header->host];

    Span gpu = header->gpu != ABSENT ? fields[header->gpu] : NO_TEXT;
    if (whole_number(gpu, 1, 4) >= 0)
        gpu = join_spans(span_of("gpu"), "", gpu);

    bool has_reading = false;
    for (int i = 0; i < count; i++)
        if (header->sensors[i].length > 0 && read_value(fields[i], header->units[i], record)) {
            record->sensor = join_spans(gpu, ".", header->sensors[i]);
            parser->add_reading(parser, record);
            has_reading = true;
        }
    return has_reading ? NULL : "none of its fields is a reading";
}
