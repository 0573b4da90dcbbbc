/* The rows of a state table, which may be another role's. */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/arguments.h"
#include "base/errors.h"
#include "base/rows.h"
#include "base/tables.h"

enum {
    ARG_STORE,
    ARG_LAYOUT,
    ARG_KEY,
    ARG_SINCE,
    ARG_UNTIL
};

typedef struct Search {
    ScanKeyData keys[3];
    int count;
} Search;

static AttrNumber stored_column(Relation table, const char *name, Oid type)
{
    AttrNumber number = get_attnum(RelationGetRelid(table), name);

    if (number <= 0 || TupleDescAttr(RelationGetDescr(table), number - 1)->atttypid != type)
        refuse(ERRCODE_WRONG_OBJECT_TYPE,
               errmsg("table %s lacks column \"%s\"", RelationGetRelationName(table), name));
    return number;
}

static void add_key(Search *search, Relation table, AttrNumber number, StrategyNumber strategy,
                    RegProcedure test, Datum value)
{
    ScanKeyEntryInitialize(&search->keys[search->count++], 0, number, strategy, InvalidOid,
                           TupleDescAttr(RelationGetDescr(table), number - 1)->attcollation, test,
                           value);
}

static void put_matches(Rows *rows, Relation table, Search *search, Oid index)
{
    TupleDesc layout = rows->set->setDesc;
    AttrNumber *numbers = palloc(layout->natts * sizeof(AttrNumber));
    HeapTuple tuple;

    for (int i = 0; i < layout->natts; i++)
        numbers[i] = stored_column(table, NameStr(TupleDescAttr(layout, i)->attname),
                                   TupleDescAttr(layout, i)->atttypid);

    SysScanDesc scan = systable_beginscan(table, index, OidIsValid(index), GetActiveSnapshot(),
                                          search->count, search->keys);
    while ((tuple = systable_getnext(scan)) != NULL)
        for (int i = 0; i < layout->natts; i++) {
            bool is_null;
            Datum value = heap_getattr(tuple, numbers[i], RelationGetDescr(table), &is_null);

            put_datum(rows, value, is_null);
        }
    systable_endscan(scan);
}

static void put_by_key(FunctionCallInfo fcinfo, Rows *rows, Relation table)
{
    Search search = {0};
    AttrNumber columns[2] = {0};
    int count = 0;

    if (!PG_ARGISNULL(ARG_KEY)) {
        Form_pg_attribute first = TupleDescAttr(rows->set->setDesc, 0);
        bool is_id = first->atttypid == UUIDOID;
        text *key = PG_GETARG_TEXT_PP(ARG_KEY);

        columns[count] = stored_column(table, NameStr(first->attname), is_id ? UUIDOID : TEXTOID);
        add_key(&search, table, columns[count++], BTEqualStrategyNumber,
                is_id ? F_UUID_EQ : F_TEXTEQ,
                is_id ? DirectFunctionCall1(uuid_in, CStringGetDatum(text_to_cstring(key)))
                      : PointerGetDatum(key));
    }
    if (!PG_ARGISNULL(ARG_SINCE) || !PG_ARGISNULL(ARG_UNTIL))
        columns[count++] = stored_column(table, "ts", TIMESTAMPTZOID);
    if (!PG_ARGISNULL(ARG_SINCE))
        add_key(&search, table, columns[count - 1], BTGreaterEqualStrategyNumber, F_TIMESTAMPTZ_GE,
                PG_GETARG_DATUM(ARG_SINCE));
    if (!PG_ARGISNULL(ARG_UNTIL))
        add_key(&search, table, columns[count - 1], BTLessStrategyNumber, F_TIMESTAMPTZ_LT,
                PG_GETARG_DATUM(ARG_UNTIL));

    put_matches(rows, table, &search,
                count > 0 ? key_starting_with(table, columns, count) : InvalidOid);
}

/* Only an index can search for NULL. Without one, the caller gets all of the monitor's rows. */
static void put_unclosed(FunctionCallInfo fcinfo, Rows *rows, Relation table)
{
    AttrNumber columns[] = {stored_column(table, "monitor", TEXTOID),
                            stored_column(table, "closed", TIMESTAMPTZOID)};
    Oid index = index_starting_with(table, columns, lengthof(columns));
    Search open = {0};

    add_key(&open, table, columns[0], BTEqualStrategyNumber, F_TEXTEQ,
            PointerGetDatum(PG_GETARG_TEXT_PP(ARG_KEY)));
    if (OidIsValid(index)) {
        Search closed = open;

        add_key(&closed, table, columns[1], BTGreaterEqualStrategyNumber, F_TIMESTAMPTZ_GE,
                PG_GETARG_DATUM(ARG_SINCE));
        put_matches(rows, table, &closed, index);
        ScanKeyEntryInitialize(&open.keys[open.count++], SK_ISNULL | SK_SEARCHNULL, columns[1],
                               InvalidStrategy, InvalidOid, InvalidOid, InvalidOid, 0);
    }
    put_matches(rows, table, &open, index);
}

/* Every check follows the lock, so the owner can't change the table in between. */
static Datum read_store(FunctionCallInfo fcinfo,
                        void (*put_wanted)(FunctionCallInfo, Rows *, Relation))
{
    Rows *rows = rows_begin(fcinfo);
    Relation table = PG_ARGISNULL(ARG_STORE)
                         ? NULL
                         : try_relation_open(PG_GETARG_OID(ARG_STORE), AccessShareLock);

    if (table == NULL)
        return 0;
    if (table->rd_rel->relkind != RELKIND_RELATION || RELATION_IS_OTHER_TEMP(table) ||
        rows->set->setDesc->natts == 0)
        refuse(ERRCODE_WRONG_OBJECT_TYPE,
               errmsg("%s is not a state table", RelationGetRelationName(table)));
    if (!may_read_all(GetUserId(), RelationGetRelid(table)))
        aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, RelationGetRelationName(table));
    put_wanted(fcinfo, rows, table);
    relation_close(table, NoLock);
    return 0;
}

PG_FUNCTION_INFO_V1(rasfp_state_rows);
Datum rasfp_state_rows(PG_FUNCTION_ARGS)
{
    return read_store(fcinfo, put_by_key);
}

PG_FUNCTION_INFO_V1(rasfp_unclosed_rows);
Datum rasfp_unclosed_rows(PG_FUNCTION_ARGS)
{
    required_argument(fcinfo, ARG_KEY, "monitor");
    required_argument(fcinfo, ARG_SINCE, "since");
    return read_store(fcinfo, put_unclosed);
}
