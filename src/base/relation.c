#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "nodes/params.h"
#include "parser/parse_coerce.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "base/errors.h"
#include "base/history.h"
#include "base/job.h"
#include "base/relation.h"

#define ROWS_BETWEEN_REPORTS 16384
#define MAX_LISTED_COLUMNS 40

const Role PLACE_ROLE = {COLUMN_TEXT, {"location", "node", "host", "hostname"}};
static const Role TIME_ROLE = {COLUMN_TIME, {"ts", "time", "timestamp", "event_time"}};

Relation open_existing(Oid relation_id)
{
    Relation relation = try_relation_open(relation_id, AccessShareLock);

    if (relation == NULL)
        refuse(ERRCODE_UNDEFINED_TABLE, errmsg("relation with OID %u does not exist", relation_id));
    return relation;
}

Source *source_open_live(Oid relation_id)
{
    Relation relation = open_existing(relation_id);
    Source *source = palloc0(sizeof(Source));
    TupleDesc description = RelationGetDescr(relation);
    source->relation = relation_id;
    source->name = DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(relation_id)));
    source->sql = quote_qualified_identifier(get_namespace_name(RelationGetNamespace(relation)),
                                             RelationGetRelationName(relation));
    source->columns = palloc(description->natts * sizeof(Column));
    for (int i = 0; i < description->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(description, i);
        if (!attribute->attisdropped)
            source->columns[source->column_count++] =
                (Column){pstrdup(NameStr(attribute->attname)), getBaseType(attribute->atttypid),
                         attribute->attnum};
    }
    relation_close(relation, NoLock);
    return source;
}

Source *source_open(Oid relation)
{
    Source *source = source_open_live(relation);

    source->sql = history_sql(source);
    return source;
}

static bool has_name(const Column *column, const Role *role)
{
    for (int i = 0; role->names[i] != NULL; i++)
        if (pg_strcasecmp(column->name, role->names[i]) == 0)
            return true;
    return false;
}

/* The hint's view fills the role from "expression", and drops the columns that have its names. */
static void refuse_mapping(const Source *source, int sqlstate, const char *problem,
                           const Role *role, const char *expression) pg_attribute_noreturn();
static void refuse_mapping(const Source *source, int sqlstate, const char *problem,
                           const Role *role, const char *expression)
{
    StringInfo found = makeStringInfo();
    StringInfo kept = makeStringInfo();

    for (int i = 0; i < Min(source->column_count, MAX_LISTED_COLUMNS); i++) {
        const Column *column = &source->columns[i];
        appendStringInfo(found, "%s%s %s", i > 0 ? ", " : "", quote_identifier(column->name),
                         format_type_be(column->type));
        if (!has_name(column, role))
            appendStringInfo(kept, ", %s", quote_identifier(column->name));
    }
    if (source->column_count > MAX_LISTED_COLUMNS) {
        appendStringInfo(found, " and %d more", source->column_count - MAX_LISTED_COLUMNS);
        appendStringInfoString(kept, ", ...");
    }
    refuse(sqlstate, errmsg("relation %s %s", source->name, problem),
           errdetail("Its columns are: %s.", found->data),
           errhint("Map the columns in a view, and pass that: "
                   "CREATE VIEW mapped AS SELECT %s AS %s%s FROM %s;",
                   expression, role->names[0], kept->data, source->name));
}

void source_refuse(const Source *source, int sqlstate, const char *problem, const char *role)
{
    refuse_mapping(source, sqlstate, problem, &(Role){.names = {role}}, "<expression>");
}

bool column_has_type(const Column *column, ColumnType type)
{
    switch (type) {
    case COLUMN_TIME:
        return column->type == TIMESTAMPTZOID || column->type == TIMESTAMPOID ||
               column->type == DATEOID;
    case COLUMN_BOOLEAN:
        return column->type == BOOLOID;
    case COLUMN_NUMBER:
        return column->type == INT2OID || column->type == INT4OID || column->type == INT8OID ||
               column->type == FLOAT4OID || column->type == FLOAT8OID || column->type == NUMERICOID;
    default:
        return true;
    }
}

