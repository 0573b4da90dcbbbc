#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/json.h"
#include "base/rows.h"
#include "predict/application.h"
#include "predict/risk.h"

enum {
    ARG_AS_OF = 2,
    ARG_SCOPES,
    ARG_EXPLAIN,
    ARG_FAILURES,
};

/* How long before "as_of" the newest row lies, or -1 if there is none. */
typedef struct Staleness {
    int64 events;
    int64 telemetry;
} Staleness;

/* NULL for all the scopes that have rows. The machine is a scope even without any. */
static Dictionary *scopes_argument(FunctionCallInfo fcinfo, Level per)
{
    Dictionary *names = dictionary_create("scopes");
    Datum *items;
    bool *nulls;
    int count;

    if (PG_ARGISNULL(ARG_SCOPES)) {
        dictionary_add(names, span_of(""));
        return per == LEVEL_MACHINE ? names : NULL;
    }
    deconstruct_array(PG_GETARG_ARRAYTYPE_P(ARG_SCOPES), TEXTOID, -1, false, TYPALIGN_INT, &items,
                      &nulls, &count);
    for (int i = 0; i < count; i++)
        dictionary_add(names, location_scope(span_trim(span_of_text(items[i], nulls[i])), per));
    return names;
}

static void take_time(const Datum *values, const bool *nulls, void *time)
{
    if (!nulls[0])
        *(TimestampTz *)time = DatumGetTimestampTz(values[0]);
}

/* "newest" is of the rows that were read. Without any, the index finds the one before them. */
static int64 staleness_of(Oid relation, TimestampTz newest, TimestampTz as_of)
{
    if (newest == DT_NOBEGIN) {
        const Source *source = source_open(relation);
        SourceScan scan = {
            .time = source_time(source), .period = {DT_NOBEGIN, as_of + 1}, .timed_only = true};

        scan.select_list = psprintf("pg_catalog.max(%s)", column_as_time(scan.time));
        source_scan(source, &scan, take_time, &newest);
    }
    return newest == DT_NOBEGIN ? -1 : (int64)Min((uint64)as_of - (uint64)newest, PG_INT64_MAX);
}

static Staleness measure_staleness(const Application *applied, TimestampTz as_of)
{
    const Snapshots *telemetry = applied->task.telemetry;
    Staleness staleness = {
        staleness_of(applied->source.events, applied->task.log->newest_event, as_of), -1};

    if (telemetry != NULL)
        staleness.telemetry = staleness_of(
            applied->telemetry,
            telemetry->span.since < telemetry->span.until ? telemetry->span.until - 1 : DT_NOBEGIN,
            as_of);
    return staleness;
}

static void put_reasons(Rows *rows, const Features *features, const Risk *risk, int horizon)
{
    MemoryContext caller = MemoryContextSwitchTo(rows->row_context);
    const Reasons *reasons = &risk->reasons[horizon];
    StringInfo json = makeStringInfo();
    Datum sentences[MAX_REASONS];

    json_open(json, NULL, '[');
    for (int i = 0; i < reasons->count; i++) {
        json_open(json, NULL, '{');
        char *sentence = describe_cause(features, risk->causes, reasons->items[i].cause, json);
        json_put_text(json, "reason", sentence);
        json_put_real(json, "probability_without", reasons->items[i].probability_without);
        json_close(json, '}');
        sentences[i] = CStringGetTextDatum(sentence);
    }
    json_close(json, ']');
    put_datum(rows,
              PointerGetDatum(
                  construct_array(sentences, reasons->count, TEXTOID, -1, false, TYPALIGN_INT)),
              false);
    put_datum(rows, json_finish(json), false);
    MemoryContextSwitchTo(caller);
}

static void put_risk(Rows *rows, const Assessment *assessment, const Risk *risk, int horizon,
                     Staleness staleness)
{
    const Settings *settings = &assessment->predictor->settings;
    bool is_primary = horizon == settings->primary;

    put_time(rows, risk->moment.ts);
    put_text(rows, risk->name);
    put_duration(rows, settings->horizons[horizon]);
    put_double(rows, risk->probabilities[horizon]);
    put_double(rows, is_primary ? predictor_threshold(assessment->predictor) : NAN);
    put_datum(rows, BoolGetDatum(risk->alarm), !is_primary);
    put_bool(rows, risk->moment.in_storm);
    put_bool(rows, risk->in_maintenance);
    if (risk->causes != NULL) {
        put_reasons(rows, assessment->features, risk, horizon);
    } else {
        put_null(rows);
        put_null(rows);
    }
    put_datum(rows, TimestampTzGetDatum(risk->last_row), risk->last_row == DT_NOBEGIN);
    put_duration(rows, staleness.events);
    put_duration(rows, staleness.telemetry);
}

PG_FUNCTION_INFO_V1(rasfp_risk);
Datum rasfp_risk(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    TimestampTz as_of = DatumGetTimestampTz(required_argument(fcinfo, ARG_AS_OF, "as_of"));
    int explain = DatumGetInt32(required_argument(fcinfo, ARG_EXPLAIN, "explain"));

    if (TIMESTAMP_NOT_FINITE(as_of))
        refuse_value(errmsg("as_of must be a finite time"));
    if (explain < 0)
        refuse_value(errmsg("explain must be 0 or more, not %d", explain));

    Application applied = application_begin(fcinfo, ARG_FAILURES, (Period){as_of, as_of + 1});
    const Settings *settings = applied.task.settings;
    const Dictionary *names = scopes_argument(fcinfo, settings->per);
    application_read_recent(&applied);

    Assessment assessment = assess_risk(applied.predictor, &applied.task, as_of, names);
    Staleness staleness = measure_staleness(&applied, as_of);
    explain_risks(&assessment, Min(explain, assessment.count));
    for (int i = 0; i < assessment.count; i++)
        for (int horizon = 0; horizon < settings->horizon_count; horizon++)
            put_risk(rows, &assessment, &assessment.risks[i], horizon, staleness);
    task_close(&applied.task);
    job_end(job);
    return (Datum)0;
}
