#include "postgres.h"

#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "storage/buffile.h"
#include "utils/memutils.h"

#include "base/job.h"
#include "base/memory.h"
#include "events/event_store.h"

/* Cursors also check for interrupts once a page. */
#define PAGE_EVENTS 1024

struct EventStore {
    MemoryContext context;
    const Dictionary *locations;
    const Dictionary *kinds;
    Event *events; /* all of them, or the run being gathered */
    int64 held;
    int64 capacity;
    int64 max_held;
    BufFile *file; /* runs of max_held events; after sorting, one run */
    int64 written;
};

static inline int compare_events(const Event *a, const Event *b, const EventStore *store)
{
    if (a->ts != b->ts)
        return a->ts < b->ts ? -1 : 1;
    if (a->location != b->location)
        return span_compare(store->locations->words[a->location],
                            store->locations->words[b->location]);
    if (a->kind != b->kind)
        return span_compare(store->kinds->words[a->kind], store->kinds->words[b->kind]);
    return (a->count > b->count) - (a->count < b->count);
}

#define ST_SORT sort_events
#define ST_ELEMENT_TYPE Event
#define ST_COMPARE(a, b, store) compare_events(a, b, store)
#define ST_COMPARE_ARG_TYPE const EventStore
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

EventStore *event_store_create(const Dictionary *locations, const Dictionary *kinds)
{
    EventStore *store = palloc0(sizeof(EventStore));

    store->context = CurrentMemoryContext;
    store->locations = locations;
    store->kinds = kinds;
    store->max_held = (int64)Max(budget_remaining() / 4 / sizeof(Event), PAGE_EVENTS);
    return store;
}

/* Most logs arrive in time order, and then only their ties need sorting. */
static void sort_held(EventStore *store)
{
    Event *events = store->events;

    for (int64 i = 1; i < store->held; i++)
        if (events[i].ts < events[i - 1].ts) {
            sort_events(events, store->held, store);
            return;
        }
    for (int64 first = 0, end = 0; first < store->held; first = end) {
        while (end < store->held && events[end].ts == events[first].ts)
            end++;
        if (end - first > 1)
            sort_events(events + first, end - first, store);
    }
}

static void write_run(EventStore *store)
{
    if (store->file == NULL)
        store->file = BufFileCreateTemp(false);
    sort_held(store);
    BufFileWrite(store->file, store->events, store->held * sizeof(Event));
    store->written += store->held;
    store->held = 0;
}

void event_store_add(EventStore *store, Event event)
{
    if (store->held == store->capacity || store->held == store->max_held) {
        MemoryContext caller = MemoryContextSwitchTo(store->context);
        if (store->held == store->max_held)
            write_run(store);
        budget_reserve(store->events, store->capacity, store->held + 1, "events");
        MemoryContextSwitchTo(caller);
    }
    store->events[store->held++] = event;
}

static void read_events(BufFile *file, int64 position, Event *events, int64 count)
{
    size_t bytes = count * sizeof(Event);

    if (BufFileSeek(file, 0, (off_t)(position * sizeof(Event)), SEEK_SET) != 0 ||
        BufFileRead(file, events, bytes) != bytes)
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not read events from a temporary file"));
}

static EventCursor cursor_over(const EventStore *store, int64 position, int64 limit)
{
    EventCursor cursor = {.store = store, .position = position, .limit = limit};

    if (store->file != NULL)
        cursor.buffer = budget_array(Event, PAGE_EVENTS, "events");
    return cursor;
}

bool event_cursor_refill(EventCursor *cursor)
{
    int64 count = Min(cursor->limit - cursor->position, PAGE_EVENTS);

    if (count == 0)
        return false;
    CHECK_FOR_INTERRUPTS();
    if (cursor->buffer != NULL)
        read_events(cursor->store->file, cursor->position, cursor->buffer, count);
    cursor->next =
        cursor->buffer != NULL ? cursor->buffer : cursor->store->events + cursor->position;
    cursor->end = cursor->next + count;
    cursor->position += count;
    return true;
}

/* binaryheap puts the greatest first. */
static int compare_runs(Datum a, Datum b, void *store)
{
    return compare_events(((EventCursor *)DatumGetPointer(b))->next,
                          ((EventCursor *)DatumGetPointer(a))->next, store);
}

static void merge_runs(EventStore *store)
{
    int run_count = (int)((store->written + store->max_held - 1) / store->max_held);
    BufFile *merged = BufFileCreateTemp(false);
    MemoryContext scratch = scratch_context();
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    EventCursor *runs = budget_array(EventCursor, run_count, "events");
    binaryheap *heap = binaryheap_allocate(run_count, compare_runs, store);

    for (int i = 0; i < run_count; i++) {
        runs[i] =
            cursor_over(store, i * store->max_held, Min((i + 1) * store->max_held, store->written));
        event_peek(&runs[i]);
        binaryheap_add(heap, PointerGetDatum(&runs[i]));
    }
    MemoryContextSwitchTo(caller);
    for (int64 done = 0; !binaryheap_empty(heap); done++) {
        EventCursor *run = (EventCursor *)DatumGetPointer(binaryheap_first(heap));
        BufFileWrite(merged, unconstify(Event *, run->next), sizeof(Event));
        run->next++;
        if (event_peek(run) != NULL)
            binaryheap_replace_first(heap, PointerGetDatum(run));
        else
            binaryheap_remove_first(heap);
        if (done % 65536 == 0)
            job_progress("sorting events", (double)done / (double)store->written);
    }
    MemoryContextDelete(scratch);
    BufFileClose(store->file);
    store->file = merged;
}

void event_store_sort(EventStore *store)
{
    if (store->file == NULL) {
        sort_held(store);
        return;
    }
    write_run(store);
    pfree(store->events);
    store->events = NULL;
    merge_runs(store);
}

void event_store_close(EventStore *store)
{
    if (store->file != NULL)
        BufFileClose(store->file);
    store->file = NULL;
}

TimestampTz event_time(const EventStore *store, int64 position)
{
    Event event;

    if (store->file == NULL)
        return store->events[position].ts;
    read_events(store->file, position, &event, 1);
    return event.ts;
}

int64 events_before(const EventStore *store, TimestampTz ts)
{
    int64 low = 0;
    int64 high = store->written + store->held;

    while (low < high) {
        int64 middle = low + (high - low) / 2;
        if (event_time(store, middle) < ts)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

EventCursor event_cursor(const EventStore *store, TimestampTz since)
{
    return cursor_over(store, events_before(store, since), store->written + store->held);
}
