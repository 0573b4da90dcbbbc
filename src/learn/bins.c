#include "postgres.h"

#include "miscadmin.h"

#include "base/memory.h"
#include "learn/bins.h"

#define MAX_PROBES 1024

#define ST_SORT sort_floats
#define ST_ELEMENT_TYPE float
#define ST_COMPARE(a, b) ((*(a) > *(b)) - (*(a) < *(b)))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/*
 * Most counts are zero, and the rare large ones matter most. So zero gets a bin of its own, and
 * the quantiles of the other values crowd towards the top.
 */
static int find_cuts(float *values, int count, bool has_zero, float *cuts)
{
    int cut_count = 0;

    if (has_zero)
        values[count++] = 0;
    sort_floats(values, count);
    for (int i = 0; i < BIN_COUNT - 1; i++) {
        double rest = 1 - (double)i / (BIN_COUNT - 1);
        int at = (int)((1 - rest * (1 + 3 * rest) / 4) * (count - 1));
        while (at + 1 < count && values[at + 1] == values[at])
            at++;
        if (at + 1 >= count)
            break;
        float cut = values[at] / 2 + values[at + 1] / 2;
        if (cut_count == 0 || cut > cuts[cut_count - 1])
            cuts[cut_count++] = cut;
    }
    for (int i = cut_count; i < BIN_COUNT; i++)
        cuts[i] = FLT_MAX;
    return cut_count;
}

Bins *bins_create(const Samples *samples)
{
    const char *what = "boosted trees";
    int width = samples->width;
    Bins *bins = palloc(sizeof(Bins));
    float *probes = budget_array(float, (Size)width *(MAX_PROBES + 1), what);
    int64 *nonzero = budget_array(int64, width, what);
    int64 *credit = budget_array(int64, width, what);
    int *probed = budget_array(int, width, what);

    *bins = (Bins){.width = width,
                   .cut_counts = budget_array(int, width, what),
                   .cuts = budget_array(float, (Size)width *BIN_COUNT, what),
                   .rows = budget_array(uint8, samples->count * width, what)};
    for (int64 row = 0; row < samples->count; row++)
        for (int column = 0; column < width; column++)
            nonzero[column] += samples->inputs[row * width + column] != 0;

    /* Probes evenly among each column's values that are not zero. */
    for (int64 row = 0; row < samples->count; row++) {
        for (int column = 0; column < width; column++) {
            float value = samples->inputs[row * width + column];
            credit[column] += value != 0 ? Min(MAX_PROBES, nonzero[column]) : 0;
            if (credit[column] >= Max(nonzero[column], 1)) {
                credit[column] -= nonzero[column];
                probes[column * (MAX_PROBES + 1) + probed[column]++] = value;
            }
        }
        CHECK_FOR_INTERRUPTS();
    }
    for (int column = 0; column < width; column++)
        bins->cut_counts[column] =
            find_cuts(probes + (Size)column * (MAX_PROBES + 1), probed[column],
                      nonzero[column] < samples->count, bins->cuts + (Size)column * BIN_COUNT);

    for (int64 row = 0; row < samples->count; row++) {
        for (int column = 0; column < width; column++) {
            int bin = 0;
            for (int step = BIN_COUNT / 2; step > 0; step /= 2)
                bin += step * (samples->inputs[row * width + column] >
                               bins_cut(bins, column, bin + step - 1));
            bins->rows[row * width + column] = (uint8)bin;
        }
        CHECK_FOR_INTERRUPTS();
    }
    return bins;
}
