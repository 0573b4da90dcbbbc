/* Sequences of integers and of bytes, as a chunk stores them (docs/formats/archive.md). */
#ifndef RASFP_RETENTION_SEQUENCE_H
#define RASFP_RETENTION_SEQUENCE_H

#include "port/pg_bitutils.h"

#include "base/codec.h"

/* A hint tells how another column moved in the same row. */
#define HINT_COUNT 7

/* Differences wrap around, so that any two values have one. */
static inline int64 difference(int64 a, int64 b)
{
    return (int64)((uint64)a - (uint64)b);
}

static inline uint64 magnitude(int64 value)
{
    return value < 0 ? -(uint64)value : (uint64)value;
}

static inline int bit_length(uint64 value)
{
    return pg_leftmost_one_pos64(value | 1) + (value != 0);
}

static inline uint8 hint_of(int64 change)
{
    static const uint8 hints[] = {6, 4, 4, 2, 0, 1, 3, 3, 5};

    return hints[Max(Min(change, 4), -4) + 4];
}

/* Reading fills "values". "hints" is NULL, or has one for each value. */
void sequence_transfer(Codec *codec, int64 *values, int count, const uint8 *hints);

/* Bytes under zstd. Reading allocates them. */
void compressed_transfer(Codec *codec, Span *bytes);

uint64 greatest_common_divisor(uint64 a, uint64 b);

#endif
