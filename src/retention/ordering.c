#include "postgres.h"

#include "miscadmin.h"

#include "base/memory.h"
#include "retention/ordering.h"
#include "retention/sequence.h"

#define WHAT "a batch of rows"
#define DIGIT_BITS 11
#define DIGITS (1 << DIGIT_BITS)

/* A radix sort, over the bits in which keys differ. */
void sort_by_key(int *items, int count, const int64 *keys)
{
    int64 least = PG_INT64_MAX;
    uint64 varying = 0;
    bool sorted = true;

    for (int i = 0; i < count; i++) {
        least = Min(least, keys[items[i]]);
        sorted &= i == 0 || keys[items[i - 1]] <= keys[items[i]];
    }
    if (sorted)
        return;
    for (int i = 0; i < count; i++)
        varying |= (uint64)difference(keys[items[i]], least);

    int *spare = budget_array(int, count, WHAT), *from = items, *to = spare;
    while (varying != 0) {
        int shift = pg_rightmost_one_pos64(varying);
        int starts[DIGITS + 1] = {0};

        CHECK_FOR_INTERRUPTS();
        for (int i = 0; i < count; i++)
            starts[((uint64)difference(keys[from[i]], least) >> shift) % DIGITS + 1]++;
        for (int digit = 0; digit < DIGITS; digit++)
            starts[digit + 1] += starts[digit];
        for (int i = 0; i < count; i++)
            to[starts[((uint64)difference(keys[from[i]], least) >> shift) % DIGITS]++] = from[i];
        varying &= ~((uint64)(DIGITS - 1) << shift);

        int *filled = to;
        to = from;
        from = filled;
    }
    if (from != items)
        memcpy(items, from, count * sizeof(int));
    pfree(spare);
}

Distinct distinct_words(const int64 *words, int count)
{
    Distinct distinct = {.words = palloc(count * sizeof(int64)),
                         .number = palloc(count * sizeof(int))};
    int bits = bit_length(count) + 1;
    int *slots = budget_array(int, (Size)1 << bits, WHAT); /* a word's number, from 1 */

    for (int i = 0; i < count; i++) {
        uint64 mixed = (uint64)words[i] ^ (uint64)words[i] >> 32;
        uint64 slot = mixed * UINT64CONST(0x9E3779B97F4A7C15) >> (64 - bits);

        while (slots[slot] != 0 && distinct.words[slots[slot] - 1] != words[i])
            slot = (slot + 1) & (((Size)1 << bits) - 1);
        if (slots[slot] == 0) {
            CHECK_FOR_INTERRUPTS();
            distinct.words[distinct.count] = words[i];
            slots[slot] = ++distinct.count;
        }
        distinct.number[i] = slots[slot] - 1;
    }
    pfree(slots);
    return distinct;
}

void distinct_sort(Distinct *distinct, int count)
{
    int *order = palloc(distinct->count * sizeof(int));
    int *rank = palloc(distinct->count * sizeof(int));
    int64 *sorted = palloc(distinct->count * sizeof(int64));

    for (int i = 0; i < distinct->count; i++)
        order[i] = i;
    sort_by_key(order, distinct->count, distinct->words);
    for (int i = 0; i < distinct->count; i++) {
        rank[order[i]] = i;
        sorted[i] = distinct->words[order[i]];
    }
    for (int i = 0; i < count; i++)
        distinct->number[i] = rank[distinct->number[i]];
    pfree(order);
    pfree(rank);
    pfree(distinct->words);
    distinct->words = sorted;
}
