/* A backtest's figures, curves and incidents, as rows. */
#include "postgres.h"

#include <math.h>

#include "utils/timestamp.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/rows.h"
#include "events/coverage.h"
#include "predict/backtest.h"
#include "predict/predict_sql.h"

/* Intervals leave out this much on each side, and a win must be as sure. */
#define TAIL 0.025

/* Resamples of fewer are mostly copies of each other, and would look certain. */
#define MIN_SEPARATE_INCIDENTS 5

static void explain_period(const Backtest *backtest, const Predictor *predictor, Period asked)
{
    char *since = pstrdup(timestamptz_to_str(backtest->period.since));

    if (backtest->trace.halvings > 0)
        report_sampled_scores();
    if (backtest->splits > 0)
        ereport(NOTICE,
                errmsg("scored the model's settings, not the model: retrained them on %d rolling "
                       "%s from %s",
                       backtest->splits, backtest->splits == 1 ? "split" : "splits", since),
                errhidecontext(true));
    else if (asked.since != DT_NOBEGIN && asked.since < predictor->seen.until)
        ereport(
            NOTICE,
            errmsg("scoring starts at %s, because the model was trained on the rows before", since),
            errhidecontext(true));
}

Backtest *backtest_of(FunctionCallInfo fcinfo)
{
    int64 every =
        PG_ARGISNULL(APPLY_RETRAIN_EVERY)
            ? 0
            : duration_argument(fcinfo, APPLY_RETRAIN_EVERY, "retrain_every", MIN_HORIZON);
    Application applied = apply_model(fcinfo);
    Period covered = log_coverage(&applied.source, applied.task.log);
    Period asked = {applied.period.since, covered.until};

    if (covered.since == covered.until || asked.since >= asked.until)
        refuse(ERRCODE_NO_DATA_FOUND,
               errmsg("relation %s has no rows in the period to score", applied.task.log->name),
               errhint("Load the log first, and check since and until."));
    Backtest *backtest = backtest_run(&applied.task, applied.predictor, asked, every);
    explain_period(backtest, applied.predictor, asked);
    task_close(&applied.task);
    return backtest;
}

static const char *contender_name(const Backtest *backtest, Contender contender)
{
    if (contender == CONTENDER_ALWAYS)
        return "always";
    return METHOD_NAMES[contender == CONTENDER_MODEL            ? backtest->task.settings->method
                        : contender == CONTENDER_RECENT_FAILURE ? METHOD_RECENT_FAILURE
                                                                : METHOD_EVENT_COUNT];
}

static bool can_judge(const Backtest *backtest)
{
    return separate_incidents(&backtest->task, backtest->period) >= MIN_SEPARATE_INCIDENTS;
}

static char *verdict_of(const Backtest *backtest, Tally *const *resamples, bool *beats_all)
{
    StringInfo unbeaten = makeStringInfo();
    int unbeaten_count = 0;
    const char *verdict;

    for (Contender i = CONTENDER_MODEL + 1; i < CONTENDERS; i++)
        if (share_won(resamples[CONTENDER_MODEL], resamples[i]) < 1 - TAIL)
            appendStringInfo(unbeaten, "%s%s", unbeaten_count++ > 0 ? ", " : "",
                             contender_name(backtest, i));
    *beats_all = unbeaten_count == 0 && can_judge(backtest);
    if (incidents_within(&backtest->task, backtest->period) == 0)
        verdict = "no incident in the period to judge by";
    else if (!can_judge(backtest))
        verdict = "too few separate incidents to show that it is better than the baselines";
    else if (*beats_all)
        verdict = "better than every baseline";
    else
        verdict = psprintf("no better than the %s: not clearly ahead of %s",
                           unbeaten_count == CONTENDERS - 1 ? "baselines" : "best baseline",
                           unbeaten->data);
    if (!*beats_all)
        ereport(NOTICE, errmsg("backtest: %s", verdict), errhidecontext(true));
    return psprintf("%s%s", verdict, backtest->splits > 0 ? " (retrained on rolling splits)" : "");
}

