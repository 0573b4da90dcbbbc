#include "postgres.h"

#include <math.h>

#include "anomaly/calibrate.h"
#include "anomaly/thresholds.h"
#include "base/job.h"
#include "base/memory.h"

#define WHAT "a detector's training sample"

/* A sensor's noise is this quantile of its energy, plus a share of its variance. */
#define NOISE_QUANTILE 0.8
#define NOISE_FLOOR 0.02
#define FINE_FLOOR 0.002 /* for changes and residuals, which a drifting level does not move */
#define UNKNOWN_NOISE 1e30f
#define MAX_SPIKINESS 100

/* The fleet's shift is limited to this many times its typical peak, or a place's typical error. */
#define SHIFT_MARGIN 3
#define SHIFT_PERIODS 8
#define STRAYS 0.01

#define STUCK_QUANTILE 0.999
#define STUCK_MARGIN 25
#define MIN_REPEATS 30

static void keep_traces(Fit *fit, const Bucket *bucket, const Observation *o, int row)
{
    Size bytes = fit->width * sizeof(float);

    for (View view = 0; view < VIEWS; view++)
        memcpy(trace_of(fit, row, view), view_energies(o, view, fit->width), bytes);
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

    replay(&fit, norms, snapshots, true);
    *set_aside = fit_alarms(&fit, false_alarms, snapshots->settings.step);

    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    return *result;
}
