/* Opens telemetry: settles the settings, and arranges its places and sensors. */
#include "postgres.h"

#include "miscadmin.h"

#include "base/errors.h"
#include "base/memory.h"
#include "base/relation.h"
#include "telemetry/aligner.h"
#include "telemetry/spelling.h"
#include "telemetry/survey.h"

static Names sorted_names(const Dictionary *dictionary)
{
    int *order = dictionary_order(dictionary);
    Names names = {dictionary->count, budget_array(const char *, dictionary->count, "names")};

    for (int i = 0; i < names.count; i++)
        names.items[i] = dictionary->words[order[i]].data;
    return names;
}

/* "carried" has places that are known without a row, and gains the rest. */
static void arrange_places(Snapshots *snapshots, Dictionary *carried)
{
    static const char *machine[] = {""};
    Aligner *aligner = snapshots->aligner;
    const Dictionary *places = aligner->readings->places;

    aligner->place_of = budget_array(int, places->count, "places");
    snapshots->places = (Names){1, machine};
    if (snapshots->settings.whole_machine)
        return;
    for (int i = 0; i < places->count; i++)
        dictionary_add(carried, places->words[i]);
    snapshots->places = sorted_names(carried);
    for (int i = 0; i < carried->count; i++) {
        int read = dictionary_find(places, span_of(snapshots->places.items[i]));
        if (read >= 0)
            aligner->place_of[read] = i;
    }
}

/* The name in a snapshot of an entry of slot_of. It lasts until the buffer is used again. */
static Span series_name(const Snapshots *snapshots, Size series, StringInfo buffer)
{
    const Readings *readings = snapshots->aligner->readings;
    Span place = readings->places->count > 0 && snapshots->settings.whole_machine
                     ? readings->places->words[series / readings->sensors->count]
                     : span_of("");

    resetStringInfo(buffer);
    appendStringInfo(buffer, "%s%s%s", place.data, place.length > 0 ? "/" : "",
                     readings->sensors->words[series % readings->sensors->count].data);
    return (Span){buffer->data, buffer->len};
}

/* The name, or what follows any of its slashes, since a place may stand before it. */
static bool may_be_counter(const Dictionary *counters, const char *name)
{
    while (dictionary_find(counters, span_of(name)) < 0) {
        if ((name = strchr(name, '/')) == NULL)
            return false;
        name++;
    }
    return true;
}

/* "reports" says which entries of slot_of have a reading, and is not needed for listed sensors. */
static void arrange_sensors(Snapshots *snapshots, const bool *reports)
{
    Aligner *aligner = snapshots->aligner;
    SnapshotSettings *settings = &snapshots->settings;
    const Dictionary *sensors = aligner->readings->sensors;
    Size series =
        (Size)sensors->count * (settings->whole_machine ? aligner->readings->places->count : 1);
    StringInfoData buffer;

    initStringInfo(&buffer);
    if (settings->sensors.count == 0) {
        Dictionary *found = dictionary_create("sensors");
        for (Size i = 0; i < series; i++)
            if (reports[i] &&
                dictionary_add(found, series_name(snapshots, i, &buffer)) == MAX_SENSORS)
                refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
                       errmsg("the whole machine has more than %d sensors", MAX_SENSORS));
        settings->sensors = sorted_names(found);
    }
    snapshots->sensors = settings->sensors;

    Dictionary *slots = dictionary_of(settings->sensors, "sensors");
    Dictionary *counters = dictionary_of(settings->counters, "counters");
    aligner->is_counter = budget_array(bool, slots->count, "sensors");
    snapshots->sensor_places = budget_array(const char *, slots->count, "sensors");
    snapshots->is_read = budget_array(bool, slots->count, "sensors");
    aligner->slot_of = budget_array(int, series, "each place's sensors");
    for (Size i = 0; i < series; i++) {
        int slot = aligner->slot_of[i] = dictionary_find(slots, series_name(snapshots, i, &buffer));
        if (slot >= 0 && dictionary_find(counters, sensors->words[i % sensors->count]) >= 0)
            aligner->is_counter[slot] = true;
        if (slot >= 0 && aligner->readings->has_reading[i % sensors->count])
            snapshots->is_read[slot] = true;
        if (slot >= 0 && settings->whole_machine)
            snapshots->sensor_places[slot] =
                aligner->readings->places->words[i / sensors->count].data;
        CHECK_FOR_INTERRUPTS();
    }
    aligner->counter_slots = budget_array(int, slots->count, "sensors");
    for (int slot = 0; slot < slots->count; slot++)
        if (may_be_counter(counters, settings->sensors.items[slot]))
            aligner->counter_slots[aligner->counter_count++] = slot;
}

