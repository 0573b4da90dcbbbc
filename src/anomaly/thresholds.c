#include "postgres.h"

#include <math.h>

#include "anomaly/thresholds.h"
#include "base/memory.h"
#include "learn/metrics.h"

#define WHAT "a detector's training sample"

/*
 * Peaks are taken from stretches of one place's rows. Everyday events show in most stretches and a
 * fault in few, so the median peak is a measure of the former.
 */
#define STRETCH_ROWS 200
#define MIN_STRETCHES 8
/* Noise fitted to n rows flatters them: later rows' sizes are larger by about this many n-ths. */
#define OVERFIT_ROWS 70.0

#define MIN_SIDE_RANGE 1
#define MIN_RELATIVE_RANGE                                                                         \
    0.1 /* a sum over very many sensors is steadier than its fit is exact                          \
         */

/* An unusual but healthy load moves the views of a level far, and stays in them for long. */
static const double MIN_VIEW_RANGE[VIEWS] = {
    [VIEW_WEEK] = 1,     [VIEW_DAY] = 1,   [VIEW_CHANGE] = 0.3,
    [VIEW_OTHERS] = 0.3, [VIEW_FLEET] = 1, [VIEW_FLEET_OTHERS] = 0.3};

/* A stretch holds a fault if its peak is far out, by Tukey's rule, and thrice the typical peak. */
#define FAR_OUT 3
#define MIN_FAULTY_PEAK 3

/*
 * That fails once a quarter hold one. But everyday events come in all sizes, while faults stand
 * apart: so the stretches above a gap in the peaks go too. It is measured in a calm stretch's peak.
 */
#define CALM_PEAK 0.25
#define MIN_GAP_START 1.5
#define MAX_GAP_START 100
#define MAX_ROWS_APART 0.1 /* more are a way of working, not faults */
#define GAP_SEARCH 1.2
#define GAP 2.5        /* from its lower end to its upper */
#define GAP_SHARE 0.25 /* the peaks inside it, for each above */

#define WITNESSES 3
#define MIN_ROWS_BEYOND 25 /* the next event to pass that level may last longer than these did */
#define MIN_DECAY                                                                                  \
    0.3 /* of the trusted level: training seldom shows every kind of healthy event                 \
         */
#define MIN_THRESHOLD 0.1
#define MAX_MARGIN                                                                                 \
    2 /* for less than a week of one place's rows, which can't show what is usual                  \
       */

static void cut_stretches(Fit *fit)
{
    const Sample *sample = fit->sample;
    int length = Min(STRETCH_ROWS, sample->count / MIN_STRETCHES);

    fit->stretch_starts = budget_array(int, sample->count + 1, WHAT);
    for (int place = 0; place < sample->places; place++) {
        int first = sample->first_row[place], rows = sample->first_row[place + 1] - first;
        int64 parts = rows == 0 ? 0 : Max(1, rows / length);

        for (int64 part = 0; part < parts; part++)
            fit->stretch_starts[fit->stretch_count++] = first + (int)(rows * part / parts);
    }
    fit->stretch_starts[fit->stretch_count] = sample->count;
}

/* Of "values", without the faulty rows. -infinity if that leaves none. */
static double stretch_peak(const Fit *fit, int stretch)
{
    double peak = -INFINITY;

    for (int row = fit->stretch_starts[stretch]; row < fit->stretch_starts[stretch + 1]; row++)
        if (!fit->is_faulty[row])
            peak = Max(peak, fit->values[row]);
    return peak;
}

/* Into the sample's column. Returns how many. */
static int list_peaks(const Fit *fit)
{
    int count = 0;

    for (int stretch = 0; stretch < fit->stretch_count; stretch++)
        count += isfinite(fit->sample->column[count] = stretch_peak(fit, stretch)) != 0;
    return count;
}

static double peak_quantile(const Fit *fit, double fraction)
{
    return sample_quantile(fit->sample, list_peaks(fit), fraction);
}

static double value_quantile(const Fit *fit, double fraction)
{
    int count = 0;

    for (int row = 0; row < fit->sample->count; row++) {
        fit->sample->column[count] = fit->values[row];
        count += !fit->is_faulty[row];
    }
    return sample_quantile(fit->sample, count, fraction);
}

static Gauge fit_gauge(const Fit *fit, double peak, double min_range)
{
    double typical = value_quantile(fit, 0.5);

    min_range = Max(min_range, MIN_RELATIVE_RANGE * typical);
    return (Gauge){typical, Max(peak_quantile(fit, peak) - typical, min_range)};
}

static void weigh_side(Fit *fit, Side side)
{
    for (Size row = 0; row < (Size)fit->sample->count; row++)
        fit->values[row] = side_evidence(&fit->result, side, fit->sizes[row]);
}

/* "peak" is the quantile of the stretches' peaks that is to read 1. */
static void fit_gauges(Fit *fit, int sides, double peak)
{
    for (int view = 0; view < view_count(&fit->result); view++) {
        for (int row = 0; row < fit->sample->count; row++)
            fit->values[row] = fit->sizes[row][view];
        fit->result.views[view] = fit_gauge(fit, peak, MIN_VIEW_RANGE[view]);
    }
    for (int row = 0; row < fit->sample->count; row++)
        fit->values[row] = fit->sizes[row][JOINT_SIZE];
    fit->result.joint = fit_gauge(fit, peak, MIN_VIEW_RANGE[VIEW_OTHERS]);
    for (int side = 0; side < sides; side++) {
        fit->result.sides[side] = (Gauge){0, 1};
        weigh_side(fit, side);
        fit->result.sides[side] = fit_gauge(fit, peak, MIN_SIDE_RANGE);
    }
}

