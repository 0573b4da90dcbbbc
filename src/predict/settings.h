/* What a predictor is asked to do: enough to train it again on another period. */
#ifndef RASFP_PREDICT_SETTINGS_H
#define RASFP_PREDICT_SETTINGS_H

#include "events/location.h"
#include "events/window.h"
#include "learn/boosting.h"
#include "learn/network.h"
#include "learn/svm.h"
#include "telemetry/snapshots.h"

#define MAX_HORIZONS (MAX_CLASSES - 1)
#define MAX_SPANS 12
#define MAX_KINDS 1000
#define MIN_HORIZON USECS_PER_SEC
#define MIN_STEP 1000 /* of a clock, a pace or a span */

/* These numbers are stored, also as bits. */
typedef enum Method {
    METHOD_RECENT_FAILURE,
    METHOD_EVENT_COUNT,
    METHOD_PERIOD,
    METHOD_LOGISTIC,
    METHOD_MLP,
    METHOD_BOOSTING,
    METHOD_BLEND, /* a mean of the log odds of the three before it */
    METHOD_CNN,
    METHOD_SVM,
    METHOD_AUTO, /* chooses among the others; also their number */
} Method;

extern const char *const METHOD_NAMES[];

/* Separated by commas. */
char *method_names(int methods);

#define method_bit(method) (1 << (method))
#define ALL_METHODS (method_bit(METHOD_AUTO) - 1)
#define BASELINE_METHODS (method_bit(METHOD_RECENT_FAILURE) | method_bit(METHOD_EVENT_COUNT))
#define BLENDED_METHODS                                                                            \
    (method_bit(METHOD_LOGISTIC) | method_bit(METHOD_MLP) | method_bit(METHOD_BOOSTING))
#define SENSOR_METHODS (BLENDED_METHODS | method_bit(METHOD_BLEND) | method_bit(METHOD_SVM))
#define NETWORK_METHODS                                                                            \
    (method_bit(METHOD_PERIOD) | method_bit(METHOD_LOGISTIC) | method_bit(METHOD_MLP) |            \
     method_bit(METHOD_CNN))

#define for_each_method(method, methods)                                                           \
    for (Method method = 0; (method) < METHOD_AUTO; (method)++)                                    \
        if ((methods)&method_bit(method))

/* These methods, and the ones that they are made of. */
static inline int with_parts(int methods)
{
    return methods & method_bit(METHOD_BLEND) ? methods | BLENDED_METHODS : methods;
}

/* For one of NETWORK_METHODS. */
static inline NetworkFamily family_of(Method method)
{
    return method == METHOD_CNN   ? NETWORK_CNN
           : method == METHOD_MLP ? NETWORK_MLP
                                  : NETWORK_LOGISTIC;
}

typedef enum ThresholdRule {
    THRESHOLD_F1,
    THRESHOLD_ROC,
    THRESHOLD_BUDGET,
    THRESHOLD_RULES,
} ThresholdRule;

/* Both are empty for no relation. */
typedef struct RelationName {
    const char *schema;
    const char *name;
} RelationName;

typedef struct Settings {
    Method method;
    int candidates; /* the method's own bit, or those that auto chooses among */
    int64 seed;
    Level per;
    int64 gap;
    int64 min_lead;
    int64 horizons[MAX_HORIZONS]; /* rising */
    int horizon_count;
    int primary;              /* the horizon that alarms are for */
    const char *failure_kind; /* empty for any */
    RelationName failures;
    RelationName maintenance;
    RelationName telemetry;

    int64 clock; /* 0 to choose it from the size of the log */
    int64 pace;
    int64 spans[MAX_SPANS]; /* rising */
    int span_count;
    bool isolated; /* a scope has no inputs from the rest of the machine */
    int kinds;
    int periods;
    WindowRule training_windows;
    WindowKind scoring_windows;

    ThresholdRule threshold_rule;
    double false_alarms_per_day;
    int max_samples;
    NetworkSettings networks[NETWORK_CNN + 1];
    BoostingSettings boosting;
    SvmSettings svm;

    SnapshotSettings snapshots; /* with no sensors, for a predictor without telemetry */
    bool sensors_alone;         /* the learned methods see no counts of events */
} Settings;

static inline int64 primary_horizon(const Settings *settings)
{
    return settings->horizons[settings->primary];
}

/* Fills in all after "telemetry", and the horizons. The other fields must be set. */
void settings_complete(Settings *settings, int64 horizon, Options *options);

void settings_transfer(Codec *codec, Settings *settings);
void settings_describe(StringInfo json, const Settings *settings);

#endif
