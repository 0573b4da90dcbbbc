/* Events in order, in memory or, past a share of the memory budget, in a temporary file. */
#ifndef RASFP_EVENTS_EVENT_STORE_H
#define RASFP_EVENTS_EVENT_STORE_H

#include "base/arguments.h"
#include "base/dictionary.h"

typedef struct pg_attribute_packed() pg_attribute_aligned(4) Event
{
    TimestampTz ts;
    int location;
    int kind;
    uint32 count;
}
Event;

typedef struct EventStore EventStore;

/* Equal timestamps sort by the names in these dictionaries: location, then kind. */
EventStore *event_store_create(const Dictionary *locations, const Dictionary *kinds);
void event_store_add(EventStore *store, Event event);

/* Call this once, between the last addition and the first cursor. */
void event_store_sort(EventStore *store);
void event_store_close(EventStore *store);

/* Events are numbered in order, from 0. */
int64 events_before(const EventStore *store, TimestampTz ts);
TimestampTz event_time(const EventStore *store, int64 position);

typedef struct EventCursor {
    const Event *next;
    const Event *end;
    const EventStore *store;
    int64 position; /* of "end" in the file */
    int64 limit;
    Event *buffer;
} EventCursor;

/* Starts at the first event with ts >= since. */
EventCursor event_cursor(const EventStore *store, TimestampTz since);
bool event_cursor_refill(EventCursor *cursor);

/* The next event, or NULL. Step past it with cursor->next++. */
static inline const Event *event_peek(EventCursor *cursor)
{
    return cursor->next < cursor->end || event_cursor_refill(cursor) ? cursor->next : NULL;
}

/* Takes the next event if its ts <= until. It stays valid until the next call. */
static inline const Event *event_take(EventCursor *cursor, TimestampTz until)
{
    const Event *event = event_peek(cursor);

    return event != NULL && event->ts <= until ? cursor->next++ : NULL;
}

/* After event_take, for prefetching: the event so many further on, or the last that is at hand. */
static inline const Event *event_ahead(const EventCursor *cursor, int count)
{
    return cursor->next - 1 + Min(count, cursor->end - cursor->next);
}

#endif