/* Unless that is most of training, which is then what is usual. */
static void mark_fleet_faults(Fit *fit)
{
    int marked = 0, sensor;

    for (int row = 0; row < fit->sample->count; row++)
        marked += fit->is_faulty[row] =
            fleet_shift(&fit->result, trace_of(fit, row, TRACE_SHIFT), fit->width, &sensor) >= 1;
    if (marked > fit->sample->count / 2)
        memset(fit->is_faulty, 0, fit->sample->count);
}

static void mark_above(Fit *fit, double fence)
{
    for (int stretch = 0; stretch < fit->stretch_count; stretch++)
        if (stretch_peak(fit, stretch) > fence)
            memset(fit->is_faulty + fit->stretch_starts[stretch], true,
                   fit->stretch_starts[stretch + 1] - fit->stretch_starts[stretch]);
}

static bool mark_stretches_apart(Fit *fit, Side side)
{
    const double *peaks = fit->sample->column;

    weigh_side(fit, side);

    double usual = value_quantile(fit, 1 - MAX_ROWS_APART);
    int count = list_peaks(fit);
    if (usual > MIN_GAP_START)
        return false;
    for (double low = MIN_GAP_START; low < MAX_GAP_START; low *= GAP_SEARCH) {
        int inside = 0, above = 0;

        for (int i = 0; i < count; i++) {
            inside += peaks[i] > low && peaks[i] <= GAP * low;
            above += peaks[i] > GAP * low;
        }
        if (above >= WITNESSES && above < count && inside <= GAP_SHARE * above) {
            mark_above(fit, sqrt(GAP) * low);
            return true;
        }
    }
    return false;
}

static void mark_faulty_stretches(Fit *fit, Side side)
{
    weigh_side(fit, side);

    double low = peak_quantile(fit, 0.25);
    double high = peak_quantile(fit, 0.75);

    mark_above(fit, Max(MIN_FAULTY_PEAK, high + FAR_OUT * (high - low)));
}

/*
 * Fits the gauges, and returns the share of rows that are faulty. Those above a gap stay in the
 * sample: they are few, and their stretches are too much of it to lose.
 */
static double set_faults_aside(Fit *fit, int sides)
{
    AutoModel *result = &fit->result;
    int rows = fit->sample->count, faulty = 0;
    bool has_gap = false;

    mark_fleet_faults(fit);
    fit_gauges(fit, sides, 0.5);
    for (int side = 0; side < sides; side++)
        mark_faulty_stretches(fit, side);
    memcpy(fit->sample->is_faulty, fit->is_faulty, rows);

    AutoModel gauged = *result;
    fit_gauges(fit, sides, CALM_PEAK);
    for (int side = 0; side < sides; side++)
        has_gap |= mark_stretches_apart(fit, side);
    *result = gauged;
    if (has_gap)
        fit_gauges(fit, sides, 0.5);
    for (int side = 0; side < sides && has_gap; side++)
        mark_faulty_stretches(fit, side);
    for (int row = 0; row < rows; row++)
        faulty += fit->is_faulty[row];
    return (double)faulty / rows;
}

/*
 * Neighbouring rows are alike, so the highest rows may all be one event. The rows are trusted up to
 * a level that several stretches reach, and past it the tail falls off as their peaks do.
 */
static double fit_threshold(Fit *fit, double false_alarms)
{
    double *peaks = fit->sample->column, healthy = 0, beyond = 0, decay = 0;
    int count = list_peaks(fit);
    sort_doubles(peaks, count);

    int tail = Min(Max(count / 4, WITNESSES), count - 1);
    double trusted = peaks[count - Min(WITNESSES, count)];
    for (int i = count - tail; i < count; i++)
        decay += (peaks[i] - peaks[count - tail - 1]) / tail;
    for (int row = 0; row < fit->sample->count; row++) {
        healthy += !fit->is_faulty[row];
        beyond += !fit->is_faulty[row] && fit->values[row] >= trusted;
    }
    decay = Max(decay, MIN_DECAY * Max(trusted, 1));
    beyond = Max(beyond, MIN_ROWS_BEYOND);
    if (beyond <= false_alarms * healthy)
        return Max(value_quantile(fit, 1 - false_alarms), MIN_THRESHOLD);
    return Max(trusted + decay * log(beyond / healthy / false_alarms), MIN_THRESHOLD);
}

static void fit_thresholds(Fit *fit, int sides, double false_alarms, int64 step)
{
    AutoModel *result = &fit->result;
    double weeks = (double)fit->sample->eligible * (double)step / (double)tracker_week(step);
    double margin = Max(1, Min(1 / sqrt(weeks), MAX_MARGIN));

    for (int side = 0; side < sides; side++) {
        weigh_side(fit, side);
        result->thresholds[side] = margin * fit_threshold(fit, false_alarms / sides);
    }
    for (int row = 0; row < fit->sample->count; row++)
        fit->values[row] = recent_evidence(result, fit->sizes[row]);
    result->recent_threshold = margin * fit_threshold(fit, false_alarms / sides);
}

double fit_alarms(Fit *fit, double false_alarms, int64 step)
{
    AutoModel *result = &fit->result;
    int sides = result->across != NULL ? SIDES : 1;

    cut_stretches(fit);

    double set_aside = set_faults_aside(fit, sides);
    fit_thresholds(fit, sides, false_alarms, step);

    for (int view = 0; view < view_count(result); view++)
        result->views[view].typical *= 1 + OVERFIT_ROWS / fit->sample->count;
    return set_aside;
}
