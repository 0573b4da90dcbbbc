/*
 * Location preservation costs nothing to measure, time preservation a pass, and the F-measure a
 * training run. So candidates are tried from the largest saving down, by the cheapest test first.
 */
#include "postgres.h"

#include <math.h>

#include "utils/memutils.h"

#include "base/job.h"
#include "base/memory.h"
#include "filter/search.h"

static const double FEATURE_RATIOS[] = {0.75, 0.5, 0.35, 0.25, 0.1, 0.05, 0.02, 0.005};
static const double INSTANCE_RATIOS[] = {0.5, 0.3, DEFAULT_INSTANCE_RATIO, 0.07, 0.03};
static const InstanceMethod METHODS[] = {INSTANCES_JOINT, INSTANCES_STATISTIC, INSTANCES_KD_TREE};

#define MAX_SENSOR_SETS (2 * lengthof(FEATURE_RATIOS) + 1)
#define MAX_CANDIDATES (MAX_SENSOR_SETS * (lengthof(METHODS) * lengthof(INSTANCE_RATIOS) + 1))

typedef struct Candidate {
    const Filter *sensors;
    double location;
    InstanceMethod method;
    double ratio;
} Candidate;

typedef struct Candidates {
    Candidate items[MAX_CANDIDATES];
    double savings[MAX_CANDIDATES];
    int count;
} Candidates;

static Filter *fit_candidate(const Search *search, const Candidate *candidate)
{
    Filter *filter = palloc(sizeof(Filter));

    *filter = *candidate->sensors;
    filter->settings.instances =
        selector_settings(candidate->method, candidate->ratio, search->experiment->svm.seed, NULL);
    filter->places = dictionary_create("places");
    filter_learn_places(filter, search->experiment->snapshots);
    return filter;
}

static bool *run_candidate(const Search *search, const Filter *filter)
{
    return filter_snapshots(filter, search->experiment->snapshots, search->judged.since);
}

/* Adds it with its saving if it keeps the diagnosis accuracy, and says whether it did. */
static bool admit(const Search *search, Candidate candidate, Candidates *candidates)
{
    MemoryContext scratch = scratch_context();
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    Filter *filter = fit_candidate(search, &candidate);
    Savings savings =
        measure_savings(search->experiment, filter, run_candidate(search, filter), search->judged);

    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    if (!(savings.time_preservation * candidate.location >= 1 - search->max_loss))
        return false;
    candidates->items[candidates->count] = candidate;
    candidates->savings[candidates->count++] = savings.space_savings;
    return true;
}

static bool is_tried(const Candidates *candidates, const Filter *sensors)
{
    for (int i = 0; i < candidates->count; i++)
        if (memcmp(candidates->items[i].sensors->selected, sensors->selected,
                   sensors->sensors->count) == 0)
            return true;
    return false;
}

/* Once a method has lost a fault, it is not tried at lower ratios. */
static void admit_sensor_set(const Search *search, const Filter *sensors, Candidates *candidates)
{
    double location = location_preservation(sensors, search->sites);

    if (is_tried(candidates, sensors) || !(location >= 1 - search->max_loss) ||
        !admit(search, (Candidate){sensors, location, INSTANCES_NONE, 1}, candidates))
        return;
    for (size_t method = 0; method < lengthof(METHODS); method++)
        for (size_t i = 0; i < lengthof(INSTANCE_RATIOS); i++)
            if (!admit(search, (Candidate){sensors, location, METHODS[method], INSTANCE_RATIOS[i]},
                       candidates))
                break;
}

static bool keeps_f_measure(const Search *search, const Candidate *candidate)
{
    MemoryContext scratch = scratch_context();
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    Filter *filter = fit_candidate(search, candidate);
    Accuracy accuracy =
        measure_accuracy(search->experiment, search->classifier, filter,
                         run_candidate(search, filter), search->judged.since, search->judged);

    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    return accuracy.f_measure >= search->raw_f_measure - search->max_loss;
}

Filter *search_filter(const Search *search)
{
    Snapshots *snapshots = search->experiment->snapshots;
    Candidates *candidates = palloc0(sizeof(Candidates));
    FilterSettings settings = *search->settings;
    TimestampTz until = search->judged.since;
    Filter *everything = filter_select_sensors(snapshots, &settings, NULL, until);

    admit_sensor_set(search, everything, candidates);
    for (settings.features = FEATURES_INFO_GAIN; settings.features <= FEATURES_PEARSON;
         settings.features++) {
        double *scores = rank_snapshots(snapshots, settings.features, settings.bins, until);
        for (size_t i = 0; i < lengthof(FEATURE_RATIOS); i++) {
            settings.feature_ratio = FEATURE_RATIOS[i];
            admit_sensor_set(search, filter_select_sensors(snapshots, &settings, scores, until),
                             candidates);
        }
    }

    int *order = best_first(candidates->savings, candidates->count);
    for (int i = 0; i < candidates->count && candidates->savings[order[i]] > 0; i++)
        if (keeps_f_measure(search, &candidates->items[order[i]]))
            return fit_candidate(search, &candidates->items[order[i]]);
    return everything;
}
