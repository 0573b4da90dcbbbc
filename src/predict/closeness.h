/*
 * How closely an event follows earlier ones, in place and in time. Counts alone can't tell a burst
 * on one board from the same events spread over the machine, or over an hour.
 */
#ifndef RASFP_PREDICT_CLOSENESS_H
#define RASFP_PREDICT_CLOSENESS_H

#include "events/event_log.h"

enum {
    SAME_KIND_ON_BOARD,
    ANY_KIND_ON_BOARD,
    SAME_KIND_IN_SCOPE,
    CLOSENESS_MEASURES,
};

typedef struct Measures {
    uint16 of[CLOSENESS_MEASURES];
} Measures;

typedef struct Closeness Closeness;

/* Events will be told apart by a series from 1 to series - 1. */
Closeness *closeness_open(const EventLog *log, int series, int64 horizon);

/*
 * Takes every event, in order. Each measure is 0 if no such event came within half the horizon,
 * and otherwise how many times the gap fits into the horizon, up to a cap.
 */
Measures closeness_measure(Closeness *closeness, const Event *event, int series);

/* Starts to fetch what two coming events will need; the series is that of the first. */
void closeness_prefetch(const Closeness *closeness, const Event *soon, int series,
                        const Event *later);

#endif
