#include "postgres.h"

#include "utils/timestamp.h"

#include "base/relation.h"
#include "events/coverage.h"

#define MIN_ROWS_WITH_STRAYS 20
#define MAX_STRAYS 1000

bool is_chasm(TimestampTz from, TimestampTz to, double length)
{
    return period_length((Period){from, to}) > Max(length / 4, (double)LONG_SILENCE);
}

Period log_body(const EventLog *log, Period within)
{
    const EventStore *store = log->store;
    Period span = period_overlap(within, log->span);
    Period watched = period_overlap(within, log->watched);
    int64 first = events_before(store, span.since);
    int64 last = events_before(store, span.until) - 1;

    if (first > last)
        return watched;

    int64 count = last - first + 1;
    int64 strays = count < MIN_ROWS_WITH_STRAYS ? 0 : Min(most_strays(count), MAX_STRAYS);
    Period body = {event_time(store, first + strays), event_time(store, last - strays)};
    double length = period_length(body);
    TimestampTz next;

    for (int64 i = first + strays - 1;
         i >= first && !is_chasm(next = event_time(store, i), body.since, length); i--)
        body.since = next;
    for (int64 i = last - strays + 1;
         i <= last && !is_chasm(body.until, next = event_time(store, i), length); i++)
        body.until = next;
    return period_hull((Period){body.since, body.until + 1}, watched);
}

Period log_coverage(const EventSource *source, const EventLog *log)
{
    Period body = log_body(log, ALL_TIME);
    TimestampTz until = source->period.until;
    int64 outside = events_before(log->store, body.since) + events_before(log->store, DT_NOEND) -
                    events_before(log->store, body.until);

    if (body.since == body.until)
        return body;
    if (outside > 0)
        ereport(
            NOTICE,
            errmsg("relation %s covers %s to %s; the %lld %s outside that time can only be history",
                   log->name, pstrdup(timestamptz_to_str(body.since)),
                   pstrdup(timestamptz_to_str(body.until - 1)), (long long)outside,
                   outside == 1 ? "row" : "rows"),
            errhidecontext(true));
    if (until != DT_NOEND && !is_chasm(body.until, until, period_length(body)) &&
        source_reaches(log->events, until))
        body.until = until;
    return body;
}
