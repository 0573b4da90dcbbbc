#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"

#include "base/errors.h"
#include "base/history.h"
#include "predict/application.h"
#include "predict/sensor_inputs.h"

enum {
    ARG_MODEL,
    ARG_EVENTS,
};

static void read_log(Task *task, EventSource source, const Watch *watch)
{
    watch_apply(watch, &source);
    task->log = event_log_read(&source);
    task->incidents = incidents_find(task->log, task->settings->gap);
}

Task task_read(Settings *settings, const EventSource *source, Oid telemetry)
{
    Task task = {.settings = settings};
    Watch *watch = watch_create(NULL);

    if (OidIsValid(telemetry)) {
        task.telemetry = predictor_telemetry(telemetry, settings, source->period, false);
        settings->snapshots = task.telemetry->settings;
        watch_snapshots(watch, task.telemetry, telemetry_body(task.telemetry));
    }
    read_log(&task, *source, watch);
    return task;
}

void task_close(const Task *task)
{
    event_log_close(task->log);
    if (task->telemetry != NULL)
        snapshots_close(task->telemetry);
}

/*
 * A model may come from anyone, and reading a view runs its owner's code. So a relation that the
 * model names is read only if the caller owns it, or the owner of the events does.
 */
Oid companion_relation(FunctionCallInfo fcinfo, int argument, const char *role, RelationName name,
                       Oid events)
{
    if (!PG_ARGISNULL(argument) || name.name[0] == '\0')
        return relation_argument(fcinfo, argument);

    Oid relation = RangeVarGetRelid(makeRangeVar(pstrdup(name.schema), pstrdup(name.name), -1),
                                    AccessShareLock, true);
    if (!OidIsValid(relation) || (relation_owner(relation) != GetUserId() &&
                                  relation_owner(relation) != relation_owner(events)))
        refuse(ERRCODE_UNDEFINED_TABLE,
               errmsg("model was trained with %s from %s, which %s", role,
                      quote_qualified_identifier(name.schema, name.name),
                      OidIsValid(relation) ? "belongs to another role" : "does not exist"),
               errhint("Pass the relation to read as argument \"%s\".", role));
    return relation;
}

Application application_begin(FunctionCallInfo fcinfo, int failures_argument, Period period)
{
    Predictor *predictor =
        predictor_decode(DatumGetByteaPP(required_argument(fcinfo, ARG_MODEL, "model")));
    const Settings *settings = &predictor->settings;
    Oid events = DatumGetObjectId(required_argument(fcinfo, ARG_EVENTS, "events"));
    int telemetry_argument = failures_argument + 2;
    /* A column gained or lost since training would change the name of every kind. */
    int columns = predictor->columns & ~(1 << EVENT_COUNT);
    EventSource source = {
        .events = events,
        .failures =
            companion_relation(fcinfo, failures_argument, "failures", settings->failures, events),
        .maintenance = companion_relation(fcinfo, failures_argument + 1, "maintenance",
                                          settings->maintenance, events),
        .failure_kind = settings->failure_kind[0] != '\0' ? settings->failure_kind : NULL,
        .per = settings->per,
        .period = {DT_NOBEGIN, period.until},
        .places_unused = predictor->chosen != METHOD_CNN,
        .required_columns = columns,
        .ignored_columns = ~columns & ~(1 << EVENT_COUNT)};

    if (!PG_ARGISNULL(telemetry_argument) && settings->telemetry.name[0] == '\0')
        refuse_value(errmsg("model was trained without telemetry, so it cannot use any"));
    return (Application){.predictor = predictor,
                         .source = source,
                         .telemetry = companion_relation(fcinfo, telemetry_argument, "telemetry",
                                                         settings->telemetry, events),
                         .period = period,
                         .watch = watch_create(NULL),
                         .task = {.settings = settings, .clock = predictor->clock}};
}

void application_read_all(Application *applied)
{
    applied->source.places_unused = false;
    applied->task = task_read(&applied->predictor->settings, &applied->source, applied->telemetry);
    applied->task.clock = applied->predictor->clock;
}

void application_read_events(Application *applied)
{
    read_log(&applied->task, applied->source, applied->watch);
}

/* Where the windows of a CNN begin depends on every row before them. */
static bool needs_all_rows(const Application *applied)
{
    return applied->predictor->chosen == METHOD_CNN || TIMESTAMP_NOT_FINITE(applied->period.since);
}

static void limit_events(Application *applied)
{
    if (!needs_all_rows(applied))
        applied->source.period.since =
            time_before(applied->period.since,
                        feature_reach(applied->task.settings, set_of(applied->predictor->chosen)));
}

static TimestampTz telemetry_start(const Application *applied)
{
    return needs_all_rows(applied)
               ? DT_NOBEGIN
               : sensor_history_start(applied->task.settings, applied->period.since);
}

static Snapshots *open_telemetry(Application *applied, TimestampTz since, bool may_be_empty)
{
    return applied->task.telemetry =
               predictor_telemetry(applied->telemetry, applied->task.settings,
                                   (Period){since, applied->period.until}, may_be_empty);
}

static void watch_period(Application *applied, bool goes_on)
{
    const Settings *settings = applied->task.settings;
    TimestampTz start = telemetry_start(applied);
    Snapshots *telemetry = open_telemetry(applied, start, goes_on || start != DT_NOBEGIN);

    /* With no recent reading, only the earlier ones can tell whether the later ones are strays. */
    if (!goes_on && start != DT_NOBEGIN && telemetry->span.since >= applied->period.since) {
        snapshots_close(telemetry);
        telemetry = open_telemetry(applied, start = DT_NOBEGIN, false);
    }
    watch_snapshots(applied->watch, telemetry, telemetry_body(telemetry));
    /* A place's first reading of all is a moment, and makes its scope known. */
    if (start != DT_NOBEGIN &&
        (goes_on || settings->per != LEVEL_MACHINE ||
         !watch_began_before(applied->watch,
                             time_before(applied->period.since, 2 * settings->pace))))
        watch_rows(applied->watch, applied->telemetry, (Period){DT_NOBEGIN, start});
}

void application_read_period(Application *applied, bool goes_on)
{
    if (OidIsValid(applied->telemetry))
        watch_period(applied, goes_on);
    limit_events(applied);
    applied->source.recalls_earlier = true;
    applied->source.judged_since = applied->period.since;
    application_read_events(applied);
}

void application_read_recent(Application *applied)
{
    if (OidIsValid(applied->telemetry)) {
        open_telemetry(applied, telemetry_start(applied), true);
        watch_snapshots(applied->watch, applied->task.telemetry, applied->task.telemetry->span);
    }
    limit_events(applied);
    applied->source.timed_only = true;
    application_read_events(applied);
}
