#include "postgres.h"

#include <math.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/plannodes.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "base/cuts.h"
#include "base/history.h"
#include "base/job.h"

/* A slice needs this many rows for each unit of parallel_setup_cost: 50,000 by default. */
#define ROWS_FOR_SETUP_COST 50

/* A cut may miss by this share of the period's rows. */
#define TOLERANCE 0.01

/* Cuts are looked for between 1970 and 2100. */
#define SEARCHED ((Period){UNIX_EPOCH, 100 * 365 * USECS_PER_DAY})

/* Not a temporary or foreign table, an archive, or a view with a function that forbids it. */
static bool workers_can_read(Oid relation)
{
    return !OidIsValid(relation) ||
           (pg_class_aclcheck(relation, GetUserId(), ACL_SELECT) == ACLCHECK_OK &&
            !OidIsValid(history_of(relation).archive) &&
            source_plan(source_open_live(relation), &(SourceScan){.select_list = "*"})
                ->parallel_safe);
}

static double expected_rows(const Source *source, Period period)
{
    MemoryContext scratch = scratch_context(), caller = MemoryContextSwitchTo(scratch);
    SourceScan scan = {
        .select_list = "", .time = source_time(source), .period = period, .timed_only = true};
    double rows = source_plan(source, &scan)->plan_rows;

    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    return rows;
}

/* The time with about this many of the period's rows before it. DT_NOEND if statistics show none.
 */
static TimestampTz cut_after(const Source *source, Period period, double rows, double slack)
{
    for (Period range = period_overlap(period, SEARCHED); period_length(range) > USECS_PER_SEC;) {
        TimestampTz middle = period_part(range, 1, 2).since;
        double before = expected_rows(source, (Period){period.since, middle});

        if (fabs(before - rows) <= slack)
            return middle;
        *(before < rows ? &range.since : &range.until) = middle;
    }
    return DT_NOEND;
}

static Cuts uncut(Period period)
{
    return (Cuts){1, {period.since, period.until}};
}

static Cuts cut_by_statistics(const CutRule *rule, double fewest_rows)
{
    const Source *source = source_open_live(rule->relations[0]);
    Period period = rule->period;
    double rows = expected_rows(source, period), shares = 0, before = 0;
    int slices =
        (int)Min(rows / fewest_rows, Min(rule->most_slices, 1 + max_parallel_workers_per_gather));
    Cuts cuts = {1, {period.since}};

    /* Each slice would spend its time on the same history. */
    if (slices < 2 || (period.since != DT_NOBEGIN &&
                       expected_rows(source, (Period){time_before(period.since, rule->history),
                                                      period.since}) > rows))
        return uncut(period);
    for (int i = 0; i < slices; i++)
        shares += pow(rule->taper, i);
    for (int i = 0; i < slices - 1; i++) {
        before += rows * pow(rule->taper, i) / shares;

        TimestampTz cut = cut_after(source, period, before, TOLERANCE * rows);
        if (cut > cuts.times[cuts.slices - 1] && cut < period.until)
            cuts.times[cuts.slices++] = cut;
    }
    cuts.times[cuts.slices] = period.until;
    return cuts;
}

Cuts cuts_choose(const CutRule *rule)
{
    double fewest_rows = Max(ROWS_FOR_SETUP_COST * parallel_setup_cost, 1);
    bool may_cut = true;

    if (rule->most_slices < 2 || max_parallel_workers_per_gather == 0 || IsInParallelMode())
        return uncut(rule->period);

    /* A plan with workers of its own does not say whether a worker could run it. */
    int level = NewGUCNestLevel();
    set_config_option("parallel_setup_cost", "1e30", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
                      true, 0, false);
    for (int i = 0; i < MAX_CUT_RELATIONS; i++)
        may_cut = may_cut && workers_can_read(rule->relations[i]);

    Cuts cuts = may_cut ? cut_by_statistics(rule, fewest_rows) : uncut(rule->period);
    AtEOXact_GUC(true, level);
    return cuts;
}
