#include "postgres.h"

#include <float.h>
#include <math.h>

#include "anomaly/history.h"
#include "anomaly/medians.h"
#include "anomaly/tracker.h"
#include "base/memory.h"
#include "learn/vectors.h"

#define WHAT "each place's recent history"

/* Errors are averaged over about 10 snapshots. Of a huge energy, half goes at each. */
#define SLOW 0.1f
#define HUGE_ENERGY 1e4f
#define NEGLIGIBLE 1e-12f

/* An offset is at most this many times the greater of the last two errors, so it ends with them. */
#define RELEASE 1.5f

/* What a fleet has done for a whole day is drift, up to this many scales. */
#define MAX_DRIFT 3

/* In steps: when the averages have forgotten, and the gap after which they start again. */
#define SETTLED 240
#define LONG_GAP 60

/* What a place's readings are measured from. */
enum {
    FROM_WEEK,
    FROM_DAY,
    FROM_TRAINING,
    FROM_DRIFT, /* its week, moved as the fleet has drifted */
    CENTRES
};
StaticAssertDecl(CENTRES == ROWS_AT_ONCE, "one regression serves every centre");

/* A sensor. */
#define WORKING_FLOATS (2 * VIEWS + ALL_VIEWS + 4)
#define PLACE_FLOATS (HISTORY_FLOATS + WORKING_FLOATS)

typedef struct Place {
    int trained;
    TimestampTz last_bucket;
    History history;
    float *scaled, *previous, *repeats;
    float *slow, *last; /* VIEWS x width; "last" is an offset's previous error */
    float *present;
    float *ordinary;
    double *readings;
} Place;

struct Tracker {
    const Norms *norms;
    Regression *across;
    const float *wild;
    Snapshots *snapshots;
    int width;
    Place *places;
    const TelemetrySnapshot *ahead;
    Bucket bucket;

