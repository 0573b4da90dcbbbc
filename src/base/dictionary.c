#include "postgres.h"

#include "fmgr.h"

#include "base/dictionary.h"
#include "base/memory.h"

#define WORDS_BETWEEN_CHECKS 1024

/* A short word is held whole, as its two ends, so that finding it touches no other memory. */
#define SHORT_WORD (2 * (int)sizeof(uint64))

typedef struct pg_attribute_packed() pg_attribute_aligned(4) Key
{
    union {
        uint64 ends[2];
        const char *data;
    };
    int length;
}
Key;

typedef struct Entry {
    Key key;
    uint32 hash;
    int number;
    char status;
} Entry;

static inline uint64 load(const char *data, Size size)
{
    uint64 bytes = 0;

    memcpy(&bytes, data, size);
    return bytes;
}

static inline Key key_of(Span word)
{
    const char *end = word.data + word.length;
    Key key = {.length = word.length};

    if (word.length > SHORT_WORD) {
        key.data = word.data;
    } else if (word.length >= 8) {
        key.ends[0] = load(word.data, 8);
        key.ends[1] = load(end - 8, 8);
    } else if (word.length >= 4) {
        key.ends[0] = load(word.data, 4);
        key.ends[1] = load(end - 4, 4);
    } else if (word.length > 0) {
        key.ends[0] = (uint8)word.data[0] << 8 | (uint8)word.data[word.length / 2];
        key.ends[1] = (uint8)end[-1];
    }
    return key;
}

static inline uint64 mix(uint64 hash, uint64 bytes)
{
    hash = (hash ^ bytes) * UINT64CONST(0x9E3779B97F4A7C15);
    return hash ^ hash >> 32;
}

static inline uint32 hash_key(Key key)
{
    uint64 hash = key.length;

    if (key.length <= SHORT_WORD)
        return (uint32)mix(mix(mix(hash, key.ends[0]), key.ends[1]), 0);
    for (int at = 0; at < key.length - 8; at += 8)
        hash = mix(hash, load(key.data + at, 8));
    return (uint32)mix(mix(hash, load(key.data + key.length - 8, 8)), 0);
}

static inline bool keys_equal(Key a, Key b)
{
    if (a.length != b.length)
        return false;
    return a.length <= SHORT_WORD ? a.ends[0] == b.ends[0] && a.ends[1] == b.ends[1]
                                  : memcmp(a.data, b.data, a.length) == 0;
}

#define SH_PREFIX words
#define SH_ELEMENT_TYPE Entry
#define SH_KEY_TYPE Key
#define SH_KEY key
#define SH_HASH_KEY(table, key) hash_key(key)
#define SH_EQUAL(table, a, b) keys_equal(a, b)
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
    Entry *entry = words_lookup(dictionary->table, key_of(word));

    return entry != NULL ? entry->number : -1;
}

void dictionary_prefetch(const Dictionary *dictionary, Span word)
{
    const Entry *entry =
        &dictionary->table->data[hash_key(key_of(word)) & dictionary->table->sizemask];

    __builtin_prefetch(entry);
    __builtin_prefetch((const char *)(entry + 1) + offsetof(Entry, status));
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
    words_insert(dictionary->table, key_of(dictionary->words[number]), &found)->number = number;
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
