#include "postgres.h"

#include "common/hashfn.h"
#include "fmgr.h"
#include "port/pg_crc32c.h"

#include "base/dictionary.h"
#include "base/memory.h"

#define WORDS_BETWEEN_CHECKS 1024

typedef struct Entry {
    Span word;
    uint32 hash;
    int number;
    char status;
} Entry;

static inline uint32 hash_span(Span word)
{
    pg_crc32c crc = 0;

    COMP_CRC32C(crc, word.data, word.length);
    return murmurhash32(crc);
}

#define SH_PREFIX words
#define SH_ELEMENT_TYPE Entry
#define SH_KEY_TYPE Span
#define SH_KEY word
#define SH_HASH_KEY(table, key) hash_span(key)
#define SH_EQUAL(table, a, b) span_equal(a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) (entry)->hash
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

int span_compare(Span a, Span b)
{
    int order = memcmp(a.data, b.data, Min(a.length, b.length));

    return order != 0 ? order : a.length - b.length;
}

Span span_of_text(Datum text, bool is_null)
{
    if (is_null)
        return (Span){"", 0};

    struct varlena *value = (struct varlena *)DatumGetPointer(text);
    if (VARATT_IS_EXTERNAL(value) || VARATT_IS_COMPRESSED(value))
        value = pg_detoast_datum_packed(value);
    return (Span){VARDATA_ANY(value), (int)VARSIZE_ANY_EXHDR(value)};
}

Dictionary *dictionary_create(const char *what)
{
    Dictionary *dictionary = palloc0(sizeof(Dictionary));

    dictionary->what = what;
    dictionary->table = words_create(CurrentMemoryContext, 16, NULL);
    return dictionary;
}

int dictionary_find(const Dictionary *dictionary, Span word)
{
    Entry *entry = words_lookup(dictionary->table, word);

    return entry != NULL ? entry->number : -1;
}

int dictionary_add(Dictionary *dictionary, Span word)
{
    int number = dictionary_find(dictionary, word);
    if (number >= 0)
        return number;

    MemoryContext caller = MemoryContextSwitchTo(dictionary->table->ctx);
    number = dictionary->count;
    /* Leaves room for the table to double. */
    if (number % WORDS_BETWEEN_CHECKS == WORDS_BETWEEN_CHECKS - 1 || word.length > BLCKSZ)
        budget_check(word.length + 2.0 * (double)dictionary->table->size * sizeof(Entry),
                     dictionary->what);
    budget_reserve(dictionary->words, dictionary->capacity, number + 1, dictionary->what);

    char *copy = palloc(word.length + 1);
    bool found;
    memcpy(copy, word.data, word.length);
    copy[word.length] = '\0';
    dictionary->words[number] = (Span){copy, word.length};
    words_insert(dictionary->table, dictionary->words[number], &found)->number = number;
    MemoryContextSwitchTo(caller);
    return dictionary->count++;
}

int dictionary_add_pair(Dictionary *dictionary, int first, int second, bool *is_new)
{
    int pair[] = {first, second};
    int known = dictionary->count;
    int number = dictionary_add(dictionary, (Span){(char *)pair, sizeof(pair)});

    *is_new = number == known;
    return number;
}

static int compare_numbers(const void *a, const void *b, void *words)
{
    return span_compare(((Span *)words)[*(const int *)a], ((Span *)words)[*(const int *)b]);
}

int *dictionary_order(const Dictionary *dictionary)
{
    int *order = budget_array(int, dictionary->count, dictionary->what);

    for (int i = 0; i < dictionary->count; i++)
        order[i] = i;
    qsort_interruptible(order, dictionary->count, sizeof(int), compare_numbers, dictionary->words);
    return order;
}
