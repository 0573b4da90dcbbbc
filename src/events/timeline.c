#include "postgres.h"

#include "lib/pairingheap.h"
#include "miscadmin.h"

#include "base/memory.h"
#include "events/tick_queue.h"
#include "events/timeline.h"

/* A time that is not set is DT_NOEND if it lies ahead, and DT_NOBEGIN if it lies behind. */
typedef struct ScopeState {
    pairingheap_node node;
    TimestampTz due; /* for any reason but a tick; in the heap unless DT_NOEND */
    TimestampTz tick;
    TimestampTz queued_tick;
    TimestampTz after_row;
    TimestampTz storm_end;
    TimestampTz last_row;
    TimestampTz last_failure;
    TimestampTz last_moment;
    WindowQueue queue;
} ScopeState;

struct Timeline {
    const EventLog *log;
    Schedule schedule;
    int64 short_silence; /* before ticks thin out */
    Period period;
    EventCursor cursor;
    ScopeState *scopes;
    pairingheap *heap;
    TickQueue ticks;
    ScopeState *judged; /* to be rescheduled, once the caller is done with its window */
};

/* pairingheap puts the greatest first. Scopes lie in the order of their names. */
static int compare_due(const pairingheap_node *left, const pairingheap_node *right, void *unused)
{
    const ScopeState *a = (const ScopeState *)left;
    const ScopeState *b = (const ScopeState *)right;

    return a->due != b->due ? (a->due < b->due ? 1 : -1) : (a < b ? 1 : -1);
}

/* The first multiple of "step" at or after a time. */
static TimestampTz align_up(TimestampTz ts, int64 step)
{
    TimestampTz start = bucket_start(ts, step);

    return time_after(start, start == ts ? 0 : step);
}

/* The spacing of ticks after one at "ts", and a later time before which it cannot change. */
static int64 tick_spacing(const Timeline *timeline, const ScopeState *scope, TimestampTz ts,
                          TimestampTz *holds_until)
{
    const Schedule *schedule = &timeline->schedule;
    Period watched = timeline->log->watched;
    bool has_telemetry = watched.since < watched.until;
    int64 step = schedule->clock;
    /* A scope with telemetry has news even while its log is silent. */
    TimestampTz last_news = has_telemetry && ts >= watched.since
                                ? Max(scope->last_row, Min(ts, watched.until))
                                : scope->last_row;
    uint64 silence = (uint64)ts - (uint64)last_news;

    while (silence / step >= (uint64)schedule->patience)
        step *= 2;

    uint64 steps_left = schedule->patience - silence / step - 1;
    *holds_until = time_after(ts, (int64)Min(steps_left, (uint64)(MAX_DURATION / step)) * step + 1);
    if (has_telemetry && ts < watched.since)
        *holds_until = Min(*holds_until, watched.since);
    return step;
}

/* From a tick before a time, the first tick at or after that time. */
static TimestampTz tick_from(const Timeline *timeline, const ScopeState *scope, TimestampTz tick,
                             TimestampTz since)
{
    while (tick < since) {
        TimestampTz holds_until;
        int64 step = tick_spacing(timeline, scope, tick, &holds_until);

        tick = align_up(Min(holds_until, since), step);
    }
    return tick;
}

/* Most ticks need no division: the silence is too short to space them out. */
static inline TimestampTz tick_after(const Timeline *timeline, const ScopeState *scope,
                                     TimestampTz tick)
{
    const Schedule *schedule = &timeline->schedule;

    if (elapsed(scope->last_row, tick) < timeline->short_silence)
        return time_after(tick, schedule->clock);
    return tick_from(timeline, scope, tick, tick + 1);
}

static void reschedule(Timeline *timeline, ScopeState *scope)
{
    TimestampTz due = Min(scope->after_row, scope->storm_end);

    if (scope->tick != scope->queued_tick)
        tick_queue_move(&timeline->ticks, (int)(scope - timeline->scopes), scope->queued_tick,
                        scope->tick);
    scope->queued_tick = scope->tick;
    if (timeline->schedule.windows != NULL)
        due = Min(due, window_closes_at(timeline->schedule.windows, &scope->queue));
    if (due == scope->due)
        return;
    if (scope->due != DT_NOEND)
        pairingheap_remove(timeline->heap, &scope->node);
    scope->due = due;
    if (due != DT_NOEND)
        pairingheap_add(timeline->heap, &scope->node);
}

static inline ScopeState *take_row(Timeline *timeline, const Event *event)
{
    const Schedule *schedule = &timeline->schedule;
    ScopeState *scope = &timeline->scopes[timeline->log->scope_of[event->location]];
    bool is_failure = timeline->log->kinds[event->kind].is_failure;

    if (schedule->clock > 0 && scope->tick > time_after(event->ts, schedule->clock - 1))
        scope->tick = align_up(event->ts, schedule->clock);
    if (schedule->pace > 0) {
        if (scope->after_row == DT_NOEND || scope->after_row < event->ts)
            scope->after_row = elapsed(scope->last_row, event->ts) >= schedule->pace
                                   ? event->ts
                                   : align_up(event->ts, schedule->pace);
        if (is_failure)
            scope->storm_end = time_after(event->ts, schedule->gap);
    }
    if (is_failure)
        scope->last_failure = event->ts;
    else if (schedule->windows != NULL)
        window_push(schedule->windows, &scope->queue, event);
    scope->last_row = event->ts;
    return scope;
}

