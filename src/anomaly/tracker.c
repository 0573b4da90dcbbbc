#include "postgres.h"

#include <float.h>
#include <math.h>

#include "anomaly/history.h"
#include "anomaly/tracker.h"
#include "base/memory.h"
#include "learn/select.h"

#define WHAT "each place's recent history"

/*
 * Errors are averaged slowly, over about 10 snapshots, and quickly, over about 2. The slow average
 * counts, but at most RELEASE times the quick one, so that an alarm ends soon after its cause.
 */
#define SLOW 0.1f
#define QUICK 0.5f
#define RELEASE 50
#define NEGLIGIBLE 1e-12f

/* In steps: when the averages have forgotten, and the gap after which they start again. */
#define SETTLED 240
#define LONG_GAP 60

/* These views look for a lasting offset: they average the error, and square it afterwards. */
static const bool IS_OFFSET[VIEWS] = {
    [VIEW_WEEK] = true, [VIEW_FLEET] = true, [VIEW_FLEET_OTHERS] = true};

#define PLACE_FLOATS (HISTORY_FLOATS + 3 * VIEWS + 3) /* a sensor */

typedef struct Place {
    int trained;
    TimestampTz last_bucket;
    History history;
    float *scaled, *previous, *repeats;
    float *slow, *quick, *energies; /* VIEWS x width */
    double *readings;
} Place;

struct Tracker {
    const Norms *norms;
    Regression *across;
    Snapshots *snapshots;
    int width;
    Place *places;
    const TelemetrySnapshot *ahead;
    Bucket bucket;

    float *daily, *middle, *shift;
    TimestampTz fleet_measured; /* the bucket that the last two come from */
    bool is_measuring_due;
    int last_count;
    float *errors, *work, *column, *spare;
};

/* The history's hour is a step long if that is longer. */
static int64 hour_length(int64 step)
{
    return Max(step, USECS_PER_HOUR);
}

static int64 capped_product(int64 count, int64 duration)
{
    return duration > MAX_DURATION / count ? MAX_DURATION : count * duration;
}

int64 tracker_reach(int64 step)
{
    return capped_product(HISTORY_REACH, hour_length(step)) + capped_product(SETTLED, step);
}

int64 tracker_week(int64 step)
{
    return capped_product((int64)HISTORY_DAYS * HOURS_PER_DAY, hour_length(step));
}

static void open_place(Tracker *tracker, Place *place, const char *name, float *memory)
{
    Size width = tracker->width;

    place->trained = dictionary_find(tracker->norms->places, span_of(name));
    place->last_bucket = DT_NOBEGIN;
    place->history = history_create(tracker->width, memory);
    place->scaled = memory + HISTORY_FLOATS * width;
    place->previous = place->scaled + width;
    place->repeats = place->previous + width;
    place->slow = place->repeats + width;
    place->quick = place->slow + VIEWS * width;
    place->energies = place->quick + VIEWS * width;

    /* A new place is left to the fleet views, if there are any, until it has a history. */
    norms_place(tracker->norms, place->trained, tracker->across != NULL ? NAN : 0,
                place->history.trained);
}

Tracker *tracker_begin(const Norms *norms, Regression *across, Snapshots *snapshots)
{
    Tracker *tracker = palloc0(sizeof(Tracker));
    Size width = norms->width, places = snapshots->places.count;
    float *memory = budget_alloc(PLACE_FLOATS * width * places, sizeof(float), WHAT);
    double *readings = budget_alloc(width * places, sizeof(double), WHAT);

    *tracker = (Tracker){.norms = norms,
                         .across = across,
                         .snapshots = snapshots,
                         .width = norms->width,
                         .places = budget_array(Place, places, WHAT),
                         .daily = budget_array(float, width, WHAT),
                         .middle = budget_array(float, width, WHAT),
                         .shift = budget_array(float, width, WHAT),
                         .fleet_measured = DT_NOBEGIN,
                         .errors = budget_alloc(VIEWS * width, sizeof(float), WHAT),
                         .work = budget_alloc(HISTORY_WORK * width, sizeof(float), WHAT),
                         .column = budget_array(float, places, WHAT),
                         .spare = budget_array(float, places, WHAT)};
    tracker->bucket = (Bucket){.observations = budget_array(Observation, places, WHAT),
                               .daily = tracker->daily,
                               .middle = tracker->middle,
                               .shift = tracker->shift};
    for (Size i = 0; i < places; i++) {
        open_place(tracker, &tracker->places[i], snapshots->places.items[i],
                   memory + i * PLACE_FLOATS * width);
        tracker->places[i].readings = readings + i * width;
    }
    tracker->ahead = snapshots_next(snapshots);
    return tracker;
}

