#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_policy.h"
#include "catalog/pg_rewrite.h"
#include "commands/policy.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteSupport.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "base/errors.h"
#include "base/history.h"

#define ARCHIVE_LINK "rasfp_archive"
#define SOURCE_LINK "rasfp_source"
#define VIEW_SUFFIX "_history"

char *qualified_name(Oid relation)
{
    return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relation)),
                                      get_rel_name(relation));
}

Oid relation_owner(Oid relation)
{
    HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));

    if (!HeapTupleIsValid(tuple))
        return InvalidOid;

    Oid owner = ((Form_pg_class)GETSTRUCT(tuple))->relowner;
    ReleaseSysCache(tuple);
    return owner;
}

/* The objects in one catalog that an object depends on or, backwards, that depend on it. */
static List *dependencies(Oid catalog, Oid object, Oid other_catalog, bool backwards)
{
    Relation depend = table_open(DependRelationId, AccessShareLock);
    ScanKeyData keys[2];
    List *found = NIL;
    HeapTuple tuple;

    ScanKeyInit(&keys[0], backwards ? Anum_pg_depend_refclassid : Anum_pg_depend_classid,
                BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(catalog));
    ScanKeyInit(&keys[1], backwards ? Anum_pg_depend_refobjid : Anum_pg_depend_objid,
                BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(object));

    SysScanDesc scan = systable_beginscan(
        depend, backwards ? DependReferenceIndexId : DependDependerIndexId, true, NULL, 2, keys);
    while ((tuple = systable_getnext(scan)) != NULL) {
        Form_pg_depend row = (Form_pg_depend)GETSTRUCT(tuple);
        if ((backwards ? row->classid : row->refclassid) == other_catalog)
            found = list_append_unique_oid(found, backwards ? row->objid : row->refobjid);
    }
    systable_endscan(scan);
    table_close(depend, AccessShareLock);
    return found;
}

static Oid link_target(Oid catalog, Oid link, Oid origin)
{
    List *relations =
        OidIsValid(link) ? dependencies(catalog, link, RelationRelationId, false) : NIL;

    relations = list_delete_oid(relations, origin);
    return list_length(relations) == 1 ? linitial_oid(relations) : InvalidOid;
}

static Oid linked_by_policy(Oid relation, const char *name)
{
    return link_target(PolicyRelationId, get_relation_policy_oid(relation, name, true), relation);
}

Oid linked_by_constraint(Oid relation, const char *name)
{
    return link_target(ConstraintRelationId, get_relation_constraint_oid(relation, name, true),
                       relation);
}

Oid source_of_archive(Oid archive)
{
    return linked_by_policy(archive, SOURCE_LINK);
}

/* Relations with a part that refers to this one. Anyone can make such, so the owner must match. */
static List *referrers(Oid relation, Oid part_catalog, char kind)
{
    List *found = NIL;
    ListCell *part, *whole;

    foreach (part, dependencies(RelationRelationId, relation, part_catalog, true))
        foreach (whole, dependencies(part_catalog, lfirst_oid(part), RelationRelationId, false))
            if (get_rel_relkind(lfirst_oid(whole)) == kind &&
                relation_owner(lfirst_oid(whole)) == relation_owner(relation))
                found = list_append_unique_oid(found, lfirst_oid(whole));
    list_sort(found, list_oid_cmp);
    return found;
}

Oid archived_of_archive(Oid archive)
{
    ListCell *cell;

    foreach (cell, referrers(archive, ConstraintRelationId, RELKIND_FOREIGN_TABLE))
        if (linked_by_constraint(lfirst_oid(cell), ARCHIVE_LINK) == archive)
            return lfirst_oid(cell);
    return InvalidOid;
}

/* The column numbers in one half of a union, if it is a plain list from this relation. */
static List *selected_columns(const Query *view, Node *half, Oid relation)
{
    List *numbers = NIL;
    ListCell *cell;

    if (!IsA(half, RangeTblRef))
        return NIL;

    const Query *query = rt_fetch(castNode(RangeTblRef, half)->rtindex, view->rtable)->subquery;
    if (query->jointree->quals != NULL)
        return NIL;
    foreach (cell, query->targetList) {
        const Var *column = (Var *)lfirst_node(TargetEntry, cell)->expr;
        if (!IsA(column, Var) || rt_fetch(column->varno, query->rtable)->relid != relation)
            return NIL;
        numbers = lappend_int(numbers, column->varattno);
    }
    return numbers;
}

