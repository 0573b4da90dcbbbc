/*
 * The memory budget, rasfp.memory_limit.
 *
 * It covers the job that the current memory context belongs to (see job.h) or, outside a job, the
 * current context and its children. Allocate here whatever grows with the input. "what" names the
 * data in the error, as in "training samples".
 */
#ifndef RASFP_BASE_MEMORY_H
#define RASFP_BASE_MEMORY_H

extern int memory_limit_kb;

Size budget_remaining(void);
void budget_check(double bytes, const char *what);

/* Zeroed, and free of the 1 GB limit. */
void *budget_alloc(Size count, Size size, const char *what);
void *budget_grow(void *items, int64 *capacity, int64 needed, Size size, const char *what);

#define budget_array(type, count, what) ((type *)budget_alloc(count, sizeof(type), what))

/* Makes room for "needed" items in an array that starts as NULL. New room is not zeroed. */
#define budget_reserve(items, capacity, needed, what)                                              \
    do {                                                                                           \
        if ((needed) > (capacity))                                                                 \
            (items) = budget_grow(items, &(capacity), needed, sizeof(*(items)), what);             \
    } while (0)

#endif
