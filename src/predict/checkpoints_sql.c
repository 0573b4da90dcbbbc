/* rasfp.checkpoint_savings: a backtest's alarms, priced in node-hours. */
#include "postgres.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/rows.h"
#include "events/coverage.h"
#include "predict/checkpoints.h"
#include "predict/predict_sql.h"

enum {
    CHECKPOINT = APPLY_RETRAIN_EVERY + 1,
    RESTART,
    NODES,
    EVERY,
};

/* No validation is long enough to show that a predictor misses nothing. */
#define MAX_TRUSTED_RECALL 0.9

typedef struct Costs {
    double checkpoints;
    double checkpointing; /* node-hours, as the next two */
    double lost_work;
    double restarting;
} Costs;

/* The nodes of each scope: those that the log names, or an equal share of a given number. */
static double *count_nodes(const EventLog *log, int given)
{
    double *nodes = budget_array(double, log->scopes->count, "scopes");
    Dictionary *seen = dictionary_create("locations");

    for (int i = 0; i < log->locations->count; i++) {
        int known = seen->count;
        if (log->places[i].part[LEVEL_NODE] != 0)
            nodes[log->scope_of[i]] +=
                dictionary_add(seen, location_scope(log->locations->words[i], LEVEL_NODE)) == known;
    }
    for (int scope = 0; scope < log->scopes->count; scope++)
        nodes[scope] = given > 0 ? (double)given / log->scopes->count : Max(nodes[scope], 1);
    return nodes;
}

/* A job's clock stands still during maintenance. */
static double job_time(const Backtest *backtest, int scope, TimestampTz ts)
{
    const EventLog *log = backtest->task.log;

    return watched_time(log->maintenance, log->scopes->words[scope],
                        (Period){backtest->period.since, ts});
}

static Costs replay(const Backtest *backtest, Workload start, int64 alarm_count,
                    const double *nodes)
{
    const Task *task = &backtest->task;
    const Alarm *alarms = backtest->records[CONTENDER_MODEL].alarms.raised;
    int scopes = task->log->scopes->count;
    Workload *jobs = budget_array(Workload, scopes, "scopes");
    int incident = incidents_before(&task->incidents, backtest->period.since);
    Costs costs = {0};

    for (int scope = 0; scope < scopes; scope++)
        jobs[scope] = start;
    for (int64 i = 0; i <= alarm_count; i++) {
        TimestampTz until = i < alarm_count ? alarms[i].ts : backtest->period.until;
        for (; incident < task->incidents.count && onset_of(task, incident) < until; incident++) {
            int scope = task->incidents.items[incident].scope;
            workload_fail(&jobs[scope], job_time(backtest, scope, onset_of(task, incident)));
        }
        if (i < alarm_count)
            workload_warn(&jobs[alarms[i].scope], job_time(backtest, alarms[i].scope, until));
    }
    for (int scope = 0; scope < scopes; scope++) {
        Workload *job = &jobs[scope];
        double weight = nodes[scope] / USECS_PER_HOUR;

        workload_stop(job, job_time(backtest, scope, backtest->period.until));
        costs.checkpoints += job->checkpoints;
        costs.checkpointing += weight * job->checkpoints * job->checkpoint;
        costs.lost_work += weight * job->lost_work;
        costs.restarting += weight * job->restarting;
    }
    return costs;
}

/* Of one scope, from the time before the backtest alone. */
static double earlier_mtbf(const Backtest *backtest)
{
    const Task *task = &backtest->task;
    Period before = {log_body(task->log, ALL_TIME).since, backtest->period.since};
    int incidents = incidents_within(task, before);

    if (incidents == 0)
        refuse(ERRCODE_NO_DATA_FOUND,
               errmsg("relation %s has no incident before the period, to choose an interval from",
                      task->log->name),
               errhint("Pass the interval between checkpoints as \"every\"."));
    return watched_days(task, before) * USECS_PER_DAY * task->log->scopes->count / incidents;
}

PG_FUNCTION_INFO_V1(rasfp_checkpoint_savings);
Datum rasfp_checkpoint_savings(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    double checkpoint = (double)duration_argument(fcinfo, CHECKPOINT, "checkpoint", USECS_PER_SEC);
    double restart = (double)duration_argument(fcinfo, RESTART, "restart", 0);
    int64 every =
        PG_ARGISNULL(EVERY) ? 0 : duration_argument(fcinfo, EVERY, "every", USECS_PER_SEC);
    int given_nodes = PG_ARGISNULL(NODES) ? 0 : PG_GETARG_INT32(NODES);

    if (!PG_ARGISNULL(NODES) && given_nodes < 1)
        refuse_value(errmsg("nodes must be at least 1, not %d", given_nodes));
    const Backtest *backtest = backtest_of(fcinfo);
    const double *nodes = count_nodes(backtest->task.log, given_nodes);
    double capacity = 0;
    double periodic_loss = 0;

    for (int scope = 0; scope < backtest->task.log->scopes->count; scope++)
        capacity +=
            nodes[scope] * job_time(backtest, scope, backtest->period.until) / USECS_PER_HOUR;
    for (int heeds_alarms = 0; heeds_alarms <= 1; heeds_alarms++) {
        double recall =
            heeds_alarms && backtest->expected_recall > 0 ? backtest->expected_recall : 0;
        double missed = 1 - Min(recall, MAX_TRUSTED_RECALL);
        double interval =
            every > 0 ? (double)every
                      : best_checkpoint_interval(earlier_mtbf(backtest) / missed, checkpoint);
        Costs costs =
            replay(backtest, workload_start(interval, checkpoint, restart),
                   heeds_alarms ? backtest->records[CONTENDER_MODEL].alarms.count : 0, nodes);
        double loss = costs.checkpointing + costs.lost_work + costs.restarting;

        periodic_loss = heeds_alarms ? periodic_loss : loss;
        put_text(rows, heeds_alarms ? "predicted" : "periodic");
        put_duration(rows, (int64)Min(interval, MAX_DURATION));
        put_bigint(rows, (int64)costs.checkpoints);
        put_double(rows, costs.checkpointing);
        put_double(rows, costs.lost_work);
        put_double(rows, costs.restarting);
        put_double(rows, loss);
        put_double(rows, loss / capacity);
        put_double(rows, periodic_loss - loss);
    }
    job_end(job);
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(rasfp_checkpoint_interval);
Datum rasfp_checkpoint_interval(PG_FUNCTION_ARGS)
{
    double mtbf = (double)duration_argument(fcinfo, 0, "mtbf", USECS_PER_SEC);
    double checkpoint = (double)duration_argument(fcinfo, 1, "checkpoint", USECS_PER_SEC);

    return duration_datum((int64)best_checkpoint_interval(mtbf, checkpoint));
}
