#include "postgres.h"

#include <zstd.h>

#include "utils/memutils.h"

#include "base/memory.h"
#include "retention/bit_coder.h"
#include "retention/sequence.h"

#define WHAT "an archive chunk"
#define ZSTD_LEVEL 9
#define ZSTD_PROBE_LEVEL 1
#define MIN_REPEATING_COUNT 256

#define TRENDS 5
#define ACTIVITIES 8
#define HEAD_BITS 5           /* zero, sign, and lengths 1 to 3 */
#define SHORT_LENGTHS 7       /* after those, in three bits; the eighth value means a longer one */
#define MAX_MODELLED_BYTES 64 /* for one value: 16 bits of at most 4 bytes */

/* These numbers are stored. The first four say what a value is expected to be. */
typedef enum Method {
    FROM_ZERO,
    FROM_LAST,
    FROM_LINE,
    FROM_AVERAGE,
    CONSTANT,
    REPEATING,
    METHODS,
} Method;

/* Wraps around, as differences do. */
typedef struct Forecast {
    uint64 last, slope, average;
} Forecast;

typedef struct Model {
    Odds head[TRENDS][HEAD_BITS];
    Odds head_by_activity[TRENDS][ACTIVITIES][HINT_COUNT][HEAD_BITS];
    Odds short_length[8];
    Odds short_length_by_activity[ACTIVITIES][HINT_COUNT / 2 + 1][8];
    Odds long_length[64];
    Odds second_bit[65];
} Model;

static inline uint64 expected(const Forecast *forecast, Method method)
{
    return method == FROM_LAST      ? forecast->last
           : method == FROM_AVERAGE ? forecast->average
           : method == FROM_LINE    ? forecast->last + forecast->slope
                                    : 0;
}

static inline void observe(Forecast *forecast, uint64 value)
{
    forecast->slope = value - forecast->last;
    forecast->last = value;
    forecast->average = value - (uint64)((int64)(value - forecast->average) / 2);
}

/* The bit length of a magnitude of more than three bits. */
static pg_attribute_always_inline int code_length(BitCoder *coder, Model *model, Odds *odds,
                                                  int length, bool reading)
{
    int node = 1, symbol = Min(length - 4, SHORT_LENGTHS);

    for (int shift = 2; shift >= 0; shift--)
        node = 2 * node + code_bit(coder, &model->short_length[node], &odds[node],
                                   symbol >> shift & 1, reading);
    if (node - 8 < SHORT_LENGTHS)
        return node - 8 + 4;
    node = 1;
    for (int shift = 5; shift >= 0; shift--)
        node = 2 * node +
               code_bit(coder, NULL, &model->long_length[node], (length - 1) >> shift & 1, reading);
    return node - 64 + 1;
}

static pg_attribute_always_inline int64 code_residual(BitCoder *coder, Model *model, int trend,
                                                      int activity, int hint, int64 residual,
                                                      bool reading)
{
    Odds *parents = model->head[trend];
    Odds *head = model->head_by_activity[trend][activity][hint];

    if (code_choice(coder, &parents[0], &head[0], residual == 0, reading))
        return 0;

    bool negative = code_bit(coder, &parents[1], &head[1], residual < 0, reading);
    uint64 size = magnitude(residual), coded = 1;
    int wanted = bit_length(size), length = 1;

    while (length <= 3 &&
           !code_choice(coder, &parents[length + 1], &head[length + 1], wanted == length, reading))
        length++;
    if (length > 3)
        length =
            code_length(coder, model, model->short_length_by_activity[activity][(hint + 1) / 2],
                        wanted, reading);
    if (length > 1)
        coded = 2 + code_bit(coder, NULL, &model->second_bit[length], size >> (length - 2) & 1,
                             reading);
    for (int left = length - 2; left > 0; left -= MAX_PLAIN_BITS) {
        int count = Min(left, MAX_PLAIN_BITS);
        coded = coded << count | code_plain(coder, size >> (left - count), count, reading);
    }
    return (int64)((coded ^ -(uint64)negative) + negative);
}

