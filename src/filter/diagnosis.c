/* Location preservation: whether a filter keeps the sensors at which faults show. */
#include "postgres.h"

#include <math.h>

#include "base/memory.h"
#include "filter/experiment.h"
#include "telemetry/columns.h"
#include "telemetry/faults.h"

/* A sensor reports a place's faults if it is this far off in this share of their snapshots. */
#define REPORTING_DEVIATION 3
#define REPORTING_SHARE 0.1

typedef struct CulpritReader {
    bool whole_machine;
    Dictionary *sensors;
    Dictionary *seen;
    double *weights;
} CulpritReader;

static void add_culprit(const Datum *values, const bool *nulls, void *state)
{
    CulpritReader *reader = state;
    Span sensor = span_of_text(values[0], nulls[0]), place = span_of_text(values[1], nulls[1]);
    Span pair =
        span_of(psprintf("%.*s/%.*s", place.length, place.data, sensor.length, sensor.data));
    int slot =
        dictionary_find(reader->sensors, reader->whole_machine && place.length > 0 ? pair : sensor);
    int known = reader->seen->count;

    if (slot >= 0 && dictionary_add(reader->seen, pair) == known)
        reader->weights[slot]++;
}

static void weigh_culprits(const Snapshots *snapshots, Period period, Oid culprits, Sites sites)
{
    Source *source = source_open(culprits);
    CulpritReader reader = {snapshots->settings.whole_machine,
                            dictionary_of(snapshots->sensors, "sensors"),
                            dictionary_create("culprits"), sites.weights};
    SourceScan scan = {
        .select_list = psprintf("%s, %s", column_as(source_require(source, &SENSOR_ROLE), "text"),
                                column_as(source_find(source, &PLACE_ROLE), "text")),
        .period = period};

    for (int i = 0; i < source->column_count; i++)
        if (column_has_type(&source->columns[i], COLUMN_TIME))
            scan.time = source_time(source);
    source_scan(source, &scan, add_culprit, &reader);
}

static void weigh_event_places(const Snapshots *snapshots, Period period, Oid events, Sites sites)
{
    Dictionary *numbers = dictionary_create("places");
    Names places = {0, budget_array(const char *, snapshots->sensors.count, "places")};

    for (int i = 0; i < snapshots->sensors.count; i++) {
        const char *place = snapshots->sensor_places[i] != NULL ? snapshots->sensor_places[i] : "";
        sites.site_of[i] = dictionary_add(numbers, span_of(place));
        places.items[sites.site_of[i]] = place;
    }
    places.count = numbers->count;
    period.until = Min(period.until, snapshots->span.until + snapshots->settings.step);

    Faults *faults = faults_read(events, period, places);
    faults_advance(faults, DT_NOEND);
    for (int i = 0; i < places.count; i++)
        sites.weights[i] = latest_fault(faults, i) != DT_NOBEGIN;
    faults_close(faults);
}

static void weigh_deviations(const Experiment *experiment, Period period, Sites sites)
{
    Snapshots *snapshots = experiment->snapshots;
    Size width = snapshots->sensors.count, places = snapshots->places.count;
    int64 *deviating = budget_array(int64, places * width, "each place's sensors");
    int64 *abnormal = budget_array(int64, places, "places");
    const TelemetrySnapshot *snapshot;

    snapshots_rewind(snapshots);
    while ((snapshot = snapshots_next(snapshots)) != NULL && snapshot->bucket < period.until) {
        if (!snapshot->abnormal || snapshot->bucket < period.since)
            continue;
        abnormal[snapshot->place]++;
        for (Size i = 0; i < width; i++)
            deviating[snapshot->place * width + i] +=
                fabs(standardised(experiment, snapshot, (int)i)) >= REPORTING_DEVIATION;
    }
    for (Size place = 0; place < places; place++)
        for (Size i = 0; abnormal[place] > 0 && i < width; i++)
            sites.weights[i] +=
                (double)deviating[place * width + i] >= REPORTING_SHARE * (double)abnormal[place];
    pfree(deviating);
}

Sites abnormal_sites(const Experiment *experiment, Period period, Oid culprits, Oid events)
{
    const Snapshots *snapshots = experiment->snapshots;
    int width = snapshots->sensors.count;
    Sites sites = {budget_array(int, width, "sensors"), budget_array(double, width, "sensors")};

    for (int i = 0; i < width; i++)
        sites.site_of[i] = i;
    if (OidIsValid(culprits))
        weigh_culprits(snapshots, period, culprits, sites);
    else if (OidIsValid(events) && snapshots->settings.whole_machine)
        weigh_event_places(snapshots, period, events, sites);
    else
        weigh_deviations(experiment, period, sites);
    return sites;
}

double location_preservation(const Filter *filter, Sites sites)
{
    int width = filter->sensors->count;
    bool *covered = budget_array(bool, width, "sensors");
    double all = 0, kept = 0;

    for (int i = 0; i < filter->kept.count; i++)
        covered[sites.site_of[filter->kept_slots[i]]] = true;
    for (int site = 0; site < width; site++) {
        all += sites.weights[site];
        kept += covered[site] ? sites.weights[site] : 0;
    }
    return filter->kept.count == width ? 1 : kept / all;
}
