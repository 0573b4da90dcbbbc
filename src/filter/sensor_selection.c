/* The first dimension: which sensors a filter keeps. */
#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/memory.h"
#include "filter/filter.h"

void require_labels(const Snapshots *snapshots, const char *problem)
{
    if (!snapshots->has_labels)
        refuse(ERRCODE_UNDEFINED_COLUMN, errmsg("%s without labels", problem),
               errhint("Give the relation a boolean column \"abnormal\", or pass a relation of "
                       "ERROR and FATAL events as \"events\"."));
}

double *rank_snapshots(Snapshots *snapshots, FeatureMethod method, int bins, TimestampTz until)
{
    const TelemetrySnapshot *snapshot;

    require_labels(snapshots, "sensors cannot be ranked");

    double *scores = budget_array(double, snapshots->sensors.count, "a ranking");
    MemoryContext scratch = scratch_context();
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    Ranking *ranking = ranking_create(method, snapshots->sensors.count, bins);

    snapshots_rewind(snapshots);
    while ((snapshot = snapshots_next(snapshots)) != NULL && snapshot->bucket < until)
        if (snapshot->labelled)
            ranking_add(ranking, snapshot->readings, snapshot->abnormal);
    if (ranking->rows[0] == 0 || ranking->rows[1] == 0)
        refuse(ERRCODE_NO_DATA_FOUND,
               errmsg("sensors cannot be ranked on %lld normal and %lld abnormal snapshots",
                      (long long)ranking->rows[0], (long long)ranking->rows[1]),
               errhint("Choose a period that has some of each."));
    memcpy(scores, ranking_scores(ranking), ranking->width * sizeof(double));
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    return scores;
}

/* The longest that fits, since a relation's name may itself hold a dot. */
static const char *relation_of(const Snapshots *snapshots, const char *sensor)
{
    const char *found = snapshots->relations.count == 1 ? snapshots->relations.items[0] : "";

    for (int i = 0; i < snapshots->relations.count; i++) {
        const char *name = snapshots->relations.items[i];
        size_t length = strlen(name);
        if (strncmp(sensor, name, length) == 0 && sensor[length] == '.' && length > strlen(found))
            found = name;
    }
    return found;
}

static const char *without_digits(const char *name)
{
    char *result = pstrdup(name), *end = result;

    for (; *name != '\0'; name++)
        if (*name < '0' || *name > '9')
            *end++ = *name;
    *end = '\0';
    return result;
}

const char **sensor_components(const Snapshots *snapshots, ComponentRule rule)
{
    const char **components = budget_array(const char *, snapshots->sensors.count, "sensors");

    if (rule == COMPONENTS_AUTO)
        rule = snapshots->relations.count == 1 && snapshots->settings.whole_machine
                   ? COMPONENTS_SENSOR
                   : COMPONENTS_RELATION;
    for (int i = 0; i < snapshots->sensors.count; i++) {
        const char *name = placeless_name(snapshots, i);
        components[i] = rule == COMPONENTS_RELATION ? relation_of(snapshots, name)
                        : rule == COMPONENTS_SENSOR ? name
                        : rule == COMPONENTS_NAME   ? without_digits(name)
                                                    : "";
    }
    return components;
}

static bool *select_best(const Snapshots *snapshots, const FilterSettings *settings,
                         const double *scores)
{
    int width = snapshots->sensors.count;
    const char **names = sensor_components(
        snapshots, settings->features == FEATURES_RANDOM ? COMPONENTS_NONE : settings->components);
    Dictionary *components = dictionary_create("components");
    int *component_of = budget_array(int, width, "sensors");

    for (int i = 0; i < width; i++)
        component_of[i] = dictionary_add(components, span_of(names[i]));
    return select_by_component(scores, component_of, width,
                               (int)round(settings->feature_ratio * width));
}

static double *random_scores(Names sensors, uint64 seed)
{
    double *scores = budget_array(double, sensors.count, "sensors");

    for (int i = 0; i < sensors.count; i++)
        scores[i] = (double)hash_bytes_extended((const unsigned char *)sensors.items[i],
                                                (int)strlen(sensors.items[i]), seed);
    return scores;
}

/* Those with two different readings at some place. */
static bool *select_varying(Snapshots *snapshots, TimestampTz until)
{
    Size width = snapshots->sensors.count, cells = width * snapshots->places.count;
    double *first = budget_array(double, cells, "each place's sensors");
    bool *varies = budget_array(bool, width, "sensors");
    const TelemetrySnapshot *snapshot;

    for (Size i = 0; i < cells; i++)
        first[i] = NAN;
    snapshots_rewind(snapshots);
    while ((snapshot = snapshots_next(snapshots)) != NULL && snapshot->bucket < until)
        for (Size i = 0, at = snapshot->place * width; i < width; i++, at++) {
            first[at] = isnan(first[at]) ? snapshot->readings[i] : first[at];
            varies[i] |= islessgreater(first[at], snapshot->readings[i]);
        }
    pfree(first);
    if (memchr(varies, true, width) == NULL)
        refuse(ERRCODE_NO_DATA_FOUND, errmsg("no sensor varies, so none would be kept"));
    return varies;
}

Filter *filter_select_sensors(Snapshots *snapshots, const FilterSettings *settings, double *scores,
                              TimestampTz until)
{
    Filter *filter = palloc0(sizeof(Filter));
    int width = snapshots->sensors.count;

    if (width == 0 || snapshots->span.since >= Min(until, snapshots->span.until))
        refuse(ERRCODE_NO_DATA_FOUND, errmsg("there are no readings to fit a filter on"));
    filter->settings = *settings;
    filter->settings.snapshots = snapshots->settings;
    filter->fitted = (Period){snapshots->span.since, Min(until, snapshots->span.until)};
    filter->places = dictionary_create("places");

    if (settings->features == FEATURES_NONE)
        filter->selected = memset(budget_array(bool, width, "sensors"), true, width);
    else if (settings->features == FEATURES_VARYING)
        filter->selected = select_varying(snapshots, until);
    else if (settings->features == FEATURES_RANDOM)
        filter->selected = select_best(snapshots, settings,
                                       random_scores(snapshots->sensors, settings->instances.seed));
    else {
        filter->scores = scores != NULL
                             ? scores
                             : rank_snapshots(snapshots, settings->features, settings->bins, until);
        filter->selected = select_best(snapshots, settings, filter->scores);
    }
    filter_list_kept(filter);
    return filter;
}

void filter_list_kept(Filter *filter)
{
    Names all = filter->settings.snapshots.sensors;

    filter->sensors = dictionary_of(all, "sensors");
    filter->kept = (Names){0, budget_array(const char *, all.count, "sensors")};
    filter->kept_slots = budget_array(int, all.count, "sensors");
    for (int i = 0; i < all.count; i++)
        if (filter->selected[i]) {
            filter->kept_slots[filter->kept.count] = i;
            filter->kept.items[filter->kept.count++] = all.items[i];
        }
}

bool filter_drops_sensor(const Filter *filter, const char *sensor)
{
    int slot = dictionary_find(filter->sensors, span_of(sensor));

    return slot >= 0 && !filter->selected[slot];
}
