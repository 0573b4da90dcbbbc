#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/errors.h"
#include "base/rows.h"
#include "retention/labels_sql.h"
#include "retention/layout_sql.h"

#define CONSTRAINT_PREFIX "rasfp_labels_"

static bool collect_arrays(Node *node, void *arrays)
{
    if (node != NULL && IsA(node, Const) && !castNode(Const, node)->constisnull &&
        type_is_array(exprType(node)))
        *(List **)arrays =
            lappend(*(List **)arrays, DatumGetArrayTypeP(castNode(Const, node)->constvalue));
    return expression_tree_walker(node, collect_arrays, arrays);
}

static Dictionary *printed_items(ArrayType *array)
{
    Dictionary *names = dictionary_create("labels");
    ArrayIterator items = array_create_iterator(array, 0, NULL);
    bool is_null, is_varlena;
    Datum item;
    Oid output;

    getTypeOutputInfo(ARR_ELEMTYPE(array), &output, &is_varlena);
    while (array_iterate(items, &item, &is_null))
        if (!is_null)
            dictionary_add(names, span_of(OidOutputFunctionCall(output, item)));
    return names;
}

static Labels *read_labels(const ConstrCheck *check)
{
    Labels *labels = palloc0(sizeof(Labels));
    List *arrays = NIL;

    collect_arrays(stringToNode(check->ccbin), &arrays);
    if (list_length(arrays) == 2)
        *labels = (Labels){.constraint = pstrdup(check->ccname),
                           .type = ARR_ELEMTYPE((ArrayType *)linitial(arrays)),
                           .present = printed_items(linitial(arrays)),
                           .stored = printed_items(lsecond(arrays))};
    if (labels->present == NULL || labels->present->count != labels->stored->count)
        refuse(ERRCODE_DATA_CORRUPTED,
               errmsg("constraint %s does not pair an enum's values with names", check->ccname));
    return labels;
}

static List *noted_labels(Oid archive)
{
    Relation relation = relation_open(archive, AccessShareLock);
    const TupleConstr *constraints = RelationGetDescr(relation)->constr;
    List *checks = NIL, *noted = NIL;
    ListCell *cell;

    /* Copies, since a look into the catalog may rebuild the description. */
    if (constraints != NULL)
        constraints = CreateTupleDescCopyConstr(RelationGetDescr(relation))->constr;
    for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
        if (strncmp(constraints->check[i].ccname, CONSTRAINT_PREFIX, strlen(CONSTRAINT_PREFIX)) ==
            0)
            checks = lappend(checks, &constraints->check[i]);
    relation_close(relation, NoLock);
    foreach (cell, checks)
        noted = lappend(noted, read_labels(lfirst(cell)));
    return noted;
}

const Labels *labels_of(Oid archive, Oid type)
{
    ListCell *cell;

    if (!type_is_enum(type))
        return NULL;
    foreach (cell, noted_labels(archive))
        if (((Labels *)lfirst(cell))->type == type)
            return lfirst(cell);
    return NULL;
}

Span present_label(const Labels *labels, Span stored)
{
    int number = labels != NULL ? dictionary_find(labels->stored, stored) : -1;

    return number >= 0 ? labels->present->words[number] : stored;
}

Span stored_label(const Labels *labels, Span present)
{
    int number = labels != NULL ? dictionary_find(labels->present, present) : -1;

    if (number >= 0)
        return labels->stored->words[number];
    return labels != NULL && dictionary_find(labels->stored, present) >= 0 ? (Span){0} : present;
}

static char *array_literal(const Dictionary *names)
{
    Datum *items = palloc(names->count * sizeof(Datum));

    for (int i = 0; i < names->count; i++)
        items[i] = CStringGetTextDatum(names->words[i].data);
    return quote_literal_cstr(OidOutputFunctionCall(
        F_ARRAY_OUT,
        PointerGetDatum(construct_array(items, names->count, TEXTOID, -1, false, TYPALIGN_INT))));
}

/* Adds the values that are not noted yet. False if there is none. */
static bool add_new_values(Labels *labels)
{
    CatCList *values = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(labels->type));
    int known = labels->present->count;

    for (int i = 0; i < values->n_members; i++) {
        Form_pg_enum value = (Form_pg_enum)GETSTRUCT(&values->members[i]->tuple);

        /* A value that this transaction added can't be used yet. */
        if (EnumUncommitted(value->oid))
            continue;

        char *name = NameStr(value->enumlabel);
        int number = dictionary_add(labels->present, span_of(name));

        while (number == labels->stored->count &&
               dictionary_add(labels->stored, span_of(name)) != number)
            name = psprintf("%-*s@", NAMEDATALEN, name); /* longer than any real name */
    }
    ReleaseCatCacheList(values);
    return labels->present->count > known;
}

/* The constraints to drop and to add, so that every value of the archived enums is noted. */
PG_FUNCTION_INFO_V1(rasfp_label_changes);
Datum rasfp_label_changes(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    const Layout *layout = layout_open(PG_GETARG_OID(0));
    List *noted = noted_labels(layout->archive), *types = NIL, *unnoted;
    ListCell *cell;

    for (int i = 0; i < layout->column_count; i++)
        if (type_is_enum(layout->columns[i].type))
            types = list_append_unique_oid(types, layout->columns[i].type);
    unnoted = list_copy(types);
    foreach (cell, noted)
        unnoted = list_delete_oid(unnoted, ((Labels *)lfirst(cell))->type);
    foreach (cell, unnoted) {
        Labels *labels = palloc(sizeof(Labels));

        *labels = (Labels){NULL, lfirst_oid(cell), dictionary_create("labels"),
                           dictionary_create("labels")};
        noted = lappend(noted, labels);
    }
    foreach (cell, noted) {
        Labels *labels = lfirst(cell);
        bool is_used = list_member_oid(types, labels->type);

        if (is_used && !add_new_values(labels))
            continue;
        put_text(rows, labels->constraint);
        put_text(rows, is_used
                           ? psprintf("pg_catalog.num_nulls(%s::%s[], %s::pg_catalog.text[]) = 0",
                                      array_literal(labels->present),
                                      format_type_be_qualified(labels->type),
                                      array_literal(labels->stored))
                           : NULL);
    }
    return 0;
}
