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

bool window_take(const WindowRule *rule, WindowFill *fill, TimestampTz ts, uint32 count)
{
    if (fill->events < rule->n_event)
        fill->filled_at = ts;
    else if (rule->kind == WINDOW_FIXED || !is_near(rule, fill->filled_at, ts))
        return false;
    fill->events += count;
    return true;
}

static void take_queued(const WindowRule *rule, WindowQueue *queue)
{
    while (queue->end < queue->queued && window_take(rule, &queue->fill, queue->rows[queue->end].ts,
                                                     queue->rows[queue->end].count))
        queue->end++;
}

void window_push(const WindowRule *rule, WindowQueue *queue, const Event *event)
{
    if (queue->queued == queue->capacity && queue->start > queue->capacity / 2) {
        queue->queued -= queue->start;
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

void window_advance(const WindowRule *rule, WindowQueue *queue)
{
    if (rule->kind == WINDOW_DISJOINT || queue->fill.events < rule->n_event) {
        queue->start = queue->end;
    } else {
        TimestampTz began = queue->rows[queue->start++].ts;
        while (rule->kind == WINDOW_OVERLAPPING && queue->start < queue->end &&
               is_near(rule, began, queue->rows[queue->start].ts))
            queue->start++;
    }
    queue->end = queue->start;
    queue->fill = (WindowFill){0};
    take_queued(rule, queue);
}
