/* What the parsers of log formats share. Each takes a log's lines one by one, in order. */
#ifndef RASFP_FORMATS_PARSER_H
#define RASFP_FORMATS_PARSER_H

#include "formats/calendar.h"

/* An event, or a reading. Empty texts are absent. */
typedef struct Record {
    TimestampTz ts; /* both start as what the caller knows, if anything */
    Span location;

    Span severity;
    Span component;
    Span category;
    Span message;
    Span code;
    int count;

    Span sensor;
    double value;
    Span unit;
    Span status;
} Record;

typedef enum DayOrder {
    DAY_ORDER_UNKNOWN,
    MONTH_FIRST,
    DAY_FIRST,
} DayOrder;

typedef struct Parser {
    Calendar calendar;
    TimestampTz booted;
    DayOrder day_order;
    MemoryContext context; /* for the state; the current context ends with the line */
    void *state;           /* the format's own */
    const char *remark;    /* on the whole log, for the user */
    void (*add_reading)(struct Parser *parser, const Record *reading);
} Parser;

/* Takes what calendar_create does. Its state will live in the current context. */
Parser parser_create(const char *zone, int year);

/*
 * Returns NULL, or a constant that says why the line gives nothing. A parser of events fills the
 * record; one of telemetry hands each reading to add_reading.
 */
typedef const char *ParseLine(Parser *parser, Span line, Record *record);

ParseLine parse_alcf, parse_bgl, parse_dmesg, parse_ipmi_sel, parse_journal, parse_lanl,
    parse_syslog;
ParseLine parse_influx, parse_ipmi_sensors, parse_nvidia_smi;

/* Lines that belong to the format, and hold no record. */
extern const char HEADER_LINE[];
extern const char TIME_LINE[];

/* Lines that belong to the format, and can't be read without an argument. See also calendar.h. */
extern const char NEEDS_BOOT[];
extern const char NEEDS_DAY_ORDER[];
extern const char NEEDS_TIME[];

/* Takes the "host: " that pdsh and clush put before each line, unless the location is known. */
void take_host_prefix(Span *line, Record *record);

/* Takes syslog's <PRI>, if there is one, for the severity. */
void take_priority(Span *line, Record *record);

/* From 0 to 7. */
Span priority_name(int64 priority);

/* Sets the severity, component, category and count of a kernel message about hardware. */
void classify_kernel_message(Record *record);

/* In the current context. An empty part needs no separator. */
Span join_spans(Span first, const char *separator, Span second);

#endif
