#include "postgres.h"

#include "access/relation.h"
#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "utils/rel.h"

#include "telemetry/columns.h"

static const Role ABNORMAL_ROLE = {COLUMN_BOOLEAN, {"abnormal"}};
const Role SENSOR_ROLE = {COLUMN_TEXT, {"sensor", "metric", "name"}};
static const Role VALUE_ROLE = {COLUMN_NUMBER, {"value"}};

static bool is_named(const Column *column, const char *name)
{
    return pg_strcasecmp(column->name, name) == 0;
}

static bool has_column(const Source *source, const char *name)
{
    for (int i = 0; i < source->column_count; i++)
        if (is_named(&source->columns[i], name))
            return true;
    return false;
}

static bool is_misnamed_label(const Column *column)
{
    return is_named(column, "label") || is_named(column, "anomaly");
}

static bool is_named_as_key(const Column *column)
{
    size_t length = strlen(column->name);

    return is_named(column, "id") ||
           (length > 3 && pg_strcasecmp(column->name + length - 3, "_id") == 0);
}

/* Identity columns, and those in a primary, unique or foreign key. */
static Bitmapset *key_columns(const Source *source)
{
    Relation relation = relation_open(source->relation, AccessShareLock);
    Bitmapset *unique = RelationGetIndexAttrBitmap(relation, INDEX_ATTR_BITMAP_KEY);
    Bitmapset *keys = NULL;
    ListCell *cell;

    for (int i = 0; i < source->column_count; i++) {
        AttrNumber number = source->columns[i].number;
        if (bms_is_member(number - FirstLowInvalidHeapAttributeNumber, unique) ||
            TupleDescAttr(RelationGetDescr(relation), number - 1)->attidentity != '\0')
            keys = bms_add_member(keys, number);
    }
    foreach (cell, RelationGetFKeyList(relation)) {
        const ForeignKeyCacheInfo *key = lfirst(cell);
        for (int i = 0; i < key->nkeys; i++)
            keys = bms_add_member(keys, key->conkey[i]);
    }
    relation_close(relation, NoLock);
    return keys;
}

TelemetryColumns *possible_telemetry_columns(const Source *source)
{
    TelemetryColumns *columns = palloc0(sizeof(TelemetryColumns));

    columns->time = source_time(source);
    columns->place = source_find(source, &PLACE_ROLE);
    columns->abnormal = source_find(source, &ABNORMAL_ROLE);
    if (has_column(source, "value") &&
        (columns->sensor_name = source_find(source, &SENSOR_ROLE)) != NULL) {
        columns->value = source_require(source, &VALUE_ROLE);
        return columns;
    }

    Bitmapset *keys = key_columns(source);
    columns->sensors = palloc(source->column_count * sizeof(Column *));
    for (int i = 0; i < source->column_count; i++) {
        const Column *column = &source->columns[i];
        if (column_has_type(column, COLUMN_NUMBER) && column != columns->place &&
            !is_named_as_key(column) && !is_misnamed_label(column) &&
            !bms_is_member(column->number, keys))
            columns->sensors[columns->sensor_count++] = column;
    }
    return columns;
}

TelemetryColumns *telemetry_columns(const Source *source)
{
    TelemetryColumns *columns = possible_telemetry_columns(source);

    for (int i = 0; i < source->column_count; i++)
        if (is_misnamed_label(&source->columns[i]))
            source_refuse(source, ERRCODE_AMBIGUOUS_COLUMN,
                          psprintf("has column \"%s\", which could be a sensor or the label: the "
                                   "label is the boolean column \"abnormal\"",
                                   source->columns[i].name),
                          "abnormal");
    if (columns->value == NULL && columns->sensor_count == 0)
        source_refuse(source, ERRCODE_UNDEFINED_COLUMN,
                      "has no numeric column that could be a sensor", "temperature");
    return columns;
}
