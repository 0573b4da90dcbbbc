/* A column of values of any type, each reduced to a 64-bit word. */
#ifndef RASFP_RETENTION_CELLS_H
#define RASFP_RETENTION_CELLS_H

#include "base/dictionary.h"

/* What a word means. These numbers are stored. */
typedef enum Storage {
    STORE_INTEGER,
    STORE_FLOAT4, /* the bits, arranged so that words sort as their values do */
    STORE_FLOAT8,
    STORE_DECIMAL, /* digits at the column's scale x DECIMAL_SCALES + the value's own scale */
    /* From here on, a word is a position in "strings". */
    STORE_CHARACTERS, /* a string type's own bytes */
    STORE_BINARY,     /* what the type's send function gives */
    STORE_PRINTED,    /* what its output function gives, under pinned settings */
    STORAGES,
} Storage;

#define DECIMAL_SCALES 16
#define MAX_EXACT_INTEGER (INT64CONST(1) << 53)

typedef struct Cells {
    const char *key;  /* the column's name when it was first archived */
    const char *type; /* the name of its base type */
    Storage storage;
    int scale;

    int64 *words; /* 0 where NULL */
    bool *nulls;
    Span *strings;
    int string_count;
} Cells;

static inline bool holds_strings(const Cells *cells)
{
    return cells->storage >= STORE_CHARACTERS;
}

static inline bool holds_floats(Storage storage)
{
    return storage == STORE_FLOAT4 || storage == STORE_FLOAT8;
}

/* Between the bits of a float and its word, either way. They keep a NaN's payload. */
static inline int32 flip_float4(int32 bits)
{
    return bits < 0 ? bits ^ PG_INT32_MAX : bits;
}

static inline int64 flip_float8(int64 bits)
{
    return bits < 0 ? bits ^ PG_INT64_MAX : bits;
}

typedef union Float4Bits {
    float value;
    int32 bits;
} Float4Bits;

typedef union Float8Bits {
    double value;
    int64 bits;
} Float8Bits;

static inline int64 word_of_float(Storage storage, double value)
{
    return storage == STORE_FLOAT4 ? flip_float4((Float4Bits){.value = (float)value}.bits)
                                   : flip_float8((Float8Bits){.value = value}.bits);
}

static inline double float_of_word(Storage storage, int64 word)
{
    return storage == STORE_FLOAT4 ? (Float4Bits){.bits = flip_float4((int32)word)}.value
                                   : (Float8Bits){.bits = flip_float8(word)}.value;
}

static inline int decimal_scale(int64 word)
{
    return (int)(word & (DECIMAL_SCALES - 1));
}

static inline int64 decimal_digits(int64 word)
{
    return (word - decimal_scale(word)) / DECIMAL_SCALES;
}

/* Exact, for exponents from 0 to 22. */
static inline double power_of_ten(int exponent)
{
    double power = 1;

    while (exponent-- > 0)
        power *= 10;
    return power;
}

#endif
