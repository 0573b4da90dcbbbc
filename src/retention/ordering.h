/* Sorting and numbering of 64-bit words. */
#ifndef RASFP_RETENTION_ORDERING_H
#define RASFP_RETENTION_ORDERING_H

/* Puts items in the order of keys[item]. Equal keys keep their order. */
void sort_by_key(int *items, int count, const int64 *keys);

typedef struct Distinct {
    int count;
    int64 *words; /* each once */
    int *number;  /* for each word of the input, its position in those */
} Distinct;

/* In the order of arrival. */
Distinct distinct_words(const int64 *words, int count);

/* Renumbers them in rising order. "count" is that of the input. */
void distinct_sort(Distinct *distinct, int count);

#endif