/* False if the view is not of the form that retention makes. */
static bool view_pairs(Oid view, Oid source, Oid archived, List **live, List **unpacked)
{
    Relation relation = try_relation_open(view, AccessShareLock);

    if (relation == NULL)
        return false;

    const Query *query = get_view_query(relation);
    const SetOperationStmt *halves = (SetOperationStmt *)query->setOperations;
    bool is_union = halves != NULL && halves->op == SETOP_UNION && halves->all;

    *live = is_union ? selected_columns(query, halves->larg, source) : NIL;
    *unpacked = is_union ? selected_columns(query, halves->rarg, archived) : NIL;
    relation_close(relation, AccessShareLock);
    return *live != NIL && *unpacked != NIL;
}

static bool is_named_as_history(Oid view)
{
    const char *name = get_rel_name(view);
    int stem = name != NULL ? (int)strlen(name) - (int)strlen(VIEW_SUFFIX) : 0;

    return stem > 0 && strcmp(name + stem, VIEW_SUFFIX) == 0;
}

History history_of(Oid source)
{
    History history = {.archive = linked_by_policy(source, ARCHIVE_LINK)};
    List *live, *unpacked;
    int widest = 0;
    ListCell *cell;

    if (OidIsValid(history.archive))
        history.archived = archived_of_archive(history.archive);
    if (OidIsValid(history.archived))
        foreach (cell, referrers(history.archived, RewriteRelationId, RELKIND_VIEW))
            if (is_named_as_history(lfirst_oid(cell)) &&
                view_pairs(lfirst_oid(cell), source, history.archived, &live, &unpacked) &&
                list_length(live) > widest) {
                history.view = lfirst_oid(cell);
                widest = list_length(live);
            }
    return history;
}

AttrNumber *history_columns(const Source *source, History history)
{
    AttrNumber *numbers = palloc0(source->column_count * sizeof(AttrNumber));
    List *live = NIL, *unpacked = NIL;
    bool has_view = OidIsValid(history.view) &&
                    view_pairs(history.view, source->relation, history.archived, &live, &unpacked);

    if (!has_view)
        live = unpacked = NIL;
    for (int i = 0; i < source->column_count && OidIsValid(history.archived); i++) {
        AttrNumber namesake = get_attnum(history.archived, source->columns[i].name);

        if (!list_member_int(unpacked, namesake))
            numbers[i] = namesake;
        for (int pair = 0; pair < list_length(live); pair++)
            if (list_nth_int(live, pair) == source->columns[i].number)
                numbers[i] = (AttrNumber)list_nth_int(unpacked, pair);
    }
    return numbers;
}

static Datum added_value(Relation relation, AttrNumber number, bool *is_null)
{
    return getmissingattr(RelationGetDescr(relation), number, is_null);
}

static Datum required_default(Relation relation, AttrNumber number, bool *is_null)
{
    Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), number - 1);

    *is_null = true;
    if (attribute->attgenerated ||
        !(attribute->attnotnull || DomainHasConstraints(attribute->atttypid)))
        return 0;

    Node *fallback = eval_const_expressions(NULL, build_column_default(relation, number));
    while (fallback != NULL && IsA(fallback, CoerceToDomain))
        fallback = (Node *)castNode(CoerceToDomain, fallback)->arg;
    *is_null = fallback == NULL || !IsA(fallback, Const) || castNode(Const, fallback)->constisnull;
    return *is_null ? 0 : castNode(Const, fallback)->constvalue;
}

/* A partitioned table keeps the value in its partitions. */
static char *printed_filler(Oid source, const char *column,
                            Datum (*find)(Relation, AttrNumber, bool *))
{
    char *text = NULL;
    ListCell *cell;

    foreach (cell, find_all_inheritors(source, AccessShareLock, NULL)) {
        Relation relation = relation_open(lfirst_oid(cell), NoLock);
        AttrNumber number = get_attnum(lfirst_oid(cell), column);
        bool is_null = true, is_varlena;
        Datum value = number > 0 ? find(relation, number, &is_null) : 0;
        Oid output;

        if (!is_null && text == NULL) {
            getTypeOutputInfo(get_atttype(lfirst_oid(cell), number), &output, &is_varlena);
            text = OidOutputFunctionCall(output, value);
        }
        relation_close(relation, NoLock);
    }
    return text;
}

/*
 * A rewrite of the table forgets the added value, but a NOT NULL column can't have got NULL. A
 * domain with constraints gets its default by a rewrite.
 */
