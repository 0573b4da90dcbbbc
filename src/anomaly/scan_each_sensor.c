/* The detectors that look at each sensor alone: the one-class SVM and the moving average. */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "anomaly/findings.h"
#include "base/memory.h"

#define WHAT "each place's recent readings"
#define MAX_SCORE 1e9

/* The band is at least this wide, in the sensor's scale, since a quiet window has no spread. */
#define MIN_SIGMA 0.1f

/* A place's scaled readings in its last buckets, in a ring. */
typedef struct Window {
    TimestampTz *buckets;
    float *rows;
    int next;
} Window;

typedef struct SensorScan {
    const Detector *detector;
    int width;
    Window *windows; /* by place */
    float *scaled, *scores, *centres, *usual;
    float *counts, *sums, *squares;
    bool *is_culprit;
} SensorScan;

static void score_by_svm(SensorScan *scan, const double *readings)
{
    for (int i = 0; i < scan->width; i++) {
        double out = one_class_distance(&scan->detector->accepted[i], clipped_reading(readings[i]));

        scan->is_culprit[i] = out > 0 && !isnan(readings[i]);
        scan->scores[i] = (float)(out > 0 ? Min(1 + out, MAX_SCORE) : 0.999 / (1 - out));
    }
}

/* Sums the window's differences from the present readings, which keeps the sums exact enough. */
static void sum_window(SensorScan *scan, const Window *window, TimestampTz oldest)
{
    int width = scan->width;
    const float *restrict now = scan->scaled;
    float *restrict counts = scan->counts, *restrict sums = scan->sums;
    float *restrict squares = scan->squares;

    for (int i = 0; i < width; i++)
        counts[i] = sums[i] = squares[i] = 0;
    for (int age = 0, size = scan->detector->settings.window; age < size; age++) {
        Size slot = (window->next + age) % size;
        const float *restrict row = window->rows + slot * width;

        if (window->buckets[slot] < oldest)
            continue;
        for (int i = 0; i < width; i++) {
            float apart = row[i] - now[i], known = isnan(apart) ? 0 : apart;
            counts[i] += isnan(apart) ? 0 : 1;
            sums[i] += known;
            squares[i] += known * known;
        }
    }
}

static void score_by_average(SensorScan *scan, const TelemetrySnapshot *snapshot)
{
    const DetectorSettings *settings = &scan->detector->settings;
    Window *window = &scan->windows[snapshot->place];
    double length = Min((double)settings->window * (double)settings->snapshots.step, MAX_DURATION);

    sum_window(scan, window, snapshot->bucket - (int64)length);
    for (int i = 0; i < scan->width; i++) {
        float count = scan->counts[i], mean = scan->sums[i] / count;
        float sigma = sqrtf((scan->squares[i] - count * mean * mean) / (count - 1));
        bool is_known = count >= 2 && 2 * count >= (float)settings->window;

        sigma = sigma > MIN_SIGMA ? sigma : MIN_SIGMA;
        scan->scores[i] = is_known ? fabsf(mean) / ((float)settings->sigmas * sigma) : 0;
        scan->is_culprit[i] = scan->scores[i] >= 1;
        scan->usual[i] = scan->centres[i] = scan->scaled[i] + mean;
    }
    window->buckets[window->next] = snapshot->bucket;
    memcpy(window->rows + (Size)window->next * scan->width, scan->scaled,
           scan->width * sizeof(float));
    window->next = (window->next + 1) % settings->window;
}

static Window *create_windows(Size places, Size size, Size width)
{
    Window *windows = budget_array(Window, places, WHAT);
    TimestampTz *buckets = budget_array(TimestampTz, places * size, WHAT);
    float *rows = budget_alloc(places * size * width, sizeof(float), WHAT);

    for (Size i = 0; i < places * size; i++)
        buckets[i] = DT_NOBEGIN;
    for (Size i = 0; i < places; i++)
        windows[i] = (Window){buckets + i * size, rows + i * size * width, 0};
    return windows;
}

static void expect_as_trained(SensorScan *scan, const Snapshots *snapshots,
                              const TelemetrySnapshot *snapshot)
{
    const Norms *norms = &scan->detector->norms;
    Span place = span_of(snapshots->places.items[snapshot->place]);

    norms_place(norms, dictionary_find(norms->places, place), 0, scan->centres);
    norms_daily(norms, snapshot->time, scan->usual);
    for (int i = 0; i < scan->width; i++)
        scan->usual[i] += scan->centres[i];
}

static void windows_transfer(const Carry *carry, SensorScan *scan)
{
    int size = scan->detector->settings.window;

    for (int i = 0; i < carry->count && size > 0; i++) {
        Window *window = &scan->windows[carry->places[i]];

        for (int age = 0; age < size; age++) {
            Size slot = (window->next + age) % size;

            carry_time(carry, &window->buckets[slot]);
            if (window->buckets[slot] != DT_NOBEGIN)
                carry_readings(carry, window->rows + slot * scan->width, scan->width, MAX_SCALED);
        }
    }
}

void scan_each_sensor(const Pass *pass)
{
    const Detector *detector = pass->detector;
    Snapshots *snapshots = pass->snapshots;
    Size width = detector->width;
    bool is_svm = detector->settings.method == DETECTOR_SVM;
    SensorScan scan = {.detector = detector,
                       .width = detector->width,
                       .windows = create_windows(snapshots->places.count,
                                                 is_svm ? 0 : detector->settings.window, width),
                       .is_culprit = budget_array(bool, width, WHAT)};
    float **arrays[] = {&scan.scaled, &scan.scores, &scan.centres, &scan.usual,
                        &scan.counts, &scan.sums,   &scan.squares};
    const TelemetrySnapshot *snapshot;

    for (int i = 0; i < (int)lengthof(arrays); i++)
        *arrays[i] = budget_array(float, width, WHAT);

    Finding finding = {.blame = scan.scores,
                       .is_culprit = scan.is_culprit,
                       .scaled = scan.scaled,
                       .centres = scan.centres,
                       .usual = scan.usual,
                       .regression = detector->norms.within};
    if (pass->from != NULL)
        windows_transfer(pass->from, &scan);
    while ((snapshot = snapshots_next(snapshots)) != NULL) {
        CHECK_FOR_INTERRUPTS();
        norms_scale(&detector->norms, snapshot->readings, scan.scaled);
        if (is_svm)
            score_by_svm(&scan, snapshot->readings);
        else
            score_by_average(&scan, snapshot);

        finding.snapshot = *snapshot;
        finding.score = 0;
        for (Size i = 0; i < width; i++) {
            scan.scores[i] = isnan(scan.scaled[i]) ? NAN : scan.scores[i];
            finding.score = scan.scores[i] > finding.score ? scan.scores[i] : finding.score;
        }
        finding.cause = finding.score >= 1 ? CAUSE_HISTORY : CAUSE_NONE;
        if (is_svm && finding.cause != CAUSE_NONE)
            expect_as_trained(&scan, snapshots, snapshot);
        if (snapshot->time >= pass->since)
            pass->handler(&finding, pass->state);
    }
    if (pass->to != NULL) {
        snapshots_carry(snapshots, pass->to);
        windows_transfer(pass->to, &scan);
    }
}
