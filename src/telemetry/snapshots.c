#include "postgres.h"

#include <float.h>
#include <math.h>

#include "miscadmin.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/memory.h"
#include "base/relation.h"
#include "telemetry/faults.h"
#include "telemetry/spelling.h"
#include "telemetry/survey.h"

#define SNAPSHOTS_BETWEEN_REPORTS 1024

typedef struct Reading {
    TimestampTz time; /* DT_NOBEGIN before the first */
    double value;
} Reading;

typedef struct Counter {
    Reading previous;
    double rate;
} Counter;

/* A place's part in the current bucket. */
typedef struct Pending {
    TimestampTz time; /* DT_NOBEGIN if it has no row there */
    Label label;
} Pending;

typedef struct Aligner {
    Readings *readings;
    Faults *faults; /* or NULL */
    int *place_of;  /* a row's place, to the snapshot's */
    int *slot_of;   /* a row's sensor, to its position or -1; for the whole machine, by place too */

    TimestampTz *last_buckets; /* by place */
    Reading *latest;           /* places x sensors */
    bool *is_counter;          /* by position, as the rows show */
    int *counter_slots;        /* those whose names allow it, which does not depend on the rows */
    int counter_count;
    Counter *counters; /* places x counter_count */

    /* The sensors of a relation with no place column belong to every place of the others. */
    bool *is_shared; /* by a row's sensor; NULL if there is no such relation */
    int *shared_slots;
    int shared_count;
    Pending shared; /* its rows in the current bucket; their readings are those of place 0, "" */

    const ReadingRow *ahead; /* the first row of the next bucket */
    Pending *pending;        /* by place */
    int *due;                /* the places with a row in the bucket */
    int due_count, due_sent;
    uint64 sent;

    TelemetrySnapshot snapshot;
    double *values;
} Aligner;

#define ST_SORT sort_places
#define ST_ELEMENT_TYPE int
#define ST_COMPARE(a, b) (*(a) - *(b))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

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

static void reading_transfer(const Carry *carry, Reading *reading)
{
    carry_time(carry, &reading->time);
    if (reading->time != DT_NOBEGIN)
        codec_double(carry->codec, &reading->value, -DBL_MAX, DBL_MAX);
}

static void counter_transfer(const Carry *carry, Counter *counter)
{
    bool has_rate = !isnan(counter->rate);

    reading_transfer(carry, &counter->previous);
    codec_bool(carry->codec, &has_rate);
    if (has_rate)
        codec_double(carry->codec, &counter->rate, -DBL_MAX, DBL_MAX);
}

static void aligner_transfer(Snapshots *snapshots, const Carry *carry)
{
    Aligner *aligner = snapshots->aligner;
    Size held = snapshots->settings.hold > 0 ? snapshots->sensors.count : 0;

    for (const int *place = carry->places; place < carry->places + carry->count; place++) {
        carry_time(carry, &aligner->last_buckets[*place]);
        for (Size i = 0; i < held; i++)
            reading_transfer(carry, &aligner->latest[*place * held + i]);
        for (int i = 0; i < aligner->counter_count; i++)
            counter_transfer(carry, &aligner->counters[(Size)*place * aligner->counter_count + i]);
    }
}

static bool is_forgotten(const Snapshots *snapshots, int place, TimestampTz now)
{
    return snapshots->memory > 0 &&
           snapshots->aligner->last_buckets[place] < now - snapshots->memory;
}

