#include "postgres.h"

#include "base/arguments.h"
#include "base/memory.h"
#include "events/window.h"

const char *const WINDOW_NAMES[] = {"overlapping", "disjoint", "fixed", NULL};

/* Equal timestamps are always near, whatever t_max is. */
static bool is_near(const WindowRule *rule, TimestampTz earlier, TimestampTz later)
{
    return elapsed(earlier, later) < Max(rule->t_max, 1);
}

static bool absorbs(const WindowRule *rule, const WindowFill *fill, TimestampTz ts)
{
    return rule->kind != WINDOW_FIXED && is_near(rule, fill->filled_at, ts);
}

bool window_take(const WindowRule *rule, WindowFill *fill, TimestampTz ts, uint32 count)
{
    if (fill->events >= rule->n_event)
        return absorbs(rule, fill, ts);
    fill->filled_at = ts;
    fill->events += count;
    return true;
}

/* Both edges only move forward, so overlapping windows cost no more than disjoint ones. */
static void take_queued(const WindowRule *rule, WindowQueue *queue)
{
    const Event *rows = queue->rows;

    for (; queue->filled < queue->queued && queue->fill.events < rule->n_event; queue->filled++)
        window_take(rule, &queue->fill, rows[queue->filled].ts, rows[queue->filled].count);
    queue->end = Max(queue->end, queue->filled);
    while (queue->end < queue->queued && absorbs(rule, &queue->fill, rows[queue->end].ts))
        queue->end++;
}

void window_push(const WindowRule *rule, WindowQueue *queue, const Event *event)
{
    if (queue->queued == queue->capacity && queue->start > queue->capacity / 2) {
        queue->queued -= queue->start;
        queue->filled -= queue->start;
        queue->end -= queue->start;
        memmove(queue->rows, queue->rows + queue->start, queue->queued * sizeof(Event));
        queue->start = 0;
    }
    budget_reserve(queue->rows, queue->capacity, queue->queued + 1, "windows");
    queue->rows[queue->queued++] = *event;
    take_queued(rule, queue);
}

TimestampTz window_closes_at(const WindowRule *rule, const WindowQueue *queue)
{
    if (queue->fill.events < rule->n_event)
        return DT_NOEND;
    return time_after(queue->fill.filled_at, rule->kind == WINDOW_FIXED ? 0 : rule->t_max);
}

static int64 next_start(const WindowRule *rule, const WindowQueue *queue)
{
    int64 start = queue->start + 1;

    if (rule->kind == WINDOW_DISJOINT || queue->fill.events < rule->n_event)
        return queue->end;
    while (rule->kind == WINDOW_OVERLAPPING && start < queue->end &&
           is_near(rule, queue->rows[queue->start].ts, queue->rows[start].ts))
        start++;
    return start;
}

void window_advance(const WindowRule *rule, WindowQueue *queue)
{
    int64 start = next_start(rule, queue);

    for (int64 row = queue->start; row < Min(start, queue->filled); row++)
        queue->fill.events -= queue->rows[row].count;
    queue->start = start;
    queue->filled = Max(queue->filled, start);
    take_queued(rule, queue);
}

void window_keep_last(const WindowRule *rule, WindowQueue *queue, int64 rows)
{
    queue->start = queue->filled = queue->end = Max(queue->queued - rows, 0);
    queue->fill = (WindowFill){0};
    take_queued(rule, queue);
}
