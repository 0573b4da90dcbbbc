#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "learn/metrics.h"

#define ST_SORT sort_by_score
#define ST_ELEMENT_TYPE Ranked
#define ST_COMPARE(a, b) (((a)->score < (b)->score) - ((a)->score > (b)->score))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

#define ST_SORT sort_doubles
#define ST_ELEMENT_TYPE double
#define ST_COMPARE(a, b) ((*(a) > *(b)) - (*(a) < *(b)))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static double share(int64 part, int64 rest)
{
    return part + rest > 0 ? (double)part / (double)(part + rest) : NAN;
}

void confusion_add(Confusion *confusion, bool predicted, bool actual)
{
    confusion->true_positives += predicted && actual;
    confusion->false_positives += predicted && !actual;
    confusion->false_negatives += !predicted && actual;
    confusion->true_negatives += !predicted && !actual;
}

double confusion_accuracy(const Confusion *confusion)
{
    return share(confusion->true_positives + confusion->true_negatives,
                 confusion->false_positives + confusion->false_negatives);
}

double confusion_precision(const Confusion *confusion)
{
    return share(confusion->true_positives, confusion->false_positives);
}

double confusion_recall(const Confusion *confusion)
{
    return share(confusion->true_positives, confusion->false_negatives);
}

double confusion_false_positive_rate(const Confusion *confusion)
{
    return share(confusion->false_positives, confusion->true_negatives);
}

double f_measure(double precision, double recall)
{
    return recall > 0 ? 2 * precision * recall / (precision + recall) : recall;
}

double confusion_f1(const Confusion *confusion)
{
    return f_measure(confusion_precision(confusion), confusion_recall(confusion));
}

void ranked_sort(Ranked *rows, int64 count)
{
    sort_by_score(rows, count);
}

CurvePoint curve_start(const Ranked *rows, int64 count)
{
    CurvePoint point = {.rows = rows, .count = count, .threshold = INFINITY};

    for (int64 i = 0; i < count; i++)
        *(rows[i].positive ? &point.confusion.false_negatives : &point.confusion.true_negatives) +=
            (int64)1 << rows[i].doublings;
    return point;
}

bool curve_step(CurvePoint *point)
{
    if (point->taken == point->count)
        return false;
    point->threshold = point->rows[point->taken].score;
    do {
        const Ranked *row = &point->rows[point->taken++];
        Confusion *counts = &point->confusion;
        int64 weight = (int64)1 << row->doublings;

        *(row->positive ? &counts->true_positives : &counts->false_positives) += weight;
        *(row->positive ? &counts->false_negatives : &counts->true_negatives) -= weight;
    } while (point->taken < point->count && point->rows[point->taken].score == point->threshold);
    return true;
}

double roc_area(const Ranked *rows, int64 count)
{
    CurvePoint point = curve_start(rows, count);
    double area = count > 0 ? 0 : NAN;

    for (Confusion before = point.confusion; curve_step(&point); before = point.confusion)
        area += (confusion_false_positive_rate(&point.confusion) -
                 confusion_false_positive_rate(&before)) *
                (confusion_recall(&point.confusion) + confusion_recall(&before)) / 2;
    return area;
}

double average_precision(const Ranked *rows, int64 count)
{
    CurvePoint point = curve_start(rows, count);
    double area = count > 0 ? 0 : NAN;

    for (Confusion before = point.confusion; curve_step(&point); before = point.confusion)
        area += (confusion_recall(&point.confusion) - confusion_recall(&before)) *
                confusion_precision(&point.confusion);
    return area;
}

double quantile(double *values, int64 count, double fraction)
{
    if (count == 0)
        return NAN;
    sort_doubles(values, count);

    double position = fraction * (double)(count - 1);
    int64 below = (int64)position;
    int64 above = Min(below + 1, count - 1);
    return values[below] + (position - (double)below) * (values[above] - values[below]);
}
