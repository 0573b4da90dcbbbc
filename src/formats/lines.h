/* A relation that holds the lines of a log. */
#ifndef RASFP_FORMATS_LINES_H
#define RASFP_FORMATS_LINES_H

#include "base/relation.h"
#include "formats/formats.h"

/* The values that a scan gives. */
enum {
    LINE_TEXT,
    LINE_NUMBER,
    LINE_PLACE,
    LINE_TIME,
    LINE_VALUES
};

typedef struct Lines {
    const Source *source;
    const Column *number; /* NULL if lines count as they come */
    const char *select_list;
} Lines;

Lines lines_open(Oid relation);

/*
 * Hands over the lines in the order of their numbers. Unless "sorted", it may find that it can't,
 * and returns false: then start again, sorted, which costs more than the parsing.
 */
bool lines_scan(const Lines *lines, bool sorted, RowHandler handler, void *state);

/* The format that reads most of the first lines, or NULL; and the first that is not blank, or NULL.
 */
const Format *lines_format(const Lines *lines, const char **first_line);

/* The start of a line, for a message. */
char *line_excerpt(Span line, MemoryContext context);

#endif
