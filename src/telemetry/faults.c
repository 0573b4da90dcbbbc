#include "postgres.h"

#include "miscadmin.h"

#include "base/memory.h"
#include "events/event_log.h"
#include "telemetry/faults.h"

/* A rack, board or other part that holds one of the places, or is one. */
typedef struct Part {
    TimestampTz itself; /* the latest fault of just this part */
    TimestampTz inside; /* and of it or anything in it */
} Part;

struct Faults {
    EventLog *log;
    EventCursor cursor;
    TimestampTz anywhere;
    Dictionary *part_numbers; /* of the hashes in a Place */
    Part *parts;
    int (*parts_of)[LEVEL_COUNT]; /* by place; -1 where it has none */
};

static Span part_key(const Place *place, int level)
{
    return (Span){(const char *)&place->part[level], sizeof(place->part[level])};
}

Faults *faults_read(Oid events, Period period, Names places)
{
    Faults *faults = palloc0(sizeof(Faults));

    faults->log = event_log_read(&(EventSource){
        .events = events,
        .period = period,
        .ignored_columns = 1 << EVENT_COMPONENT | 1 << EVENT_CATEGORY | 1 << EVENT_MESSAGE});
    faults->part_numbers = dictionary_create("places");
    faults->parts_of = budget_alloc(places.count, sizeof(*faults->parts_of), "places");
    for (int i = 0; i < places.count; i++) {
        Place place = place_of(span_trim(span_of(places.items[i])));
        for (int level = 0; level < LEVEL_COUNT; level++)
            faults->parts_of[i][level] =
                place.part[level] == 0
                    ? -1
                    : dictionary_add(faults->part_numbers, part_key(&place, level));
    }
    faults->parts = budget_array(Part, faults->part_numbers->count, "places");
    faults_rewind(faults);
    return faults;
}

void faults_rewind(Faults *faults)
{
    if (faults->cursor.buffer != NULL)
        pfree(faults->cursor.buffer);
    faults->cursor = event_cursor(faults->log->store, DT_NOBEGIN);
    faults->anywhere = DT_NOBEGIN;
    for (int i = 0; i < faults->part_numbers->count; i++)
        faults->parts[i] = (Part){DT_NOBEGIN, DT_NOBEGIN};
}

void faults_advance(Faults *faults, TimestampTz until)
{
    const Event *event;

    while ((event = event_take(&faults->cursor, until - 1)) != NULL) {
        const Kind *kind = &faults->log->kinds[event->kind];
        CHECK_FOR_INTERRUPTS();
        if (kind->severity < SEVERITY_ERROR && !kind->is_failure)
            continue;

        faults->anywhere = event->ts;
        for (int level = LEVEL_RACK; level < LEVEL_COUNT; level++) {
            int part = dictionary_find(faults->part_numbers,
                                       part_key(&faults->log->places[event->location], level));
            if (part >= 0)
                faults->parts[part].inside = event->ts;
            if (part >= 0 && level == LEVEL_LOCATION)
                faults->parts[part].itself = event->ts;
        }
    }
}

TimestampTz latest_fault(const Faults *faults, int place)
{
    if (place == ANY_PLACE || !(faults->log->columns & 1 << EVENT_LOCATION))
        return faults->anywhere;

    TimestampTz latest = DT_NOBEGIN;
    for (int level = LEVEL_RACK; level < LEVEL_COUNT; level++) {
        int part = faults->parts_of[place][level];
        if (part >= 0)
            latest = Max(latest, level == LEVEL_LOCATION ? faults->parts[part].inside
                                                         : faults->parts[part].itself);
    }
    return latest;
}

void faults_close(Faults *faults)
{
    event_log_close(faults->log);
}
