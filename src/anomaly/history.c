#include "postgres.h"

#include <math.h>

#include "anomaly/history.h"
#include "anomaly/medians.h"

/* An hour this many scales from its day's median is left out of the day's mean. */
#define WILD_HOUR 10

/* Above the sum of an hour's scaled readings, however many there are. */
#define MAX_SUM 1e12f

History history_create(int width, float *memory)
{
    Size size = width;

    for (Size i = 2 * size; i < HISTORY_FLOATS * size; i++)
        memory[i] = NAN;
    return (History){.width = width,
                     .sums = memory,
                     .counts = memory + size,
                     .day = memory + 2 * size,
                     .week = memory + 3 * size,
                     .trained = memory + 4 * size,
                     .days = memory + 5 * size,
                     .hours = memory + (5 + HISTORY_DAYS) * size};
}

/* A gap takes its column's stand-in, if there is one. Other gaps don't count. */
static void ring_medians(const float *ring, int count, int width, const float *stand_ins,
                         float *medians, float *restrict work)
{
    memcpy(work, ring, sizeof(float) * count * width);
    for (Size row = 0; stand_ins != NULL && row < (Size)count; row++)
        for (Size i = 0; i < (Size)width; i++) {
            float value = work[row * width + i], stand_in = stand_ins[i];
            work[row * width + i] = isnan(value) ? stand_in : value;
        }
    column_medians(work, count, width, 1, count % 2 == 0 ? MIDDLE_UPPER : MIDDLE_LOWER, medians);
}

static float *slot(float *ring, int slots, int64 number, int width)
{
    return ring + (number % slots + slots) % slots * width;
}

/* Means keep the linear relations among sensors, which medians would not. */
static void close_day(History *history, int64 day, float *work)
{
    float *means = slot(history->days, HISTORY_DAYS, day, history->width);

    ring_medians(history->hours, HOURS_PER_DAY, history->width, NULL, means, work);
    for (Size i = 0; i < (Size)history->width; i++) {
        float sum = 0, count = 0;

        for (Size hour = 0; hour < HOURS_PER_DAY; hour++)
            if (fabsf(history->hours[hour * history->width + i] - means[i]) <= WILD_HOUR)
                sum += history->hours[hour * history->width + i], count++;
        means[i] = sum / count;
    }
}

static void close_hour(History *history, int64 hour, float *work)
{
    float *means = slot(history->hours, HOURS_PER_DAY, hour, history->width);
    float *sums = history->sums, *counts = history->counts;

    for (int i = 0, width = history->width; i < width; i++) {
        means[i] = counts[i] > 0 ? sums[i] / counts[i] : NAN;
        sums[i] = counts[i] = 0;
    }
    if ((hour + 1) % HOURS_PER_DAY == 0)
        close_day(history, (hour + 1) / HOURS_PER_DAY, work);
}

static void advance(History *history, int64 hour, float *work)
{
    bool is_new_day = !history->has_begun;

    for (int64 past = Max(history->hour, hour - HISTORY_REACH); history->has_begun && past < hour;
         past++) {
        close_hour(history, past, work);
        is_new_day |= (past + 1) % HOURS_PER_DAY == 0;
    }
    if (is_new_day)
        ring_medians(history->days, HISTORY_DAYS, history->width, history->trained, history->week,
                     work);
    ring_medians(history->hours, HOURS_PER_DAY, history->width, history->week, history->day, work);
    history->has_begun = true;
    history->hour = hour;
}

void history_add(History *history, int64 hour, const float *scaled, float *work)
{
    if (!history->has_begun || hour != history->hour)
        advance(history, hour, work);

    float *restrict sums = history->sums, *restrict counts = history->counts;
    for (int i = 0, width = history->width; i < width; i++) {
        sums[i] += isnan(scaled[i]) ? 0 : scaled[i];
        counts[i] += isnan(scaled[i]) ? 0 : 1;
    }
}

const float *history_yesterday(const History *history)
{
    int64 day = history->hour / HOURS_PER_DAY - (history->hour % HOURS_PER_DAY < 0);

    return slot(history->days, HISTORY_DAYS, day, history->width);
}

void history_transfer(const Carry *carry, History *history)
{
    Size width = history->width;

    history->has_begun = true;
    codec_int64(carry->codec, &history->hour, PG_INT32_MIN, PG_UINT32_MAX);
    carry_floats(carry, history->sums, width, -MAX_SUM, MAX_SUM);
    carry_floats(carry, history->counts, width, 0, MAX_SUM);
    carry_readings(carry, history->day, width, MAX_SUM);
    carry_readings(carry, history->week, width, MAX_SUM);
    carry_readings(carry, history->days, HISTORY_DAYS * width, MAX_SUM);
    carry_readings(carry, history->hours, HOURS_PER_DAY * width, MAX_SUM);
}
