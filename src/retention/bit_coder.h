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

typedef struct BitCoder {
    uint32 low, high, point;
    ByteStream modelled;
    uint64 pending;
    int pending_bits;
    ByteStream plain;
    const uint16 *rates; /* by bits seen, in 65536ths */
} BitCoder;

static inline uint8 next_byte(ByteStream *stream)
{
    return stream->next < stream->end ? *stream->next++ : 0;
}

static inline BitCoder bit_coder(ByteStream modelled, ByteStream plain, bool reading)
{
    static uint16 rates[ODDS_MEMORY + 1];
    BitCoder coder = {.high = PG_UINT32_MAX, .modelled = modelled, .plain = plain, .rates = rates};

    if (rates[0] == 0)
        for (int seen = 0; seen <= ODDS_MEMORY; seen++)
            rates[seen] = (uint16)(65536 / (seen + 2));
    for (int i = 0; reading && i < 4; i++)
        coder.point = coder.point << 8 | next_byte(&coder.modelled);
    return coder;
}

static inline void finish_writing(BitCoder *coder)
{
    /* The top bytes of low and high differ, so this byte and zeros lie between them. */
    *coder->modelled.next++ = (uint8)((coder->low >> 24) + 1);
    if (coder->pending_bits > 0)
        *coder->plain.next++ = (uint8)coder->pending;
}

static inline void learn(const BitCoder *coder, Odds *odds, bool bit)
{
    int error = (bit ? 32767 : -32607) - odds->lean;

    odds->lean = (int16)(odds->lean + (int)((int64)error * coder->rates[odds->seen] >> 16));
    odds->seen += odds->seen < ODDS_MEMORY;
}

static pg_attribute_always_inline bool code_bit(BitCoder *coder, Odds *odds, bool bit, bool reading)
{
    uint64 chance = (uint64)(odds->lean + 32768);
    uint32 split = coder->low + (uint32)((coder->high - coder->low) * chance >> 16);

    if (reading)
        bit = coder->point <= split;
    /* Masks, because a branch on a coded bit is mispredicted by design. */
    uint32 mask = -(uint32)bit;
    coder->high = (split & mask) | (coder->high & ~mask);
    coder->low = (coder->low & mask) | ((split + 1) & ~mask);
    learn(coder, odds, bit);
    while ((coder->low ^ coder->high) >> 24 == 0) {
        if (reading)
            coder->point = coder->point << 8 | next_byte(&coder->modelled);
        else
            *coder->modelled.next++ = (uint8)(coder->low >> 24);
        coder->low <<= 8;
        coder->high = coder->high << 8 | 0xFF;
    }
    return bit;
}

/* Odds in a narrow context start from those of a wider one, so rare contexts cost little. */
static pg_attribute_always_inline bool code_bit_under(BitCoder *coder, Odds *parent, Odds *odds,
                                                      bool bit, bool reading)
{
    bool young = odds->seen < YOUNG_SEEN;

    if (young && odds->seen == 0)
        *odds = (Odds){parent->lean, Min(parent->seen, INHERITED_SEEN)};
    bit = code_bit(coder, odds, bit, reading);
    if (young)
        learn(coder, parent, bit);
    return bit;
}

/* The low "count" bits of a value, at most MAX_PLAIN_BITS. */
static pg_attribute_always_inline uint64 code_plain(BitCoder *coder, uint64 value, int count,
                                                    bool reading)
{
    uint64 mask = (UINT64CONST(1) << count) - 1;

    if (reading) {
        for (; coder->pending_bits < count; coder->pending_bits += 8)
            coder->pending |= (uint64)next_byte(&coder->plain) << coder->pending_bits;
        value = coder->pending;
        coder->pending >>= count;
        coder->pending_bits -= count;
    } else {
        coder->pending |= (value & mask) << coder->pending_bits;
        for (coder->pending_bits += count; coder->pending_bits >= 8; coder->pending_bits -= 8) {
            *coder->plain.next++ = (uint8)coder->pending;
            coder->pending >>= 8;
        }
    }
    return value & mask;
}

#endif
