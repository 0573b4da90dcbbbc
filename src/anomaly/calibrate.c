#include "postgres.h"

#include <math.h>

#include "anomaly/calibrate.h"
#include "base/job.h"
#include "base/memory.h"
#include "learn/metrics.h"

#define WHAT "a detector's training sample"

/* A sensor's noise is this quantile of its energy, plus a share of its variance. */
#define NOISE_QUANTILE 0.8
#define NOISE_FLOOR 0.02
#define FINE_FLOOR 0.002 /* for changes and residuals, which a drifting level does not move */
#define UNKNOWN_NOISE 1e30f
#define MAX_SPIKINESS 100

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

/* The fleet's shift is limited to this many times its typical peak, or a place's typical error. */
#define SHIFT_MARGIN 3
#define SHIFT_PERIODS 8
#define STRAYS 0.01

#define STUCK_QUANTILE 0.999
#define STUCK_MARGIN 25
#define MIN_REPEATS 30

/* What the tracker said of each sampled row: a value a sensor for each view, and for these. */
enum {
    TRACE_DEPARTURE = VIEWS,
    TRACE_SHIFT,
    TRACE_REPEATS,
    TRACES
};

typedef struct Fit {
    AutoModel result;
    Sample *sample;
    int width;
    float *traces; /* rows x TRACES x width */

    int stretch_count;
    int *stretch_starts;   /* and one more for the end */
    float (*sizes)[SIZES]; /* by row */
    double *values;        /* a row */
    bool *is_faulty;
} Fit;

static float *trace_of(const Fit *fit, Size row, int trace)
{
    return fit->traces + (row * TRACES + trace) * fit->width;
}

static void keep_traces(Fit *fit, const Bucket *bucket, const Observation *o, int row)
{
    Size bytes = fit->width * sizeof(float);

    memcpy(trace_of(fit, row, 0), o->energies, VIEWS * bytes);
    memcpy(trace_of(fit, row, TRACE_SHIFT), bucket->shift, bytes);
    memcpy(trace_of(fit, row, TRACE_REPEATS), o->repeats, bytes);
    for (int i = 0; i < fit->width; i++)
        trace_of(fit, row, TRACE_DEPARTURE)[i] =
            fabsf(o->scaled[i] - o->week[i] - bucket->daily[i]);
}

/* For the traces; or, once those have given the noise, for the sizes. */
static void replay(Fit *fit, const Norms *norms, Snapshots *snapshots, bool knows_noise)
{
    const Sample *sample = fit->sample;
    MemoryContext scratch = scratch_context(), caller = MemoryContextSwitchTo(scratch);

    snapshots_rewind(snapshots);

    Tracker *tracker = tracker_begin(norms, fit->result.across, norms->wild, snapshots);
    int *met = budget_array(int, sample->places, WHAT);
    float(*sizes)[SIZES] = budget_alloc(sample->places, sizeof(*sizes), WHAT);
    const Bucket *bucket;

    while ((bucket = tracker_next(tracker)) != NULL)
        for (const Observation *o = bucket->observations; o < bucket->observations + bucket->count;
             o++) {
            int place = o->snapshot.place, row = sample->first_row[place] + met[place];

            if (knows_noise)
                measure_views(&fit->result, o, fit->width, sizes[place]);
            if (row == sample->first_row[place + 1] || sample->buckets[row] != bucket->start)
                continue;
            met[place]++;
            if (knows_noise)
                memcpy(fit->sizes[row], sizes[place], sizeof(*sizes));
            else
                keep_traces(fit, bucket, o, row);
        }
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
}

/* Over the healthy rows that have the sensor. */
static double trace_quantile(const Fit *fit, int trace, int sensor, int from, int to,
                             double fraction)
{
    Sample *sample = fit->sample;
    int count = 0;

    for (int row = from; row < to; row++) {
        sample->column[count] = trace_of(fit, row, trace)[sensor];
        count += !sample->is_faulty[row] && !isnan(trace_of(fit, row, TRACE_DEPARTURE)[sensor]);
    }
    return sample_quantile(sample, count, fraction);
}