    float *daily, *middle, *shift, *drift;
    TimestampTz fleet_measured; /* the bucket that the last two come from */
    bool is_measuring_due;
    int last_count;
    float *errors, *work;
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

static void open_place(Tracker *tracker, Place *place, const char *name, FleetRange range,
                       float *memory)
{
    Size width = tracker->width;

    place->trained = dictionary_find(tracker->norms->places, span_of(name));
    place->last_bucket = DT_NOBEGIN;
    place->history = history_create(tracker->width, memory);
    place->scaled = memory + HISTORY_FLOATS * width;
    place->previous = place->scaled + width;
    place->repeats = place->previous + width;
    place->slow = place->repeats + width;
    place->last = place->slow + VIEWS * width;
    place->present = place->last + VIEWS * width;

    /* A new place is left to the fleet views, if there are any, until it has a history. */
    norms_place(tracker->norms, place->trained, tracker->across != NULL ? NAN : 0,
                place->history.trained);
    place->ordinary = place->present + ALL_VIEWS * width;
    for (Size i = 0; i < width; i++)
        place->ordinary[i] = ordinary_centre(range, i, place->history.trained[i]);
}

Tracker *tracker_begin(const Norms *norms, Regression *across, const float *wild,
                       Snapshots *snapshots)
{
    Tracker *tracker = palloc0(sizeof(Tracker));
    Size width = norms->width, places = snapshots->places.count;
    float *memory = budget_alloc(PLACE_FLOATS * width * places, sizeof(float), WHAT);
    double *readings = budget_alloc(width * places, sizeof(double), WHAT);
    FleetRange range = norms_fleet_range(norms);

    *tracker = (Tracker){
        .norms = norms,
        .across = across,
        .wild = wild,
        .snapshots = snapshots,
        .width = norms->width,
        .places = budget_array(Place, places, WHAT),
        .daily = budget_array(float, width, WHAT),
        .middle = budget_array(float, width, WHAT),
        .shift = budget_array(float, width, WHAT),
        .drift = budget_array(float, width, WHAT),
        .fleet_measured = DT_NOBEGIN,
        .errors = budget_alloc(ALL_VIEWS * width, sizeof(float), WHAT),
        .work = budget_array(float, matrix_floats(Max(places, HOURS_PER_DAY), width), WHAT)};
    tracker->bucket = (Bucket){.observations = budget_array(Observation, places, WHAT),
                               .daily = tracker->daily,
                               .middle = tracker->middle,
                               .shift = tracker->shift};
    for (Size i = 0; i < places; i++) {
        open_place(tracker, &tracker->places[i], snapshots->places.items[i], range,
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
                                 .averages = place->slow,
                                 .ordinary = place->ordinary,
                                 .present = place->present,
                                 .repeats = place->repeats};
    observation->snapshot.readings =
        memcpy(place->readings, snapshot->readings, tracker->width * sizeof(double));
    for (int i = 0; i < tracker->width && !observation->has_readings; i++)
        observation->has_readings = !isnan(snapshot->readings[i]);
    norms_scale(tracker->norms, snapshot->readings, place->scaled);
    for (int i = 0; tracker->wild != NULL && i < tracker->width; i++)
        if (snapshot->abnormal ||
            fabsf(place->scaled[i] - place->history.trained[i]) > tracker->wild[i])
            place->scaled[i] = NAN;
    history_add(&place->history, hour, place->scaled, tracker->work);
}

/* The smaller in size. If either is NaN, the first. */
static inline float lesser(float error, float other)
{
    return fabsf(other) < fabsf(error) ? other : error;
}

/* A missing error counts as none. NEGLIGIBLE keeps the averages from the slow subnormal numbers. */
static inline float known(float error)
{
    return (isnan(error) ? 0 : error) + NEGLIGIBLE;
}

static void subtract(const float *restrict values, const float *restrict expected,
                     float *restrict errors, int width)
{
    for (int i = 0; i < width; i++)
        errors[i] = values[i] - expected[i];
}

/* Of the rows up to a time. NaN where fewer than "needed" have the sensor. */
static void fleet_medians(Tracker *tracker, bool less_week, TimestampTz until, int needed,
                          float *medians)
{
    const Bucket *bucket = &tracker->bucket;
    int count = 0, width = tracker->width;

    for (const Observation *o = bucket->observations; o < bucket->observations + bucket->count;
         o++) {
        float *row = tracker->work + (Size)count * width;

        if (less_week)
            subtract(o->scaled, o->week, row, width);
        else
            memcpy(row, o->scaled, width * sizeof(float));
        count += o->snapshot.time <= until;
    }
    column_medians(tracker->work, count, width, needed, MIDDLE_UPPER, medians);
}

/* How far the places' last whole days lie from their weeks, on average. */
static void measure_drift(Tracker *tracker, TimestampTz until)
{
    const Bucket *bucket = &tracker->bucket;
    float *restrict drift = tracker->drift, count = 0;

    memset(drift, 0, tracker->width * sizeof(float));
    for (const Observation *o = bucket->observations; o < bucket->observations + bucket->count;
         o++) {
        const float *day = history_yesterday(&tracker->places[o->snapshot.place].history),
                    *week = o->week;

        if (o->snapshot.time > until)
            continue;
        count++;
        for (int i = 0, width = tracker->width; i < width; i++) {
            float apart = known(day[i] - week[i]);

            apart = Min(apart, MAX_DRIFT);
            drift[i] += Max(apart, -MAX_DRIFT);
        }
    }
    for (int i = 0; i < tracker->width; i++)
        drift[i] /= Max(count, 1);
}

static void measure_fleet(Tracker *tracker, TimestampTz until)
{
    int most = Max(MIN_FLEET, (tracker->norms->places->count + 1) / 2);

    measure_drift(tracker, until);
    fleet_medians(tracker, false, until, MIN_FLEET, tracker->middle);
    fleet_medians(tracker, true, until, most, tracker->shift);
    for (int i = 0; i < tracker->width; i++) {
        float middle = tracker->middle[i], shift = tracker->shift[i] - tracker->daily[i];

        tracker->middle[i] = isnan(middle) ? tracker->daily[i] : middle;
        tracker->shift[i] = isnan(shift) ? 0 : lesser(shift, shift - tracker->drift[i]);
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

/*
 * A baseline that a fault has dragged along must not make the repair an anomaly. So an error is at
 * most that from training's centre. Where that centre was itself unlike the fleet's, the fleet's
 * stands in for it, which is too rough for the regression.
 */
static pg_attribute_always_inline void find_departures(const Tracker *tracker, const Place *place,
                                                       Size first, Size count)
{
    Size width = tracker->width;
    const float *scaled = place->scaled, *previous = place->previous, *ordinary = place->ordinary;
    const float *week = place->history.week, *day = place->history.day,
                *trained = place->history.trained;
    const float *daily = tracker->daily, *drift = tracker->drift;
    float *errors = tracker->errors, *departures = tracker->work;

#pragma GCC ivdep
#pragma GCC unroll 1
    for (Size lane = 0; lane < count; lane++) {
        Size i = first + lane;
        float from_week = scaled[i] - week[i], from_day = scaled[i] - day[i];
        float from_ordinary = scaled[i] - ordinary[i];
        float unless_odd = fabsf(ordinary[i] - trained[i]) > 0 ? NAN : 0;

        departures[i * CENTRES + FROM_WEEK] = from_week + unless_odd;
        departures[i * CENTRES + FROM_DAY] = from_day + unless_odd;
        departures[i * CENTRES + FROM_TRAINING] = from_ordinary + unless_odd;
        departures[i * CENTRES + FROM_DRIFT] = from_week - drift[i] + unless_odd;
        errors[VIEW_WEEK * width + i] =
            lesser(lesser(from_week - daily[i], from_week - daily[i] - drift[i]),
                   from_ordinary - daily[i]);
        errors[VIEW_DAY * width + i] = lesser(from_day, from_ordinary);
        errors[VIEW_CHANGE * width + i] = scaled[i] - previous[i];
    }
}

static pg_attribute_always_inline void choose_residuals(const float *residuals, float *errors,
                                                        Size width, Size first, Size count)
{
#pragma GCC ivdep
#pragma GCC unroll 1
    for (Size lane = 0; lane < count; lane++) {
        Size i = first + lane;
        float from[CENTRES];

        for (Size centre = 0; centre < CENTRES; centre++)
            from[centre] = residuals[i * CENTRES + centre];

        float least = lesser(lesser(from[FROM_WEEK], from[FROM_DRIFT]), from[FROM_TRAINING]);

        errors[VIEW_OTHERS * width + i] = least;
        errors[VIEW_OTHERS_TODAY * width + i] = lesser(least, from[FROM_DAY]);
        errors[VIEW_OTHERS_TRAINED * width + i] = from[FROM_TRAINING];
    }
}

/* The last block overlaps the one before: sensors left over would each cost a branch. */
static pg_attribute_always_inline void own_errors_in_blocks(const Tracker *tracker,
                                                            const Place *place, Size block)
{
    Size width = tracker->width;
    float *residuals = tracker->work + CENTRES * width;

    for (Size done = 0; done < width; done += block)
        find_departures(tracker, place, Min(done, width - block), block);
    regression_residuals_at_once(tracker->norms->within, tracker->work, residuals);
    for (Size done = 0; done < width; done += block)
        choose_residuals(residuals, tracker->errors, width, Min(done, width - block), block);
}

VECTOR_KERNEL(find_own_errors, (const Tracker *tracker, const Place *place), tracker, place)
{
    if (tracker->width >= lanes)
        own_errors_in_blocks(tracker, place, lanes);
    else
        own_errors_in_blocks(tracker, place, tracker->width);
}

static void find_errors(Tracker *tracker, Place *place)
{
    Size width = tracker->width;
    float *from_fleet = tracker->errors + VIEW_FLEET * width;

    find_own_errors(tracker, place);
    if (tracker->across != NULL) {
        subtract(place->scaled, tracker->middle, from_fleet, tracker->width);
        regression_residuals(tracker->across, from_fleet,
                             tracker->errors + VIEW_FLEET_OTHERS * width);
    }
}

static pg_attribute_always_inline void average_offsets(const Tracker *tracker, Place *place,
                                                       View first, View end)
{
    const float *errors = tracker->errors;
    float *slow = place->slow, *last = place->last, *present = place->present;
    Size width = tracker->width;

#pragma GCC ivdep
    for (Size i = first * width; i < end * width; i++) {
        float error = known(errors[i]), size = fabsf(error), before = last[i];
        float most = RELEASE * Max(size, before), offset = slow[i] + SLOW * (error - slow[i]);

        most = isnan(errors[i]) ? INFINITY : most;
        size = isnan(errors[i]) ? before : size;
        offset = Min(offset, most);
        offset = Max(offset, -most);
        slow[i] = offset;
        last[i] = size;
        present[i] = offset * offset;
    }
}

/* Adjacent views of a kind share a loop. */
VECTOR_KERNEL(find_energies, (const Tracker *tracker, Place *place), tracker, place)
{
    const float *errors = tracker->errors;
    float *slow = place->slow, *present = place->present;
    Size width = tracker->width;

    average_offsets(tracker, place, VIEW_WEEK, VIEW_DAY);
    if (tracker->across != NULL)
        average_offsets(tracker, place, VIEW_FLEET, VIEWS);
#pragma GCC ivdep
    for (Size i = VIEW_DAY * width; i < OWN_VIEWS * width; i++) {
        float square = known(errors[i]) * known(errors[i]);

        slow[i] = Min((1 - SLOW) * slow[i], HUGE_ENERGY + slow[i] / 2) + SLOW * square;
        present[i] = square;
    }
    memcpy(present + VIEW_CHANGE * width, slow + VIEW_CHANGE * width, width * sizeof(float));
#pragma GCC ivdep
    for (Size i = VIEWS * width; i < ALL_VIEWS * width; i++)
        present[i] = known(errors[i]) * known(errors[i]);
}

static void count_repeats(const float *restrict scaled, float *restrict previous,
                          float *restrict repeats, int width)
{
    for (int i = 0; i < width; i++) {
        float is_read = isnan(scaled[i]) ? 0 : 1,
              latest = isnan(scaled[i]) ? previous[i] : scaled[i];
        float is_kept = isnan(scaled[i]) | (scaled[i] == previous[i]) ? 1 : 0;

        repeats[i] = (repeats[i] + is_read) * is_kept;
        previous[i] = latest;
    }
}

/* gcc would drop a call, as having no effect. */
static pg_attribute_always_inline void prefetch_place(const Tracker *tracker,
                                                      const Observation *observation)
{
    const Place *place = &tracker->places[observation->snapshot.place];

    prefetch_floats(place->history.day, place->history.days - place->history.day);
    prefetch_floats(place->scaled, (Size)WORKING_FLOATS * tracker->width);
}

static void update_place(Tracker *tracker, Observation *observation)
{
    Place *place = &tracker->places[observation->snapshot.place];
    int width = tracker->width;
    TimestampTz now = tracker->bucket.start;

    observation->is_first =
        place->last_bucket < now - capped_product(LONG_GAP, tracker->snapshots->settings.step);
    if (observation->is_first) {
        memset(place->repeats, 0, sizeof(float) * (1 + 2 * VIEWS) * width);
        for (int i = 0; i < width; i++)
            place->previous[i] = NAN;
    }
    place->last_bucket = now;
    find_errors(tracker, place);
    find_energies(tracker, place);
    count_repeats(place->scaled, place->previous, place->repeats, width);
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
    for (int i = 0; i < bucket->count; i++) {
        if (i + 1 < bucket->count)
            prefetch_place(tracker, &bucket->observations[i + 1]);
        update_place(tracker, &bucket->observations[i]);
    }
    return bucket;
}

void tracker_transfer(const Carry *carry, Tracker *tracker)
{
    Size width = tracker->width, views = tracker->across != NULL ? VIEWS : OWN_VIEWS;

    carry_time(carry, &tracker->fleet_measured);
    codec_int(carry->codec, &tracker->bucket.count, 0, PG_INT32_MAX);
    carry_floats(carry, tracker->middle, width, -FLT_MAX, FLT_MAX);
    if (carry->codec->version >= 2)
        carry_floats(carry, tracker->drift, width, -FLT_MAX, FLT_MAX);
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
        carry_floats(carry, place->last, views * width, -FLT_MAX, FLT_MAX);
    }
}
