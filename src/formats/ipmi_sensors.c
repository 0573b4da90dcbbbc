/*
 * ipmitool's readings, which have no time of their own:
 *   sdr         name | 31 degrees C | ok
 *   sdr elist   name | 30h | ok | 3.1 | 31 degrees C
 *   sensor      name | 31.000 | degrees C | ok | six thresholds
 */
#include "postgres.h"

#include <math.h>

#include "base/memory.h"
#include "formats/parser.h"

#define SDR_FIELDS 3
#define ELIST_FIELDS 5
#define SENSOR_FIELDS 10

/* What is remembered under a key. */
typedef struct Mark {
    TimestampTz ts;
    int64 count;
} Mark;

typedef struct Marks {
    Dictionary *keys;
    Mark *marks;
    int64 capacity;
} Marks;

typedef struct Snapshots {
    Marks times;  /* by host: its last line of time, and that line's rank */
    Mark for_all; /* the same for lines without a host */
    int64 time_lines;
    Marks names; /* by host and name: how many sensors have had it at the last time */
} Snapshots;

static Mark *mark_of(Parser *parser, Marks *marks, Span key)
{
    int known = marks->keys->count;
    int number = dictionary_add(marks->keys, key);

    if (number == known) {
        MemoryContext caller = MemoryContextSwitchTo(parser->context);
        budget_reserve(marks->marks, marks->capacity, number + 1, "sensors");
        MemoryContextSwitchTo(caller);
        marks->marks[number] = (Mark){NO_TIME, 0};
    }
    return &marks->marks[number];
}

static Snapshots *snapshots_of(Parser *parser)
{
    if (parser->state == NULL) {
        MemoryContext caller = MemoryContextSwitchTo(parser->context);
        Snapshots *snapshots = parser->state = palloc0(sizeof(Snapshots));
        snapshots->times.keys = dictionary_create("hosts");
        snapshots->names.keys = dictionary_create("sensors");
        MemoryContextSwitchTo(caller);
    }
    return parser->state;
}

static bool has_clock_time(Span line)
{
    while (line.length > 0)
        if (is_digit(last_of(take_field(&line, ':'))) && is_digit(peek(line)))
            return true;
    return false;
}

static const char *read_time_line(Parser *parser, Span line, Span host)
{
    Snapshots *snapshots = snapshots_of(parser);
    bool is_labelled = take(&line, "Timestamp:");
    const char *fault = NULL;
    Stamp stamp;

    line = span_trim(line);
    TimestampTz ts = time_of_epoch(line);
    Span rest = line;
    if (is_iso_stamp(line, &stamp) || (take_ctime_stamp(&rest, &stamp) && rest.length == 0))
        fault = calendar_time(&parser->calendar, stamp, &ts);
    else if (ts == NO_TIME && !is_labelled && !has_clock_time(line))
        return "it is neither a reading nor a time";
    else if (ts == NO_TIME)
        fault = "its time has an unknown form";

    /* After a time that can't be read, readings must not take the one before. */
    *(host.length > 0 ? mark_of(parser, &snapshots->times, host) : &snapshots->for_all) =
        (Mark){ts, ++snapshots->time_lines};
    return fault != NULL ? fault : TIME_LINE;
}

static const char *set_time_and_name(Parser *parser, Span name, Record *record)
{
    Snapshots *snapshots = snapshots_of(parser);
    Mark time = snapshots->for_all;

    if (snapshots->times.keys->count > 0) {
        const Mark *own = mark_of(parser, &snapshots->times, record->location);
        time = own->count > time.count ? *own : time;
    }
    if (time.count > 0)
        record->ts = time.ts;
    if (record->ts == NO_TIME)
        return snapshots->time_lines == 0 ? NEEDS_TIME : "no time that can be read comes before";

    /* Some boards give several sensors one name. */
    Mark *seen = mark_of(parser, &snapshots->names, join_spans(record->location, "|", name));
    *seen = (Mark){record->ts, seen->ts == record->ts ? seen->count + 1 : 1};
    record->sensor = seen->count > 1
                         ? join_spans(name, " #", span_of(psprintf(INT64_FORMAT, seen->count)))
                         : name;
    return NULL;
}

/* A state such as 0x01 or "no reading" is no measurement. */
static void read_value(Span text, Record *record)
{
    record->value = take_decimal(&text);
    if (isnan(record->value) || (text.length > 0 && peek(text) != ' '))
        record->value = NAN;
    else if (text.length > 0)
        record->unit = span_trim(text);
}

const char *parse_ipmi_sensors(Parser *parser, Span line, Record *record)
{
    Span fields[SENSOR_FIELDS];

    if (!starts_with(line, "Timestamp:"))
        take_host_prefix(&line, record);

    int count = split_fields(line, '|', fields, SENSOR_FIELDS);
    if (count == 1)
        return read_time_line(parser, fields[0], record->location);
    if (count == SDR_FIELDS && is_letter(peek(fields[2]))) {
        read_value(fields[1], record);
        record->status = fields[2];
    } else if (count == ELIST_FIELDS && last_of(fields[1]) == 'h') {
        read_value(fields[4], record);
        record->status = fields[2];
    } else if (count == SENSOR_FIELDS) {
        read_value(fields[1], record);
        record->unit = fields[2];
        record->status = fields[3];
    } else {
        return "it has the fields of neither sdr nor sensor";
    }
    if (fields[0].length == 0)
        return "its sensor has no name";

    const char *fault = set_time_and_name(parser, fields[0], record);
    if (fault == NULL)
        parser->add_reading(parser, record);
    return fault;
}
