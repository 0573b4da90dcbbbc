#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "base/errors.h"
#include "base/history.h"
#include "base/tables.h"
#include "retention/archive_sql.h"

#define LEAST_CHUNKS_A_PAGE 4

typedef enum Field {
    ID,
    FIRST_TIME,
    LAST_TIME,
    FIRST_PLACE,
    LAST_PLACE,
    ROWS,
    EXACT,
    BOUNDS,
    CHUNK,
    FIELDS,
} Field;

static const struct {
    const char *name;
    Oid type;
    bool nullable;
} FIELD_TYPES[FIELDS] = {
    [ID] = {"id", INT8OID, false},
    [FIRST_TIME] = {"first_time", TIMESTAMPTZOID, false},
    [LAST_TIME] = {"last_time", TIMESTAMPTZOID, false},
    [FIRST_PLACE] = {"first_place", TEXTOID, true},
    [LAST_PLACE] = {"last_place", TEXTOID, true},
    [ROWS] = {"rows", INT4OID, false},
    [EXACT] = {"exact", BOOLOID, false},
    [BOUNDS] = {"bounds", JSONBOID, true},
    [CHUNK] = {"chunk", BYTEAOID, false},
};

struct ArchiveScan {
    Relation table;
    AttrNumber numbers[FIELDS];
    SysScanDesc rows;
};

void archive_check_reader(Oid archive, Oid archived, Oid role)
{
    Oid source = source_of_archive(archive);
    bool is_owner = has_privs_of_role(role, relation_owner(archive));

    if (!OidIsValid(source)) {
        if (!is_owner)
            aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(archive));
        return;
    }
    if (!may_read_all(role, source))
        refuse(ERRCODE_INSUFFICIENT_PRIVILEGE,
               errmsg("permission denied for the archived rows of %s", qualified_name(source)),
               errdetail("Only a role that may read every row and column of it may read them."));

    /* Chunks keep dropped columns. Only a foreign table that the view vouches for hides them. */
    History history = history_of(source);
    if (!is_owner && (history.archived != archived || !OidIsValid(history.view)))
        refuse(ERRCODE_INSUFFICIENT_PRIVILEGE,
               errmsg("permission denied for the archived rows of %s", qualified_name(source)),
               errdetail("%s is not in step with it, and could show a dropped column.",
                         qualified_name(archived)),
               errhint("Read its history view. If that is gone, the owner can call "
                       "rasfp.refresh_history."));
}

static void refuse_table(Relation table, const char *field)
{
    refuse(ERRCODE_WRONG_OBJECT_TYPE, errmsg("%s is not an archive: its \"%s\" is missing",
                                             RelationGetRelationName(table), field));
}

ArchiveScan *archive_scan_begin(Oid archive, Snapshot snapshot, Range time)
{
    ArchiveScan *scan = palloc(sizeof(ArchiveScan));
    ScanKeyData keys[2];

    scan->table = table_open(archive, AccessShareLock);
    if (scan->table->rd_rel->relkind != RELKIND_RELATION || RELATION_IS_OTHER_TEMP(scan->table))
        refuse_table(scan->table, "storage");
    for (Field field = 0; field < FIELDS; field++) {
        scan->numbers[field] = get_attnum(archive, FIELD_TYPES[field].name);
        if (scan->numbers[field] <= 0 ||
            get_atttype(archive, scan->numbers[field]) != FIELD_TYPES[field].type)
            refuse_table(scan->table, FIELD_TYPES[field].name);
    }
    ScanKeyInit(&keys[0], scan->numbers[LAST_TIME], BTGreaterEqualStrategyNumber, F_TIMESTAMPTZ_GE,
                TimestampTzGetDatum(time.first));
    ScanKeyInit(&keys[1], scan->numbers[FIRST_TIME], BTLessEqualStrategyNumber, F_TIMESTAMPTZ_LE,
                TimestampTzGetDatum(time.last));

    Oid index = key_starting_with(
        scan->table, (AttrNumber[]){scan->numbers[LAST_TIME], scan->numbers[FIRST_TIME]}, 2);
    scan->rows = systable_beginscan(scan->table, index, OidIsValid(index), snapshot, 2, keys);
    return scan;
}

bool archive_scan_next(ArchiveScan *scan, ChunkEntry *entry)
{
    HeapTuple tuple = systable_getnext(scan->rows);
    Datum values[FIELDS];
    bool nulls[FIELDS];

    CHECK_FOR_INTERRUPTS();
    if (tuple == NULL)
        return false;
    for (Field field = 0; field < FIELDS; field++) {
        values[field] =
            heap_getattr(tuple, scan->numbers[field], RelationGetDescr(scan->table), &nulls[field]);
        if (nulls[field] && !FIELD_TYPES[field].nullable)
            refuse_table(scan->table, FIELD_TYPES[field].name);
    }
    *entry = (ChunkEntry){
        .id = DatumGetInt64(values[ID]),
        .rows = DatumGetInt32(values[ROWS]),
        .exact = DatumGetBool(values[EXACT]),
        .time = {DatumGetTimestampTz(values[FIRST_TIME]), DatumGetTimestampTz(values[LAST_TIME])},
        .has_places = !nulls[FIRST_PLACE] && !nulls[LAST_PLACE],
        .first_place = span_of_text(values[FIRST_PLACE], nulls[FIRST_PLACE]),
        .last_place = span_of_text(values[LAST_PLACE], nulls[LAST_PLACE]),
        .bounds = {values[BOUNDS], nulls[BOUNDS]},
        .chunk = values[CHUNK]};
    return true;
}

void archive_scan_end(ArchiveScan *scan)
{
    systable_endscan(scan->rows);
    table_close(scan->table, NoLock);
    pfree(scan);
}

double archive_chunk_count(const ArchiveScan *scan)
{
    return Max(scan->table->rd_rel->reltuples,
               (double)RelationGetNumberOfBlocks(scan->table) * LEAST_CHUNKS_A_PAGE);
}
