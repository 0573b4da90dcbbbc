/* Training and scoring, as SQL sees them. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/rows.h"
#include "events/coverage.h"
#include "events/events_sql.h"
#include "predict/predict_sql.h"
#include "predict/sensor_inputs.h"
#include "predict/train.h"

Task task_read(Settings *settings, const EventSource *source, Oid telemetry)
{
    EventSource watching = *source;
    Task task = {.settings = settings};

    if (OidIsValid(telemetry)) {
        task.telemetry = predictor_telemetry(telemetry, settings, &watching);
        settings->snapshots = task.telemetry->settings;
    }
    task.log = event_log_read(&watching);
    task.incidents = incidents_find(task.log, settings->gap);
    return task;
}

void task_close(const Task *task)
{
    event_log_close(task->log);
    if (task->telemetry != NULL)
        snapshots_close(task->telemetry);
}

static RelationName name_of(Oid relation)
{
    char *name = OidIsValid(relation) ? get_rel_name(relation) : NULL;

    return name == NULL
               ? (RelationName){"", ""}
               : (RelationName){get_namespace_name_or_temp(get_rel_namespace(relation)), name};
}

static void explain_dropped(const Predictor *predictor)
{
    int dropped = predictor->settings.candidates & ~predictor->tried;

    if (dropped != 0)
        ereport(NOTICE,
                errmsg("could not try %s: the earlier rows gave them only one outcome to learn",
                       method_names(dropped)),
                errhidecontext(true));
}

PG_FUNCTION_INFO_V1(rasfp_fit_predictor);
Datum rasfp_fit_predictor(PG_FUNCTION_ARGS)
{
    enum {
        EVENTS,
        METHOD,
        HORIZON,
        MIN_LEAD,
        GAP,
        PER,
        SINCE,
        UNTIL,
        SEED,
        OPTIONS,
        FAILURE_KIND,
        TELEMETRY = FAILURE_KIND + 3
    };
    MemoryContext caller = CurrentMemoryContext;
    MemoryContext job = job_begin();
    EventSource source = event_source_arguments(fcinfo, EVENTS, PER);
    Period period = period_arguments(fcinfo, SINCE);

    failure_arguments(fcinfo, FAILURE_KIND, &source);
    source.period.until = period.until;
    Settings settings = {
        .method = choice_of(text_argument(fcinfo, METHOD, "method"), METHOD_NAMES, "method"),
        .seed = DatumGetInt64(required_argument(fcinfo, SEED, "seed")),
        .per = source.per,
        .gap = duration_argument(fcinfo, GAP, "gap", 1),
        .min_lead = duration_argument(fcinfo, MIN_LEAD, "min_lead", 0),
        .failure_kind = source.failure_kind != NULL ? source.failure_kind : "",
        .failures = name_of(source.failures),
        .maintenance = name_of(source.maintenance),
        .telemetry = name_of(relation_argument(fcinfo, TELEMETRY))};
    settings_complete(&settings, duration_argument(fcinfo, HORIZON, "horizon", MIN_HORIZON),
                      options_argument(fcinfo, OPTIONS));

    Task task = task_read(&settings, &source, relation_argument(fcinfo, TELEMETRY));
    if (task.telemetry != NULL)
        require_watched_incidents(&task);
    log_coverage(&source, task.log);
    Predictor *predictor = train_predictor(&task, period);
    explain_dropped(predictor);
    task_close(&task);
    MemoryContextSwitchTo(caller);
    bytea *model = predictor_store(predictor);
    job_end(job);
    PG_RETURN_BYTEA_P(model);
}

PG_FUNCTION_INFO_V1(rasfp_predictor_info);
Datum rasfp_predictor_info(PG_FUNCTION_ARGS)
{
    return predictor_describe(predictor_load(PG_GETARG_BYTEA_PP(0)));
}

static Oid owner_of(Oid relation)
{
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
    Oid owner = InvalidOid;

    if (HeapTupleIsValid(row)) {
        owner = ((Form_pg_class)GETSTRUCT(row))->relowner;
        ReleaseSysCache(row);
    }
    return owner;
}

/*
 * A model may come from anyone, and reading a view runs its owner's code. So a relation that the
 * model names is read only if the caller owns it, or the owner of the events does.
 */
static Oid companion(FunctionCallInfo fcinfo, int argument, const char *role, RelationName name,
                     Oid events)
{
    if (!PG_ARGISNULL(argument) || name.name[0] == '\0')
        return relation_argument(fcinfo, argument);

    Oid relation = RangeVarGetRelid(makeRangeVar(pstrdup(name.schema), pstrdup(name.name), -1),
                                    AccessShareLock, true);
    if (!OidIsValid(relation) ||
        (owner_of(relation) != GetUserId() && owner_of(relation) != owner_of(events)))
        refuse(ERRCODE_UNDEFINED_TABLE,
               errmsg("model was trained with %s from %s, which %s", role,
                      quote_qualified_identifier(name.schema, name.name),
                      OidIsValid(relation) ? "belongs to another role" : "does not exist"),
               errhint("Pass the relation to read as argument \"%s\".", role));
    return relation;
}

