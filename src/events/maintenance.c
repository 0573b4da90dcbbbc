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

/* The numbers of the machine, the location and the parts above it. Returns how many. */
static int covering_locations(const Maintenance *maintenance, Span location, int *numbers)
{
    int count = 1;

    numbers[0] = 0;
    if (maintenance->locations->count == 1)
        return count;

    LocationPath path = location_parse(location);
    for (Level level = LEVEL_RACK; level < LEVEL_COUNT; level++) {
        numbers[count] = dictionary_find(maintenance->locations,
                                         (Span){location.data + path.start, path.length[level]});
        count += numbers[count] > 0;
    }
    return count;
}

/* Of these locations' outages that end after a time, the one that starts first. */
static Period next_outage(const Maintenance *maintenance, const int *locations, int count,
                          TimestampTz ts)
{
    const Outage *outages = maintenance->outages;
    Period first = {DT_NOEND, DT_NOEND};

    for (int i = 0; i < count; i++) {
        int64 next = outages_until(maintenance, locations[i], ts);
        if (next > 0 && outages[next - 1].location == locations[i] &&
            ts < outages[next - 1].period.until)
            next--;
        if (next < maintenance->count && outages[next].location == locations[i] &&
            outages[next].period.since < first.since)
            first = outages[next].period;
    }
    return first;
}

bool under_maintenance(const Maintenance *maintenance, Span location, TimestampTz ts)
{
    int locations[LEVEL_COUNT];

    return maintenance != NULL &&
           next_outage(maintenance, locations, covering_locations(maintenance, location, locations),
                       ts)
                   .since <= ts;
}

double maintenance_time(const Maintenance *maintenance, Span location, Period period)
{
    int locations[LEVEL_COUNT];
    double total = 0;

    if (maintenance == NULL)
        return 0;
    int count = covering_locations(maintenance, location, locations);
    while (period.since < period.until) {
        Period outage = next_outage(maintenance, locations, count, period.since);
        if (outage.since >= period.until)
            break;
        total += period_length(period_overlap(outage, period));
        period.since = outage.until;
    }
    return total;
}
