#include "postgres.h"

#include <float.h>
#include <math.h>

#include "miscadmin.h"

#include "predict/trace.h"

#define THRESHOLD_GROWTH 1.1

/* The width of the local mean of F1, in the logarithm of the number of alarms. */
#define SMOOTHING 0.25

/* Thresholds that keep this share of the best F1 count as equally good. */
#define PLATEAU 0.95

float *trace_add(Trace *trace, const Point *point)
{
    const char *what = "the scores of a period";

    budget_reserve(trace->points, trace->point_capacity, trace->count + 1, what);
    budget_reserve(trace->scores, trace->score_capacity, (trace->count + 1) * trace->columns, what);
    trace->points[trace->count] = *point;
    return trace->scores + trace->count++ * trace->columns;
}

void trace_free(Trace *trace)
{
    if (trace->count > 0) {
        pfree(trace->points);
        pfree(trace->scores);
    }
    *trace = (Trace){0};
}

static inline float score_at(const Trace *trace, int64 point, int column)
{
    return trace->scores[point * trace->columns + column];
}

void trace_alarms(const Trace *trace, int column, float threshold, Alarms *alarms)
{
    alarms_clear(alarms);
    for (int64 i = 0; i < trace->count; i++)
        if (score_at(trace, i, column) >= threshold)
            alarms_offer(alarms, &trace->points[i]);
}

void trace_tallies(const Trace *trace, int column, const float *thresholds, int count,
                   Alarms *alarms, Tally *tallies)
{
    int64 *passing = budget_array(int64, trace->count, "the scores of a period");
    int64 left = trace->count;

    for (int64 i = 0; i < left; i++)
        passing[i] = i;
    /* From the lowest threshold up, so that each looks only at the points that passed the last. */
    for (int t = count - 1; t >= 0; t--) {
        int64 kept = 0;

        CHECK_FOR_INTERRUPTS();
        alarms_clear(alarms);
        for (int64 i = 0; i < left; i++)
            if (score_at(trace, passing[i], column) >= thresholds[t]) {
                alarms_offer(alarms, &trace->points[passing[i]]);
                passing[kept++] = passing[i];
            }
        left = kept;
        tallies[t] = alarms_tally(alarms);
    }
    pfree(passing);
}

Ranked *trace_ranked(const Trace *trace, int column, int horizon)
{
    Ranked *ranked = budget_array(Ranked, trace->count, "the scores of a period");

    for (int64 i = 0; i < trace->count; i++)
        ranked[i] =
            (Ranked){score_at(trace, i, column), point_is_positive(&trace->points[i], horizon)};
    ranked_sort(ranked, trace->count);
    return ranked;
}

int list_thresholds(const Ranked *ranked, int64 count, float *thresholds)
{
    int listed = 0;

    for (int64 passed = 1; passed < count && listed < MAX_THRESHOLDS - 1;
         passed = (int64)((double)passed * THRESHOLD_GROWTH) + 1) {
        while (passed < count && ranked[passed].score == ranked[passed - 1].score)
            passed++;
        if (passed < count)
            thresholds[listed++] = ranked[passed - 1].score;
    }
    thresholds[listed++] = -FLT_MAX;
    return listed;
}

/* The peak of F1 over few incidents is mostly luck, so this takes the peak of its local mean. */
static int peak_of_f1(const Tally *tallies, int count)
{
    int best = count - 1;
    double best_mean = 0;

    for (int t = 0; t < count; t++) {
        double sum = 0;
        double weights = 0;
        for (int near = 0; near < count; near++) {
            double distance = log((tallies[near].alarms + 1) / (tallies[t].alarms + 1)) / SMOOTHING;
            double weight = exp(-distance * distance / 2);
            sum += weight * tally_f1(&tallies[near]);
            weights += weight;
        }
        /* Among thresholds that raise as many alarms, its own F1 decides. */
        double mean = 0.9 * sum / weights + 0.1 * tally_f1(&tallies[t]);
        if (mean > best_mean) {
            best_mean = mean;
            best = t;
        }
    }
    return best;
}

/* The middle of the plateau around the peak, which leaves the most room for the machine to drift.
 */
static float best_for_f1(const Tally *tallies, const float *thresholds, int count)
{
    int peak = peak_of_f1(tallies, count);
    double good = PLATEAU * tally_f1(&tallies[peak]);
    int high = peak;
    int low = peak;

    while (high > 0 && tally_f1(&tallies[high - 1]) >= good)
        high--;
    while (low < count - 1 && tally_f1(&tallies[low + 1]) >= good)
        low++;
    /* The last threshold, which lets everything through, has no place on the scale. */
    return low == count - 1 ? thresholds[peak] : (thresholds[high] + thresholds[low]) / 2;
}

/* The point of the ROC curve that lies furthest above the diagonal. */
static float best_on_roc(const Ranked *ranked, int64 count)
{
    CurvePoint point = curve_start(ranked, count);
    float best = FLT_MAX;
    double best_height = 0;

    while (curve_step(&point)) {
        double height =
            confusion_recall(&point.confusion) - confusion_false_positive_rate(&point.confusion);
        if (height > best_height) {
            best_height = height;
            best = point.threshold;
        }
    }
    return best;
}

/* Of the thresholds within the budget, the highest that catches the most. */
static float best_within(const Tally *tallies, const float *thresholds, int count, double budget)
{
    float best = FLT_MAX;
    double most_caught = 0;

    for (int t = 0; t < count && tallies[t].alarms - tallies[t].true_alarms <= budget; t++)
        if (tallies[t].caught > most_caught) {
            most_caught = tallies[t].caught;
            best = thresholds[t];
        }
    return best;
}

float choose_threshold(const Trace *trace, int column, Alarms *alarms)
{
    const Settings *settings = alarms->task->settings;
    Ranked *ranked = trace_ranked(trace, column, settings->primary);
    float thresholds[MAX_THRESHOLDS] = {0};
    Tally tallies[MAX_THRESHOLDS];
    int count = list_thresholds(ranked, trace->count, thresholds);
    float on_roc =
        settings->threshold_rule == THRESHOLD_ROC ? best_on_roc(ranked, trace->count) : 0;

    pfree(ranked);
    if (settings->threshold_rule == THRESHOLD_ROC)
        return on_roc;
    trace_tallies(trace, column, thresholds, count, alarms, tallies);
    if (settings->threshold_rule == THRESHOLD_F1)
        return best_for_f1(tallies, thresholds, count);
    return best_within(tallies, thresholds, count,
                       settings->false_alarms_per_day * watched_days(alarms->task, alarms->period));
}

Calibration trace_calibration(const Trace *trace, int column, int horizon)
{
    float *scores = budget_array(float, trace->count, "the scores of a period");
    bool *positive = budget_array(bool, trace->count, "the scores of a period");

    for (int64 i = 0; i < trace->count; i++) {
        scores[i] = score_at(trace, i, column);
        positive[i] = point_is_positive(&trace->points[i], horizon);
    }
    Calibration calibration = calibration_fit(scores, positive, NULL, trace->count);
    pfree(scores);
    pfree(positive);
    return calibration;
}
