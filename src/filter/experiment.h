/*
 * The paper's measures of a filter: what it saves, and what prediction and diagnosis lose by it.
 *
 * An experiment is labelled snapshots, numbered in their order. A stretch of them is named by its
 * times, so that each measure can be taken on a period that the filter has not seen.
 */
#ifndef RASFP_FILTER_EXPERIMENT_H
#define RASFP_FILTER_EXPERIMENT_H

#include "filter/filter.h"
#include "learn/svm.h"

typedef enum Classifier {
    CLASSIFIER_SVM,
    CLASSIFIER_LOGISTIC,
    CLASSIFIER_MLP,
    CLASSIFIERS,
} Classifier;

extern const char *const CLASSIFIER_NAMES[];

typedef struct Instance {
    TimestampTz bucket;
    int64 ahead; /* its place's snapshot one lead time later, or -1 */
    int place;
    bool labelled;
    bool abnormal;
} Instance;

typedef struct Experiment {
    Snapshots *snapshots;
    Instance *instances;
    int64 count;
    int max_samples; /* for training, and again for scoring */
    SvmSettings svm;

    /* By place and sensor, of the normal snapshots that classifiers may train on. */
    double *centre;
    double *scale;
} Experiment;

/* Reads the options max_samples and those of the SVM. */
Experiment *experiment_create(Options *options, uint64 seed);
void experiment_load(Experiment *experiment, Snapshots *snapshots, int64 lead);

/* The bucket that has about this share of the snapshots before it. */
TimestampTz experiment_split(const Experiment *experiment, double share);

/* Call this before the measures below, with the time at which training ends. */
void experiment_standardise(Experiment *experiment, TimestampTz until);

/* A reading in standard deviations from its place's normal; 0 if it is missing. */
static inline double standardised(const Experiment *experiment, const TelemetrySnapshot *snapshot,
                                  int sensor)
{
    Size at = (Size)snapshot->place * experiment->snapshots->sensors.count + sensor;
    double value = (snapshot->readings[sensor] - experiment->centre[at]) * experiment->scale[at];

    return value == value ? value : 0;
}

/* The places where faults show. One is preserved if any of its sensors is kept. */
typedef struct Sites {
    int *site_of;    /* by sensor; sites are numbered below the number of sensors */
    double *weights; /* by site: how many abnormal locations it stands for */
} Sites;

/*
 * From a relation of culprits; else, for the whole machine, from the places of events; else from
 * the sensors that deviate in abnormal snapshots. Either relation may be InvalidOid.
 */
Sites abnormal_sites(const Experiment *experiment, Period period, Oid culprits, Oid events);

/* NaN when sensors are dropped and no abnormal location is known. */
double location_preservation(const Filter *filter, Sites sites);

typedef struct Savings {
    double isr;
    double fsr;
    double space_savings;
    int64 bytes;
    int64 raw_bytes;
    double time_preservation; /* NaN with no abnormal snapshot */
} Savings;

Savings measure_savings(const Experiment *experiment, const Filter *filter, const bool *keep,
                        Period period);

typedef struct Accuracy {
    double f_measure; /* NaN when the scored period has nothing to find */
    double seconds;   /* of training and scoring */
} Accuracy;

/*
 * Trains on the kept snapshots before the period, and scores all those in it, on the filter's
 * sensors. With NULL for "filter" and "keep", on everything.
 */
Accuracy measure_accuracy(const Experiment *experiment, Classifier classifier, const Filter *filter,
                          const bool *keep, TimestampTz train_until, Period scored);

#endif
