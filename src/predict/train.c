#include "postgres.h"

#include "base/errors.h"
#include "base/job.h"
#include "events/coverage.h"
#include "predict/threshold.h"
#include "predict/train.h"

#define FOLDS 4
#define MAX_TICKS 2e6
#define FEW_SCOPES 64

/* How often a method must beat the one in hand, over resamples of the validation, to replace it. */
#define CONVINCING_SHARE 0.9

/* The first that was tried is in hand at the start. Validation is too short to rank close rivals.
 */
static const Method PREFERENCE[METHOD_AUTO] = {
    METHOD_BLEND,  METHOD_BOOSTING, METHOD_LOGISTIC,       METHOD_MLP,        METHOD_SVM,
    METHOD_PERIOD, METHOD_CNN,      METHOD_RECENT_FAILURE, METHOD_EVENT_COUNT};

typedef struct Validation {
    const Task *task;
    int methods;
    TimestampTz until;
    Trace traces[FEATURE_SETS]; /* a column for each of the set's methods and horizons */
    FeatureSet recording;
} Validation;

/* The finest clock that the number of scopes and the length of the log can afford. */
static Clock choose_clock(const Task *task, Period period)
{
    static const int ticks_per_horizon[] = {12, 4, 2};
    const Settings *settings = task->settings;
    int scopes = task->log->scopes->count;
    double scope_time = scopes * period_length(period);
    int64 tick = settings->clock;

    for (size_t i = 0; i < lengthof(ticks_per_horizon) && settings->clock == 0; i++) {
        tick = primary_horizon(settings) / ticks_per_horizon[i];
        if (scope_time / (double)tick <= MAX_TICKS)
            break;
    }
    bool affordable =
        task->telemetry != NULL || scopes <= FEW_SCOPES || scope_time / (double)tick <= MAX_TICKS;
    return (Clock){tick, affordable ? LONG_PATIENCE : SHORT_PATIENCE};
}

static void require_incidents(const Task *task, Period period)
{
    const Settings *settings = task->settings;
    int incidents = incidents_within(task, period);

    if (incidents >= MIN_INCIDENTS)
        return;
    refuse(
        ERRCODE_NO_DATA_FOUND,
        errmsg("too few incidents in %s to train on: found %d, need at least %d", task->log->name,
               incidents, MIN_INCIDENTS),
        errdetail("Failure rows are %s%s.",
                  settings->failures.name[0] != '\0' ? "those of the failures relation"
                  : task->log->columns & (1 << EVENT_FAILURE)
                      ? "those where column \"failure\" is true"
                      : "those of severity FATAL or its equivalents",
                  settings->failure_kind[0] != '\0' ? ", if their kind matches failure_kind" : ""),
        errhint("Train on a longer period, or mark the rows to predict in a boolean column "
                "\"failure\". rasfp.incidents() lists the incidents."));
}

static Period rows_within(const Task *task, Period asked)
{
    Period rows = log_body(task->log, asked);

    if (rows.since >= rows.until)
        refuse(ERRCODE_NO_DATA_FOUND,
               errmsg("relation %s has no rows to train on", task->log->name),
               errhint("Load the log first, and check since and until."));
    return rows;
}

Period later_half(const Task *task, Period period)
{
    int first = incidents_before(&task->incidents, period.since);
    int count = incidents_within(task, period);
    TimestampTz since = period.since + (int64)(period_length(period) / 2);

    since = Min(since, onset_of(task, first + count * 3 / 4) - primary_horizon(task->settings));
    since = Max(since, onset_of(task, first + count / 4) + 1);
    return (Period){Min(since, period.until - 1), period.until};
}

static int column_of(const Validation *validation, FeatureSet set, Method method, int horizon)
{
    int earlier = validation->methods & methods_of(set) & (method_bit(method) - 1);

    return __builtin_popcount(earlier) * validation->task->settings->horizon_count + horizon;
}

static void record(const Point *point, const Scores *scores, void *state)
{
    Validation *validation = state;
    const Settings *settings = validation->task->settings;
    float row[METHOD_AUTO * MAX_HORIZONS];
    int columns = 0;

    if (!label_is_known(settings, point, settings->primary, validation->until))
        return;
    for_each_method (method, validation->methods & methods_of(validation->recording))
        for (int horizon = 0; horizon < settings->horizon_count; horizon++)
            row[columns++] = scores->of[method][horizon];
    trace_add(&validation->traces[validation->recording], point, row);
}

static void record_fold(Validation *validation, const Fit *fit, Period fold)
{
    for (FeatureSet set = 0; set < FEATURE_SETS; set++) {
        validation->recording = set;
        validation->traces[set].horizon = validation->task->settings->primary;
        validation->traces[set].columns = column_of(validation, set, METHOD_AUTO, 0);
        score_moments(validation->task,
                      &(Scoring){fit, set, validation->methods, fold, false, record, validation});
    }
}

