#include "postgres.h"

#include "learn/select.h"

/* Quickselect whose inner loop has no branch to mispredict. */
#define DEFINE_SELECT(name, type)                                                                  \
    type name(type *values, type *spare, int count, int k)                                         \
    {                                                                                              \
        for (uint32 random = count;;) {                                                            \
            type picks[3];                                                                         \
            for (int i = 0; i < 3; i++)                                                            \
                picks[i] = values[(uint64)(random = random * 1664525 + 1013904223) * count >> 32]; \
                                                                                                   \
            type low = Min(picks[0], picks[1]), high = Max(picks[0], picks[1]);                    \
            type pivot = Max(low, Min(high, picks[2]));                                            \
            int below = 0, above = 0;                                                              \
            for (int i = 0; i < count; i++) {                                                      \
                type value = values[i];                                                            \
                values[below] = spare[above] = value;                                              \
                below += value < pivot;                                                            \
                above += value > pivot;                                                            \
            }                                                                                      \
            if (k >= below && k < count - above)                                                   \
                return pivot;                                                                      \
            if (k >= below) {                                                                      \
                type *emptied = values;                                                            \
                values = spare, spare = emptied;                                                   \
                k -= count - above;                                                                \
                below = above;                                                                     \
            }                                                                                      \
            count = below;                                                                         \
        }                                                                                          \
    }

DEFINE_SELECT(select_float, float);
DEFINE_SELECT(select_double, double);
