#include "postgres.h"

#include <math.h>

#include "access/sysattr.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "utils/snapmgr.h"

#include "retention/planning_sql.h"
#include "retention/pruning_sql.h"

#define OPERATIONS_A_CELL 1
#define CHUNKS_TO_SAMPLE 4096

/* A chunk that passes a condition on the place holds some tens of places. */
#define LEAST_SELECTIVITY 0.02

/* In rows. */
typedef struct Work {
    double unpacked, in_time, chunk_rows;
} Work;

/* The positions of the columns that the query uses. */
static List *wanted_columns(const RelOptInfo *relation)
{
    Bitmapset *used = NULL;
    List *positions = NIL;

    pull_varattnos((Node *)relation->reltarget->exprs, relation->relid, &used);
    pull_varattnos((Node *)extract_actual_clauses(relation->baserestrictinfo, false),
                   relation->relid, &used);
    pull_varattnos((Node *)extract_actual_clauses(relation->joininfo, false), relation->relid,
                   &used);
    for (int number = 1; number <= relation->max_attr; number++)
        if (bms_is_member(number - FirstLowInvalidHeapAttributeNumber, used) ||
            bms_is_member(0 - FirstLowInvalidHeapAttributeNumber, used))
            positions = lappend_int(positions, number - 1);
    return positions;
}

static double share_within(Range chunk, Range times)
{
    double overlap = (double)Min(chunk.last, times.last) - (double)Max(chunk.first, times.first);

    return Max(overlap + 1, 0) / Max((double)chunk.last - (double)chunk.first + 1, 1);
}

static Work estimate_work(Oid archive, const Condition *condition)
{
    Range times = condition_times(condition);
    Snapshot snapshot =
        RegisterSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() : GetTransactionSnapshot());
    ArchiveScan *scan = archive_scan_begin(archive, snapshot, times);
    Work work = {0};
    ChunkEntry entry;
    int seen = 0;

    for (; seen < CHUNKS_TO_SAMPLE && archive_scan_next(scan, &entry); seen++) {
        work.chunk_rows = Max(work.chunk_rows, entry.rows);
        if (condition_allows(condition, &entry)) {
            work.unpacked += entry.rows;
            work.in_time += entry.rows * share_within(entry.time, times);
        }
    }
    /* The rest is unknown: take the geometric mean of none more and of all. */
    if (seen == CHUNKS_TO_SAMPLE) {
        double scale = sqrt(Max(archive_chunk_count(scan) / seen, 1));
        work.unpacked *= scale;
        work.in_time *= scale;
    }
    archive_scan_end(scan);
    UnregisterSnapshot(snapshot);
    return work;
}

/* The archive's own rows are better than statistics, for the conditions that they can answer. */
void archive_estimate_size(PlannerInfo *root, RelOptInfo *relation, Oid archived)
{
    const Layout *layout = layout_open(archived);
    List *quals = NIL, *others = NIL;
    ListCell *cell;

    foreach (cell, extract_actual_clauses(relation->baserestrictinfo, false)) {
        quals = lappend(quals, estimate_expression_value(root, lfirst(cell)));
        if (!condition_is_on_time(condition_compile(list_make1(llast(quals)), layout, NULL)))
            others = lappend(others, lfirst(cell));
    }

    Condition *condition = condition_compile(quals, layout, NULL);
    ExprContext *context = CreateStandaloneExprContext();
    Work *work = relation->fdw_private = palloc(sizeof(Work));

    condition_bind(condition, context);
    *work = estimate_work(layout->archive, condition);
    FreeExprContext(context, true);
    relation->tuples = work->unpacked;
    relation->rows =
        clamp_row_est(work->in_time * Max(clauselist_selectivity(root, others, 0, JOIN_INNER, NULL),
                                          LEAST_SELECTIVITY));
}

void archive_add_paths(PlannerInfo *root, RelOptInfo *relation, Oid archived)
{
    const Work *work = relation->fdw_private;
    Cost a_row = list_length(wanted_columns(relation)) * OPERATIONS_A_CELL * cpu_operator_cost;
    Cost startup = Min(work->chunk_rows, work->unpacked) * a_row;
    Cost cost = work->unpacked * a_row +
                work->in_time * (cpu_tuple_cost + relation->baserestrictcost.per_tuple);

    add_path(relation,
             (Path *)create_foreignscan_path(root, relation, NULL, relation->rows,
#if PG_VERSION_NUM >= 180000
                                             0,
#endif
                                             startup, cost, NIL, relation->lateral_relids, NULL,
#if PG_VERSION_NUM >= 170000
                                             NIL,
#endif
                                             NIL));
}

ForeignScan *archive_make_plan(PlannerInfo *root, RelOptInfo *relation, Oid archived,
                               ForeignPath *path, List *targets, List *clauses, Plan *outer)
{
    List *private = list_make2(wanted_columns(relation), list_make1_oid(relation->userid));

    return make_foreignscan(targets, extract_actual_clauses(clauses, false), relation->relid, NIL,
                            private, NIL, NIL, outer);
}
