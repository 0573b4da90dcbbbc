/* The foreign data wrapper through which queries read an archive. */
#include "postgres.h"

#include "access/xact.h"
#include "commands/explain.h"
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif
#include "executor/executor.h"
#include "foreign/fdwapi.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "base/job.h"
#include "retention/planning_sql.h"
#include "retention/pruning_sql.h"
#include "retention/unpack_sql.h"

typedef struct HistoryScan {
    const Layout *layout;
    List *columns;
    Condition *condition;
    Range times;
    ArchiveScan *chunks; /* NULL before the first row */
    bool is_finished;
    Unpacked unpacked;
    int next;
    MemoryContext scan_context, chunk_context;
} HistoryScan;

static void begin_scan(ForeignScanState *node, int flags)
{
    const ForeignScan *plan = (ForeignScan *)node->ss.ps.plan;
    Oid role = linitial_oid(list_nth(plan->fdw_private, PLAN_ROLE));
    Oid archived = RelationGetRelid(node->ss.ss_currentRelation);
    HistoryScan *scan = node->fdw_state = palloc0(sizeof(HistoryScan));

    scan->layout = layout_open(archived);
    archive_check_reader(scan->layout->archive, archived, OidIsValid(role) ? role : GetUserId());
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
    InstrCountTuples2(node, 1); /* this counter is summed over parallel workers */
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
    if (explain->analyze && node->ss.ps.instrument != NULL)
        ExplainPropertyInteger("Chunks Unpacked", NULL, (int64)node->ss.ps.instrument->ntuples2,
                               explain);
}

static bool is_parallel_safe(PlannerInfo *root, RelOptInfo *relation, RangeTblEntry *entry)
{
    return true;
}

PG_FUNCTION_INFO_V1(rasfp_archive_handler);
Datum rasfp_archive_handler(PG_FUNCTION_ARGS)
{
    FdwRoutine *routine = makeNode(FdwRoutine);

    routine->GetForeignRelSize = archive_estimate_size;
    routine->GetForeignPaths = archive_add_paths;
    routine->GetForeignPlan = archive_make_plan;
    routine->BeginForeignScan = begin_scan;
    routine->IterateForeignScan = next_row;
    routine->ReScanForeignScan = stop_scan;
    routine->EndForeignScan = stop_scan;
    routine->ExplainForeignScan = explain_scan;
    routine->IsForeignScanParallelSafe = is_parallel_safe;
    PG_RETURN_POINTER(routine);
}