static void fit_noise(Fit *fit, int sensor)
{
    const Sample *sample = fit->sample;
    Size width = fit->width;

    for (int view = 0; view < view_count(&fit->result); view++) {
        double pooled = trace_quantile(fit, view, sensor, 0, sample->count, NOISE_QUANTILE);
        float noise =
            isnan(pooled)
                ? UNKNOWN_NOISE
                : (float)(pooled +
                          (view == VIEW_CHANGE || view == VIEW_OTHERS ? FINE_FLOOR : NOISE_FLOOR));

        fit->result.noise[view * width + sensor] = noise;
        for (Size place = 0; place < (Size)sample->places && view < OWN_VIEWS; place++) {
            double own = sample->places == 1
                             ? 0
                             : trace_quantile(fit, view, sensor, sample->first_row[place],
                                              sample->first_row[place + 1], 0.5);
            fit->result.place_noise[(place * OWN_VIEWS + view) * width + sensor] =
                own > noise ? (float)own : noise;
        }
    }
}

static float fit_spikiness(const Fit *fit, int sensor, double wild_squares)
{
    double squares = wild_squares;
    int count = 1;

    for (int row = 0; row < fit->sample->count; row++) {
        double departure = trace_of(fit, row, TRACE_DEPARTURE)[sensor];
        if (!isnan(departure))
            squares += departure * departure, count++;
    }
    return (float)Max(1, Min(squares / count, MAX_SPIKINESS));
}

/* A sensor that held still for much of training is never called stuck. */
static float fit_stuck_limit(const Fit *fit, int sensor, int64 step)
{
    Sample *sample = fit->sample;
    double present = (double)sample_readings(sample, sensor, 0, sample->count) / sample->count;
    double longest = trace_quantile(fit, TRACE_REPEATS, sensor, 0, sample->count, STUCK_QUANTILE);
    double limit = Max(MIN_REPEATS, STUCK_MARGIN * (longest - 1));
    bool is_known = longest <= (double)sample->eligible / sample->places / 4;
    bool fits_a_week = limit * (double)step < present * (double)tracker_week(step);

    return is_known && fits_a_week ? (float)limit : NEVER_STUCK;
}

/* An idle fan, or a clock at its limit, holds still at an end of its range. */
static float range_end(const Fit *fit, const Norms *norms, int sensor, double quantile)
{
    Sample *sample = fit->sample;
    double end =
        sample_quantile(sample, sample_readings(sample, sensor, 0, sample->count), quantile);
    double scaled = (end - norms->centres[sensor]) / norms->scales[sensor];

    return isnan(end) ? 0 : (float)Max(-MAX_SCALED, Min(scaled, MAX_SCALED));
}

/* The least change that the sensor showed, scaled; 1 if it never changed. */
static double resolution(const Fit *fit, int sensor, double scale)
{
    const double *readings = fit->sample->readings + sensor;
    double least = scale;

    for (Size row = 1; row < (Size)fit->sample->count; row++) {
        double change = fabs(readings[row * fit->width] - readings[(row - 1) * fit->width]);
        least = change > 0 && change < least ? change : least;
    }
    return least / scale;
}

/* Without a few rows far from the rest, such as one of 1970, which would leave the rest one period.
 */
static Period span_of_most(Sample *sample, Period span)
{
    TimestampTz ends[2];

    for (int end = 0; end < 2; end++) {
        for (int row = 0; row < sample->count; row++)
            sample->column[row] = (double)sample->buckets[row];
        ends[end] = (TimestampTz)sample_quantile(sample, sample->count, end ? 1 - STRAYS : STRAYS);
    }

    int64 length = elapsed(ends[0], ends[1]);
    if (length > 0 && ends[0] > span.since && elapsed(span.since, ends[0]) > length)
        span.since = ends[0];
    if (length > 0 && ends[1] < span.until && elapsed(ends[1], span.until) > length)
        span.until = ends[1];
    return span;
}

