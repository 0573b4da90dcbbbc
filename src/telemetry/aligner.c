/* Passes over the sorted rows, bucket by bucket, and forms each place's snapshot. */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "base/job.h"
#include "base/memory.h"
#include "telemetry/aligner.h"

#define SNAPSHOTS_BETWEEN_REPORTS 1024

#define ST_SORT sort_places
#define ST_ELEMENT_TYPE int
#define ST_COMPARE(a, b) (*(a) - *(b))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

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

void aligner_transfer(Snapshots *snapshots, const Carry *carry)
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