static pg_attribute_always_inline void code_values(BitCoder *shared, Method method, int64 *values,
                                                   int count, const uint8 *hints, bool reading)
{
    static const uint8 activities[] = {0, 1, 1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 4, 5, 5, 5, 5,
                                       5, 5, 5, 5, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 7};
    BitCoder coder = *shared;
    Model model = {0};
    Forecast forecast = {0};
    int drift = 0; /* how far recent residuals have led, in 16ths */
    int bits = 0;  /* their mean length, in 256ths */

    for (int i = 0; i < count; i++) {
        uint64 guess = expected(&forecast, method);
        int trend = (drift > -14) + (drift > -4) + (drift >= 4) + (drift >= 14);
        int64 residual = code_residual(&coder, &model, trend, activities[Min(bits >> 5, 32)],
                                       hints != NULL ? hints[i] : 0,
                                       reading ? 0 : difference(values[i], (int64)guess), reading);

        if (reading)
            values[i] = (int64)(guess + (uint64)residual);
        observe(&forecast, guess + (uint64)residual);
        drift = (drift + 16 * (int)Max(Min(residual, 4), -4)) * 3 / 4;
        bits += (256 * Min(bit_length(magnitude(residual)), 8) - bits) >> 3;
    }
    *shared = coder;
}

static ByteStream stream_of(Span bytes)
{
    return (ByteStream){(uint8 *)bytes.data, (const uint8 *)bytes.data + bytes.length};
}

/* Functions of their own, so that each loop has all the registers. */
static pg_noinline void write_values(BitCoder *coder, Method method, int64 *values, int count,
                                     const uint8 *hints)
{
    code_values(coder, method, values, count, hints, false);
}

static pg_noinline void read_values(BitCoder *coder, Method method, int64 *values, int count,
                                    const uint8 *hints)
{
    code_values(coder, method, values, count, hints, true);
}

static void transfer_modelled(Codec *codec, Method method, int64 *values, int count,
                              const uint8 *hints)
{
    Span modelled = {0}, plain = {0};
    char *buffer = NULL;

    if (!codec->reading) {
        buffer = palloc((Size)(count + 1) * (MAX_MODELLED_BYTES + sizeof(int64)));
        modelled.data = buffer + (count + 1) * sizeof(int64);
        plain.data = buffer;

        BitCoder coder = bit_coder(stream_of(modelled), stream_of(plain), false);
        write_values(&coder, method, values, count, hints);
        finish_writing(&coder);
        modelled.length = (int)((char *)coder.modelled.next - modelled.data);
        plain.length = (int)((char *)coder.plain.next - plain.data);
    }
    codec_span(codec, &modelled);
    codec_span(codec, &plain);
    if (codec->reading) {
        BitCoder coder = bit_coder(stream_of(modelled), stream_of(plain), true);
        read_values(&coder, method, values, count, hints);
    } else {
        pfree(buffer);
    }
}

static Span compress(Span bytes, int level)
{
    Size room = ZSTD_compressBound(bytes.length);
    char *packed = palloc(room);
    Size size = ZSTD_compress(packed, room, bytes.data, bytes.length, level);

    if (ZSTD_isError(size))
        elog(ERROR, "zstd failed: %s", ZSTD_getErrorName(size));
    return (Span){packed, (int)size};
}

void compressed_transfer(Codec *codec, Span *bytes)
{
    Span packed = codec->reading ? (Span){0} : compress(*bytes, ZSTD_LEVEL);

    codec_count(codec, &bytes->length, 0, MaxAllocSize - VARHDRSZ);
    codec_span(codec, &packed);
    if (codec->reading) {
        char *data = budget_array(char, bytes->length, WHAT);
        Size size = ZSTD_decompress(data, bytes->length, packed.data, packed.length);
        codec_require(codec, size == (Size)bytes->length, "zstd cannot read it");
        bytes->data = data;
    }
}

/* Little-endian, in one or two bytes each. Empty if the values don't fit. */
static Span narrow_bytes(const int64 *values, int count)
{
    uint64 all_bits = 0;

    for (int i = 0; i < count; i++)
        all_bits |= (uint64)values[i];
    if (all_bits > PG_UINT16_MAX)
        return (Span){0};

    int width = all_bits > PG_UINT8_MAX ? 2 : 1;
    char *bytes = palloc(width * count);
    for (int i = 0; i < count; i++) {
        bytes[i * width + width - 1] = (char)(values[i] >> 8);
        bytes[i * width] = (char)values[i];
    }
    return (Span){bytes, width * count};
}