/* What the fleet does in half of training's periods is no fault. */
static float fit_shift_limit(const Fit *fit, int sensor, Period span, double scale)
{
    Sample *sample = fit->sample;
    double peaks[SHIFT_PERIODS];
    int count = 0;

    for (int i = 0; i < SHIFT_PERIODS; i++)
        peaks[i] = -1;
    for (int row = 0; row < sample->count; row++) {
        double along = period_fraction(span, Max(sample->buckets[row], span.since));
        double *peak = &peaks[(int)Min(along * SHIFT_PERIODS, SHIFT_PERIODS - 1)];
        *peak = Max(*peak, fabsf(trace_of(fit, row, TRACE_SHIFT)[sensor]));
    }
    for (int i = 0; i < SHIFT_PERIODS; i++)
        if (peaks[i] >= 0)
            sample->column[count++] = peaks[i];

    double typical = sample_quantile(sample, count, 0.5);
    double error = trace_quantile(fit, TRACE_DEPARTURE, sensor, 0, sample->count, NOISE_QUANTILE);
    double least = Max(resolution(fit, sensor, scale), sqrt(NOISE_FLOOR));
    return isnan(error) ? UNKNOWN_NOISE : (float)(SHIFT_MARGIN * Max(Max(typical, error), least));
}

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

AutoModel calibrate(const Norms *norms, Sample *sample, Snapshots *snapshots, double false_alarms,
                    double *set_aside)
{
    Size width = sample->width, rows = sample->count;
    Fit fit = {.sample = sample, .width = sample->width};
    AutoModel *result = &fit.result;

    if (sample->places >= MIN_FLEET)
        result->across = norms_regression(norms, sample, false);
    result->whitening = joint_fit(norms, sample);
    result->noise = budget_alloc(VIEWS * width, sizeof(float), WHAT);
    result->place_noise = budget_alloc(OWN_VIEWS * width * sample->places, sizeof(float), WHAT);
    result->spikiness = budget_array(float, width, WHAT);
    result->shift_limits = budget_array(float, width, WHAT);
    result->floors = budget_array(float, width, WHAT);
    result->ceilings = budget_array(float, width, WHAT);
    result->stuck_after = budget_array(float, width, WHAT);

    MemoryContext scratch = scratch_context(), caller = MemoryContextSwitchTo(scratch);
    fit.traces = budget_alloc(TRACES * width * rows, sizeof(float), WHAT);
    fit.sizes = budget_alloc(rows, sizeof(*fit.sizes), WHAT);
    fit.values = budget_array(double, rows, WHAT);
    fit.is_faulty = budget_array(bool, rows, WHAT);
    replay(&fit, norms, snapshots, false);

    Period span = span_of_most(sample, snapshots->span);
    for (int i = 0; i < fit.width; i++) {
        job_progress("calibrating a detector", (double)i / fit.width);
        fit_noise(&fit, i);
        result->spikiness[i] =
            fit_spikiness(&fit, i, sample->wild_squares[i] / norms->scales[i] / norms->scales[i]);
        result->stuck_after[i] = fit_stuck_limit(&fit, i, snapshots->settings.step);
        result->floors[i] = range_end(&fit, norms, i, STRAYS);
        result->ceilings[i] = range_end(&fit, norms, i, 1 - STRAYS);
        if (result->across != NULL)
            result->shift_limits[i] = fit_shift_limit(&fit, i, span, norms->scales[i]);
    }

    int sides = result->across != NULL ? SIDES : 1;
    replay(&fit, norms, snapshots, true);
    cut_stretches(&fit);
    *set_aside = set_faults_aside(&fit, sides);
    fit_thresholds(&fit, sides, false_alarms, snapshots->settings.step);

    for (int view = 0; view < view_count(result); view++)
        result->views[view].typical *= 1 + OVERFIT_ROWS / sample->count;

    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    return *result;
}
