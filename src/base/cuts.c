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

/* Scoring a row takes about as long as scanning ten, in the planner's units. */
#define SCORING_COST (30 * cpu_tuple_cost)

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

typedef struct Estimate {
    double rows;
    Cost cost;
} Estimate;

static Estimate estimate(const Source *source, Period period)
{
    MemoryContext scratch = scratch_context(), caller = MemoryContextSwitchTo(scratch);
    SourceScan scan = {
        .select_list = "", .time = source_time(source), .period = period, .timed_only = true};
    const Plan *plan = source_plan(source, &scan);
    Estimate expected = {plan->plan_rows, plan->total_cost};

    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    return expected;
}

/* The time with about this many of the period's rows before it. DT_NOEND if statistics show none.
 */
static TimestampTz cut_after(const Source *source, Period period, double rows, double slack)
{
    for (Period range = period_overlap(period, SEARCHED); period_length(range) > USECS_PER_SEC;) {
        TimestampTz middle = period_part(range, 1, 2).since;
        double before = estimate(source, (Period){period.since, middle}).rows;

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

/* Each slice pays for the history, and without an index for a scan of the whole table. */
static bool is_mostly_repeated(const Source *source, const CutRule *rule, double rows)
{
    TimestampTz since = rule->period.since;
    Estimate history = estimate(source, (Period){time_before(since, rule->history), since});
    Estimate scanned =
        rule->scans_all_earlier ? estimate(source, (Period){DT_NOBEGIN, since}) : history;

    return (since != DT_NOBEGIN && history.rows > rows) || scanned.cost > SCORING_COST * rows;
}

static Cuts cut_by_statistics(const CutRule *rule, double fewest_rows)
{
    const Source *source = source_open_live(rule->relations[0]);
    Period period = rule->period;
    double rows = estimate(source, period).rows, shares = 0, before = 0;
    int slices =
        (int)Min(rows / fewest_rows, Min(rule->most_slices, 1 + max_parallel_workers_per_gather));
    Cuts cuts = {1, {period.since}};

    if (slices < 2 || is_mostly_repeated(source, rule, rows))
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
