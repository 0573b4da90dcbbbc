#include "postgres.h"

#include <math.h>

#include "utils/timestamp.h"

#include "base/errors.h"
#include "base/job.h"
#include "events/coverage.h"
#include "predict/backtest.h"
#include "predict/train.h"

#define DEFAULT_SPLITS 3
#define MAX_SPLITS 1000

typedef struct Replay {
    Backtest *backtest;
    const Predictor *predictor;
    FeatureSet set;
} Replay;

static void note(Record *record, const Point *point, bool fires)
{
    if (fires)
        alarms_offer(&record->alarms, point);
    confusion_add(&record->moments, fires,
                  point_is_positive(point, record->alarms.task->settings->primary));
}

static void receive(const Point *point, const Scores *scores, void *state)
{
    const Replay *replay = state;
    const Predictor *predictor = replay->predictor;
    Record *records = replay->backtest->records;

    if (replay->set == set_of(predictor->chosen)) {
        double probabilities[MAX_HORIZONS];
        predictor_probabilities(predictor, scores, probabilities);
        trace_add(&replay->backtest->trace, point,
                  &(float){(float)probabilities[predictor->settings.primary]});
        note(&records[CONTENDER_MODEL], point,
             predictor_fires(predictor, predictor->chosen, scores));
    }
    if (replay->set == FEATURES_BY_SPAN) {
        note(&records[CONTENDER_RECENT_FAILURE], point,
             predictor_fires(predictor, METHOD_RECENT_FAILURE, scores));
        note(&records[CONTENDER_EVENT_COUNT], point,
             predictor_fires(predictor, METHOD_EVENT_COUNT, scores));
        note(&records[CONTENDER_ALWAYS], point, true);
    }
}

static void replay_part(Backtest *backtest, const Predictor *predictor, Period part)
{
    Replay replay = {.backtest = backtest, .predictor = predictor};

    backtest->task.clock = predictor->clock;
    if (backtest->chosen == 0)
        backtest->expected_recall = tally_recall(&predictor->trials[predictor->chosen].tally);
    backtest->chosen |= method_bit(predictor->chosen);
    for (replay.set = 0; replay.set < FEATURE_SETS; replay.set++)
        score_moments(&backtest->task,
                      &(Scoring){.fit = &predictor->fit,
                                 .set = replay.set,
                                 .methods = BASELINE_METHODS | method_bit(predictor->chosen),
                                 .period = part,
                                 .receive = receive,
                                 .state = &replay});
}

/* The part of the period after the model's last training row. It may be empty. */
static Period unseen_part(const Predictor *predictor, Period asked)
{
    if (asked.since >= predictor->seen.until)
        return asked;
    asked.since =
        predictor->asked.until < asked.until ? predictor->asked.until : predictor->seen.until;
    return asked;
}

/* Where rolling starts: in the middle of the data by default, and never before it can train. */
static TimestampTz first_split(const Task *task, TimestampTz training_since, Period asked)
{
    Period data = {Max(training_since, log_body(task->log, ALL_TIME).since), asked.until};
    int first = incidents_before(&task->incidents, data.since);
    int count = data.since < data.until ? incidents_within(task, data) : 0;

    if (count <= MIN_INCIDENTS)
        refuse(ERRCODE_NO_DATA_FOUND,
               errmsg("too few incidents in %s to retrain and then score: found %d, need at "
                      "least %d",
                      task->log->name, count, MIN_INCIDENTS + 1),
               errhint("Train with an earlier until, or add newer rows, so that the model has a "
                       "period that it has not seen."));
    TimestampTz since = asked.since > data.since ? asked.since : later_half(task, data).since;
    return Max(since, onset_of(task, first + MIN_INCIDENTS - 1) + 1);
}

static void begin(Backtest *backtest, Period period)
{
    backtest->period = period;
    backtest->trace.columns = 1;
    backtest->trace.horizon = backtest->task.settings->primary;
    for (Contender i = 0; i < CONTENDERS; i++)
        backtest->records[i].alarms = alarms_start(&backtest->task, period);
}

static void roll(Backtest *backtest, const Predictor *predictor, Period asked, int64 every)
{
    TimestampTz training_since =
        predictor->asked.since < Min(asked.until, Max(asked.since, predictor->seen.since + 1))
            ? predictor->asked.since
            : DT_NOBEGIN;
    Period period = {first_split(&backtest->task, training_since, asked), asked.until};
    double splits = every > 0 ? ceil(period_length(period) / (double)every) : DEFAULT_SPLITS;

    if (splits > MAX_SPLITS)
        refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
               errmsg("retrain_every (%s) gives %.0f splits, but the limit is %d",
                      duration_text(every), splits, MAX_SPLITS));
    if (period.since >= period.until)
        refuse(ERRCODE_NO_DATA_FOUND,
               errmsg("no rows of %s are left to score after retraining", backtest->task.log->name),
               errhint("Add newer rows."));
    begin(backtest, period);
    backtest->splits = (int)splits;
    for (int i = 0; i < backtest->splits; i++) {
        Period part = period_part(period, i, backtest->splits);
        if (every > 0)
            part = (Period){period.since + i * every,
                            Min(time_after(period.since + i * every, every), period.until)};

        MemoryContext scratch = scratch_context();
        MemoryContext caller = MemoryContextSwitchTo(scratch);
        Predictor *retrained =
            train_predictor(&backtest->task, (Period){training_since, part.since});
        MemoryContextSwitchTo(caller);
        replay_part(backtest, retrained, part);
        MemoryContextDelete(scratch);
    }
}

Backtest *backtest_run(const Task *task, const Predictor *predictor, Period asked,
                       int64 retrain_every)
{
    Backtest *backtest = palloc0(sizeof(Backtest));
    Period unseen = unseen_part(predictor, asked);

    backtest->task = *task;
    unseen.since = Max(unseen.since, log_body(task->log, ALL_TIME).since);
    if (unseen.since >= unseen.until) {
        roll(backtest, predictor, asked, retrain_every);
    } else if (retrain_every > 0) {
        roll(backtest, predictor, asked.since == DT_NOBEGIN ? unseen : asked, retrain_every);
    } else {
        begin(backtest, unseen);
        replay_part(backtest, predictor, unseen);
    }
    return backtest;
}
