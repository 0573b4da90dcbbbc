/* rasfp.precursors and rasfp.whats_new. */
#include "postgres.h"

#include <math.h>

#include "utils/timestamp.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/rows.h"
#include "events/coverage.h"
#include "events/events_sql.h"
#include "events/novelty.h"
#include "events/precursors.h"

#define DEFAULT_RECENT (7 * USECS_PER_DAY)
/* Keeping to working days, as the failures may, gives any kind a lift of 14 / 10. */
#define MIN_LIFT 2

PG_FUNCTION_INFO_V1(rasfp_precursors);
Datum rasfp_precursors(PG_FUNCTION_ARGS)
{
    enum {
        EVENTS,
        HORIZON,
        MIN_LEAD,
        GAP,
        PER,
        SINCE,
        UNTIL,
        FAILURE_KIND,
        ALL_KINDS = FAILURE_KIND + 3
    };
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    EventSource source = event_source_arguments(fcinfo, EVENTS, PER);
    PrecursorSearch search = {.horizon = duration_argument(fcinfo, HORIZON, "horizon", 1),
                              .min_lead = duration_argument(fcinfo, MIN_LEAD, "min_lead", 0)};
    int64 gap = duration_argument(fcinfo, GAP, "gap", 1);
    Period asked = period_arguments(fcinfo, SINCE);
    bool all_kinds = DatumGetBool(required_argument(fcinfo, ALL_KINDS, "all_kinds"));

    require_lead_within(search.min_lead, search.horizon);
    failure_arguments(fcinfo, FAILURE_KIND, &source);
    source.period.until = asked.until;
    EventLog *log = event_log_read(&source);
    Incidents incidents = incidents_find(log, gap);
    MinedKinds kinds = mined_kinds(log, mine_log(log, DT_NOEND));
    Precursor *precursors;

    search.log = log;
    search.incidents = &incidents;
    search.kinds = &kinds;
    Period covered = log_coverage(&source, log);
    search.period = period_overlap(asked, covered);
    int count = find_precursors(&search, &precursors);
    int in_period = incidents_before(&incidents, search.period.until) -
                    incidents_before(&incidents, search.period.since);
    if (in_period == 0)
        ereport(NOTICE, errmsg("relation %s has no incident in the period", log->name));
    for (const Precursor *found = precursors; found < precursors + count; found++) {
        if (!all_kinds && (found->p_value >= SIGNIFICANCE || found->lift < MIN_LIFT))
            continue;
        put_span(rows, kinds.names->words[found->kind]);
        put_int(rows, found->support);
        put_double(rows, (double)found->support / in_period);
        put_double(rows, found->lift);
        put_duration(rows, found->median_lead);
        put_double(rows, (double)found->same_part / found->support);
        put_double(rows, found->p_value);
    }
    event_log_close(log);
    job_end(job);
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(rasfp_whats_new);
Datum rasfp_whats_new(PG_FUNCTION_ARGS)
{
    enum {
        EVENTS,
        SINCE,
        UNTIL,
        BASELINE,
        MAINTENANCE
    };
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    Period recent = period_arguments(fcinfo, SINCE);
    int64 baseline = duration_argument(fcinfo, BASELINE, "baseline", USECS_PER_SEC);
    EventSource source = {.events = DatumGetObjectId(required_argument(fcinfo, EVENTS, "events")),
                          .maintenance = relation_argument(fcinfo, MAINTENANCE),
                          .period = {DT_NOBEGIN, recent.until},
                          .failures_unused = true,
                          .ignored_columns = 1 << EVENT_FAILURE};
    EventLog *log = event_log_read(&source);

    Period covered = log_coverage(&source, log);
    recent.until = covered.until;
    if (recent.since == DT_NOBEGIN)
        recent.since = recent.until - DEFAULT_RECENT;
    if (log->rows == 0 || recent.since <= covered.since)
        refuse(ERRCODE_NO_DATA_FOUND,
               errmsg("relation %s has no rows before the period, to compare it with", log->name),
               errhint("Pass a later since. By default the period is the last 7 days of the log."));

    Period usual = {Max(covered.since, recent.since - baseline), recent.since};
    MinedKinds kinds = mined_kinds(log, mine_log(log, DT_NOEND));
    Novelty *novelties = NULL;
    int count =
        recent.since < recent.until ? find_novelties(log, &kinds, usual, recent, &novelties) : 0;
    for (int i = 0; i < count; i++) {
        const Novelty *found = &novelties[i];
        put_span(rows, kinds.names->words[found->kind]);
        put_bool(rows, found->is_new);
        put_bigint(rows, found->events);
        put_double(rows, found->expected);
        put_double(rows, found->expected > 0 ? (double)found->events / found->expected : NAN);
        put_int(rows, found->places);
        put_time(rows, found->first.ts);
        put_span(rows, log->locations->words[found->first.location]);
        put_double(rows, found->p_value);
    }
    event_log_close(log);
    job_end(job);
    return (Datum)0;
}
