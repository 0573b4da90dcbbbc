#include "postgres.h"

#include <math.h>

#include "common/pg_prng.h"

#include "learn/metrics.h"
#include "predict/alarms.h"

/* Bad days come in runs, so a block should be several horizons long. */
#define HORIZONS_PER_BLOCK 24
#define MIN_HORIZONS_APART 6
#define MIN_BLOCKS 8
#define MAX_BLOCKS 200

Alarms alarms_start(const Task *task, Period period)
{
    Alarms alarms = {.task = task,
                     .period = period,
                     .stands_until = budget_array(TimestampTz, task->log->scopes->count, "scopes")};

    alarms_clear(&alarms);
    return alarms;
}

void alarms_clear(Alarms *alarms)
{
    alarms->count = 0;
    for (int scope = 0; scope < alarms->task->log->scopes->count; scope++)
        alarms->stands_until[scope] = DT_NOBEGIN;
}

bool alarms_offer(Alarms *alarms, const Point *point)
{
    const Task *task = alarms->task;

    if (point->in_storm || point->ts < alarms->stands_until[point->scope])
        return false;

    Alarm alarm = {.ts = point->ts, .scope = point->scope, .first_caught = point->next_incident};
    TimestampTz ends = time_after(point->ts, primary_horizon(task->settings));
    for (int next = alarm.first_caught; onset_of(task, next) <= Min(ends, alarms->period.until - 1);
         next = task->incidents.items[next].next_in_scope)
        alarm.caught++;
    alarms->stands_until[point->scope] = ends;
    budget_reserve(alarms->raised, alarms->capacity, alarms->count + 1, "alarms");
    alarms->raised[alarms->count++] = alarm;
    return true;
}

/* Alarms of a scope are a horizon apart, so no incident is caught twice. */
Tally alarms_tally(const Alarms *alarms)
{
    Tally tally = {.incidents = incidents_within(alarms->task, alarms->period),
                   .alarms = (double)alarms->count};

    for (int64 i = 0; i < alarms->count; i++) {
        tally.caught += alarms->raised[i].caught;
        tally.true_alarms += alarms->raised[i].caught > 0;
    }
    return tally;
}

double tally_precision(const Tally *tally)
{
    return tally->alarms > 0 ? tally->true_alarms / tally->alarms : NAN;
}

double tally_recall(const Tally *tally)
{
    return tally->incidents > 0 ? tally->caught / tally->incidents : NAN;
}

double tally_f1(const Tally *tally)
{
    return f_measure(tally_precision(tally), tally_recall(tally));
}

double watched_days(const Task *task, Period period)
{
    return watched_time(task->log->maintenance, span_of(""), period) / USECS_PER_DAY;
}

static Tally *block_at(Tally *blocks, int count, Period period, TimestampTz ts)
{
    return &blocks[Min((int)(period_fraction(period, ts) * count), count - 1)];
}

static int block_count(const Task *task, Period period)
{
    double horizons = period_length(period) / (double)primary_horizon(task->settings);

    return (int)Max(MIN_BLOCKS, Min(MAX_BLOCKS, horizons / HORIZONS_PER_BLOCK));
}

int separate_incidents(const Task *task, Period period)
{
    double apart = Max(period_length(period) / block_count(task, period),
                       MIN_HORIZONS_APART * (double)primary_horizon(task->settings));
    TimestampTz last = DT_NOBEGIN;
    int found = 0;

    for (int i = incidents_before(&task->incidents, period.since);
         i < task->incidents.count && onset_of(task, i) < period.until; i++)
        if (period_length((Period){last, onset_of(task, i)}) >= apart) {
            last = onset_of(task, i);
            found++;
        }
    return found;
}

/* A true alarm goes with its first incident, so that no resample holds one without the other. */
static void tally_blocks(const Alarms *alarms, Tally *blocks, int count)
{
    const Task *task = alarms->task;
    Period period = alarms->period;

    for (int i = incidents_before(&task->incidents, period.since);
         i < task->incidents.count && onset_of(task, i) < period.until; i++)
        block_at(blocks, count, period, onset_of(task, i))->incidents++;
    for (const Alarm *alarm = alarms->raised; alarm < alarms->raised + alarms->count; alarm++) {
        int incident = alarm->first_caught;
        Tally *block = block_at(blocks, count, period,
                                alarm->caught > 0 ? onset_of(task, incident) : alarm->ts);
        block->alarms++;
        block->true_alarms += alarm->caught > 0;
        for (int i = 0; i < alarm->caught; i++) {
            block_at(blocks, count, period, onset_of(task, incident))->caught++;
            incident = task->incidents.items[incident].next_in_scope;
        }
    }
}

Tally *alarms_resample(const Alarms *alarms)
{
    Tally blocks[MAX_BLOCKS] = {0};
    int count = block_count(alarms->task, alarms->period);
    Tally *resamples = palloc0(RESAMPLES * sizeof(Tally));
    pg_prng_state random;

    tally_blocks(alarms, blocks, count);
    pg_prng_seed(&random, 0);
    for (Tally *sum = resamples; sum < resamples + RESAMPLES; sum++)
        for (int i = 0; i < count; i++) {
            const Tally *block = &blocks[pg_prng_uint64_range(&random, 0, count - 1)];
            sum->incidents += block->incidents;
            sum->caught += block->caught;
            sum->alarms += block->alarms;
            sum->true_alarms += block->true_alarms;
        }
    return resamples;
}

double share_won(const Tally *first, const Tally *second)
{
    int judged = 0;
    int won = 0;

    for (int i = 0; i < RESAMPLES; i++) {
        judged += first[i].incidents > 0;
        won += tally_f1(&first[i]) > tally_f1(&second[i]);
    }
    return (double)won / Max(judged, 1);
}
