/* Graphviz's DOT language. */
#ifndef RASFP_BASE_DOT_H
#define RASFP_BASE_DOT_H

#include "lib/stringinfo.h"

/* Appends a quoted label that Graphviz draws as this text. Other control characters than a line
 * break become spaces. */
void dot_put_label(StringInfo dot, const char *text);

#endif
