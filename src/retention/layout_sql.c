#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/errors.h"
#include "base/rows.h"
#include "retention/layout_sql.h"
#include "retention/storage_sql.h"

static const LayoutColumn ORIGIN_COLUMNS[] = {
    {.content = CONTENT_CHUNK, .name = "archive_chunk", .type = INT8OID},
    {.content = CONTENT_ROW, .name = "archive_row", .type = INT4OID},
    {.content = CONTENT_EXACT, .name = "archive_exact", .type = BOOLOID},
    {.content = CONTENT_BOUNDS, .name = "archive_bounds", .type = JSONBOID},
};

bool is_place_type(Oid type)
{
    return type == TEXTOID || type == VARCHAROID || type == NAMEOID || type == INT2OID ||
           type == INT4OID || type == INT8OID || type == UUIDOID || type == INETOID ||
           type_is_enum(type);
}

static void read_options(Layout *layout, LayoutColumn *column, List *options)
{
    ListCell *cell;

    foreach (cell, options) {
        DefElem *option = lfirst(cell);
        const char *value = defGetString(option);

        if (strcmp(option->defname, "key") == 0)
            column->key = value;
        else if (strcmp(option->defname, "filler") == 0)
            column->filler = value;
        else if (strcmp(option->defname, "role") == 0 && strcmp(value, "time") == 0)
            layout->time = column;
        else if (strcmp(option->defname, "role") == 0 && strcmp(value, "place") == 0)
            layout->place = column;
    }
}

Layout *layout_open(Oid archived)
{
    Relation relation = open_existing(archived);
    TupleDesc description = RelationGetDescr(relation);
    Layout *layout = palloc0(sizeof(Layout));

    layout->archive = linked_by_constraint(archived, "rasfp_archive");
    if (!OidIsValid(layout->archive))
        refuse(ERRCODE_UNDEFINED_TABLE,
               errmsg("the archive that %s reads is gone", qualified_name(archived)));
    layout->column_count = description->natts;
    layout->columns = palloc0(description->natts * sizeof(LayoutColumn));
    for (int i = 0; i < description->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(description, i);
        LayoutColumn *column = &layout->columns[i];

        if (attribute->attisdropped)
            continue;
        column->content = CONTENT_STORED;
        column->key = column->name = pstrdup(NameStr(attribute->attname));
        column->type = getBaseType(attribute->atttypid);
        column->labels = labels_of(layout->archive, column->type);
        for (size_t j = 0; j < lengthof(ORIGIN_COLUMNS); j++)
            if (strcmp(column->name, ORIGIN_COLUMNS[j].name) == 0 &&
                attribute->atttypid == ORIGIN_COLUMNS[j].type)
                column->content = ORIGIN_COLUMNS[j].content;
        if (column->content == CONTENT_STORED)
            read_options(layout, column, GetForeignColumnOptions(archived, attribute->attnum));
    }
    relation_close(relation, NoLock);
    if (layout->time == NULL ||
        !column_has_type(&(Column){.type = layout->time->type}, COLUMN_TIME))
        refuse(ERRCODE_UNDEFINED_COLUMN, errmsg("%s has no time column", qualified_name(archived)));
    return layout;
}

Layout *layout_of_source(const Source *source, History history)
{
    if (!OidIsValid(history.view))
        refuse(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
               errmsg("relation %s has no history view", source->name),
               errhint("Call rasfp.refresh_history."));

    const Layout *stored = layout_open(history.archived);
    const AttrNumber *numbers = history_columns(source, history);
    Layout *layout = palloc0(sizeof(Layout));

    layout->archive = stored->archive;
    layout->column_count = source->column_count;
    layout->columns = palloc(source->column_count * sizeof(LayoutColumn));
    for (int i = 0; i < source->column_count; i++) {
        const Column *live = &source->columns[i];
        const LayoutColumn *old = numbers[i] > 0 ? &stored->columns[numbers[i] - 1] : NULL;

        layout->columns[i] = (LayoutColumn){.content = CONTENT_STORED,
                                            .name = live->name,
                                            .type = live->type,
                                            .labels = labels_of(stored->archive, live->type),
                                            .key = old != NULL ? old->key : live->name};
        if (old == stored->time)
            layout->time = &layout->columns[i];
        if (old != NULL && old == stored->place)
            layout->place = &layout->columns[i];
    }
    if (layout->time == NULL)
        refuse(ERRCODE_UNDEFINED_COLUMN,
               errmsg("the history view of %s lacks the time column", source->name));
    return layout;
}

