/* Figures of merit for yes-or-no predictions. A ratio of nothing to nothing is NaN. */
#ifndef RASFP_LEARN_METRICS_H
#define RASFP_LEARN_METRICS_H

typedef struct Confusion {
    int64 true_positives;
    int64 false_positives;
    int64 false_negatives;
    int64 true_negatives;
} Confusion;

void confusion_add(Confusion *confusion, bool predicted, bool actual);
double confusion_accuracy(const Confusion *confusion);
double confusion_precision(const Confusion *confusion);
double confusion_recall(const Confusion *confusion);
double confusion_false_positive_rate(const Confusion *confusion);

/* 0 when nothing was found, and NaN when there was nothing to find. */
double f_measure(double precision, double recall);
double confusion_f1(const Confusion *confusion);

typedef struct Ranked {
    float score;
    bool positive;
    uint8 doublings; /* the row stands for 2^doublings rows */
} Ranked;

/* The calls below take rows in this order: the highest score first. */
void ranked_sort(Ranked *rows, int64 count);

/* Where the curves stand when every row with score >= threshold is called positive. */
typedef struct CurvePoint {
    const Ranked *rows;
    int64 count;
    int64 taken;
    float threshold;
    Confusion confusion;
} CurvePoint;

CurvePoint curve_start(const Ranked *rows, int64 count);

/* Lowers the threshold to the next distinct score. False at the end. */
bool curve_step(CurvePoint *point);

double roc_area(const Ranked *rows, int64 count);
double average_precision(const Ranked *rows, int64 count);

/* None of them NaN. */
void sort_doubles(double *data, size_t n);

/* Sorts the values, and interpolates as percentile_cont does. */
double quantile(double *values, int64 count, double fraction);

#endif
