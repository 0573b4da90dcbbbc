#include "postgres.h"

#include <math.h>

#include "formats/scan.h"

#define EXACT_DIGITS 15
#define MAX_NUMBER_LENGTH 63

int split_fields(Span text, char separator, Span *fields, int max)
{
    const char *end = text.data + text.length;

    for (int count = 1;; count++) {
        Span field = take_field(&text, separator);
        if (count <= max)
            fields[count - 1] = span_trim(field);
        if (field.data + field.length == end)
            return count;
    }
}

static double take_any_decimal(Span *text)
{
    char copy[MAX_NUMBER_LENGTH + 1] = {0};
    char *end;

    for (int i = 0; i < Min(text->length, MAX_NUMBER_LENGTH); i++)
        copy[i] = (char)(text->data[i] == ',' ? '.' : text->data[i]);

    double value = strtod(copy, &end);
    if (!isfinite(value) || end == copy + MAX_NUMBER_LENGTH)
        return NAN;
    take_bytes(text, (int)(end - copy));
    return value;
}

double take_decimal(Span *text)
{
    Span rest = *text;
    bool is_negative = take(&rest, "-");
    const char *start = rest.data;
    int64 digits = take_digits(&rest, 1, EXACT_DIGITS);
    double divisor = 1;

    if (digits < 0)
        return NAN;
    if (take(&rest, ".") || take(&rest, ","))
        for (; is_digit(peek(rest)) && rest.data - start < EXACT_DIGITS; divisor *= 10)
            digits = digits * 10 + take_digits(&rest, 1, 1);
    if (is_digit(peek(rest)) || peek(rest) == 'e' || peek(rest) == 'E')
        return take_any_decimal(text);

    /* Both are exact, so the quotient is what strtod would give, in a fraction of its time. */
    *text = rest;
    return (double)(is_negative ? -digits : digits) / divisor;
}
