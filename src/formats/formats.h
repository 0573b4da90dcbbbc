/* The formats that rasfp parses. */
#ifndef RASFP_FORMATS_FORMATS_H
#define RASFP_FORMATS_FORMATS_H

#include "formats/parser.h"

#define FORMAT_COUNT 10

typedef struct Format {
    const char *name;
    ParseLine *parse;
    bool is_telemetry;
} Format;

extern const Format FORMATS[FORMAT_COUNT];

extern const char BLANK_LINE[];

/* Gives a line to a format's parser, without its byte order mark, colours and carriage return. */
const char *parse_line(const Format *format, Parser *parser, Span *line, Record *record);

/* For a line that can't be read without an argument, which to pass; otherwise NULL. */
const char *argument_hint(const char *reason);

/* Whether a line gave nothing because it is not of the format. */
bool is_fault(const char *reason);

#endif
