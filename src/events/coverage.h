/* The time that a log really covers. */
#ifndef RASFP_EVENTS_COVERAGE_H
#define RASFP_EVENTS_COVERAGE_H

#include "events/event_log.h"

/*
 * Strays are a few rows at either end of a relation, beyond a chasm: one dated 1970, say. No
 * shorter silence is a chasm.
 */
#define LONG_SILENCE (7 * USECS_PER_DAY)

static inline int64 most_strays(int64 rows)
{
    return 2 + rows / 200;
}

/* Whether the silence between two rows is no part of a relation whose body has this length. */
bool is_chasm(TimestampTz from, TimestampTz to, double length);

/*
 * From the first row within a period to just after the last; empty if there is none. It leaves out
 * strays, and the rows of a failures relation that outlasts the events.
 */
Period log_body(const EventLog *log, Period within);

/*
 * The body of all that was read, with a notice if rows lie outside it. It runs on to the end of the
 * source's period only if later rows exist, since silence after the last row of all means nothing.
 */
Period log_coverage(const EventSource *source, const EventLog *log);

#endif
