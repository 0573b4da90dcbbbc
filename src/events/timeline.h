/*
 * The moments at which each scope is judged, in time order.
 *
 * Whether a moment exists depends only on the rows up to it.
 */
#ifndef RASFP_EVENTS_TIMELINE_H
#define RASFP_EVENTS_TIMELINE_H

#include "events/event_log.h"
#include "events/window.h"

typedef struct Schedule {
    /* Ticks are aligned to the Unix epoch and start at a scope's first row. 0 for none. */
    int64 clock;
    /* A scope's ticks are twice as far apart each time its silence reaches this many of them. */
    int patience;
    /*
     * A row is judged at once after a quiet "pace", and otherwise at the next multiple of it; the
     * end of a storm is a moment too. 0 for none of these.
     */
    int64 pace;
    /* Or NULL. Each window's close is a moment; a tick closes one that was open at the last. */
    const WindowRule *windows;
    int64 gap;
} Schedule;

typedef struct Moment {
    TimestampTz ts;
    int scope;
    bool on_clock;            /* and for no other reason */
    bool in_storm;            /* less than "gap" after a failure row */
    TimestampTz last_failure; /* or DT_NOBEGIN */
    TimestampTz previous;     /* this scope's moment before; DT_NOBEGIN may mean over a clock ago */
    const Event *window;      /* valid until the next moment */
    int window_rows;
} Moment;

typedef struct Timeline Timeline;

Timeline *timeline_open(const EventLog *log, const Schedule *schedule, Period period);
bool timeline_next(Timeline *timeline, Moment *moment);

/* What a scope's windows depend on, beyond its recent rows. */
typedef struct WindowMark {
    TimestampTz last_moment;
    int waiting_rows; /* its last so many rows that are not failures may yet be in a window */
} WindowMark;

/* After the last moment of a schedule with windows. Returns the time of the first waiting row. */
TimestampTz timeline_mark(const Timeline *timeline, int scope, WindowMark *mark);

/* Before the first moment: goes on from marks, by scope, that were taken at the period's start. */
void timeline_resume(Timeline *timeline, const WindowMark *marks);

#endif
