#include "postgres.h"

#include <math.h>

#include "retention/numbers.h"
#include "retention/ordering.h"
#include "retention/sequence.h"

#define SAMPLE 32
#define MAX_DECIMALS 15
#define MAX_DENOMINATOR 100000
#define NO_DIVISOR 0

/* What turns a column's codes into words. */
typedef struct Legend {
    int64 *sizes;    /* by segment: its distinct values, or 0 if its codes are not ranks */
    int64 *divisors; /* by segment */
    int64 *entries;  /* the distinct values of all ranked segments */
    int entry_count;
    int64 *corrections; /* for the entries, or else the values, of each segment with a divisor */
    int correction_count;
} Legend;

static int64 numerator_of(Storage storage, int64 word, int64 divisor)
{
    if (divisor == NO_DIVISOR)
        return word;

    double scaled = float_of_word(storage, word) * (double)divisor;
    return fabs(scaled) < (double)MAX_EXACT_INTEGER ? (int64)(scaled + copysign(0.5, scaled)) : 0;
}

/* One IEEE division, so every machine gets the same bits. */
static int64 quotient_word(Storage storage, int64 numerator, int64 divisor)
{
    return word_of_float(storage, (double)numerator / (double)divisor);
}

/* The smallest denominator of a fraction that is nearly the value, or 1: by continued fractions. */
static int64 denominator_of(Storage storage, double value)
{
    double precision = fabs(value) * (storage == STORE_FLOAT4 ? 1e-7 : 1e-14);
    double rest = fabs(value), before = 0, denominator = 1;

    while (denominator <= MAX_DENOMINATOR) {
        if (fabs(rint(value * denominator) / denominator - value) <= precision)
            return (int64)denominator;
        rest = 1 / (rest - floor(rest));

        double next = floor(rest) * denominator + before;
        before = denominator;
        denominator = next;
    }
    return 1;
}

/* Bits for a sample of values, up to a constant. "exact" tells that none needs a correction. */
static double divisor_cost(Storage storage, const int64 *sample, int count, int64 divisor,
                           bool *exact)
{
    double cost = 0;

    *exact = true;
    for (int i = 0; i < count; i++) {
        int64 numerator = numerator_of(storage, sample[i], divisor);
        int64 correction = difference(sample[i], quotient_word(storage, numerator, divisor));

        cost += bit_length(magnitude(numerator)) + bit_length(magnitude(correction));
        cost += correction != 0 ? 3 : 0;
        *exact &= correction == 0;
    }
    return cost;
}

/* Readings are mostly decimals, or means of a fixed number of whole readings. */
static int64 best_divisor(Storage storage, const int64 *words, int count)
{
    int64 sample[SAMPLE], best = NO_DIVISOR, common = 1;
    int size = Min(count, SAMPLE);
    uint64 used_bits = 0;
    double least = 0;
    bool exact = false;

    for (int i = 0; i < size; i++) {
        sample[i] = words[(int64)i * count / size];
        used_bits |= (uint64)(sample[i] < 0 ? ~sample[i] : sample[i]);
    }
    /* Without a divisor, a value costs its mantissa, less the low bits that are always zero. */
    least = size * ((storage == STORE_FLOAT4 ? 24 : 53) -
                    (storage == STORE_FLOAT8 && used_bits % (1 << 29) == 0 ? 29 : 0));
    for (int decimals = 0; decimals <= MAX_DECIMALS && !exact; decimals++) {
        double cost = divisor_cost(storage, sample, size, (int64)power_of_ten(decimals), &exact);
        if (cost < least) {
            least = cost;
            best = (int64)power_of_ten(decimals);
        }
    }
    for (int i = 0; i < size && best != 1; i++) {
        int64 own = denominator_of(storage, float_of_word(storage, sample[i]));
        int64 joint = common / (int64)greatest_common_divisor(common, own) * own;

        if (common % own == 0)
            continue;
        common = joint <= MAX_DENOMINATOR ? joint : own;
        for (int trial = 0; trial < 2; trial++) {
            int64 divisor = trial == 0 ? own : common;
            double cost = divisor_cost(storage, sample, size, divisor, &exact);
            if (cost < least) {
                least = cost;
                best = divisor;
            }
        }
    }
    return best;
}

static int step_cost(int64 from, int64 to)
{
    return from == to ? 0 : bit_length(magnitude(difference(to, from))) + 1;
}

