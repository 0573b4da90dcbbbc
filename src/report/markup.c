#include "postgres.h"

#include <math.h>

#include "catalog/namespace.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "report/markup.h"

#define MAX_COLUMNS 600
#define MAX_COORDINATE 1e6
#define REPLACEMENT 0xFFFD

/* Bytes that stand for no character give REPLACEMENT. SQL_ASCII is taken to hold UTF-8. */
static pg_wchar take_character(const char **text, const char *end)
{
    int encoding = GetDatabaseEncoding() == PG_SQL_ASCII ? PG_UTF8 : GetDatabaseEncoding();
    unsigned char *start = (unsigned char *)*text;
    int length = pg_encoding_verifymbchar(encoding, *text, (int)(end - *text));
    unsigned char utf8[MAX_MULTIBYTE_CHAR_LEN * MAX_CONVERSION_GROWTH + 1];

    *text += Max(length, 1);
    if (length < 1)
        return REPLACEMENT;
    if (encoding == PG_UTF8 || !IS_HIGHBIT_SET(*start))
        return utf8_to_unicode(start);

    Oid conversion = FindDefaultConversionProc(encoding, PG_UTF8);
    if (!OidIsValid(conversion) ||
        pg_do_encoding_conversion_buf(conversion, encoding, PG_UTF8, start, length, utf8,
                                      sizeof(utf8), true) != length)
        return REPLACEMENT;
    return utf8_to_unicode(utf8);
}

/* Control characters, and those that would reorder the page's own words around the text. */
static bool is_unprintable(pg_wchar c)
{
    return c < ' ' || (c >= 0x7F && c < 0xA0) || (c >= 0x202A && c <= 0x202E) ||
           (c >= 0x2066 && c <= 0x2069) || (c & 0xFFFE) == 0xFFFE;
}

static void put_escaped(StringInfo out, const char *text, int columns)
{
    const char *end = text + strlen(text);

    while (text < end) {
        pg_wchar c = take_character(&text, end);

        columns -= c >= 0x2E80 && c != REPLACEMENT ? 2 : 1;
        if (columns < (text < end)) {
            appendStringInfoString(out, "&hellip;");
            return;
        }
        if (c == '\t' || c == '\n' || c == '\r')
            c = ' ';
        if (is_unprintable(c))
            c = REPLACEMENT;
        if (c > '~' || strchr("<>&\"'", (int)c) != NULL)
            appendStringInfo(out, "&#%u;", c);
        else
            appendStringInfoChar(out, (char)c);
    }
}

static void put_coordinate(StringInfo out, double value)
{
    double bounded = isnan(value) ? 0 : fmax(fmin(value, MAX_COORDINATE), -MAX_COORDINATE);

    appendStringInfo(out, "%.9g", round(bounded * 100) / 100 + 0.0);
}

void put_arguments(StringInfo out, const char *format, va_list arguments)
{
    CHECK_FOR_INTERRUPTS();
    for (const char *at = format; *at != '\0'; at++) {
        if (*at != '%' || *++at == '%')
            appendStringInfoChar(out, *at);
        else if (*at == 'd')
            appendStringInfo(out, "%d", va_arg(arguments, int));
        else if (*at == 'f')
            put_coordinate(out, va_arg(arguments, double));
        else if (*at == 's')
            put_escaped(out, va_arg(arguments, const char *), MAX_COLUMNS);
        else if (strncmp(at, ".*s", 3) == 0) {
            int columns = va_arg(arguments, int);
            put_escaped(out, va_arg(arguments, const char *), columns);
            at += 2;
        } else
            elog(ERROR, "unknown conversion in markup \"%s\"", format);
    }
}

void put(StringInfo out, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    put_arguments(out, format, arguments);
    va_end(arguments);
}

void put_markup(StringInfo out, StringInfo markup)
{
    appendBinaryStringInfo(out, markup->data, markup->len);
}
