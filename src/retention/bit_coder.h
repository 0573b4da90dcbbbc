/*
 * A binary arithmetic coder with adaptive odds, beside a stream of plain bits
 * (docs/formats/archive.md). As with a Codec, the same calls write and read. "reading" is a
 * constant wherever these functions are inlined, so that each direction gets its own loop.
 */
#ifndef RASFP_RETENTION_BIT_CODER_H
#define RASFP_RETENTION_BIT_CODER_H

#define ODDS_MEMORY 160  /* the rate of learning never falls below one in this many */
#define INHERITED_SEEN 5 /* what a parent's odds are worth, in bits seen */
#define YOUNG_SEEN 30    /* odds that have seen fewer bits also teach their parent */
#define MAX_PLAIN_BITS 32

typedef struct Odds {
    int16 lean; /* the chance of a 1, in 65536ths, less a half */
    uint16 seen;
} Odds;

/* Reading past the end gives zeros. A writer's buffer has room for the worst case. */
typedef struct ByteStream {
    uint8 *next;
    const uint8 *end;
} ByteStream;

/* The interval is from "low" to "low + range". A reader's point is "low + offset". */
typedef struct BitCoder {
    uint32 low, range, offset;
    ByteStream modelled;
    uint64 pending;
    int pending_bits;
    ByteStream plain;
} BitCoder;

/* By bits seen, in 65536ths. */
static uint16 learning_rates[ODDS_MEMORY + 1];

static inline uint8 next_byte(ByteStream *stream)
{
    return stream->next < stream->end ? *stream->next++ : 0;
}

static inline BitCoder bit_coder(ByteStream modelled, ByteStream plain, bool reading)
{
    BitCoder coder = {.range = PG_UINT32_MAX, .modelled = modelled, .plain = plain};

    if (learning_rates[0] == 0)
        for (int seen = 0; seen <= ODDS_MEMORY; seen++)
            learning_rates[seen] = (uint16)(65536 / (seen + 2));
    for (int i = 0; reading && i < 4; i++)
        coder.offset = coder.offset << 8 | next_byte(&coder.modelled);
    return coder;
}

static inline void finish_writing(BitCoder *coder)
{
    /* The top bytes of the interval's ends differ, so this byte and zeros lie between them. */
    *coder->modelled.next++ = (uint8)((coder->low >> 24) + 1);
    coder->plain.next += coder->pending_bits > 0;
}

static inline void learn(Odds *odds, bool bit)
{
    int error = (bit ? 32767 : -32607) - odds->lean;

    odds->lean = (int16)(odds->lean + (int)((int64)error * learning_rates[odds->seen] >> 16));
    odds->seen += odds->seen < ODDS_MEMORY;
}

/* "mask" is all ones for a 1, which takes the interval's lower part. "parent" may be NULL. */
static pg_attribute_always_inline void take_bit(BitCoder *coder, Odds *parent, Odds *odds,
                                                uint32 part, uint32 mask, bool reading)
{
    uint32 skipped = (part + 1) & ~mask;

    coder->low += skipped;
    coder->offset -= skipped;
    coder->range = (part & mask) | ((coder->range - part - 1) & ~mask);
    if (parent != NULL && odds->seen < YOUNG_SEEN)
        learn(parent, mask & 1);
    learn(odds, mask & 1);
    while (unlikely((coder->low ^ (coder->low + coder->range)) >> 24 == 0)) {
        if (reading)
            coder->offset = coder->offset << 8 | next_byte(&coder->modelled);
        else
            *coder->modelled.next++ = (uint8)(coder->low >> 24);
        coder->low <<= 8;
        coder->range = coder->range << 8 | 0xFF;
    }
}

/* Odds in a narrow context start from those of a wider one, so rare contexts cost little. */
static pg_attribute_always_inline uint32 lower_part(const BitCoder *coder, const Odds *parent,
                                                    Odds *odds)
{
    if (parent != NULL && unlikely(odds->seen == 0))
        *odds = (Odds){parent->lean, Min(parent->seen, INHERITED_SEEN)};
    return (uint32)(coder->range * (uint64)(odds->lean + 32768) >> 16);
}

/* Without a branch, which would be mispredicted by design. */
static pg_attribute_always_inline bool code_bit(BitCoder *coder, Odds *parent, Odds *odds, bool bit,
                                                bool reading)
{
    uint32 part = lower_part(coder, parent, odds);

    if (reading)
        bit = coder->offset <= part;
    take_bit(coder, parent, odds, part, -(uint32)bit, reading);
    return bit;
}

/* The same, for a caller that branches on the bit anyway. */
static pg_attribute_always_inline bool code_choice(BitCoder *coder, Odds *parent, Odds *odds,
                                                   bool bit, bool reading)
{
    uint32 part = lower_part(coder, parent, odds);

    if (reading ? coder->offset <= part : bit) {
        take_bit(coder, parent, odds, part, PG_UINT32_MAX, reading);
        return true;
    }
    take_bit(coder, parent, odds, part, 0, reading);
    return false;
}

/* The low "count" bits of a value, at most MAX_PLAIN_BITS. Writing touches 8 bytes. */
static pg_attribute_always_inline uint64 code_plain(BitCoder *coder, uint64 value, int count,
                                                    bool reading)
{
    uint64 mask = (UINT64CONST(1) << count) - 1;

    if (reading) {
        if (coder->pending_bits < count) {
            for (int i = 0; i < MAX_PLAIN_BITS; i += 8)
                coder->pending |= (uint64)next_byte(&coder->plain) << (coder->pending_bits + i);
            coder->pending_bits += MAX_PLAIN_BITS;
        }
        value = coder->pending;
        coder->pending >>= count;
        coder->pending_bits -= count;
    } else {
        uint64 pending = coder->pending | (value & mask) << coder->pending_bits;
        int bits = coder->pending_bits + count;
        uint8 *next = coder->plain.next;

        for (int i = 0; i < 8; i++)
            next[i] = (uint8)(pending >> 8 * i);
        coder->plain.next += bits >> 3;
        coder->pending = pending >> (bits & ~7);
        coder->pending_bits = bits & 7;
    }
    return value & mask;
}

#endif
