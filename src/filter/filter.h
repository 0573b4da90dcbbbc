/*
 * The two-dimensional filter: which sensors to keep, and which rows.
 *
 * To apply a stored filter to one place's rows:
 *
 *     Filter *filter = filter_decode(value);
 *     ... lay out the rows' readings of filter->kept, in time order ...
 *     filter_rows(filter, place, times, readings, count, keep);
 *
 * A reading stays if its row is kept and filter_drops_sensor is false for its sensor.
 */
#ifndef RASFP_FILTER_FILTER_H
#define RASFP_FILTER_FILTER_H

#include "filter/ranking.h"
#include "filter/selector.h"
#include "telemetry/snapshots.h"

#define DEFAULT_FEATURE_RATIO 0.5
#define DEFAULT_INSTANCE_RATIO 0.13
#define MIN_RATIO 1e-6

/* What Algorithm 1 takes for a component. These numbers are stored. */
typedef enum ComponentRule {
    COMPONENTS_AUTO,
    COMPONENTS_RELATION,
    COMPONENTS_SENSOR, /* the same sensor at every place */
    COMPONENTS_NAME,   /* names that differ only in their digits */
    COMPONENTS_NONE,
    COMPONENT_RULES,
} ComponentRule;

typedef struct FilterSettings {
    SnapshotSettings snapshots;
    FeatureMethod features;
    double feature_ratio;
    int bins;
    ComponentRule components;
    SelectorSettings instances;
} FilterSettings;

typedef struct Filter {
    FilterSettings settings; /* its snapshots.sensors are all that the fit saw */
    Period fitted;
    double *scores; /* by sensor; NULL when they were not ranked */
    bool *selected; /* by sensor */

    Names kept;      /* the selected sensors */
    int *kept_slots; /* and where each is among all */
    Dictionary *sensors;
    Dictionary *places;
    Selector **selectors; /* by place, as the fit left them */
} Filter;

/* The methods' defaults, changed by the options that apply to them. "options" may be NULL. */
SelectorSettings selector_settings(InstanceMethod method, double ratio, uint64 seed,
                                   Options *options);

/* Reads the options on snapshots, bins and components. It selects nothing until told to. */
FilterSettings filter_settings(Options *options);

bytea *filter_encode(Filter *filter);
Filter *filter_decode(const bytea *value);
void filter_describe(StringInfo json, const Filter *filter);

/* False for a sensor that the fit never saw. */
bool filter_drops_sensor(const Filter *filter, const char *sensor);

/*
 * Says which of a place's rows to keep. "readings" is count x filter->kept.count, as the rows have
 * them and NaN where they have none; it is overwritten. Every call starts from the state that the
 * fit left, and a place that the fit never saw keeps its first buffer. "place" is "" for none.
 * Refuses a filter of the whole machine.
 */
void filter_rows(const Filter *filter, const char *place, const TimestampTz *times,
                 double *readings, int64 count, bool *keep);

/* "problem" says what cannot be done without them. */
void require_labels(const Snapshots *snapshots, const char *problem);

/* The calls below take snapshots that have the filter's sensors, and rewind them first. */

/* By sensor, from the labelled snapshots before a time. Refuses unless both labels occur. */
double *rank_snapshots(Snapshots *snapshots, FeatureMethod method, int bins, TimestampTz until);

/* By sensor, the name of its component. */
const char **sensor_components(const Snapshots *snapshots, ComponentRule rule);

/*
 * Fitting has two steps, on the snapshots before a time. The first selects sensors, and takes
 * "scores" from rank_snapshots, or ranks if they are NULL. The second learns each place's baseline.
 */
Filter *filter_select_sensors(Snapshots *snapshots, const FilterSettings *settings, double *scores,
                              TimestampTz until);
void filter_learn_places(Filter *filter, Snapshots *snapshots);

/*
 * Whether to keep each snapshot, in their order. Selection starts from the state that the fit
 * left, and does so again at the first snapshot from "restart" on.
 */
bool *filter_snapshots(const Filter *filter, Snapshots *snapshots, TimestampTz restart);

/* Derives kept, kept_slots and sensors from the settings and "selected". */
void filter_list_kept(Filter *filter);

#endif
