/*
 * Scopes that wait for a tick, in order of time and then of their numbers. Ticks are aligned, so
 * they fall on few distinct times, and each time has a bit for each scope.
 */
#ifndef RASFP_EVENTS_TICK_QUEUE_H
#define RASFP_EVENTS_TICK_QUEUE_H

#include "datatype/timestamp.h"

typedef struct TickQueue {
    TimestampTz time; /* of the first to come, or DT_NOEND */
    int scope;
    int words;
    struct TickGroup *groups; /* the latest first, then spare ones */
    int count;
    int allocated;
    int64 capacity;
} TickQueue;

TickQueue tick_queue_create(int scopes);

/* DT_NOEND stands for a scope that is not in the queue. */
void tick_queue_move(TickQueue *queue, int scope, TimestampTz from, TimestampTz to);

#endif
