/* Whether a table can be truncated without any transaction noticing. */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "base/errors.h"
#include "base/history.h"

/* True if VACUUM could remove every row: none is live, or visible to an older snapshot. */
PG_FUNCTION_INFO_V1(rasfp_is_empty_for_all);
Datum rasfp_is_empty_for_all(PG_FUNCTION_ARGS)
{
    Relation table = open_existing(PG_GETARG_OID(0));
    SnapshotData snapshot = {0};

    if (table->rd_rel->relkind != RELKIND_RELATION || RELATION_IS_OTHER_TEMP(table) ||
        table->rd_rel->relowner != GetUserId())
        refuse(ERRCODE_INSUFFICIENT_PRIVILEGE,
               errmsg("%s is not a table of yours", RelationGetRelationName(table)));
    /* This also brings the horizon up to date. */
    GetOldestNonRemovableTransactionId(table);
    InitNonVacuumableSnapshot(snapshot, GlobalVisTestFor(table));

    TupleTableSlot *slot = table_slot_create(table, NULL);
    TableScanDesc scan = table_beginscan(table, &snapshot, 0, NULL);
    bool is_empty = !table_scan_getnextslot(scan, ForwardScanDirection, slot);

    table_endscan(scan);
    ExecDropSingleTupleTableSlot(slot);
    table_close(table, AccessShareLock);
    PG_RETURN_BOOL(is_empty);
}
