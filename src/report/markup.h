/* The one way that anything reaches a report's page. */
#ifndef RASFP_REPORT_MARKUP_H
#define RASFP_REPORT_MARKUP_H

#include "lib/stringinfo.h"

/*
 * The format is markup, and must be a literal. Its arguments never are:
 *
 *   %s    text in the database's encoding, safe in an element and in a quoted attribute
 *   %.*s  the same, cut to so many columns, of which a wide character takes two
 *   %d    an int
 *   %f    a coordinate, to two decimals
 *
 * The result is ASCII, so it is the same page in every encoding.
 */
void put(StringInfo out, const char *format, ...) pg_attribute_printf(2, 3);
void put_arguments(StringInfo out, const char *format, va_list arguments) pg_attribute_printf(2, 0);

/* Appends what "put" has written elsewhere. */
void put_markup(StringInfo out, StringInfo markup);

#endif
