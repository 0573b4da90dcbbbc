#include "postgres.h"

#include <math.h>

#include "base/memory.h"
#include "retention/ordering.h"
#include "retention/rounding.h"

#define WHAT "a batch of rows"

/* Errors stay this far inside the bound, so that it holds however the user's arithmetic rounds. */
#define BOUND_SHARE 0.999

/* A group leaves this much of its width unused, which makes room for a short decimal. */
#define GROUP_SHARE 0.985
#define MAX_DECIMALS 15

struct Series {
    Cells *cells;
    int *rows;
    int count;
    Distinct distinct; /* sorted */
    int *uses;         /* by distinct word; 0 for one that is not finite */
    int finite_count;
};

double number_of(const Cells *cells, int64 word)
{
    if (holds_floats(cells->storage))
        return float_of_word(cells->storage, word);
    if (cells->storage == STORE_DECIMAL)
        return (double)decimal_digits(word) / power_of_ten(cells->scale);
    return (double)word;
}

Series *series_create(Cells *cells, const int *rows, int count)
{
    Series *series = palloc0(sizeof(Series));
    int64 *words = budget_array(int64, count, WHAT);

    series->cells = cells;
    series->rows = budget_array(int, count, WHAT);
    for (int i = 0; i < count; i++) {
        series->rows[series->count] = rows[i];
        words[series->count] = cells->words[rows[i]];
        series->count += !cells->nulls[rows[i]];
    }
    series->distinct = distinct_words(words, series->count);
    distinct_sort(&series->distinct, series->count);
    pfree(words);

    series->uses = budget_array(int, series->distinct.count, WHAT);
    for (int i = 0; i < series->count; i++)
        series->uses[series->distinct.number[i]]++;
    for (int i = 0; i < series->distinct.count; i++) {
        if (!isfinite(number_of(cells, series->distinct.words[i])))
            series->uses[i] = 0;
        series->finite_count += series->uses[i];
    }
    return series;
}

int series_finite_count(const Series *series)
{
    return series->finite_count;
}

static double finite_reading_at(const Series *series, int position)
{
    int i = 0;

    while (position >= series->uses[i])
        position -= series->uses[i++];
    return number_of(series->cells, series->distinct.words[i]);
}

double series_spread(const Series *series)
{
    int last = series->finite_count - 1, margin = (last + 99) / 100;

    if (last - margin <= margin)
        return 0;

    double spread = finite_reading_at(series, last - margin) - finite_reading_at(series, margin);
    return isfinite(spread) ? spread : 0;
}

/* The scale on which a group is formed: floats as they are, and the rest as whole numbers. */
static double position_of(const Cells *cells, int64 word)
{
    if (holds_floats(cells->storage))
        return float_of_word(cells->storage, word);

    int64 whole = cells->storage == STORE_DECIMAL ? decimal_digits(word) : word;
    return whole > -MAX_EXACT_INTEGER && whole < MAX_EXACT_INTEGER ? (double)whole : NAN;
}

static int64 word_at(const Cells *cells, double position)
{
    if (holds_floats(cells->storage))
        return word_of_float(cells->storage, position);
    return cells->storage == STORE_DECIMAL ? (int64)position * DECIMAL_SCALES + cells->scale
                                           : (int64)position;
}

/* The value with the fewest digits that lies between two, within reach of both. */
static bool find_stand_in(const Cells *cells, double low, double high, double reach, int64 *word)
{
    double middle = low / 2 + high / 2;
    int finest = holds_floats(cells->storage) ? MAX_DECIMALS + 1 : 0;
    int coarsest = (int)Min(-ceil(log10(reach)), finest);

    for (int decimals = Max(coarsest, -MAX_DECIMALS); decimals <= finest; decimals++) {
        double unit = power_of_ten(abs(decimals));
        double rounded = decimals > MAX_DECIMALS ? middle
                         : decimals >= 0         ? rint(middle * unit) / unit
                                                 : rint(middle / unit) * unit;
        double stored = position_of(cells, *word = word_at(cells, rounded));

        if (stored >= low && stored <= high && stored - low <= reach && high - stored <= reach)
            return true;
    }
    return false;
}

/* Covers the distinct values, from below, with as few groups as the bound allows. */
bool series_round(Series *series, double bound, const bool *exact)
{
    const Cells *cells = series->cells;
    const int64 *words = series->distinct.words;
    int count = series->distinct.count;
    int64 *stand_ins = memcpy(budget_array(int64, count, WHAT), words, count * sizeof(int64));
    bool whole = !holds_floats(cells->storage), changed = false;
    double reach = whole ? floor(bound * power_of_ten(cells->scale)) : bound * BOUND_SHARE;
    double width = whole ? 2 * reach : 2 * reach * GROUP_SHARE;

    for (int first = 0, end; reach > 0 && first < count; first = end) {
        double low = position_of(cells, words[first]), high = low;
        int64 stand_in;

        for (end = first + 1; end < count; end++) {
            double next = position_of(cells, words[end]);
            if (!(isfinite(next - low) && next - low <= width && (low > 0 || next < 0)))
                break;
            high = next;
        }
        if (end - first > 1 && find_stand_in(cells, low, high, reach, &stand_in))
            for (int i = first; i < end; i++)
                stand_ins[i] = stand_in;
    }
    for (int i = 0; i < series->count; i++) {
        int row = series->rows[i];
        int64 word = exact[row] ? cells->words[row] : stand_ins[series->distinct.number[i]];

        changed |= word != cells->words[row];
        cells->words[row] = word;
    }
    return changed;
}