PG_FUNCTION_INFO_V1(rasfp_predictor_relation);
Datum rasfp_predictor_relation(PG_FUNCTION_ARGS)
{
    enum {
        MODEL,
        EVENTS,
        ROLE,
        GIVEN
    };
    static const char *const roles[] = {"failures", "maintenance", NULL};
    int role = choice_of(text_argument(fcinfo, ROLE, "role"), roles, "role");
    Oid relation = relation_argument(fcinfo, GIVEN);

    if (!PG_ARGISNULL(MODEL) && !PG_ARGISNULL(EVENTS)) {
        const Settings *settings = &predictor_load(PG_GETARG_BYTEA_PP(MODEL))->settings;
        relation = companion(fcinfo, GIVEN, roles[role],
                             role == 0 ? settings->failures : settings->maintenance,
                             PG_GETARG_OID(EVENTS));
    }
    fcinfo->isnull = !OidIsValid(relation);
    PG_RETURN_OID(relation);
}

Application apply_model(FunctionCallInfo fcinfo)
{
    required_argument(fcinfo, APPLY_MODEL, "model");

    Application applied = {.predictor = predictor_load(PG_GETARG_BYTEA_PP(APPLY_MODEL)),
                           .period = period_arguments(fcinfo, APPLY_SINCE)};
    Settings *settings = &applied.predictor->settings;
    Oid events = DatumGetObjectId(required_argument(fcinfo, APPLY_EVENTS, "events"));
    /* A column gained or lost since training would change the name of every kind. */
    int columns = applied.predictor->columns & ~(1 << EVENT_COUNT);

    applied.source = (EventSource){
        .events = events,
        .failures = companion(fcinfo, APPLY_FAILURES, "failures", settings->failures, events),
        .maintenance =
            companion(fcinfo, APPLY_MAINTENANCE, "maintenance", settings->maintenance, events),
        .failure_kind = settings->failure_kind[0] != '\0' ? settings->failure_kind : NULL,
        .per = settings->per,
        .period = {DT_NOBEGIN, applied.period.until},
        .required_columns = columns,
        .ignored_columns = ~columns & ~(1 << EVENT_COUNT)};
    if (!PG_ARGISNULL(APPLY_TELEMETRY) && settings->telemetry.name[0] == '\0')
        refuse_value(errmsg("model was trained without telemetry, so it cannot use any"));
    applied.task =
        task_read(settings, &applied.source,
                  companion(fcinfo, APPLY_TELEMETRY, "telemetry", settings->telemetry, events));
    applied.task.clock = applied.predictor->clock;
    return applied;
}

typedef struct Predictions {
    const Predictor *predictor;
    Alarms alarms;
    Rows *rows;
    Datum *scopes;
    ArrayType *probabilities; /* filled in again for each row; NULL for one horizon */
} Predictions;

static void put_prediction(const Point *point, const Scores *scores, void *state)
{
    Predictions *out = state;
    const Predictor *predictor = out->predictor;
    double single[1];
    double *probabilities =
        out->probabilities != NULL ? (double *)ARR_DATA_PTR(out->probabilities) : single;
    bool alarm = !point->in_storm && predictor_fires(predictor, predictor->chosen, scores);

    predictor_probabilities(predictor, scores, probabilities);
    put_time(out->rows, point->ts);
    put_datum(out->rows, out->scopes[point->scope], false);
    put_double(out->rows, probabilities[predictor->settings.primary]);
    put_bool(out->rows, alarm);
    put_bool(out->rows, alarm && alarms_offer(&out->alarms, point));
    put_bool(out->rows, point->in_storm);
    put_datum(out->rows, PointerGetDatum(out->probabilities), out->probabilities == NULL);
}

PG_FUNCTION_INFO_V1(rasfp_predict);
Datum rasfp_predict(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    Application applied = apply_model(fcinfo);
    const Predictor *predictor = applied.predictor;
    EventLog *log = applied.task.log;
    Period period = {Max(applied.period.since, log->span.since),
                     applied.period.until != DT_NOEND ? applied.period.until : log->span.until};
    Predictions out = {.predictor = predictor,
                       .alarms = alarms_start(&applied.task, period),
                       .rows = rows,
                       .scopes = budget_array(Datum, log->scopes->count, "scopes")};
    Datum zeros[MAX_HORIZONS] = {0};

    for (int i = 0; i < log->scopes->count; i++)
        out.scopes[i] = CStringGetTextDatum(log->scopes->words[i].data);
    if (predictor->settings.horizon_count > 1)
        out.probabilities = construct_array(zeros, predictor->settings.horizon_count, FLOAT8OID,
                                            sizeof(float8), true, TYPALIGN_DOUBLE);
    score_moments(&applied.task, &(Scoring){.fit = &predictor->fit,
                                            .set = set_of(predictor->chosen),
                                            .methods = method_bit(predictor->chosen),
                                            .period = period,
                                            .with_storms = true,
                                            .receive = put_prediction,
                                            .state = &out});
    task_close(&applied.task);
    job_end(job);
    return (Datum)0;
}
