#include "postgres.h"

#include "utils/timestamp.h"

#include "base/errors.h"
#include "base/memory.h"
#include "base/relation.h"
#include "events/location.h"
#include "events/maintenance.h"

static const Role STARTED_ROLE = {COLUMN_TIME,
                                  {"started", "start", "start_time", "time_start", "since"}};
static const Role ENDED_ROLE = {COLUMN_TIME, {"ended", "end", "end_time", "time_end", "until"}};

typedef struct Outage {
    int location;
    Period period;
} Outage;

/* Outages are sorted by location and time, and don't overlap. Location 0 is the machine. */
struct Maintenance {
    MemoryContext context;
    const Source *source;
    Dictionary *locations;
    Outage *outages;
    int64 count;
    int64 capacity;
    int64 skipped;
};

static void add_outage(const Datum *values, const bool *nulls, void *state)
{
    Maintenance *maintenance = state;

    if (nulls[0]) {
        maintenance->skipped++;
        return;
    }
    Period period = {DatumGetTimestampTz(values[0]),
                     nulls[1] ? DT_NOEND : DatumGetTimestampTz(values[1])};
    if (period.until < period.since)
        refuse_value(errmsg("maintenance period in %s ends before its start at %s",
                            maintenance->source->name, timestamptz_to_str(period.since)));

    int location =
        dictionary_add(maintenance->locations, span_trim(span_of_text(values[2], nulls[2])));
    MemoryContext row_context = MemoryContextSwitchTo(maintenance->context);
    budget_reserve(maintenance->outages, maintenance->capacity, maintenance->count + 1,
                   "maintenance periods");
    maintenance->outages[maintenance->count++] = (Outage){location, period};
    MemoryContextSwitchTo(row_context);
}

static int compare_outages(const void *left, const void *right)
{
    const Outage *a = left;
    const Outage *b = right;

    if (a->location != b->location)
        return a->location - b->location;
    return (a->period.since > b->period.since) - (a->period.since < b->period.since);
}

static void merge_overlaps(Maintenance *maintenance)
{
    Outage *outages = maintenance->outages;
    int64 last = 0;

    if (maintenance->count == 0)
        return;
    qsort(outages, maintenance->count, sizeof(Outage), compare_outages);
    for (int64 i = 1; i < maintenance->count; i++)
        if (outages[i].location == outages[last].location &&
            outages[i].period.since <= outages[last].period.until)
            outages[last].period.until = Max(outages[last].period.until, outages[i].period.until);
        else
            outages[++last] = outages[i];
    maintenance->count = last + 1;
}

Maintenance *maintenance_read(Oid relation)
{
    if (!OidIsValid(relation))
        return NULL;

    Maintenance *maintenance = palloc0(sizeof(Maintenance));
    const Source *source = source_open(relation);
    const Column *started = source_require(source, &STARTED_ROLE);
    const Column *ended = source_require(source, &ENDED_ROLE);
    SourceScan scan = {.select_list =
                           psprintf("%s, %s, %s", column_as_time(started), column_as_time(ended),
                                    column_as(source_find(source, &PLACE_ROLE), "text"))};

    maintenance->context = CurrentMemoryContext;
    maintenance->source = source;
    maintenance->locations = dictionary_create("maintenance periods");
    dictionary_add(maintenance->locations, span_of(""));
    source_scan(source, &scan, add_outage, maintenance);
    report_skipped(source, maintenance->skipped, "without a start");
    merge_overlaps(maintenance);
    return maintenance;
}

/* How many outages lie before a location's outages that start after a time. */
static int64 outages_until(const Maintenance *maintenance, int location, TimestampTz ts)
{
    Outage moment = {location, {ts, ts}};
    int64 low = 0;
    int64 high = maintenance->count;

    while (low < high) {
        int64 middle = low + (high - low) / 2;
        if (compare_outages(&maintenance->outages[middle], &moment) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool has_outage(const Maintenance *maintenance, int location, TimestampTz ts)
{
    int64 last = outages_until(maintenance, location, ts) - 1;

    return last >= 0 && maintenance->outages[last].location == location &&
           ts < maintenance->outages[last].period.until;
}

bool under_maintenance(const Maintenance *maintenance, Span location, TimestampTz ts)
{
    if (maintenance == NULL)
        return false;
    if (has_outage(maintenance, 0, ts))
        return true;
    if (maintenance->locations->count == 1)
        return false;

    LocationPath path = location_parse(location);
    for (Level level = LEVEL_RACK; level < LEVEL_COUNT; level++) {
        Span part = {location.data + path.start, path.length[level]};
        if (part.length > 0 &&
            has_outage(maintenance, dictionary_find(maintenance->locations, part), ts))
            return true;
    }
    return false;
}

double machine_maintenance_time(const Maintenance *maintenance, Period period)
{
    double total = 0;

    if (maintenance == NULL)
        return 0;
    for (int64 i = outages_until(maintenance, 0, period.until - 1) - 1;
         i >= 0 && maintenance->outages[i].period.until > period.since; i--) {
        Period outage = maintenance->outages[i].period;
        total += period_length(
            (Period){Max(outage.since, period.since), Min(outage.until, period.until)});
    }
    return total;
}
