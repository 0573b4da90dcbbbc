#include "postgres.h"

#include <float.h>
#include <math.h>

#include "common/hashfn.h"
#include "miscadmin.h"

#include "predict/trace.h"

#define THRESHOLD_GROWTH 1.1
#define TRACES_IN_BUDGET 8
#define FLOOR_PROBES 4096
#define WHAT "the scores of a period"

static inline float score_at(const Trace *trace, int64 point, int column)
{
    return trace->scores[point * trace->columns + column];
}

/* How many times the number of points that this one stands for has doubled. */
static int doublings_of(const Trace *trace, const Point *point, const float *scores)
{
    if (!trace->thins_positives && point_is_positive(point, trace->horizon))
        return 0;
    for (int column = 0; column < trace->columns && trace->halvings > 0; column++)
        if (scores[column] > trace->floors[column])
            return 0;
    return trace->halvings;
}

static void keep_if_drawn(Trace *trace, const Point *point, const float *scores)
{
    uint32 draw = murmurhash32((uint32)(point->ts ^ point->ts >> 32) + murmurhash32(point->scope));

    if (draw % ((uint64)1 << doublings_of(trace, point, scores)) != 0)
        return;
    trace->points[trace->count] = *point;
    memmove(trace->scores + trace->count++ * trace->columns, scores,
            trace->columns * sizeof(float));
}

/* Raises the floors until a quarter of the points at most lie above one, and halves the rest. */
static void thin(Trace *trace)
{
    int64 count = trace->count;
    int64 positives = 0;
    double probes[FLOOR_PROBES];

    for (int64 i = 0; i < count; i++)
        positives += point_is_positive(&trace->points[i], trace->horizon);
    trace->thins_positives |= positives > count / 4;
    for (int column = 0; column < trace->columns; column++) {
        for (int i = 0; i < FLOOR_PROBES; i++)
            probes[i] = score_at(trace, i * count / FLOOR_PROBES, column);
        float level = (float)quantile(probes, FLOOR_PROBES, 1 - 0.25 / trace->columns);
        trace->floors[column] = trace->halvings > 0 ? Max(trace->floors[column], level) : level;
    }
    trace->halvings = Min(trace->halvings + 1, 32);
    trace->count = 0;
    for (int64 i = 0; i < count; i++)
        keep_if_drawn(trace, &trace->points[i], trace->scores + i * trace->columns);
}

void trace_add(Trace *trace, const Point *point, const float *scores)
{
    Size point_size = sizeof(Point) + trace->columns * sizeof(float);

    if (trace->count * point_size >= (Size)memory_limit_kb * 1024 / TRACES_IN_BUDGET)
        thin(trace);
    budget_reserve(trace->points, trace->point_capacity, trace->count + 1, WHAT);
    budget_reserve(trace->scores, trace->score_capacity, (trace->count + 1) * trace->columns, WHAT);
    keep_if_drawn(trace, point, scores);
}

void report_sampled_scores(void)
{
    ereport(NOTICE,
            errmsg("kept only a sample of the low scores, to stay within rasfp.memory_limit"),
            errhidecontext(true));
}

void trace_free(Trace *trace)
{
    if (trace->count > 0) {
        pfree(trace->points);
        pfree(trace->scores);
    }
    *trace = (Trace){0};
}

int64 trace_known(const Trace *trace, const Settings *settings, int horizon, TimestampTz until,
                  int64 *positives)
{
    int64 count = 0;

    *positives = 0;
    while (count < trace->count && label_is_known(settings, &trace->points[count], horizon, until))
        *positives += point_is_positive(&trace->points[count++], horizon);
    return count;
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
    int64 *passing = budget_array(int64, trace->count, WHAT);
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
    Ranked *ranked = budget_array(Ranked, trace->count, WHAT);

    for (int64 i = 0; i < trace->count; i++)
        ranked[i] = (Ranked){
            score_at(trace, i, column), point_is_positive(&trace->points[i], horizon),
            (uint8)doublings_of(trace, &trace->points[i], trace->scores + i * trace->columns)};
    ranked_sort(ranked, trace->count);
    return ranked;
}

int trace_thresholds(const Trace *trace, int column, const Ranked *ranked, float *thresholds)
{
    float lowest = trace->halvings > 0 ? nextafterf(trace->floors[column], FLT_MAX) : -FLT_MAX;
    int64 count = trace->count;
    int listed = 0;

    for (int64 passed = 1; passed < count && listed < MAX_THRESHOLDS - 1;
         passed = (int64)((double)passed * THRESHOLD_GROWTH) + 1) {
        while (passed < count && ranked[passed].score == ranked[passed - 1].score)
            passed++;
        if (passed < count && ranked[passed - 1].score > lowest)
            thresholds[listed++] = ranked[passed - 1].score;
    }
    thresholds[listed++] = lowest;
    return listed;
}

Calibration trace_calibration(const Trace *trace, int64 count, int column, int horizon)
{
    float *scores = budget_array(float, count, WHAT);
    float *weights = budget_array(float, count, WHAT);
    bool *positive = budget_array(bool, count, WHAT);

    for (int64 i = 0; i < count; i++) {
        scores[i] = score_at(trace, i, column);
        weights[i] =
            ldexpf(1, doublings_of(trace, &trace->points[i], trace->scores + i * trace->columns));
        positive[i] = point_is_positive(&trace->points[i], horizon);
    }
    Calibration calibration = calibration_fit(scores, positive, weights, count);
    pfree(scores);
    pfree(weights);
    pfree(positive);
    return calibration;
}