static void take_snapshot(Tracker *tracker, const TelemetrySnapshot *snapshot, int64 hour)
{
    Place *place = &tracker->places[snapshot->place];
    Observation *observation = &tracker->bucket.observations[tracker->bucket.count++];

    *observation = (Observation){.snapshot = *snapshot,
                                 .trained_place = place->trained,
                                 .scaled = place->scaled,
                                 .week = place->history.week,
                                 .energies = place->energies,
                                 .repeats = place->repeats};
    observation->snapshot.readings =
        memcpy(place->readings, snapshot->readings, tracker->width * sizeof(double));
    for (int i = 0; i < tracker->width && !observation->has_readings; i++)
        observation->has_readings = !isnan(snapshot->readings[i]);
    norms_scale(tracker->norms, snapshot->readings, place->scaled);
    history_add(&place->history, hour, place->scaled, tracker->work);
}

/* Of the rows up to a time. NaN if fewer than "needed" have the sensor. */
static float fleet_median(Tracker *tracker, int sensor, bool less_week, TimestampTz until,
                          int needed)
{
    const Bucket *bucket = &tracker->bucket;
    int count = 0;

    for (const Observation *o = bucket->observations; o < bucket->observations + bucket->count;
         o++) {
        float value = tracker->column[count] =
            o->scaled[sensor] - (less_week ? o->week[sensor] : 0);
        count += !isnan(value) && o->snapshot.time <= until;
    }
    return count < needed ? NAN : select_float(tracker->column, tracker->spare, count, count / 2);
}

static void measure_fleet(Tracker *tracker, TimestampTz until)
{
    int most = Max(MIN_FLEET, (tracker->norms->places->count + 1) / 2);

    for (int i = 0; i < tracker->width; i++) {
        float middle = fleet_median(tracker, i, false, until, MIN_FLEET);
        float shift = fleet_median(tracker, i, true, until, most) - tracker->daily[i];

        tracker->middle[i] = isnan(middle) ? tracker->daily[i] : middle;
        tracker->shift[i] = isnan(shift) ? 0 : shift;
    }
    tracker->fleet_measured = tracker->bucket.start;
}

/*
 * No row may see a later one. So the fleet is measured in this bucket only if most of it reports
 * at the bucket's first instant, and this says whether it was. If not, the last bucket's figures
 * stand.
 */
static bool measure_fleet_early(Tracker *tracker)
{
    const Bucket *bucket = &tracker->bucket;
    TimestampTz first = DT_NOEND;
    int early = 0;

    for (int i = 0; i < bucket->count; i++) {
        TimestampTz time = bucket->observations[i].snapshot.time;
        early = time < first ? 1 : early + (time == first);
        first = Min(first, time);
    }

    bool is_stale = tracker->fleet_measured <
                    bucket->start - capped_product(LONG_GAP, tracker->snapshots->settings.step);
    if (!is_stale && 2 * early <= tracker->last_count)
        return false;
    measure_fleet(tracker, first);
    return early == bucket->count;
}

static void subtract(const float *restrict values, const float *restrict expected,
                     float *restrict errors, int width)
{
    for (int i = 0; i < width; i++)
        errors[i] = values[i] - expected[i];
}

static void find_errors(Tracker *tracker, Place *place)
{
    int width = tracker->width;
    float *errors[VIEWS];

    for (Size view = 0; view < VIEWS; view++)
        errors[view] = tracker->errors + view * width;
    subtract(place->scaled, place->history.day, errors[VIEW_DAY], width);
    subtract(place->scaled, place->previous, errors[VIEW_CHANGE], width);
    subtract(place->scaled, place->history.week, tracker->work, width);
    subtract(tracker->work, tracker->daily, errors[VIEW_WEEK], width);
    regression_residuals(tracker->norms->within, tracker->work, errors[VIEW_OTHERS]);
    if (tracker->across != NULL) {
        subtract(place->scaled, tracker->middle, errors[VIEW_FLEET], width);
        regression_residuals(tracker->across, errors[VIEW_FLEET], errors[VIEW_FLEET_OTHERS]);
    }
}

