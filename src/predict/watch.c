#include "postgres.h"

#include "utils/timestamp.h"

#include "base/errors.h"
#include "events/coverage.h"
#include "predict/watch.h"

#define MAX_PREDICTOR_SENSORS 2000

Snapshots *predictor_telemetry(Oid relation, const Settings *settings, Period period,
                               bool may_be_empty)
{
    Snapshots *telemetry = snapshots_open(&relation, 1, period, &settings->snapshots);

    if (memchr(telemetry->is_read, true, telemetry->sensors.count) == NULL &&
        !(may_be_empty && telemetry->span.since >= telemetry->span.until))
        refuse(ERRCODE_NO_DATA_FOUND,
               errmsg("relation %s has no reading of the predictor's sensors in the period",
                      telemetry->relations.items[0]));
    if (telemetry->sensors.count > MAX_PREDICTOR_SENSORS)
        refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
               errmsg("a predictor takes at most %d sensors, not %d", MAX_PREDICTOR_SENSORS,
                      telemetry->sensors.count),
               errhint("Choose some with rasfp.rank_sensors(), and pass a view of those."));
    return telemetry;
}

/* Snapshots with no long silence among them. */
typedef struct Run {
    Period period;
    int64 count;
} Run;

static bool ends_at_chasm(const Run *earlier, double length)
{
    return is_chasm(earlier[0].period.until - 1, earlier[1].period.since, length);
}

/* From a stray, every scope would be judged for decades. */
Period telemetry_body(Snapshots *telemetry)
{
    Run *runs = NULL;
    int64 capacity = 0, first = 0, last = -1, count = 0;
    const TelemetrySnapshot *snapshot;

    for (; (snapshot = snapshots_next(telemetry)) != NULL; count++) {
        if (last < 0 || elapsed(runs[last].period.until - 1, snapshot->time) > LONG_SILENCE) {
            budget_reserve(runs, capacity, last + 2, "telemetry");
            runs[++last] = (Run){.period.since = snapshot->time};
        }
        runs[last].period.until = snapshot->time + 1;
        runs[last].count++;
    }
    snapshots_rewind(telemetry);
    if (count == 0)
        return (Period){0};

    int64 end = last, few = most_strays(count);
    for (int64 left = few; first < last && (left -= runs[first].count) >= 0;)
        first++;
    for (int64 left = few; first < last && (left -= runs[last].count) >= 0;)
        last--;

    double length = period_length((Period){runs[first].period.since, runs[last].period.until});
    while (first > 0 && !ends_at_chasm(&runs[first - 1], length))
        first--;
    while (last < end && !ends_at_chasm(&runs[last], length))
        last++;

    Period body = {runs[first].period.since, runs[last].period.until};
    if (first > 0 || last < end)
        ereport(NOTICE,
                errmsg("relation %s covers %s to %s; the few rows outside that time are strays",
                       telemetry->relations.items[0], pstrdup(timestamptz_to_str(body.since)),
                       pstrdup(timestamptz_to_str(body.until - 1))),
                errhidecontext(true));
    return body;
}

Watch *watch_create(Dictionary *known)
{
    Watch *watch = palloc(sizeof(Watch));

    *watch = (Watch){.context = CurrentMemoryContext,
                     .places = known != NULL ? known : dictionary_create("places"),
                     .known = known != NULL ? known->count : 0,
                     .until = DT_NOBEGIN};
    return watch;
}

static void watch_place(Watch *watch, Span name, TimestampTz ts)
{
    int count = watch->places->count;
    int place = dictionary_add(watch->places, name);
    int item = place - watch->known;

    watch->until = Max(watch->until, ts + 1);
    if (place == count) {
        MemoryContext caller = MemoryContextSwitchTo(watch->context);
        budget_reserve(watch->items, watch->capacity, item + 1, "places");
        MemoryContextSwitchTo(caller);
        watch->items[item] = (Watched){watch->places->words[place].data, ts};
    } else if (item >= 0) {
        watch->items[item].since = Min(watch->items[item].since, ts);
    }
}

void watch_snapshots(Watch *watch, Snapshots *telemetry, Period within)
{
    bool *is_watched = budget_array(bool, telemetry->places.count, "places");
    int left = telemetry->places.count;
    const TelemetrySnapshot *snapshot;

    while (left > 0 && (snapshot = snapshots_next(telemetry)) != NULL &&
           snapshot->time < within.until)
        if (snapshot->time >= within.since && !is_watched[snapshot->place]) {
            is_watched[snapshot->place] = true;
            left--;
            watch_place(watch, span_of(telemetry->places.items[snapshot->place]), snapshot->time);
        }
    if (within.since < within.until)
        watch->until = Max(watch->until, within.until);
    snapshots_rewind(telemetry);
}

static void watch_row(const Datum *values, const bool *nulls, void *watch)
{
    if (!TIMESTAMP_NOT_FINITE(DatumGetTimestampTz(values[0])))
        watch_place(watch, span_of_text(values[1], nulls[1]), DatumGetTimestampTz(values[0]));
}

void watch_rows(Watch *watch, Oid telemetry, Period within)
{
    const Source *source = source_open(telemetry);
    SourceScan scan = {.time = source_time(source), .period = within, .timed_only = true};

    scan.select_list = psprintf("%s, %s", column_as_time(scan.time),
                                column_as(source_find(source, &PLACE_ROLE), "text"));
    source_scan(source, &scan, watch_row, watch);
}

bool watch_began_before(const Watch *watch, TimestampTz ts)
{
    for (int item = 0; item < watch->places->count - watch->known; item++)
        if (watch->items[item].since >= ts)
            return false;
    return watch->places->count > 0;
}

void watch_apply(const Watch *watch, EventSource *source)
{
    source->watched = watch->items;
    source->watched_count = watch->places->count - watch->known;
    source->watched_until = watch->until;
}
