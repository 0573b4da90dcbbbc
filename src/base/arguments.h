/* Checked arguments. Times and durations are microseconds, as in a TimestampTz. */
#ifndef RASFP_BASE_ARGUMENTS_H
#define RASFP_BASE_ARGUMENTS_H

#include "datatype/timestamp.h"
#include "fmgr.h"

#define UNIX_EPOCH ((UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY)
#define MAX_DURATION (3660 * USECS_PER_DAY)

/* since <= ts < until. DT_NOBEGIN and DT_NOEND mean no bound. */
typedef struct Period {
    TimestampTz since;
    TimestampTz until;
} Period;

#define ALL_TIME ((Period){DT_NOBEGIN, DT_NOEND})

/* Empty, with since = until, if they have no time in common. */
static inline Period period_overlap(Period a, Period b)
{
    Period overlap = {Max(a.since, b.since), Min(a.until, b.until)};

    return overlap.since < overlap.until ? overlap : (Period){0};
}

/* The shortest period that holds both. An empty one adds nothing. */
static inline Period period_hull(Period a, Period b)
{
    if (a.since == a.until || b.since == b.until)
        return a.since == a.until ? b : a;
    return (Period){Min(a.since, b.since), Max(a.until, b.until)};
}

/* Of a finite period. */
static inline double period_length(Period period)
{
    return (double)period.until - (double)period.since;
}

/* How far through a finite period a time lies. */
static inline double period_fraction(Period period, TimestampTz ts)
{
    return period_length((Period){period.since, ts}) / period_length(period);
}

/* One of a number of equal parts of a finite period, from 0. */
Period period_part(Period period, int part, int parts);

/* Refuses NULL by the argument's name. */
Datum required_argument(FunctionCallInfo fcinfo, int argument, const char *name);
char *text_argument(FunctionCallInfo fcinfo, int argument, const char *name);
int64 duration_argument(FunctionCallInfo fcinfo, int argument, const char *name, int64 min);

/* InvalidOid for NULL. */
Oid relation_argument(FunctionCallInfo fcinfo, int argument);

/* Reads "since", and "until" after it. */
Period period_arguments(FunctionCallInfo fcinfo, int since_argument);

/* A day is 24 hours and a month 30 days. Refuses what lies outside min to MAX_DURATION. */
int64 duration_of(const Interval *interval, const char *name, int64 min);
Datum duration_datum(int64 duration);
char *duration_text(int64 duration);

/* The position of a word among choices that end with NULL, in any letter case. */
int choice_of(const char *word, const char *const *choices, const char *name);

/* The last multiple of a step, counted from 1970-01-01 UTC, up to a finite time; for 0, that time.
 */
static inline TimestampTz bucket_start(TimestampTz time, int64 step)
{
    if (step == 0)
        return time;

    int64 past = (time % step - UNIX_EPOCH % step) % step;
    return time - (past < 0 ? past + step : past);
}

/* DT_NOEND past the last valid timestamp. */
static inline TimestampTz time_after(TimestampTz ts, int64 duration)
{
    return ts < END_TIMESTAMP - duration ? ts + duration : DT_NOEND;
}

/* DT_NOBEGIN before the first. */
static inline TimestampTz time_before(TimestampTz ts, int64 duration)
{
    return ts > MIN_TIMESTAMP + duration ? ts - duration : DT_NOBEGIN;
}

/* To - from, for any two times in order, capped at MAX_DURATION. */
static inline int64 elapsed(TimestampTz from, TimestampTz to)
{
    return (int64)Min((uint64)to - (uint64)from, (uint64)MAX_DURATION);
}

#endif
