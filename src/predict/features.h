/*
 * The one feature path: training, backtests and scoring all take their moments, labels and inputs
 * from here.
 *
 * Inputs by span are counts of events, then those from telemetry if the predictor has any.
 */
#ifndef RASFP_PREDICT_FEATURES_H
#define RASFP_PREDICT_FEATURES_H

#include "events/timeline.h"
#include "events/window_features.h"
#include "predict/vocabulary.h"

/* Each set has its own moments and inputs. */
typedef enum FeatureSet {
    FEATURES_BY_SPAN,
    FEATURES_BY_PERIOD,
    FEATURES_BY_WINDOW,
    FEATURE_SETS,
} FeatureSet;

/* The methods that score a set. */
int methods_of(FeatureSet set);
FeatureSet set_of(Method method);

/* What a model freezes so that rows become its inputs. */
typedef struct Encoding {
    Vocabulary kinds;
    WindowEncoding windows;
} Encoding;

/* Chooses what the methods need, from a period's rows alone. */
Encoding encoding_choose(const Task *task, int methods, Period period);
void encoding_transfer(Codec *codec, Encoding *encoding);

int feature_width(const Settings *settings, const Encoding *encoding, FeatureSet set);

/* How far before a moment the events lie that decide it and its inputs. Not for windows. */
int64 feature_reach(const Settings *settings, FeatureSet set);

/* For Samples.doubtful. */
bool *doubtful_features(const Settings *settings, const Encoding *encoding, FeatureSet set);

/* A moment, with what came after it. */
typedef struct Point {
    TimestampTz ts;
    int scope;
    int next_incident; /* the first that is more than min_lead ahead, or NO_INCIDENT */
    uint8 label;       /* the first horizon that reaches it, or horizon_count */
    bool in_storm;
} Point;

static inline bool point_is_positive(const Point *point, int horizon)
{
    return point->label <= horizon;
}

/* Whether one of the point's horizons ends before a time. */
static inline bool label_is_known(const Settings *settings, const Point *point, int horizon,
                                  TimestampTz until)
{
    return time_after(point->ts, settings->horizons[horizon]) < until;
}

typedef struct Features {
    const Task *task;
    const Encoding *encoding;
    FeatureSet set;
    bool training;
    Period period;
    WindowRule windows;
    Schedule schedule;
    Timeline *timeline;      /* from the first features_next */
    const WindowMark *marks; /* may be set before that, for timeline_resume */
    Lookahead lookahead;
    struct Counts *counts;
    struct SensorInputs *sensors;
    MemoryContext window_context;
    Moment moment;
    Point point;
} Features;

/* Labels look past the end of the period: training must ask label_is_known. */
Features *features_open(const Task *task, const Encoding *encoding, FeatureSet set, bool training,
                        Period period);

/* Moves "moment" and "point" on. False at the end. */
bool features_next(Features *features);

/*
 * These describe "moment", which a caller may also set itself, if time never goes back. The window
 * lasts until the next call of either.
 */
void features_fill(Features *features, float *inputs);
WindowFeatures *features_window(Features *features);

#endif