static void share_sensors(Snapshots *snapshots, const Oid *relations)
{
    Aligner *aligner = snapshots->aligner;
    const Dictionary *sensors = aligner->readings->sensors;

    if (!snapshots->has_place || dictionary_find(aligner->readings->places, span_of("")) < 0)
        return;
    for (int relation = 0; relation < snapshots->relations.count; relation++) {
        if (source_find(source_open_live(relations[relation]), &PLACE_ROLE) != NULL)
            continue;
        if (aligner->is_shared == NULL)
            aligner->is_shared = budget_array(bool, sensors->count, "sensors");

        const char *prefix = psprintf("%s.", snapshots->relations.items[relation]);
        for (int i = 0; i < sensors->count; i++)
            aligner->is_shared[i] |= strncmp(sensors->words[i].data, prefix, strlen(prefix)) == 0;
    }
    aligner->shared_slots = budget_array(int, sensors->count, "sensors");
    for (int i = 0; aligner->is_shared != NULL && i < sensors->count; i++)
        if (aligner->is_shared[i] && aligner->slot_of[i] >= 0)
            aligner->shared_slots[aligner->shared_count++] = aligner->slot_of[i];
}

/* Settles what the settings leave open. Returns which entries of slot_of have a reading. */
static const bool *infer_settings(SnapshotSettings *settings, Readings *readings)
{
    if (settings->step != STEP_INFERRED && !settings->find_counters &&
        (!settings->whole_machine || settings->sensors.count > 0))
        return readings->has_reading;

    Survey survey = survey_readings(readings);
    if (settings->step == STEP_INFERRED) {
        settings->step = survey.step;
        settings->centred = straddles_steps(readings, survey.step);
    }
    if (settings->find_counters) {
        Dictionary *counters = dictionary_of(settings->counters, "counters");
        for (int i = 0; i < readings->sensors->count; i++)
            if (survey.is_counter[i])
                dictionary_add(counters, readings->sensors->words[i]);
        settings->counters = sorted_names(counters);
        settings->find_counters = false;
    }
    return settings->whole_machine ? survey.reports : readings->has_reading;
}

static Snapshots *open_with(const Oid *relations, int relation_count, Period period,
                            const SnapshotSettings *settings, Dictionary *carried)
{
    Snapshots *snapshots = palloc0(sizeof(Snapshots));
    Aligner *aligner = snapshots->aligner = palloc0(sizeof(Aligner));
    Readings *readings = readings_load(relations, relation_count, period, settings);

    if (settings->is_unchecked)
        check_spelling(relations, readings, settings);
    aligner->readings = readings;
    snapshots->settings = *settings;
    snapshots->settings.is_unchecked = false;
    snapshots->has_place = readings->has_place && !settings->whole_machine;
    snapshots->has_labels = readings->has_labels;
    snapshots->span = readings->span;
    snapshots->relations = readings->relations;
    arrange_places(snapshots, carried);
    arrange_sensors(snapshots, infer_settings(&snapshots->settings, readings));
    share_sensors(snapshots, relations);

    Size places = snapshots->places.count;
    aligner->latest =
        budget_array(Reading, places * snapshots->sensors.count, "each place's sensors");
    aligner->counters = budget_array(Counter, places * aligner->counter_count, "counters");
    aligner->last_buckets = budget_array(TimestampTz, places, "places");
    aligner->pending = budget_array(Pending, places, "places");
    aligner->due = budget_array(int, places, "places");
    aligner->values = budget_array(double, snapshots->sensors.count, "sensors");
    aligner->snapshot.readings = aligner->values;
    snapshots_rewind(snapshots);
    return snapshots;
}

Snapshots *snapshots_open(const Oid *relations, int relation_count, Period period,
                          const SnapshotSettings *settings)
{
    return open_with(relations, relation_count, period, settings, dictionary_create("places"));
}

Snapshots *snapshots_continue(Oid relation, TimestampTz until, const SnapshotSettings *settings,
                              Carry *carry)
{
    Dictionary *names;

    codec_dictionary(carry->codec, &names, settings->whole_machine ? 1 : PG_INT32_MAX);
    carry->count = names->count;
    carry->places = budget_array(int, carry->count, "places");

    Snapshots *snapshots =
        open_with(&relation, 1, (Period){carry->position, until}, settings, names);
    for (int place = 0; place < snapshots->places.count; place++) {
        int stored = dictionary_find(names, span_of(snapshots->places.items[place]));
        if (stored >= 0 && stored < carry->count)
            carry->places[stored] = place;
    }
    aligner_transfer(snapshots, carry);
    return snapshots;
}

const char *placeless_name(const Snapshots *snapshots, int sensor)
{
    const char *place = snapshots->sensor_places[sensor];

    return snapshots->sensors.items[sensor] +
           (place != NULL && *place != '\0' ? strlen(place) + 1 : 0);
}

void snapshots_label(Snapshots *snapshots, Oid events)
{
    int64 step = snapshots->settings.step;
    Period period = snapshots->span;

    if (period.since < period.until) {
        period = (Period){snapshot_bucket(&snapshots->settings, period.since), period.until + step};
        snapshots->aligner->faults = faults_read(events, period, snapshots->places);
    }
    snapshots->has_labels = true;
}

void snapshots_close(Snapshots *snapshots)
{
    readings_close(snapshots->aligner->readings);
    if (snapshots->aligner->faults != NULL)
        faults_close(snapshots->aligner->faults);
    pfree(snapshots->aligner->latest);
}
