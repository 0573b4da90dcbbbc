/* predict, a period at a time, with a state in place of history (docs/formats/predictor.md). */
#include "postgres.h"

#include "base/job.h"
#include "base/step.h"
#include "events/log_tail.h"
#include "predict/counts.h"
#include "predict/predict_sql.h"
#include "predict/sensor_inputs.h"

#define FORMAT_VERSION 1
#define ARG_FAILURES 5

/* The carried snapshots can't be rewound, so a place that is new is found by a scan of its own. */
static void continue_telemetry(Application *applied, Carry *from)
{
    Dictionary *known;

    codec_dictionary(from->codec, &known, PG_INT32_MAX);
    applied->watch = watch_create(known);

    Snapshots *telemetry = applied->task.telemetry = snapshots_continue(
        applied->telemetry, applied->period.until, &applied->task.settings->snapshots, from);
    EventLog *tail = applied->source.tail;
    if (telemetry->places.count > known->count)
        watch_rows(applied->watch, applied->telemetry, applied->period);
    if (telemetry->span.since < telemetry->span.until)
        tail->watched = period_hull(tail->watched, telemetry->span);
}

static void continue_reading(Application *applied, Carry *from)
{
    applied->source.period = applied->period;
    applied->source.tail = log_tail_read(from->codec, from->position);
    if (OidIsValid(applied->telemetry))
        continue_telemetry(applied, from);
    application_read_events(applied);
}

/* What the rows don't tell of a scope. */
typedef struct ScopeMemory {
    const char *name;
    TimestampTz alarm_ends;
    WindowMark mark;
} ScopeMemory;

static void transfer_scope(const Carry *carry, ScopeMemory *scope)
{
    codec_text(carry->codec, &scope->name);
    codec_int64(carry->codec, &scope->alarm_ends, DT_NOBEGIN, DT_NOEND);
    carry_time(carry, &scope->mark.last_moment);
    codec_count(carry->codec, &scope->mark.waiting_rows, 0, PG_INT32_MAX);
}

static void read_scopes(const Carry *from, Predictions *out)
{
    const Dictionary *scopes = out->features->task->log->scopes;
    WindowMark *marks = budget_array(WindowMark, scopes->count, "scopes");
    int count = 0;

    for (int scope = 0; scope < scopes->count; scope++)
        marks[scope].last_moment = DT_NOBEGIN;
    codec_int(from->codec, &count, 0, scopes->count);
    for (int i = 0; i < count; i++) {
        ScopeMemory memory = {0};

        transfer_scope(from, &memory);
        int scope = dictionary_find(scopes, span_of(memory.name));
        codec_require(from->codec, scope >= 0, "a scope has no row");
        out->alarms.stands_until[scope] = memory.alarm_ends;
        marks[scope] = memory.mark;
    }
    if (out->features->set == FEATURES_BY_WINDOW)
        out->features->marks = marks;
}

static void write_state(const Application *applied, const Predictions *out, Carry *to)
{
    const Features *features = out->features;
    const Dictionary *scopes = applied->task.log->scopes;
    ScopeMemory *memories = budget_array(ScopeMemory, scopes->count, "scopes");
    TimestampTz *keep_since = budget_array(TimestampTz, scopes->count, "scopes");
    bool by_window = features->set == FEATURES_BY_WINDOW;
    int count = 0;

    for (int scope = 0; scope < scopes->count; scope++) {
        ScopeMemory memory = {
            scopes->words[scope].data, out->alarms.stands_until[scope], {DT_NOBEGIN, 0}};

        keep_since[scope] =
            by_window
                ? timeline_mark(features->timeline, scope, &memory.mark)
                : time_before(to->position, feature_reach(applied->task.settings, features->set));
        if (by_window || memory.alarm_ends > to->position)
            memories[count++] = memory;
    }
    log_tail_write(to->codec, applied->task.log, keep_since,
                   by_window ? DT_NOBEGIN
                             : time_before(to->position, closeness_reach(applied->task.settings)));
    if (features->sensors != NULL) {
        codec_dictionary(to->codec, &applied->watch->places, PG_INT32_MAX);
        sensor_inputs_carry(features->sensors, to);
    }
    codec_int(to->codec, &count, 0, scopes->count);
    for (int i = 0; i < count; i++)
        transfer_scope(to, &memories[i]);
}

PG_FUNCTION_INFO_V1(rasfp_predict_step);
Datum rasfp_predict_step(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    Step step = step_begin(fcinfo, STORED_PREDICTOR_STATE, FORMAT_VERSION, "predictor");
    Application applied = application_begin(fcinfo, ARG_FAILURES, step.period);
    Carry from = {.codec = &step.reader, .position = step.period.since};
    Carry to = {.codec = &step.writer, .position = step.period.until};

    applied.source.timed_only = true;
    if (step.has_state)
        continue_reading(&applied, &from);
    else
        application_read_period(&applied, true);

    Predictions out = predictions_open(&applied, rows);
    if (applied.task.telemetry != NULL)
        out.features->sensors = sensor_inputs_open(&applied.task, step.has_state ? &from : NULL);
    if (step.has_state)
        read_scopes(&from, &out);
    predictions_put(&out);
    write_state(&applied, &out, &to);
    step_end(&step, rows);
    task_close(&applied.task);
    job_end(job);
    return (Datum)0;
}