/* No resamples give no interval. */
static void put_interval(Rows *rows, const Tally *resamples, double (*figure)(const Tally *))
{
    double values[RESAMPLES];
    int count = 0;

    for (int i = 0; resamples != NULL && i < RESAMPLES; i++) {
        values[count] = figure(&resamples[i]);
        count += !isnan(values[count]);
    }
    put_double(rows, quantile(values, count, TAIL));
    put_double(rows, quantile(values, count, 1 - TAIL));
}

/* The time of the alarm that caught each incident, or DT_NOBEGIN. */
static TimestampTz *warning_times(const Alarms *alarms)
{
    const Incidents *incidents = &alarms->task->incidents;
    TimestampTz *warned = budget_array(TimestampTz, incidents->count, "incidents");

    for (int i = 0; i < incidents->count; i++)
        warned[i] = DT_NOBEGIN;
    for (const Alarm *alarm = alarms->raised; alarm < alarms->raised + alarms->count; alarm++)
        for (int i = 0, caught = alarm->first_caught; i < alarm->caught;
             i++, caught = incidents->items[caught].next_in_scope)
            warned[caught] = alarm->ts;
    return warned;
}

static void put_leads(Rows *rows, const Alarms *alarms)
{
    static const double fractions[] = {0.1, 0.5, 0.9};
    const Task *task = alarms->task;
    const TimestampTz *warned = warning_times(alarms);
    double *leads = budget_array(double, task->incidents.count, "incidents");
    int count = 0;

    for (int i = 0; i < task->incidents.count; i++)
        if (warned[i] != DT_NOBEGIN)
            leads[count++] = (double)(onset_of(task, i) - warned[i]);
    for (size_t i = 0; i < lengthof(fractions); i++)
        put_duration(rows, count > 0 ? (int64)rint(quantile(leads, count, fractions[i])) : -1);
}

static double share_under_alarm(const Alarms *alarms)
{
    const Task *task = alarms->task;
    double watched = watched_days(task, alarms->period) * task->log->scopes->count;
    double alarmed = 0;

    for (const Alarm *alarm = alarms->raised; alarm < alarms->raised + alarms->count; alarm++)
        alarmed += watched_days(
            task, (Period){alarm->ts, Min(time_after(alarm->ts, primary_horizon(task->settings)),
                                          alarms->period.until)});
    return watched > 0 ? alarmed / watched : NAN;
}

static void put_by_incident(Rows *rows, const Alarms *alarms, const Tally *resamples)
{
    Tally tally = alarms_tally(alarms);
    double days = watched_days(alarms->task, alarms->period);

    put_bigint(rows, (int64)tally.incidents);
    put_bigint(rows, (int64)tally.alarms);
    put_double(rows, tally_precision(&tally));
    put_double(rows, tally_recall(&tally));
    put_double(rows, tally_f1(&tally));
    put_bigint(rows, (int64)tally.caught);
    put_bigint(rows, (int64)(tally.alarms - tally.true_alarms));
    put_double(rows, days > 0 ? (tally.alarms - tally.true_alarms) / days : NAN);
    put_double(rows, share_under_alarm(alarms));
    put_leads(rows, alarms);
    put_interval(rows, resamples, tally_precision);
    put_interval(rows, resamples, tally_recall);
    put_interval(rows, resamples, tally_f1);
}

static void put_by_window(Rows *rows, const Confusion *moments)
{
    put_bigint(rows, moments->true_positives + moments->false_positives + moments->false_negatives +
                         moments->true_negatives);
    put_double(rows, confusion_accuracy(moments));
    put_double(rows, confusion_precision(moments));
    put_double(rows, confusion_recall(moments));
    put_double(rows, confusion_f1(moments));
}

static Ranked *ranked_probabilities(const Backtest *backtest)
{
    return trace_ranked(&backtest->trace, 0, backtest->task.settings->primary);
}

