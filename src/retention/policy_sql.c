#include "postgres.h"

#include <math.h>

#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "base/errors.h"
#include "retention/policy_sql.h"

static NullableDatum field(HeapTupleHeader row, const char *name)
{
    NullableDatum field;

    field.value = GetAttributeByName(row, name, &field.isnull);
    return field;
}

static Datum required_field(HeapTupleHeader row, const char *name)
{
    NullableDatum found = field(row, name);

    if (found.isnull)
        refuse(ERRCODE_NULL_VALUE_NOT_ALLOWED, errmsg("%s must not be null", name));
    return found.value;
}

static int64 duration_field(HeapTupleHeader row, const char *name)
{
    return duration_of(DatumGetIntervalP(required_field(row, name)), name, 0);
}

static Jsonb *object_field(HeapTupleHeader row, const char *name)
{
    NullableDatum found = field(row, name);
    Jsonb *object = found.isnull ? NULL : DatumGetJsonbP(found.value);

    return object != NULL && JB_ROOT_IS_OBJECT(object) ? object : NULL;
}

static Dictionary *names_field(HeapTupleHeader row, const char *name)
{
    NullableDatum found = field(row, name);
    Datum item;
    bool is_null;

    if (found.isnull)
        return NULL;

    Dictionary *names = dictionary_create(name);
    ArrayIterator items = array_create_iterator(DatumGetArrayTypeP(found.value), 0, NULL);
    while (array_iterate(items, &item, &is_null))
        dictionary_add(names, span_of_text(item, is_null));
    return names;
}

double sensor_number(Jsonb *numbers, Span sensor)
{
    JsonbValue value;

    if (numbers == NULL ||
        getKeyJsonValueFromContainer(&numbers->root, sensor.data, sensor.length, &value) == NULL ||
        value.type != jbvNumeric)
        return NAN;
    return DatumGetFloat8(DirectFunctionCall1(numeric_float8, NumericGetDatum(value.val.numeric)));
}

static bool is_named_as_place(const Column *column)
{
    for (const char *const *name = PLACE_ROLE.names; *name != NULL; name++)
        if (pg_strcasecmp(column->name, *name) == 0)
            return true;
    return false;
}

/* The policy knows its time and place, so the search sees no rival for either. */
static TelemetryColumns *sensor_columns(const Source *source, const Layout *layout)
{
    Source shown = *source;
    const Column *time = NULL, *place = NULL;

    shown.columns = palloc(source->column_count * sizeof(Column));
    shown.column_count = 0;
    for (int i = 0; i < source->column_count; i++) {
        const Column *column = &source->columns[i];

        if (&layout->columns[i] == layout->time) {
            time = column;
            shown.columns[shown.column_count++] = (Column){"ts", column->type, column->number};
        } else if (&layout->columns[i] == layout->place) {
            place = column;
        } else if (!column_has_type(column, COLUMN_TIME) && !is_named_as_place(column)) {
            shown.columns[shown.column_count++] = *column;
        }
    }

    TelemetryColumns *columns = possible_telemetry_columns(&shown);
    columns->time = time;
    columns->place = place;
    return columns;
}

static void check_filter(const Policy *policy)
{
    const Filter *filter = policy->filter;

    if (filter->settings.snapshots.whole_machine)
        refuse_value(errmsg("retention needs a filter that selects each place's rows"),
                     errhint("Fit it without the option \"per\"."));
    for (int i = 0; policy->columns->value == NULL && i < filter->kept.count; i++)
        if (layout_find(policy->layout, filter->kept.items[i]) == NULL)
            refuse(ERRCODE_UNDEFINED_COLUMN,
                   errmsg("the filter reads sensor \"%s\", which %s lacks", filter->kept.items[i],
                          policy->source->name),
                   errhint("Fit it on this table alone."));
}

Policy *policy_argument(FunctionCallInfo fcinfo, int argument)
{
    HeapTupleHeader row = DatumGetHeapTupleHeader(required_argument(fcinfo, argument, "policy"));
    Policy *policy = palloc0(sizeof(Policy));
    Oid relation = DatumGetObjectId(required_field(row, "relation"));
    NullableDatum events = field(row, "events"), filter = field(row, "filter");
    NullableDatum exact_until = field(row, "exact_until");

    policy->source = source_open_live(relation);
    /* A table that starts to inherit from the source may have more columns. */
    policy->table_sql = psprintf(
        "%s%s", get_rel_relkind(relation) == RELKIND_RELATION ? "ONLY " : "", policy->source->sql);
    policy->history = history_of(relation);
    policy->layout = layout_of_source(policy->source, policy->history);
    policy->tolerance = DatumGetFloat8(required_field(row, "tolerance"));
    policy->sensors = names_field(row, "sensors");
    policy->bounds = object_field(row, "bounds");
    policy->spreads = object_field(row, "spreads");
    policy->filter = filter.isnull ? NULL : filter_decode(DatumGetByteaPP(filter.value));
    policy->exact_until = exact_until.isnull ? DT_NOBEGIN : DatumGetTimestampTz(exact_until.value);
    policy->events = events.isnull ? InvalidOid : DatumGetObjectId(events.value);
    policy->per = choice_of(TextDatumGetCString(required_field(row, "per")), LEVEL_NAMES, "per");
    policy->around_failure = duration_field(row, "around_failure");
    policy->around_abnormal = duration_field(row, "around_abnormal");
    if (policy->tolerance > 0 || policy->bounds != NULL || policy->filter != NULL)
        policy->columns = sensor_columns(policy->source, policy->layout);
    if (policy->filter != NULL)
        check_filter(policy);
    if (policy->columns != NULL && policy->columns->abnormal == NULL &&
        DatumGetBool(required_field(row, "labelled")))
        refuse(ERRCODE_UNDEFINED_COLUMN,
               errmsg("%s has lost the column \"abnormal\", whose rows were to stay exact",
                      policy->source->name),
               errhint("Give it that name again, or call rasfp.add_retention_policy again."));
    return policy;
}