static void read_repeating(Codec *codec, int64 *values, int count)
{
    Span bytes = {0};

    compressed_transfer(codec, &bytes);
    codec_require(codec, bytes.length == count || bytes.length == 2 * count,
                  "a sequence has the wrong length");

    const uint8 *data = (const uint8 *)bytes.data;
    for (int i = 0; i < count; i++)
        values[i] = bytes.length == count ? data[i] : data[2 * i] | data[2 * i + 1] << 8;
}

/* Replaces what was written from "start", if zstd finds repeats that the model can't see. */
static void try_repeating(Codec *codec, int start, const int64 *values, int count)
{
    int written = codec->bytes.len - start, method = REPEATING;

    if (count < MIN_REPEATING_COUNT || written < count / 64)
        return;

    Span bytes = narrow_bytes(values, count);
    if (bytes.length == 0 || compress(bytes, ZSTD_PROBE_LEVEL).length > written + written / 8)
        return;

    Codec trial = codec_part(codec, (Span){0});
    codec_count(&trial, &method, 0, METHODS - 1);
    compressed_transfer(&trial, &bytes);
    if (trial.bytes.len < written) {
        codec->bytes.len = start;
        appendBinaryStringInfo(&codec->bytes, trial.bytes.data, trial.bytes.len);
    }
}

uint64 greatest_common_divisor(uint64 a, uint64 b)
{
    while (b != 0) {
        uint64 rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* What every value's distance from the first is a multiple of; 0 if they are all the same. */
static int64 common_step(const int64 *values, int count)
{
    uint64 step = 0;

    for (int i = 1; i < count && step != 1; i++)
        if (values[i] != values[i - 1])
            step = greatest_common_divisor(magnitude(difference(values[i], values[0])), step);
    return step > PG_INT64_MAX ? 1 : (int64)step;
}

/* Each distance from the first value is a multiple of the step, so a product finds the quotient. */
static void divide_exactly(const int64 *values, int count, int64 step, int64 *steps)
{
    int twos = step > 0 ? pg_rightmost_one_pos64(step) : 0;
    uint64 odd = (uint64)step >> twos | 1, inverse = odd;
    int64 first = values[0];

    /* Newton's method for the inverse modulo 2^64: each round doubles the right bits, from 3. */
    for (int round = 0; round < 5; round++)
        inverse *= 2 - odd * inverse;
    for (int i = 0; i < count; i++)
        steps[i] = (int64)((uint64)(difference(values[i], first) >> twos) * inverse);
}

/* Judges by the residuals' lengths, on the first part of each stretch of the sequence. */
static Method best_method(const int64 *values, const int64 *steps, int count)
{
    int64 costs[CONSTANT] = {0};
    Method best = FROM_LAST;

    for (int start = 0; start < count; start += 512) {
        Forecast forecast = {steps[start], 0, steps[start]};
        for (int i = start; i < Min(start + 64, count); i++) {
            for (Method method = 0; method < CONSTANT; method++) {
                int64 value = method == FROM_ZERO ? values[i] : steps[i];
                int length = bit_length(magnitude(difference(value, expected(&forecast, method))));
                costs[method] += length + (length > 0);
            }
            observe(&forecast, steps[i]);
        }
    }
    for (Method method = 0; method < CONSTANT; method++)
        if (costs[method] < costs[best])
            best = method;
    return best;
}

void sequence_transfer(Codec *codec, int64 *values, int count, const uint8 *hints)
{
    int start = codec->bytes.len, method = CONSTANT;
    int64 first = 0, step = 0;
    int64 *steps = values; /* a value is first + step x its steps */

    if (count == 0)
        return;
    if (!codec->reading) {
        first = values[0];
        step = common_step(values, count);
        steps = palloc(count * sizeof(int64));
        divide_exactly(values, count, step, steps);
        if (step != 0)
            method = best_method(values, steps, count);
    }
    codec_count(codec, &method, 0, METHODS - 1);
    if (method == REPEATING) {
        read_repeating(codec, values, count);
    } else if (method == FROM_ZERO) {
        transfer_modelled(codec, method, values, count, hints);
    } else {
        codec_varint(codec, &first);
        if (method != CONSTANT) {
            codec_varint(codec, &step);
            transfer_modelled(codec, method, steps, count, hints);
        }
        for (int i = 0; codec->reading && i < count; i++)
            values[i] = method == CONSTANT ? first : (int64)(first + (uint64)step * steps[i]);
    }
    if (!codec->reading) {
        pfree(steps);
        try_repeating(codec, start, values, count);
    }
}
