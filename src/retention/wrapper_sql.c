/* The foreign data wrapper through which queries read an archive. */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "commands/explain.h"
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif
#include "executor/executor.h"
#include "foreign/fdwapi.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "base/job.h"
#include "retention/pruning_sql.h"
#include "retention/unpack_sql.h"

#define OPERATIONS_A_CELL 2

/* The items of a plan's private list. */
enum {
    PLAN_COLUMNS,
    PLAN_ROLE, /* the owner of a view that reads the table, or InvalidOid */
};

typedef struct HistoryScan {
    const Layout *layout;
    List *columns;
    Condition *condition;
    Range times;
    ArchiveScan *chunks; /* NULL before the first row */
    bool is_finished;
    Unpacked unpacked;
    int next;
    int64 chunks_read;
    MemoryContext scan_context, chunk_context;
} HistoryScan;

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

static void estimate_size(PlannerInfo *root, RelOptInfo *relation, Oid archived)
{
    relation->tuples = archive_estimate_rows(layout_open(archived)->archive);
    relation->rows =
        clamp_row_est(relation->tuples * clauselist_selectivity(root, relation->baserestrictinfo, 0,
                                                                JOIN_INNER, NULL));
}

static void add_paths(PlannerInfo *root, RelOptInfo *relation, Oid archived)
{
    /* Conditions mostly skip chunks, so the work follows the rows that pass. */
    Cost cost = relation->rows *
                (cpu_tuple_cost + relation->baserestrictcost.per_tuple +
                 list_length(wanted_columns(relation)) * OPERATIONS_A_CELL * cpu_operator_cost);

    add_path(relation, (Path *)create_foreignscan_path(root, relation, NULL, relation->rows,
#if PG_VERSION_NUM >= 180000
                                                       0,
#endif
                                                       0, cost, NIL, relation->lateral_relids, NULL,
#if PG_VERSION_NUM >= 170000
                                                       NIL,
#endif
                                                       NIL));
}

static ForeignScan *make_plan(PlannerInfo *root, RelOptInfo *relation, Oid archived,
                              ForeignPath *path, List *targets, List *clauses, Plan *outer)
{
    List *private = list_make2(wanted_columns(relation), list_make1_oid(relation->userid));

    return make_foreignscan(targets, extract_actual_clauses(clauses, false), relation->relid, NIL,
                            private, NIL, NIL, outer);
}

static void begin_scan(ForeignScanState *node, int flags)
{
    const ForeignScan *plan = (ForeignScan *)node->ss.ps.plan;
    Oid role = linitial_oid(list_nth(plan->fdw_private, PLAN_ROLE));
    HistoryScan *scan = node->fdw_state = palloc0(sizeof(HistoryScan));

    scan->layout = layout_open(RelationGetRelid(node->ss.ss_currentRelation));
    archive_check_reader(scan->layout->archive, OidIsValid(role) ? role : GetUserId());
    scan->columns = list_nth(plan->fdw_private, PLAN_COLUMNS);
    scan->condition = condition_compile(plan->scan.plan.qual, scan->layout, &node->ss.ps);
    scan->scan_context = scratch_context();
    scan->chunk_context = scratch_context();
}

/* A workflow may scan its relation several times, and says this once. */
static void report_inexact(Oid archive)
{
    static Oid reported;
    static TimestampTz statement;

    if (!job_is_running() ||
        (reported == archive && statement == GetCurrentStatementStartTimestamp()))
        return;
    reported = archive;
    statement = GetCurrentStatementStartTimestamp();
    ereport(NOTICE,
            errmsg("some rows read from %s are inexact: retention rounded or dropped readings",
                   qualified_name(archive)),
            errhidecontext(true));
}

static bool read_chunk(ForeignScanState *node, HistoryScan *scan)
{
    ChunkEntry entry;

    MemoryContextSwitchTo(scan->scan_context);
    if (scan->chunks == NULL) {
        condition_bind(scan->condition, node->ss.ps.ps_ExprContext);
        scan->times = condition_times(scan->condition);
        scan->chunks =
            archive_scan_begin(scan->layout->archive, node->ss.ps.state->es_snapshot, scan->times);
    }
    do {
        if (scan->is_finished || (scan->is_finished = !archive_scan_next(scan->chunks, &entry)))
            return false;
    } while (!condition_allows(scan->condition, &entry));

    MemoryContextReset(scan->chunk_context);
    MemoryContextSwitchTo(scan->chunk_context);
    scan->unpacked = unpack_chunk(scan->layout, &entry, scan->columns, scan->times);
    scan->next = 0;
    scan->chunks_read++;
    if (!entry.exact && scan->unpacked.row_count > 0)
        report_inexact(scan->layout->archive);
    return true;
}

static TupleTableSlot *next_row(ForeignScanState *node)
{
    HistoryScan *scan = node->fdw_state;
    TupleTableSlot *slot = ExecClearTuple(node->ss.ss_ScanTupleSlot);

    while (scan->next == scan->unpacked.row_count) {
        MemoryContext caller = CurrentMemoryContext;
        bool found = read_chunk(node, scan);

        MemoryContextSwitchTo(caller);
        if (!found)
            return slot;
    }

    int row = scan->unpacked.rows[scan->next++];
    memset(slot->tts_isnull, true, scan->layout->column_count);
    for (int i = 0; i < scan->unpacked.column_count; i++) {
        const UnpackedColumn *column = &scan->unpacked.columns[i];

        slot->tts_values[column->position] = column->values[row * column->stride];
        slot->tts_isnull[column->position] = column->nulls[row * column->stride];
    }
    return ExecStoreVirtualTuple(slot);
}

/* The next row, if one is asked for, starts a new scan. */
static void stop_scan(ForeignScanState *node)
{
    HistoryScan *scan = node->fdw_state;

    if (scan->chunks != NULL)
        archive_scan_end(scan->chunks);
    scan->chunks = NULL;
    scan->is_finished = false;
    scan->next = scan->unpacked.row_count = 0;
    MemoryContextReset(scan->scan_context);
}

static void explain_scan(ForeignScanState *node, ExplainState *explain)
{
    if (explain->analyze)
        ExplainPropertyInteger("Chunks Unpacked", NULL,
                               ((HistoryScan *)node->fdw_state)->chunks_read, explain);
}

static bool is_parallel_safe(PlannerInfo *root, RelOptInfo *relation, RangeTblEntry *entry)
{
    return true;
}

PG_FUNCTION_INFO_V1(rasfp_archive_handler);
Datum rasfp_archive_handler(PG_FUNCTION_ARGS)
{
    FdwRoutine *routine = makeNode(FdwRoutine);

    routine->GetForeignRelSize = estimate_size;
    routine->GetForeignPaths = add_paths;
    routine->GetForeignPlan = make_plan;
    routine->BeginForeignScan = begin_scan;
    routine->IterateForeignScan = next_row;
    routine->ReScanForeignScan = stop_scan;
    routine->EndForeignScan = stop_scan;
    routine->ExplainForeignScan = explain_scan;
    routine->IsForeignScanParallelSafe = is_parallel_safe;
    PG_RETURN_POINTER(routine);
}