void snapshots_carry(Snapshots *snapshots, Carry *carry)
{
    Dictionary *names = dictionary_create("places");

    carry->places = budget_array(int, snapshots->places.count, "places");
    for (int place = 0; place < snapshots->places.count; place++)
        if (!is_forgotten(snapshots, place, carry->position))
            carry->places[dictionary_add(names, span_of(snapshots->places.items[place]))] = place;
    carry->count = names->count;
    codec_dictionary(carry->codec, &names, PG_INT32_MAX);
    aligner_transfer(snapshots, carry);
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

void snapshots_rewind(Snapshots *snapshots)
{
    Aligner *aligner = snapshots->aligner;
    Size places = snapshots->places.count;

    for (Size i = 0; i < places * snapshots->sensors.count; i++)
        aligner->latest[i] = (Reading){DT_NOBEGIN, NAN};
    for (Size i = 0; i < places * aligner->counter_count; i++)
        aligner->counters[i] = (Counter){{DT_NOBEGIN, NAN}, NAN};
    for (Size i = 0; i < places; i++) {
        aligner->pending[i] = (Pending){DT_NOBEGIN, LABEL_UNKNOWN};
        aligner->last_buckets[i] = DT_NOBEGIN;
    }
    aligner->due_count = aligner->due_sent = 0;
    if (aligner->faults != NULL)
        faults_rewind(aligner->faults);
    readings_rewind(aligner->readings);
    aligner->ahead = readings_next(aligner->readings);
}

static void take_row(Snapshots *snapshots, const ReadingRow *row)
{
    Aligner *aligner = snapshots->aligner;
    int place = aligner->place_of[row->place];
    Pending *pending = &aligner->pending[place];
    Reading *latest = aligner->latest + (Size)place * snapshots->sensors.count;
    const int *slots = aligner->slot_of + row->first_sensor;

    if (snapshots->settings.whole_machine)
        slots += (Size)row->place * aligner->readings->sensors->count;
    if (aligner->is_shared != NULL && place == 0 &&
        (row->count == 0 || aligner->is_shared[row->first_sensor]))
        pending = &aligner->shared;
    else if (pending->time == DT_NOBEGIN)
        aligner->due[aligner->due_count++] = place;
    *pending = (Pending){row->time, Max(pending->label, row->label)};

    /* Adding zero makes -0 and 0 one value, so that a tie between them has one outcome. */
    for (int i = 0; i < row->count; i++)
        if (slots[i] >= 0 && !isnan(row->values[i]) &&
            (latest[slots[i]].time != row->time || latest[slots[i]].value < row->values[i]))
            latest[slots[i]] = (Reading){row->time, row->values[i] + 0.0};
}

static bool take_bucket(Snapshots *snapshots)
{
    Aligner *aligner = snapshots->aligner;
    int64 step = snapshots->settings.step;

    if (aligner->ahead == NULL)
        return false;
    aligner->snapshot.bucket = snapshot_bucket(&snapshots->settings, aligner->ahead->time);
    aligner->due_count = aligner->due_sent = 0;
    aligner->shared = (Pending){DT_NOBEGIN, LABEL_UNKNOWN};
    do
        take_row(snapshots, aligner->ahead);
    while ((aligner->ahead = readings_next(aligner->readings)) != NULL &&
           aligner->ahead->time < aligner->snapshot.bucket + Max(step, 1));
    sort_places(aligner->due, aligner->due_count);
    if (aligner->faults != NULL)
        faults_advance(aligner->faults, aligner->snapshot.bucket + Max(step, 1));
    return true;
}

/* A counter that falls has started again from zero. */
static double counter_rate(Counter *counter, Reading now)
{
    Reading previous = counter->previous;

    if (now.time != previous.time) {
        double rise = now.value >= previous.value ? now.value - previous.value : now.value;
        double rate = rise / ((double)elapsed(previous.time, now.time) / USECS_PER_SEC);
        *counter = (Counter){now, previous.time != DT_NOBEGIN && isfinite(rate) ? rate : NAN};
    }
    return counter->rate;
}

void clean_readings(const SnapshotSettings *settings, Names sensors, const TimestampTz *times,
                    double *readings, int64 count)
{
    Dictionary *counters = dictionary_of(settings->counters, "counters");

    for (int64 i = 0; i < count * sensors.count; i++)
        if (!is_reading(settings, readings[i]))
            readings[i] = NAN;
    for (int sensor = 0; sensor < sensors.count; sensor++) {
        Counter counter = {{DT_NOBEGIN, NAN}, NAN};
        if (dictionary_find(counters, span_of(sensors.items[sensor])) < 0)
            continue;
        for (int64 row = 0; row < count; row++) {
            double *value = &readings[row * sensors.count + sensor];
            if (!isnan(*value))
                *value = counter_rate(&counter, (Reading){times[row], *value});
        }
    }
}

/* Returns whether the snapshot is to be sent. */
static bool form_snapshot(Snapshots *snapshots, int place)
{
    Aligner *aligner = snapshots->aligner;
    TelemetrySnapshot *snapshot = &aligner->snapshot;
    int width = snapshots->sensors.count;
    Reading *latest = aligner->latest + (Size)place * width;
    Label label = Max(aligner->pending[place].label, aligner->shared.label);
    Counter *counters = aligner->counters + (Size)place * aligner->counter_count;
    double *values = aligner->values;

    snapshot->place = place;
    snapshot->time = Max(aligner->pending[place].time, aligner->shared.time);
    snapshot->labelled = label != LABEL_UNKNOWN;
    snapshot->abnormal = label == LABEL_ABNORMAL;
    aligner->pending[place] = (Pending){DT_NOBEGIN, LABEL_UNKNOWN};
    if (aligner->faults != NULL) {
        int where = snapshots->has_place ? place : ANY_PLACE;
        snapshot->labelled = true;
        snapshot->abnormal |= latest_fault(aligner->faults, where) >= snapshot->bucket;
    }

    for (int i = 0; i < aligner->shared_count; i++)
        latest[aligner->shared_slots[i]] = aligner->latest[aligner->shared_slots[i]];

    for (int i = 0; i < aligner->counter_count && is_forgotten(snapshots, place, snapshot->bucket);
         i++)
        counters[i] = (Counter){{DT_NOBEGIN, NAN}, NAN};
    aligner->last_buckets[place] = snapshot->bucket;

    TimestampTz oldest = Min(snapshot->bucket, snapshot->time - snapshots->settings.hold);
    for (int i = 0; i < width; i++)
        values[i] = latest[i].time >= oldest ? latest[i].value : NAN;
    for (int i = 0; i < aligner->counter_count; i++) {
        int slot = aligner->counter_slots[i];
        bool counts = aligner->is_counter[slot] || counters[i].previous.time != DT_NOBEGIN;

        if (counts && !isnan(values[slot]))
            values[slot] = counter_rate(&counters[i], latest[slot]);
    }
    for (int i = 0; snapshots->settings.complete_only && i < width; i++)
        if (isnan(values[i]))
            return false;
    return true;
}

const TelemetrySnapshot *snapshots_next(Snapshots *snapshots)
{
    Aligner *aligner = snapshots->aligner;

    do {
        while (aligner->due_sent == aligner->due_count)
            if (!take_bucket(snapshots))
                return NULL;
        if (++aligner->sent % SNAPSHOTS_BETWEEN_REPORTS == 0) {
            double since = (double)snapshots->span.since;
            job_progress("passing over snapshots", ((double)aligner->snapshot.bucket - since) /
                                                       ((double)snapshots->span.until - since));
        }
    } while (!form_snapshot(snapshots, aligner->due[aligner->due_sent++]));
    return &aligner->snapshot;
}

void snapshots_close(Snapshots *snapshots)
{
    readings_close(snapshots->aligner->readings);
    if (snapshots->aligner->faults != NULL)
        faults_close(snapshots->aligner->faults);
    pfree(snapshots->aligner->latest);
}
