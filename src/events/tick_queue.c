#include "postgres.h"

#include "port/pg_bitutils.h"

#include "base/memory.h"
#include "events/tick_queue.h"

#define WHAT "scopes"

typedef struct TickGroup {
    TimestampTz time;
    uint64 *bits;
    int count;
    int first_word; /* no bit is set before it */
} TickGroup;

TickQueue tick_queue_create(int scopes)
{
    return (TickQueue){.time = DT_NOEND, .words = (scopes + 63) / 64};
}

/* Just past the groups whose time is this one or later. */
static int groups_from(const TickQueue *queue, TimestampTz time)
{
    int at = queue->count;

    while (at > 0 && queue->groups[at - 1].time < time)
        at--;
    return at;
}

static void insert_group(TickQueue *queue, int at, TimestampTz time)
{
    if (queue->count == queue->allocated) {
        budget_reserve(queue->groups, queue->capacity, queue->count + 1, WHAT);
        queue->groups[queue->allocated++].bits = budget_array(uint64, queue->words, WHAT);
    }

    uint64 *bits = queue->groups[queue->count].bits;
    for (int i = queue->count++; i > at; i--)
        queue->groups[i] = queue->groups[i - 1];
    queue->groups[at] = (TickGroup){time, bits, 0, queue->words};
}

static void add(TickQueue *queue, int scope, TimestampTz time)
{
    int at = groups_from(queue, time);

    if (at == 0 || queue->groups[at - 1].time != time)
        insert_group(queue, at++, time);

    TickGroup *group = &queue->groups[at - 1];
    group->bits[scope / 64] |= UINT64CONST(1) << scope % 64;
    group->first_word = Min(group->first_word, scope / 64);
    group->count++;
}

static void drop(TickQueue *queue, int scope, TimestampTz time)
{
    int at = groups_from(queue, time) - 1;
    TickGroup *group = &queue->groups[at];
    uint64 *bits = group->bits;

    bits[scope / 64] &= ~(UINT64CONST(1) << scope % 64);
    if (--group->count > 0)
        return;
    for (queue->count--; at < queue->count; at++)
        queue->groups[at] = queue->groups[at + 1];
    queue->groups[at].bits = bits;
}

void tick_queue_move(TickQueue *queue, int scope, TimestampTz from, TimestampTz to)
{
    if (from != DT_NOEND)
        drop(queue, scope, from);
    if (to != DT_NOEND)
        add(queue, scope, to);
    queue->time = DT_NOEND;
    if (queue->count == 0)
        return;

    TickGroup *first = &queue->groups[queue->count - 1];
    while (first->bits[first->first_word] == 0)
        first->first_word++;
    queue->time = first->time;
    queue->scope = 64 * first->first_word + pg_rightmost_one_pos64(first->bits[first->first_word]);
}