/* The rules' moments are the densest, so they show whether there is anything to tell apart. */
static void require_both_outcomes(const Validation *validation)
{
    const Task *task = validation->task;
    const Settings *settings = task->settings;
    const Trace *trace = &validation->traces[FEATURES_BY_SPAN];
    int longest = settings->horizon_count - 1;
    int64 positives;

    if (trace_known(trace, settings, longest, validation->until, &positives) == 0)
        refuse(ERRCODE_NO_DATA_FOUND,
               errmsg("relation %s leaves nothing to validate a horizon of %s on", task->log->name,
                      duration_text(settings->horizons[longest])),
               errhint("Use a longer period, a shorter horizon or a shorter gap."));
    int64 known = trace_known(trace, settings, settings->primary, validation->until, &positives);
    if (known == positives)
        refuse(
            ERRCODE_NO_DATA_FOUND,
            errmsg("an incident is always within the horizon in %s, so there is nothing to learn",
                   task->log->name),
            errhint("Use a shorter horizon, a finer per or a narrower kind of failure."));
    if (positives == 0 || (validation->methods & settings->candidates) == 0)
        refuse(ERRCODE_NO_DATA_FOUND,
               errmsg("too few incidents in %s have an earlier row in their scope to learn from",
                      task->log->name),
               errhint("Use a longer period, a coarser per, a shorter gap or a shorter min_lead."));
}

/*
 * Scores each fold with a fit on all that came before it, and returns the last fit. Early folds
 * that can't be fitted are dropped from the validation period.
 */
static Fit *run_folds(Validation *validation, Predictor *predictor, int folds)
{
    const Task *task = validation->task;
    Period whole = predictor->validation;
    bool started = false;
    Fit *fit = NULL;

    for (int i = 0; i < folds; i++) {
        Period fold = period_part(whole, i, folds);
        fit = fit_methods(task, validation->methods, (Period){predictor->seen.since, fold.since});
        if ((validation->methods & ~fit->methods) != 0) {
            if (i < folds - 1 && !started) {
                predictor->validation.since = fold.until;
                continue;
            }
            validation->methods &= fit->methods;
        }
        record_fold(validation, fit, fold);
        started = true;
    }
    require_both_outcomes(validation);
    if (validation->traces[FEATURES_BY_SPAN].halvings > 0)
        report_sampled_scores();
    return fit;
}

static Method choose_method(Predictor *predictor, Tally *const *resamples)
{
    int candidates = predictor->tried & predictor->settings.candidates;
    Method chosen = METHOD_AUTO;

    for (int i = 0; i < METHOD_AUTO; i++) {
        Method rival = PREFERENCE[i];
        if ((candidates & method_bit(rival)) &&
            (chosen == METHOD_AUTO ||
             share_won(resamples[rival], resamples[chosen]) >= CONVINCING_SHARE))
            chosen = rival;
    }
    return chosen;
}

static void judge_methods(const Validation *validation, Predictor *predictor)
{
    const Settings *settings = &predictor->settings;
    Alarms alarms = alarms_start(validation->task, predictor->validation);
    Tally *resamples[METHOD_AUTO] = {0};

    predictor->tried = validation->methods;
    for_each_method (method, predictor->tried) {
        FeatureSet set = set_of(method);
        int column = column_of(validation, set, method, settings->primary);
        float threshold = choose_threshold(&validation->traces[set], column, &alarms);

        trace_alarms(&validation->traces[set], column, threshold, &alarms);
        predictor->trials[method] = (Trial){threshold, alarms_tally(&alarms)};
        resamples[method] = alarms_resample(&alarms);
        job_progress("choosing thresholds", (double)method / METHOD_AUTO);
    }
    predictor->chosen = choose_method(predictor, resamples);

    FeatureSet set = set_of(predictor->chosen);
    for (int horizon = 0; horizon < settings->horizon_count; horizon++) {
        const Trace *trace = &validation->traces[set];
        int64 positives;
        int64 known = trace_known(trace, settings, horizon, validation->until, &positives);
        predictor->calibrations[horizon] = trace_calibration(
            trace, known, column_of(validation, set, predictor->chosen, horizon), horizon);
    }
}

/* The scale of such a network's scores differs between fits, so it keeps one that was validated. */
static bool is_deep(Method method)
{
    return method == METHOD_CNN || method == METHOD_MLP;
}

Predictor *train_predictor(const Task *unclocked, Period asked)
{
    const Settings *settings = unclocked->settings;
    Predictor *predictor = palloc0(sizeof(Predictor));
    Task task = *unclocked;

    predictor->settings = *settings;
    predictor->columns = task.log->columns;
    predictor->asked = asked;
    predictor->seen = rows_within(&task, asked);
    require_incidents(&task, predictor->seen);
    predictor->incidents = incidents_within(&task, predictor->seen);
    predictor->clock = task.clock = choose_clock(&task, predictor->seen);
    predictor->validation = later_half(&task, predictor->seen);

    Validation validation = {.task = &task,
                             .methods = settings->candidates | BASELINE_METHODS,
                             .until = predictor->seen.until};
    const Fit *fit = run_folds(&validation, predictor, is_deep(settings->method) ? 1 : FOLDS);
    judge_methods(&validation, predictor);
    for (FeatureSet set = 0; set < FEATURE_SETS; set++)
        trace_free(&validation.traces[set]);

    if (!is_deep(predictor->chosen))
        fit = fit_methods(&task, method_bit(predictor->chosen), predictor->seen);
    predictor->fit = *fit;
    return predictor;
}