char *column_filler(Oid source, const char *column)
{
    char *added = printed_filler(source, column, added_value);

    return added != NULL ? added : printed_filler(source, column, required_default);
}

static char *filler_sql(const Source *source, const Column *column)
{
    const char *filler = column_filler(source->relation, column->name);

    return psprintf("%s::%s", filler != NULL ? quote_literal_cstr(filler) : "NULL",
                    format_type_with_typemod(column->type, -1));
}

/* Adds the relations that a view reads, through other views too. */
static List *relations_under(Oid view, List *found)
{
    ListCell *cell;

    check_stack_depth();
    if (get_rel_relkind(view) != RELKIND_VIEW)
        return found;
    foreach (cell, dependencies(RewriteRelationId, get_rewrite_oid(view, ViewSelectRuleName, true),
                                RelationRelationId, false))
        if (lfirst_oid(cell) != view && !list_member_oid(found, lfirst_oid(cell)))
            found = relations_under(lfirst_oid(cell), lappend_oid(found, lfirst_oid(cell)));
    return found;
}

static void report_unread_archives(const Source *source)
{
    List *relations = relations_under(source->relation, NIL);
    ListCell *cell;

    foreach (cell, relations) {
        History history = history_of(lfirst_oid(cell));

        if (OidIsValid(history.view) && !list_member_oid(relations, history.archived))
            ereport(NOTICE,
                    errmsg("view %s leaves out the archived rows of %s", source->name,
                           qualified_name(lfirst_oid(cell))),
                    errhint("Define it on %s.", qualified_name(history.view)),
                    errhidecontext(true));
    }
}

/* Only a table with an archive is locked, since a query may skip thousands of partitions. */
static void report_relative(const Source *source, Oid relative)
{
    Relation table = OidIsValid(linked_by_policy(relative, ARCHIVE_LINK))
                         ? try_relation_open(relative, AccessShareLock)
                         : NULL;

    if (table == NULL)
        return;
    ereport(NOTICE,
            errmsg("table %s leaves out the archived rows of %s", source->name,
                   qualified_name(relative)),
            errhint("Only %s, and its history view, include them.", qualified_name(relative)),
            errhidecontext(true));
    relation_close(table, AccessShareLock);
}

/* A partition's old rows are in its parent's archive, unless it was attached with its own. */
static void report_relatives_archives(const Source *source)
{
    List *relatives = find_all_inheritors(source->relation, NoLock, NULL);
    ListCell *cell;

    if (get_rel_relispartition(source->relation))
        relatives = list_concat(relatives, get_partition_ancestors(source->relation));
    for_each_from(cell, relatives, 1) report_relative(source, lfirst_oid(cell));
}

/* Only a shard knows whether it has archived rows of the table that a foreign one reads. */
static void require_shard_histories(const Source *source)
{
    ListCell *whole, *part;

    foreach (whole, lcons_oid(source->relation, relations_under(source->relation, NIL)))
        foreach (part, find_all_inheritors(lfirst_oid(whole), NoLock, NULL))
            if (get_rel_relkind(lfirst_oid(part)) == RELKIND_FOREIGN_TABLE) {
                SPI_connect();
                SPI_execute(psprintf("SELECT rasfp._require_shard_history('%u')", lfirst_oid(part)),
                            true, 0);
                SPI_finish();
            }
}

/* Not the view itself, which lags behind a new or renamed column until the next run. */
const char *history_sql(const Source *source)
{
    History history = history_of(source->relation);
    StringInfoData unpacked;

    report_unread_archives(source);
    report_relatives_archives(source);
    require_shard_histories(source);
    if (!OidIsValid(history.archive))
        return source->sql;
    if (!OidIsValid(history.view))
        refuse(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
               errmsg("relation %s has archived rows, but no history view", source->name),
               errhint("Its owner can make the view again: SELECT rasfp.refresh_history(%s);",
                       quote_literal_cstr(source->name)));

    const AttrNumber *numbers = history_columns(source, history);
    initStringInfo(&unpacked);
    for (int i = 0; i < source->column_count; i++)
        appendStringInfo(&unpacked, "%s%s", i > 0 ? ", " : "",
                         numbers[i] != 0
                             ? quote_identifier(get_attname(history.archived, numbers[i], false))
                             : filler_sql(source, &source->columns[i]));
    return psprintf("(SELECT * FROM %s UNION ALL SELECT %s FROM %s) AS history", source->sql,
                    unpacked.data, qualified_name(history.archived));
}
