/*
 * One place's medians over the last day and the last week, of scaled readings. They rest on whole
 * hours and days, so they forget all that is older, and don't depend on where reading began.
 */
#ifndef RASFP_ANOMALY_HISTORY_H
#define RASFP_ANOMALY_HISTORY_H

#include "telemetry/carry.h"

#define HISTORY_DAYS 7

/* The hours that the medians can reach back. */
#define HISTORY_REACH ((HISTORY_DAYS + 2) * HOURS_PER_DAY)

typedef struct History {
    int width;
    bool has_begun;
    int64 hour;

    /* A value a sensor, or NaN. */
    float *day, *week;
    float *trained; /* stands in for the days that have no readings; the caller fills it */

    float *sums, *counts; /* of the current hour */
    float *hours;         /* the means of the last 24 */
    float *days;          /* the means of the last 7 */
} History;

#define HISTORY_FLOATS (5 + HOURS_PER_DAY + HISTORY_DAYS) /* a sensor */

History history_create(int width, float *memory);

/* Brings "day" and "week" up to the start of this hour, then counts the readings into it.
 * "work" is a matrix (medians.h) with a row for each hour of a day. */
void history_add(History *history, int64 hour, const float *scaled, float *work);

/* The means of the last whole day. */
const float *history_yesterday(const History *history);

void history_transfer(const Carry *carry, History *history);

#endif
