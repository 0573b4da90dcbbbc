/* One state machine for the three kinds of event window (docs/windows.md). */
#ifndef RASFP_EVENTS_WINDOW_H
#define RASFP_EVENTS_WINDOW_H

#include "events/event_store.h"

/* These numbers are stored. */
typedef enum WindowKind {
    WINDOW_OVERLAPPING, /* the paper's Algorithm 1 */
    WINDOW_DISJOINT,    /* its Algorithm 2 */
    WINDOW_FIXED,       /* exactly n_event events, one window from each row */
    WINDOW_KINDS,
} WindowKind;

extern const char *const WINDOW_NAMES[];

typedef struct WindowRule {
    WindowKind kind;
    int n_event;
    int64 t_max;
} WindowRule;

/* How full a window is. Starts zeroed. */
typedef struct WindowFill {
    int64 events;
    TimestampTz filled_at; /* the time of its n_event-th event */
} WindowFill;

/* Adds a row, unless the window closes before it. */
bool window_take(const WindowRule *rule, WindowFill *fill, TimestampTz ts, uint32 count);

/* The rows that one scope's open and future windows can hold. Starts zeroed. */
typedef struct WindowQueue {
    Event *rows;
    int64 capacity;
    int64 start;  /* the open window is rows start to end */
    int64 filled; /* its rows before this one hold its first n_event events */
    int64 end;
    int64 queued;
    WindowFill fill; /* of the rows start to filled */
} WindowQueue;

void window_push(const WindowRule *rule, WindowQueue *queue, const Event *event);

/* When the open window is known to be closed; DT_NOEND until it is full. */
TimestampTz window_closes_at(const WindowRule *rule, const WindowQueue *queue);

/* Opens the next window. After a window that was not full, it shares no rows with that one. */
void window_advance(const WindowRule *rule, WindowQueue *queue);

/* Opens a window at the first of the last so many rows, and drops those before. */
void window_keep_last(const WindowRule *rule, WindowQueue *queue, int64 rows);

#endif
