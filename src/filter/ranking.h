/* How much each feature tells about the label, from rows in any order and in bounded memory. */
#ifndef RASFP_FILTER_RANKING_H
#define RASFP_FILTER_RANKING_H

#include "base/codec.h"

#define DEFAULT_BINS 10
#define MAX_BINS 64
#define MAX_FEATURES 1000000

/* Sums of squares of readings this large still fit in a double. Larger ones count as this. */
#define LARGEST_READING 1e140

/* These numbers are stored. The last three choose features without a Ranking. */
typedef enum FeatureMethod {
    FEATURES_INFO_GAIN,
    FEATURES_PEARSON,
    FEATURES_RANDOM,
    FEATURES_VARYING,
    FEATURES_NONE,
    FEATURE_METHODS,
} FeatureMethod;

extern const char *const FEATURE_METHOD_NAMES[];

typedef struct Ranking {
    FeatureMethod method;
    int width;
    int bins;
    int64 rows[2]; /* normal, abnormal */
    struct Moments *moments;
    struct Sketches *sketches;
} Ranking;

/* Lives and grows in the current context. */
Ranking *ranking_create(FeatureMethod method, int width, int bins);

/* A reading that is not finite is missing. */
void ranking_add(Ranking *ranking, const double *readings, bool abnormal);

/* For a ranking of some of a row's features, from "first" on. They score as in one of all. */
void ranking_add_part(Ranking *ranking, const double *readings, int width, int first,
                      bool abnormal);

/* How many features a ranking can take in half of the memory that remains; at least one. */
int affordable_features(FeatureMethod method);

/* Refuses a number of bins other than the ranking's. */
void ranking_require_bins(const Ranking *ranking, int bins);

/* Refuses one of another method, width or number of bins. */
void ranking_merge(Ranking *ranking, const Ranking *other);

/* By feature: r squared, or bits. Never NaN; 0 where the feature or the label is constant. */
double *ranking_scores(const Ranking *ranking);

/* docs/formats/states.md */
bytea *ranking_encode(Ranking *ranking);
Ranking *ranking_decode(const bytea *value);

/* Features, best first, and the earlier of a tie first. */
int *best_first(const double *scores, int count);

/*
 * Shares "wanted" features among the components by their sizes, at least one each, and takes
 * the best of each. Components are numbered from 0, and none is empty.
 */
bool *select_by_component(const double *scores, const int *component_of, int count, int wanted);

#endif