static bool fits_role(const Column *column, const Role *role)
{
    return has_name(column, role) && column_has_type(column, role->type);
}

static bool is_timestamp(const Column *column, const Role *role)
{
    return column->type == TIMESTAMPTZOID || column->type == TIMESTAMPOID;
}

static const Column *only_match(const Source *source, const Role *role,
                                bool (*matches)(const Column *, const Role *))
{
    const Column *found = NULL;

    for (int i = 0; i < source->column_count; i++) {
        const Column *column = &source->columns[i];
        if (!matches(column, role))
            continue;
        if (found != NULL)
            refuse_mapping(source, ERRCODE_AMBIGUOUS_COLUMN,
                           psprintf("has two columns that could be \"%s\": \"%s\" and \"%s\"",
                                    role->names[0], found->name, column->name),
                           role, quote_identifier(found->name));
        found = column;
    }
    return found;
}

/* The likeliest way to give a column a role's type. */
static char *conversion(const Column *column, ColumnType type)
{
    const char *name = quote_identifier(column->name);
    bool is_number = column_has_type(column, COLUMN_NUMBER);

    if (type == COLUMN_TIME)
        return psprintf(is_number ? "to_timestamp(%s)" : "%s::timestamptz", name);
    if (type == COLUMN_BOOLEAN)
        return psprintf(is_number ? "%s <> 0" : "%s::boolean", name);
    return psprintf("%s::float8", name);
}

const Column *source_find(const Source *source, const Role *role)
{
    static const char *const type_names[] = {
        [COLUMN_TIME] = "a timestamp", [COLUMN_BOOLEAN] = "boolean", [COLUMN_NUMBER] = "a number"};
    const Column *column = only_match(source, role, fits_role);

    if (column == NULL && (column = only_match(source, role, has_name)) != NULL)
        refuse_mapping(source, ERRCODE_DATATYPE_MISMATCH,
                       psprintf("has column \"%s\" of type %s, which must be %s", column->name,
                                format_type_be(column->type), type_names[role->type]),
                       role, conversion(column, role->type));
    return column;
}

const Column *source_require(const Source *source, const Role *role)
{
    const Column *column = source_find(source, role);

    if (column == NULL)
        source_refuse(source, ERRCODE_UNDEFINED_COLUMN,
                      psprintf("has no column \"%s\"", role->names[0]), role->names[0]);
    return column;
}

const Column *source_time(const Source *source)
{
    const Column *column = source_find(source, &TIME_ROLE);

    if (column == NULL)
        column = only_match(source, &TIME_ROLE, is_timestamp);
    return column != NULL ? column : source_require(source, &TIME_ROLE);
}

char *column_as(const Column *column, const char *type)
{
    /* A cast would add the netmask, which reads as a path. */
    if (column != NULL && column->type == INETOID && strcmp(type, "text") == 0)
        return psprintf("pg_catalog.host(%s)", quote_identifier(column->name));
    return psprintf("%s::pg_catalog.%s", column != NULL ? quote_identifier(column->name) : "NULL",
                    type);
}

/* A timestamp without zone has the same bits as the timestamptz that it is in UTC. */
char *column_as_time(const Column *column)
{
    return column_as(column, column->type == TIMESTAMPTZOID ? "timestamptz" : "timestamp");
}

typedef struct Receiver {
    DestReceiver callbacks;
    RowHandler handler;
    void *state;
    MemoryContext row_context;
    uint64 rows;
} Receiver;

static bool receive_row(TupleTableSlot *slot, DestReceiver *self)
{
    Receiver *receiver = (Receiver *)self;

    slot_getallattrs(slot);
    MemoryContext executor = MemoryContextSwitchTo(receiver->row_context);
    if (receiver->handler != NULL)
        receiver->handler(slot->tts_values, slot->tts_isnull, receiver->state);
    MemoryContextSwitchTo(executor);
    if (!receiver->row_context->isReset)
        MemoryContextReset(receiver->row_context);
    if (++receiver->rows % ROWS_BETWEEN_REPORTS == 0)
        job_progress("reading rows", -1);
    return true;
}

