#include "postgres.h"

#include <float.h>
#include <math.h>

#include "predict/threshold.h"

/* The width of the local mean of F1, in the logarithm of the number of alarms. */
#define SMOOTHING 0.25

/* Thresholds that keep this share of the best F1 count as equally good. */
#define PLATEAU 0.95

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
    int count = trace_thresholds(trace, column, ranked, thresholds);
    float on_roc =
        settings->threshold_rule == THRESHOLD_ROC ? best_on_roc(ranked, trace->count) : 0;

    pfree(ranked);
    if (settings->threshold_rule == THRESHOLD_ROC)
        return Max(on_roc, thresholds[count - 1]);
    trace_tallies(trace, column, thresholds, count, alarms, tallies);
    if (settings->threshold_rule == THRESHOLD_F1)
        return best_for_f1(tallies, thresholds, count);
    return best_within(tallies, thresholds, count,
                       settings->false_alarms_per_day * watched_days(alarms->task, alarms->period));
}
