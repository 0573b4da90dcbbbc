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
    LINE_TIME
};

typedef struct Lines {
    const Source *source;
    const Column *number; /* NULL if lines count as they come */
    const char *select_list;
} Lines;

Lines lines_open(Oid relation);

/* Rows nearly always come in order, and a sort costs more than parsing: try without it first. */
void lines_scan(const Lines *lines, bool sorted, uint64 max_rows, RowHandler handler, void *state);

/* The format that reads most of the first lines, or NULL; and the first that is not blank, or NULL.
 */
const Format *lines_format(const Lines *lines, const char **first_line);

/* The start of a line, for a message. */
char *line_excerpt(Span line, MemoryContext context);

#endif