/* Passes the time before "since" without its moments, which windows allow only with marks. */
static void skip_to(Timeline *timeline, TimestampTz since, const WindowMark *marks)
{
    const Schedule *schedule = &timeline->schedule;

    for (const Event *event; (event = event_take(&timeline->cursor, since - 1)) != NULL;)
        take_row(timeline, event);
    for (int i = 0; i < timeline->log->scopes->count; i++) {
        ScopeState *scope = &timeline->scopes[i];

        if (scope->tick != DT_NOEND)
            scope->tick =
                tick_from(timeline, scope, align_up(scope->last_row, schedule->clock), since);
        if (scope->after_row < since)
            scope->after_row = DT_NOEND;
        if (scope->storm_end < since)
            scope->storm_end = DT_NOEND;
        if (marks != NULL) {
            scope->last_moment = marks[i].last_moment;
            window_keep_last(schedule->windows, &scope->queue, marks[i].waiting_rows);
        }
        reschedule(timeline, scope);
        CHECK_FOR_INTERRUPTS();
    }
}

/* Clears what made the scope due. False if that was a tick with nothing to close. */
static bool judge(Timeline *timeline, ScopeState *scope, Moment *moment)
{
    const Schedule *schedule = &timeline->schedule;
    TimestampTz ts = Min(scope->due, scope->tick);
    TimestampTz closes_at =
        schedule->windows != NULL ? window_closes_at(schedule->windows, &scope->queue) : DT_NOEND;

    *moment =
        (Moment){.ts = ts,
                 .scope = (int)(scope - timeline->scopes),
                 .on_clock = scope->after_row != ts && scope->storm_end != ts && closes_at != ts,
                 .in_storm = elapsed(scope->last_failure, ts) < schedule->gap,
                 .last_failure = scope->last_failure,
                 .previous = scope->last_moment,
                 .window = scope->queue.rows + scope->queue.start,
                 .window_rows = (int)(scope->queue.end - scope->queue.start)};
    if (scope->tick == ts)
        scope->tick = tick_after(timeline, scope, ts);
    if (scope->after_row == ts)
        scope->after_row = DT_NOEND;
    if (scope->storm_end == ts)
        scope->storm_end = DT_NOEND;

    if (schedule->windows != NULL && moment->on_clock &&
        (closes_at != DT_NOEND || elapsed(scope->last_moment, ts) < schedule->clock))
        return false;
    scope->last_moment = ts;
    return true;
}

Timeline *timeline_open(const EventLog *log, const Schedule *schedule, Period period)
{
    Timeline *timeline = palloc(sizeof(Timeline));

    *timeline =
        (Timeline){.log = log,
                   .schedule = *schedule,
                   .short_silence = schedule->clock *
                                    Min(schedule->patience, MAX_DURATION / Max(schedule->clock, 1)),
                   .period = period,
                   .cursor = event_cursor(log->store, DT_NOBEGIN),
                   .scopes = budget_array(ScopeState, log->scopes->count, "scopes"),
                   .heap = pairingheap_allocate(compare_due, NULL),
                   .ticks = tick_queue_create(log->scopes->count)};
    for (int i = 0; i < log->scopes->count; i++) {
        ScopeState *scope = &timeline->scopes[i];
        scope->due = scope->tick = scope->queued_tick = scope->after_row = scope->storm_end =
            DT_NOEND;
        scope->last_row = scope->last_failure = scope->last_moment = DT_NOBEGIN;
    }

    TimestampTz start = time_before(period.since, schedule->clock);
    if (schedule->windows == NULL && start != DT_NOBEGIN && start < END_TIMESTAMP)
        skip_to(timeline, start, NULL);
    return timeline;
}

void timeline_resume(Timeline *timeline, const WindowMark *marks)
{
    skip_to(timeline, timeline->period.since, marks);
}

TimestampTz timeline_mark(const Timeline *timeline, int scope, WindowMark *mark)
{
    const WindowQueue *queue = &timeline->scopes[scope].queue;

    *mark = (WindowMark){timeline->scopes[scope].last_moment, (int)(queue->queued - queue->start)};
    return mark->waiting_rows > 0 ? queue->rows[queue->start].ts : DT_NOEND;
}

static inline ScopeState *first_in_heap(const Timeline *timeline)
{
    return (ScopeState *)timeline->heap->ph_root;
}

static inline TimestampTz next_due(const Timeline *timeline)
{
    const ScopeState *first = first_in_heap(timeline);

    return Min(first != NULL ? first->due : DT_NOEND, timeline->ticks.time);
}

/* Some scope must be due. */
static inline ScopeState *next_scope(const Timeline *timeline)
{
    ScopeState *first = first_in_heap(timeline);
    ScopeState *ticking = &timeline->scopes[timeline->ticks.scope];

    if (first == NULL || first->due > timeline->ticks.time)
        return ticking;
    return first->due < timeline->ticks.time ? first : Min(first, ticking);
}

bool timeline_next(Timeline *timeline, Moment *moment)
{
    const EventLog *log = timeline->log;

    for (;;) {
        const Event *event;

        CHECK_FOR_INTERRUPTS();
        if (timeline->judged != NULL) {
            if (timeline->schedule.windows != NULL)
                window_advance(timeline->schedule.windows, &timeline->judged->queue);
            reschedule(timeline, timeline->judged);
            timeline->judged = NULL;
        }
        while ((event = event_take(&timeline->cursor, next_due(timeline))) != NULL)
            reschedule(timeline, take_row(timeline, event));
        if (next_due(timeline) >= timeline->period.until)
            return false;

        ScopeState *scope = next_scope(timeline);
        if (!judge(timeline, scope, moment)) {
            reschedule(timeline, scope);
            continue;
        }
        timeline->judged = scope;
        if (moment->ts >= timeline->period.since &&
            !under_maintenance(log->maintenance, log->scopes->words[moment->scope], moment->ts))
            return true;
    }
}