/* Sorts the distinct values, unless nearly all values are. */
static bool ranks_are_smaller(Storage storage, int64 divisor, Distinct *distinct, int count)
{
    int64 ranked = 0, direct = 0;

    if (distinct->count > count - count / 16 - 1)
        return false;
    distinct_sort(distinct, count);

    int64 *numerators = palloc(distinct->count * sizeof(int64));
    uint64 step = 0;
    for (int i = 0; i < distinct->count; i++)
        numerators[i] = numerator_of(storage, distinct->words[i], divisor);
    for (int i = 1; i < distinct->count && step != 1; i++)
        step = greatest_common_divisor(magnitude(difference(numerators[i], numerators[0])), step);

    int saved = Max(bit_length(step) - 1, 0); /* a sequence divides by its common step */
    for (int i = 1; i < distinct->count; i++)
        ranked += step_cost(numerators[i - 1], numerators[i]) - saved - 1;
    for (int i = 1; i < count; i++) {
        int from = distinct->number[i - 1], to = distinct->number[i];
        ranked += step_cost(from, to);
        direct += from == to ? 0 : step_cost(numerators[from], numerators[to]) - saved;
    }
    /* Few values are worth ranking anyway: hints and zstd work on small codes. */
    return ranked < direct || distinct->count < count / 64;
}

static Legend legend_create(Segments segments)
{
    int64 values = 0;

    for (int i = 0; i < segments.count; i++)
        values += segments.lengths[i];
    return (Legend){.sizes = palloc0(segments.count * sizeof(int64)),
                    .divisors = palloc0(segments.count * sizeof(int64)),
                    .entries = palloc(values * sizeof(int64)),
                    .corrections = palloc(values * sizeof(int64))};
}

static void legend_transfer(Codec *codec, Legend *legend, Storage storage, Segments segments)
{
    sequence_transfer(codec, legend->sizes, segments.count, NULL);
    if (holds_floats(storage))
        sequence_transfer(codec, legend->divisors, segments.count, NULL);
    legend->entry_count = legend->correction_count = 0;
    for (int i = 0; i < segments.count; i++) {
        int64 size = legend->sizes[i];

        codec_require(codec, size >= 0 && size <= segments.lengths[i] && legend->divisors[i] >= 0,
                      "a segment is out of range");
        legend->entry_count += (int)size;
        if (legend->divisors[i] != NO_DIVISOR)
            legend->correction_count += (int)(size > 0 ? size : segments.lengths[i]);
    }
    sequence_transfer(codec, legend->entries, legend->entry_count, NULL);
    sequence_transfer(codec, legend->corrections, legend->correction_count, NULL);
}

static void write_segment(Legend *legend, int segment, Storage storage, int64 *words, int count)
{
    Distinct distinct = distinct_words(words, count);
    int64 divisor =
        holds_floats(storage) ? best_divisor(storage, distinct.words, distinct.count) : NO_DIVISOR;
    int64 *stored = words;

    if (ranks_are_smaller(storage, divisor, &distinct, count)) {
        for (int i = 0; i < count; i++)
            words[i] = distinct.number[i];
        count = distinct.count;
        stored =
            memcpy(legend->entries + legend->entry_count, distinct.words, count * sizeof(int64));
        legend->entry_count += count;
        legend->sizes[segment] = count;
    }
    legend->divisors[segment] = divisor;
    for (int i = 0; divisor != NO_DIVISOR && i < count; i++) {
        int64 numerator = numerator_of(storage, stored[i], divisor);

        legend->corrections[legend->correction_count++] =
            difference(stored[i], quotient_word(storage, numerator, divisor));
        stored[i] = numerator;
    }
}

void numbers_write(Codec *codec, Storage storage, Segments segments, int64 *words)
{
    Legend legend = legend_create(segments);

    for (int i = 0; i < segments.count; words += segments.lengths[i++])
        write_segment(&legend, i, storage, words, (int)segments.lengths[i]);
    legend_transfer(codec, &legend, storage, segments);
}

void numbers_read(Codec *codec, Storage storage, Segments segments, int64 *codes)
{
    Legend legend = legend_create(segments);

    legend_transfer(codec, &legend, storage, segments);
    for (int segment = 0; segment < segments.count; segment++) {
        int64 size = legend.sizes[segment], length = segments.lengths[segment];
        int64 divisor = legend.divisors[segment];
        int64 *stored = size > 0 ? legend.entries : codes;

        for (int i = 0; divisor != NO_DIVISOR && i < (size > 0 ? size : length); i++)
            stored[i] = (int64)((uint64)quotient_word(storage, stored[i], divisor) +
                                (uint64)*legend.corrections++);
        for (int i = 0; size > 0 && i < length; i++) {
            if (unlikely((uint64)codes[i] >= (uint64)size))
                codec_require(codec, false, "a rank is out of range");
            codes[i] = stored[codes[i]];
        }
        legend.entries += size;
        codes += length;
    }
}
