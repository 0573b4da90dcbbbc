/* Numbers distinct strings from 0, in the order of their arrival. */
#ifndef RASFP_BASE_DICTIONARY_H
#define RASFP_BASE_DICTIONARY_H

/* Bytes that belong to someone else, with no terminator. SQL's NULL is the empty span. */
typedef struct Span {
    const char *data;
    int length;
} Span;

typedef struct Dictionary {
    int count;
    Span *words; /* by number; each is also terminated */
    int64 capacity;
    const char *what;
    struct words_hash *table;
} Dictionary;

static inline Span span_of(const char *text)
{
    return (Span){text, (int)strlen(text)};
}

static inline bool span_equal(Span a, Span b)
{
    return a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
}

/* Without the spaces and control characters at its ends. */
static inline Span span_trim(Span span)
{
    while (span.length > 0 && (uint8)span.data[span.length - 1] <= ' ')
        span.length--;
    while (span.length > 0 && (uint8)span.data[0] <= ' ')
        span = (Span){span.data + 1, span.length - 1};
    return span;
}

/* Whether it is this word, in any letter case. */
static inline bool span_spells(Span span, const char *word)
{
    return (size_t)span.length == strlen(word) && pg_strncasecmp(span.data, word, span.length) == 0;
}

/* Bytewise, so that no result depends on a collation. */
int span_compare(Span a, Span b);

/* Detoasts into the current context if it must. */
Span span_of_text(Datum text, bool is_null);

/* Lives in the current context. "what" names the words in a memory error. */
Dictionary *dictionary_create(const char *what);
int dictionary_add(Dictionary *dictionary, Span word);

/* For a dictionary that numbers pairs of numbers, not texts. */
int dictionary_add_pair(Dictionary *dictionary, int first, int second, bool *is_new);

/* The word's number, or -1. */
int dictionary_find(const Dictionary *dictionary, Span word);

/* Starts to fetch the memory in which the word will be looked for. */
void dictionary_prefetch(const Dictionary *dictionary, Span word);

/* The numbers of all words, in the words' bytewise order. */
int *dictionary_order(const Dictionary *dictionary);

#endif