static void start_receiving(DestReceiver *self, int operation, TupleDesc description)
{
}

static void stop_receiving(DestReceiver *self)
{
}

/* Bounds are parameters of the column's own type, so that they reach indexes and partitions. */
static char *period_condition(const SourceScan *scan, ParamListInfo parameters)
{
    TimestampTz bounds[] = {scan->period.since, scan->period.until};
    const char *time = quote_identifier(scan->time->name);

    for (int i = 0; i < 2; i++)
        parameters->params[i] = (ParamExternData){
            .value = TimestampTzGetDatum(bounds[i]),
            .pflags = PARAM_FLAG_CONST,
            .ptype = scan->time->type == TIMESTAMPTZOID ? TIMESTAMPTZOID : TIMESTAMPOID};

    char *since = psprintf("%s OPERATOR(pg_catalog.>=) $1", time);
    char *until = psprintf("%s OPERATOR(pg_catalog.<) $2", time);
    if (scan->timed_only)
        return psprintf("%s AND %s", since, until);
    if (bounds[0] == DT_NOBEGIN && bounds[1] == DT_NOEND)
        return "true";
    return psprintf("%s AND %s OR %s IS NULL", bounds[0] == DT_NOBEGIN ? "true" : since,
                    bounds[1] == DT_NOEND ? "true" : until, time);
}

static char *scan_query(const Source *source, const SourceScan *scan, ParamListInfo parameters)
{
    return psprintf("SELECT %s FROM %s WHERE (%s) AND (%s) %s LIMIT %s", scan->select_list,
                    source->sql, scan->time != NULL ? period_condition(scan, parameters) : "true",
                    scan->condition != NULL ? scan->condition : "true",
                    scan->order != NULL ? psprintf("ORDER BY %s.%s", source->sql,
                                                   quote_identifier(scan->order->name))
                                        : "",
                    scan->max_rows > 0 ? psprintf(UINT64_FORMAT, scan->max_rows) : "ALL");
}

const Plan *source_plan(const Source *source, const SourceScan *scan)
{
    ParamListInfo parameters = makeParamList(scan->time != NULL ? 2 : 0);
    char *query = scan_query(source, scan, parameters);
    List *analysed = pg_analyze_and_rewrite_withcb(linitial(pg_parse_query(query)), query,
                                                   parameters->parserSetup, parameters, NULL);

    return pg_plan_query(linitial(analysed), query, CURSOR_OPT_PARALLEL_OK, parameters)->planTree;
}

uint64 source_scan(const Source *source, const SourceScan *scan, RowHandler handler, void *state)
{
    Receiver receiver = {
        .callbacks = {receive_row, start_receiving, stop_receiving, stop_receiving, DestTuplestore},
        .handler = handler,
        .state = state,
        .row_context = scratch_context()};
    SPIExecuteOptions execution = {.params = makeParamList(scan->time != NULL ? 2 : 0),
                                   .read_only = true,
                                   .dest = &receiver.callbacks};
    char *query = scan_query(source, scan, execution.params);

    SPI_connect();
    int status = SPI_execute_extended(query, &execution);
    if (status < 0)
        elog(ERROR, "could not read %s: %s", source->name, SPI_result_code_string(status));
    SPI_finish();
    MemoryContextDelete(receiver.row_context);
    return receiver.rows;
}

void report_skipped(const Source *source, int64 rows, const char *why)
{
    if (rows > 0)
        ereport(NOTICE,
                errmsg("skipped %lld %s of %s %s", (long long)rows, rows == 1 ? "row" : "rows",
                       source->name, why),
                errhidecontext(true));
}

bool source_reaches(const Source *source, TimestampTz time)
{
    const Column *column = source_time(source);
    SourceScan scan = {.select_list = "",
                       .time = column,
                       .period = {time, DT_NOEND},
                       .condition = psprintf("pg_catalog.isfinite(%s)", column_as_time(column)),
                       .max_rows = 1};

    return source_scan(source, &scan, NULL, NULL) > 0;
}
