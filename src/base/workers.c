/*
 * Planner support: what PostgreSQL needs to know to choose workers well.
 *
 * PostgreSQL considers workers only for a table whose heap is large. Wide arrays lie in TOAST and
 * leave the heap small, and a network takes seconds over a small table. So when it asks for such a
 * function's cost, costly_support offers a parallel scan of the query's one table. Costs then
 * decide.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_proc.h"
#include "fmgr.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

/* The plain table that a query reads, if it reads nothing else and the planner has sized it. */
static RelOptInfo *only_table(PlannerInfo *root)
{

    int index;

    if (root == NULL || !bms_get_singleton_member(root->all_baserels, &index))
        return NULL;

    const RangeTblEntry *entry = root->simple_rte_array[index];
    bool is_plain = entry->rtekind == RTE_RELATION && !entry->inh && entry->tablesample == NULL &&
                    (entry->relkind == RELKIND_RELATION || entry->relkind == RELKIND_MATVIEW);
    return is_plain ? root->simple_rel_array[index] : NULL;
}

static double toast_pages(Oid table_id)
{
    Relation table = relation_open(table_id, NoLock);
    Oid toast_id = table->rd_rel->reltoastrelid;

    relation_close(table, NoLock);
    if (!OidIsValid(toast_id))
        return 0;

    Relation toast = relation_open(toast_id, AccessShareLock);
    double pages = RelationGetNumberOfBlocks(toast);
    relation_close(toast, AccessShareLock);
    return pages;
}

static double declared_cost(Oid function)
{
    HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));

    if (!HeapTupleIsValid(row))
        elog(ERROR, "cache lookup failed for function %u", function);

    double cost = ((Form_pg_proc)GETSTRUCT(row))->procost * cpu_operator_cost;
    ReleaseSysCache(row);
    return cost;
}

/* A condition is costed before the table's paths are made, and a result after. */
static void offer_workers(PlannerInfo *root, RelOptInfo *table)
{
    if (!table->consider_parallel || table->rel_parallel_workers >= 0 ||
        table->partial_pathlist != NIL || IS_DUMMY_REL(table) ||
        expression_returns_set((Node *)table->reltarget->exprs))
        return;
    table->rel_parallel_workers = max_parallel_workers_per_gather;
    if (table->cheapest_total_path != NULL)
        add_partial_path(table,
                         create_seqscan_path(root, table, NULL, table->rel_parallel_workers));
}

PG_FUNCTION_INFO_V1(rasfp_costly_support);
Datum rasfp_costly_support(PG_FUNCTION_ARGS)
{
    SupportRequestCost *request = (SupportRequestCost *)PG_GETARG_POINTER(0);
    RelOptInfo *table = IsA(request, SupportRequestCost) ? only_table(request->root) : NULL;

    if (table == NULL)
        PG_RETURN_POINTER(NULL);

    double pages = toast_pages(request->root->simple_rte_array[table->relid]->relid);
    request->startup = 0;
    request->per_tuple =
        declared_cost(request->funcid) + seq_page_cost * pages / Max(table->tuples, 1);
    offer_workers(request->root, table);
    PG_RETURN_POINTER(request);
}

/* For the serial function of a state that holds every row: sending it costs what sending them does.
 */
PG_FUNCTION_INFO_V1(rasfp_all_rows_support);
Datum rasfp_all_rows_support(PG_FUNCTION_ARGS)
{
    SupportRequestCost *request = (SupportRequestCost *)PG_GETARG_POINTER(0);
    double rows = 0;

    if (!IsA(request, SupportRequestCost) || request->root == NULL)
        PG_RETURN_POINTER(NULL);
    for (int i = 1; i < request->root->simple_rel_array_size; i++)
        if (request->root->simple_rel_array[i] != NULL)
            rows = Max(rows, request->root->simple_rel_array[i]->rows);
    request->startup = 0;
    request->per_tuple = parallel_tuple_cost * rows;
    PG_RETURN_POINTER(request);
}