static void put_scores(Rows *rows, Backtest *backtest)
{
    const Ranked *ranked = ranked_probabilities(backtest);
    Tally *resamples[CONTENDERS];
    bool beats_all;

    for (Contender i = 0; i < CONTENDERS; i++)
        resamples[i] = alarms_resample(&backtest->records[i].alarms);
    const char *verdict = verdict_of(backtest, resamples, &beats_all);

    for (Contender i = 0; i < CONTENDERS; i++) {
        bool is_model = i == CONTENDER_MODEL;

        put_text(rows, contender_name(backtest, i));
        put_by_incident(rows, &backtest->records[i].alarms,
                        can_judge(backtest) ? resamples[i] : NULL);
        put_by_window(rows, &backtest->records[i].moments);
        put_double(rows, is_model ? roc_area(ranked, backtest->trace.count) : NAN);
        put_double(rows, is_model ? average_precision(ranked, backtest->trace.count) : NAN);
        put_time(rows, backtest->period.since);
        put_time(rows, backtest->period.until);
        put_int(rows, backtest->splits);
        put_bool(rows, !is_model);
        put_text(rows, is_model ? method_names(backtest->chosen) : NULL);
        put_datum(rows, BoolGetDatum(beats_all), !is_model);
        put_text(rows, is_model ? verdict : NULL);
    }
}

static void put_curves(Rows *rows, Backtest *backtest)
{
    const Ranked *ranked = ranked_probabilities(backtest);
    CurvePoint point = curve_start(ranked, backtest->trace.count);
    double days = watched_days(&backtest->task, backtest->period);
    float thresholds[MAX_THRESHOLDS];
    Tally tallies[MAX_THRESHOLDS];
    int count = trace_thresholds(&backtest->trace, 0, ranked, thresholds);

    trace_tallies(&backtest->trace, 0, thresholds, count,
                  &backtest->records[CONTENDER_MODEL].alarms, tallies);
    for (int i = 0; i < count && backtest->trace.count > 0; i++) {
        while (point.taken < point.count && ranked[point.taken].score >= thresholds[i])
            curve_step(&point);
        put_double(rows, Min(point.threshold, 1));
        put_double(rows, confusion_false_positive_rate(&point.confusion));
        put_double(rows, confusion_recall(&point.confusion));
        put_double(rows, confusion_precision(&point.confusion));
        put_bigint(rows, (int64)tallies[i].alarms);
        put_double(rows, tally_precision(&tallies[i]));
        put_double(rows, tally_recall(&tallies[i]));
        put_double(rows, tally_f1(&tallies[i]));
        put_double(rows, (tallies[i].alarms - tallies[i].true_alarms) / days);
    }
}

static void put_incidents(Rows *rows, Backtest *backtest)
{
    const Task *task = &backtest->task;
    const TimestampTz *warned = warning_times(&backtest->records[CONTENDER_MODEL].alarms);

    for (int i = incidents_before(&task->incidents, backtest->period.since);
         i < incidents_before(&task->incidents, backtest->period.until); i++) {
        const Incident *incident = &task->incidents.items[i];
        bool missed = warned[i] == DT_NOBEGIN;

        put_span(rows, task->log->scopes->words[incident->scope]);
        put_time(rows, incident->first.ts);
        put_span(rows, task->log->kinds[incident->first.kind].name);
        put_bool(rows, !missed);
        put_datum(rows, TimestampTzGetDatum(warned[i]), missed);
        put_duration(rows, missed ? -1 : incident->first.ts - warned[i]);
    }
}

/* Each column holds the rows of one of the functions below. */
static void put_all_views(Rows *rows, Backtest *backtest)
{
    put_scores(rows_of_column(rows, 0), backtest);
    put_incidents(rows_of_column(rows, 1), backtest);
    put_curves(rows_of_column(rows, 2), backtest);
}

static Datum replay(FunctionCallInfo fcinfo, void (*put_view)(Rows *, Backtest *))
{
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();

    put_view(rows, backtest_of(fcinfo));
    job_end(job);
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(rasfp_backtest);
Datum rasfp_backtest(PG_FUNCTION_ARGS)
{
    return replay(fcinfo, put_scores);
}

PG_FUNCTION_INFO_V1(rasfp_backtest_curves);
Datum rasfp_backtest_curves(PG_FUNCTION_ARGS)
{
    return replay(fcinfo, put_curves);
}

PG_FUNCTION_INFO_V1(rasfp_backtest_incidents);
Datum rasfp_backtest_incidents(PG_FUNCTION_ARGS)
{
    return replay(fcinfo, put_incidents);
}

PG_FUNCTION_INFO_V1(rasfp_backtest_views);
Datum rasfp_backtest_views(PG_FUNCTION_ARGS)
{
    return replay(fcinfo, put_all_views);
}
