/* Takes pieces off the front of a line. A call that finds nothing leaves the line as it was. */
#ifndef RASFP_FORMATS_SCAN_H
#define RASFP_FORMATS_SCAN_H

#include "base/dictionary.h"

#define NO_TEXT ((Span){"", 0})

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

/* -1 for another character. */
static inline int hex_value(char c)
{
    return is_digit(c) ? c - '0' : is_letter(c) && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

/* The first character, or 0 at the end. */
static inline char peek(Span text)
{
    return (char)(text.length > 0 ? text.data[0] : 0);
}

static inline char last_of(Span text)
{
    return (char)(text.length > 0 ? text.data[text.length - 1] : 0);
}

static inline Span take_bytes(Span *text, int length)
{
    Span taken = {text->data, length};

    *text = (Span){text->data + length, text->length - length};
    return taken;
}

static inline bool starts_with(Span text, const char *start)
{
    return (size_t)text.length >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

static inline bool ends_with(Span text, const char *end)
{
    return (size_t)text.length >= strlen(end) &&
           memcmp(text.data + text.length - strlen(end), end, strlen(end)) == 0;
}

static inline bool is_text(Span text, const char *word)
{
    return (size_t)text.length == strlen(word) && starts_with(text, word);
}

static inline bool contains(Span text, const char *part)
{
    return memmem(text.data, text.length, part, strlen(part)) != NULL;
}

static inline bool take(Span *text, const char *start)
{
    if (!starts_with(*text, start))
        return false;
    take_bytes(text, (int)strlen(start));
    return true;
}

static inline void take_spaces(Span *text)
{
    while (peek(*text) == ' ' || peek(*text) == '\t')
        take_bytes(text, 1);
}

/* Up to the separator, which is dropped, or else to the end. */
static inline Span take_field(Span *text, char separator)
{
    const char *end = text->length > 0 ? memchr(text->data, separator, text->length) : NULL;
    Span field = take_bytes(text, end != NULL ? (int)(end - text->data) : text->length);

    take_bytes(text, end != NULL);
    return field;
}

static inline Span take_word(Span *text)
{
    take_spaces(text);
    return take_field(text, ' ');
}

/* Drops everything up to the end of the first occurrence. */
static inline bool take_through(Span *text, const char *part)
{
    const char *found = memmem(text->data, text->length, part, strlen(part));

    if (found != NULL)
        take_bytes(text, (int)(found - text->data + strlen(part)));
    return found != NULL;
}

/* Up to "max" digits, of at most 18. Returns -1 if there are fewer than "min". */
static inline int64 take_digits(Span *text, int min, int max)
{
    int64 number = 0;
    int length = 0;

    for (; length < Min(max, text->length) && is_digit(text->data[length]); length++)
        number = number * 10 + (text->data[length] - '0');
    if (length < min)
        return -1;
    take_bytes(text, length);
    return number;
}

/* The number that the text is, or -1. */
static inline int64 whole_number(Span text, int min_digits, int max_digits)
{
    int64 number = take_digits(&text, min_digits, max_digits);

    return text.length == 0 ? number : -1;
}

/* Keeps up to "max" fields, trimmed, and returns how many the text has. */
int split_fields(Span text, char separator, Span *fields, int max);

/* A finite decimal number, whose point may be a comma. Returns NaN if there is none. */
double take_decimal(Span *text);

#endif
