/* Training and scoring, as SQL sees them. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "base/job.h"
#include "base/memory.h"
#include "base/slices.h"
#include "events/coverage.h"
#include "events/events_sql.h"
#include "predict/predict_sql.h"
#include "predict/sensor_inputs.h"
#include "predict/train.h"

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
    bytea *model = predictor_encode(predictor);
    job_end(job);
    PG_RETURN_BYTEA_P(model);
}

PG_FUNCTION_INFO_V1(rasfp_predictor_info);
Datum rasfp_predictor_info(PG_FUNCTION_ARGS)
{
    return predictor_describe(predictor_decode(PG_GETARG_BYTEA_PP(0)));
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
        const Settings *settings = &predictor_decode(PG_GETARG_BYTEA_PP(MODEL))->settings;
        relation = companion_relation(fcinfo, GIVEN, roles[role],
                                      role == 0 ? settings->failures : settings->maintenance,
                                      PG_GETARG_OID(EVENTS));
    }
    fcinfo->isnull = !OidIsValid(relation);
    PG_RETURN_OID(relation);
}

Application apply_model(FunctionCallInfo fcinfo)
{
    Application applied =
        application_begin(fcinfo, APPLY_FAILURES, period_arguments(fcinfo, APPLY_SINCE));

    application_read_all(&applied);
    return applied;
}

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
    if (out->rows->filled > 0)
        put_null(out->rows);
}

Predictions predictions_open(const Application *applied, Rows *rows)
{
    const Predictor *predictor = applied->predictor;
    const EventLog *log = applied->task.log;
    Period period = {Max(applied->period.since, log->span.since),
                     applied->period.until != DT_NOEND ? applied->period.until : log->span.until};
    Datum zeros[MAX_HORIZONS] = {0};

    if (log->span.since == log->span.until)
        period.since = period.until;

    Predictions out = {.predictor = predictor,
                       .features = features_open(&applied->task, &predictor->fit.encoding,
                                                 set_of(predictor->chosen), false, period),
                       .alarms = alarms_start(&applied->task, period),
                       .rows = rows,
                       .scopes = budget_array(Datum, log->scopes->count, "scopes")};
    for (int i = 0; i < log->scopes->count; i++)
        out.scopes[i] = CStringGetTextDatum(log->scopes->words[i].data);
    if (predictor->settings.horizon_count > 1)
        out.probabilities = construct_array(zeros, predictor->settings.horizon_count, FLOAT8OID,
                                            sizeof(float8), true, TYPALIGN_DOUBLE);
    return out;
}

void predictions_put(Predictions *out)
{
    score_features(out->features, &(Scoring){.fit = &out->predictor->fit,
                                             .set = out->features->set,
                                             .methods = method_bit(out->predictor->chosen),
                                             .period = out->features->period,
                                             .with_storms = true,
                                             .receive = put_prediction,
                                             .state = out});
}

static void predict_slice(FunctionCallInfo fcinfo, Rows *rows, Period slice)
{
    MemoryContext job = job_begin();
    Application applied = application_begin(fcinfo, APPLY_FAILURES, slice);

    /* The last slice counts the rows without a time. */
    applied.source.timed_only = slice.until != period_arguments(fcinfo, APPLY_SINCE).until;
    application_read_period(&applied, false);
    Predictions out = predictions_open(&applied, rows);
    predictions_put(&out);
    task_close(&applied.task);
    job_end(job);
}

typedef struct StandingAlarms {
    int64 horizon;
    Dictionary *scopes;
    TimestampTz *ends; /* by scope */
    int64 capacity;
} StandingAlarms;

/* A slice does not know which alarms stood when it began. */
static void raise_across_slices(Rows *rows)
{
    enum {
        TS,
        SCOPE,
        ALARM = 3,
        RAISED
    };
    StandingAlarms *standing = rows->keep_state;

    if (DatumGetBool(rows->values[ALARM])) {
        TimestampTz ts = DatumGetTimestampTz(rows->values[TS]);
        int known = standing->scopes->count;
        int scope = dictionary_add(standing->scopes, span_of_text(rows->values[SCOPE], false));
        bool raised = scope == known || ts >= standing->ends[scope];

        budget_reserve(standing->ends, standing->capacity, scope + 1, "scopes");
        if (raised)
            standing->ends[scope] = time_after(ts, standing->horizon);
        rows->values[RAISED] = BoolGetDatum(raised);
    }
    rows_store(rows);
}

static void join_alarms(Rows *rows, const void *settings)
{
    StandingAlarms *standing = palloc(sizeof(StandingAlarms));

    *standing = (StandingAlarms){.horizon = primary_horizon(settings),
                                 .scopes = dictionary_create("scopes")};
    /* Made here, so that it outlasts each slice's job. */
    budget_reserve(standing->ends, standing->capacity, 1, "scopes");
    rows->keep = raise_across_slices;
    rows->keep_state = standing;
}

PG_FUNCTION_INFO_V1(rasfp_predict);
Datum rasfp_predict(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    Application whole =
        application_begin(fcinfo, APPLY_FAILURES, period_arguments(fcinfo, APPLY_SINCE));
    const Settings *settings = whole.task.settings;
    CutRule rule = {
        .relations = {whole.source.events, whole.source.failures, whole.source.maintenance},
        .period = whole.period,
        .history = whole.predictor->chosen == METHOD_CNN
                       ? MAX_DURATION
                       : feature_reach(settings, set_of(whole.predictor->chosen)),
        .scans_all_earlier = settings->per != LEVEL_MACHINE,
        /* Which readings are strays depends on the whole period. */
        .most_slices = OidIsValid(whole.telemetry) ? 1 : MAX_SLICES,
        /* A later slice must also look for scopes in all the earlier rows. */
        .taper = settings->per == LEVEL_MACHINE ? 1 : 0.8};

    put_slices(
        fcinfo, rows,
        &(Slicing){rule, .score = predict_slice, .join = join_alarms, .join_argument = settings});
    job_end(job);
    return (Datum)0;
}