const LayoutColumn *layout_find(const Layout *layout, const char *name)
{
    for (int i = 0; i < layout->column_count; i++)
        if (layout->columns[i].content == CONTENT_STORED &&
            strcmp(layout->columns[i].name, name) == 0)
            return &layout->columns[i];
    return NULL;
}

static void put_relation(Rows *rows, Oid relation)
{
    put_datum(rows, ObjectIdGetDatum(relation), !OidIsValid(relation));
}

/* From a source, or from an archive, whose source may be gone. */
PG_FUNCTION_INFO_V1(rasfp_history_parts);
Datum rasfp_history_parts(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    Oid given = PG_GETARG_OID(0), owner = source_of_archive(given);
    Oid source = OidIsValid(owner) && history_of(owner).archive == given ? owner : given;
    History history = history_of(source);

    if (!OidIsValid(history.archive) && OidIsValid(history.archived = archived_of_archive(given))) {
        history.archive = given;
        source = InvalidOid;
    }
    put_relation(rows, source);
    put_relation(rows, history.archive);
    put_relation(rows, history.archived);
    put_relation(rows, history.view);
    put_relation(rows, OidIsValid(history.archive) ? source_of_archive(history.archive) : 0);
    put_relation(rows, OidIsValid(history.archive)
                           ? linked_by_constraint(history.archive, "rasfp_events")
                           : InvalidOid);
    return 0;
}

static const char *stored_filler(const Source *source, const Column *column, Oid archive)
{
    const char *filler = column_filler(source->relation, column->name);

    if (filler == NULL || !OidIsValid(archive))
        return filler;
    return stored_label(labels_of(archive, column->type), span_of(filler)).data;
}

PG_FUNCTION_INFO_V1(rasfp_history_columns);
Datum rasfp_history_columns(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    const Source *source = source_open_live(PG_GETARG_OID(0));
    History history = history_of(source->relation);
    const AttrNumber *numbers = history_columns(source, history);
    bool is_owner = relation_owner(source->relation) == GetUserId();
    int level = pin_settings();

    for (int i = 0; i < source->column_count; i++) {
        put_int(rows, source->columns[i].number);
        put_datum(rows, Int32GetDatum(numbers[i]), numbers[i] == 0);
        put_text(rows, numbers[i] == 0 && is_owner
                           ? stored_filler(source, &source->columns[i], history.archive)
                           : NULL);
    }
    unpin_settings(level);
    return 0;
}

PG_FUNCTION_INFO_V1(rasfp_time_column);
Datum rasfp_time_column(PG_FUNCTION_ARGS)
{
    PG_RETURN_TEXT_P(cstring_to_text(source_time(source_open_live(PG_GETARG_OID(0)))->name));
}

/* The place only orders and finds rows, so the first name will do where a table has two. */
PG_FUNCTION_INFO_V1(rasfp_place_column);
Datum rasfp_place_column(PG_FUNCTION_ARGS)
{
    const Source *source = source_open_live(PG_GETARG_OID(0));

    for (const char *const *name = PLACE_ROLE.names; *name != NULL; name++)
        for (int i = 0; i < source->column_count; i++)
            if (pg_strcasecmp(source->columns[i].name, *name) == 0)
                PG_RETURN_TEXT_P(cstring_to_text(source->columns[i].name));
    PG_RETURN_NULL();
}