/* A missing error counts as none. NEGLIGIBLE keeps the averages from the slow subnormal numbers. */
static inline void average(const float *restrict errors, float *restrict slow,
                           float *restrict quick, float *restrict energies, int width,
                           bool is_offset)
{
    for (int i = 0; i < width; i++) {
        float error = isnan(errors[i]) ? 0 : errors[i];
        float input = (is_offset ? error : error * error) + NEGLIGIBLE;
        float s = slow[i] += SLOW * (input - slow[i]), q = quick[i] += QUICK * (input - quick[i]);

        s = is_offset ? s * s : s;
        q = RELEASE * (is_offset ? q * q : q);
        energies[i] = s < q ? s : q;
    }
}

static void update_place(Tracker *tracker, Place *place)
{
    int width = tracker->width;
    TimestampTz now = tracker->bucket.start;

    if (place->last_bucket < now - capped_product(LONG_GAP, tracker->snapshots->settings.step)) {
        memset(place->repeats, 0, sizeof(float) * (1 + 2 * VIEWS) * width);
        for (int i = 0; i < width; i++)
            place->previous[i] = NAN;
    }
    place->last_bucket = now;
    find_errors(tracker, place);
    for (Size view = 0; view < (tracker->across != NULL ? VIEWS : OWN_VIEWS); view++) {
        Size at = view * width;
        average(tracker->errors + at, place->slow + at, place->quick + at, place->energies + at,
                width, IS_OFFSET[view]);
    }

    const float *restrict scaled = place->scaled;
    float *restrict previous = place->previous, *restrict repeats = place->repeats;
    for (int i = 0; i < width; i++) {
        float now_read = scaled[i], before = previous[i];
        float kept = now_read == before ? 1 : 0;
        repeats[i] = isnan(now_read) ? repeats[i] : (repeats[i] + 1) * kept;
        previous[i] = isnan(now_read) ? before : now_read;
    }
}

const Bucket *tracker_next(Tracker *tracker)
{
    Bucket *bucket = &tracker->bucket;
    int64 step = tracker->snapshots->settings.step, length = hour_length(step);

    /* The last bucket's figures were in use until now. */
    if (tracker->is_measuring_due)
        measure_fleet(tracker, DT_NOEND);
    tracker->is_measuring_due = false;
    if (tracker->ahead == NULL)
        return NULL;
    tracker->last_count = bucket->count;
    bucket->count = 0;
    bucket->start = tracker->ahead->bucket;
    norms_daily(tracker->norms, bucket->start + Min(step, USECS_PER_HOUR) / 2, tracker->daily);

    int64 hour = (bucket_start(bucket->start, length) - bucket_start(0, length)) / length;
    do
        take_snapshot(tracker, tracker->ahead, hour);
    while ((tracker->ahead = snapshots_next(tracker->snapshots)) != NULL &&
           tracker->ahead->bucket == bucket->start);

    tracker->is_measuring_due = tracker->across != NULL && !measure_fleet_early(tracker);
    for (int i = 0; i < bucket->count; i++)
        update_place(tracker, &tracker->places[bucket->observations[i].snapshot.place]);
    return bucket;
}

void tracker_transfer(const Carry *carry, Tracker *tracker)
{
    Size width = tracker->width, views = tracker->across != NULL ? VIEWS : OWN_VIEWS;

    carry_time(carry, &tracker->fleet_measured);
    codec_int(carry->codec, &tracker->bucket.count, 0, PG_INT32_MAX);
    carry_floats(carry, tracker->middle, width, -FLT_MAX, FLT_MAX);
    carry_floats(carry, tracker->shift, width, -FLT_MAX, FLT_MAX);
    for (int i = 0; i < carry->count; i++) {
        Place *place = &tracker->places[carry->places[i]];

        carry_time(carry, &place->last_bucket);
        if (place->last_bucket == DT_NOBEGIN)
            continue;
        history_transfer(carry, &place->history);
        carry_readings(carry, place->previous, width, MAX_SCALED);
        carry_floats(carry, place->repeats, width, 0, FLT_MAX);
        carry_floats(carry, place->slow, views * width, -FLT_MAX, FLT_MAX);
        carry_floats(carry, place->quick, views * width, -FLT_MAX, FLT_MAX);
    }
}
