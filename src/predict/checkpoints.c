#include "postgres.h"

#include <math.h>

#include "predict/checkpoints.h"

double best_checkpoint_interval(double mtbf, double checkpoint)
{
    double ratio = checkpoint / (2 * mtbf);

    if (ratio >= 1)
        return mtbf;
    return sqrt(2 * checkpoint * mtbf) * (1 + sqrt(ratio) / 3 + ratio / 9) - checkpoint;
}

Workload workload_start(double interval, double checkpoint, double restart)
{
    return (Workload){
        .interval = interval, .checkpoint = checkpoint, .restart = restart, .work_due = interval};
}

/* Completes the checkpoints that end by this time. */
static void run_until(Workload *workload, double time)
{
    double first_ends = workload->unsaved_since + workload->work_due + workload->checkpoint;
    double cycle = workload->interval + workload->checkpoint;

    if (time < first_ends)
        return;
    double more = floor((time - first_ends) / cycle);
    workload->checkpoints += 1 + more;
    workload->unsaved_since = first_ends + more * cycle;
    workload->work_due = workload->interval;
}

void workload_warn(Workload *workload, double time)
{
    run_until(workload, time);
    if (time > workload->unsaved_since)
        workload->work_due = Min(workload->work_due, time - workload->unsaved_since);
}

void workload_stop(Workload *workload, double time)
{
    run_until(workload, time);
    workload->restarting -= Max(workload->unsaved_since - time, 0);
}

void workload_fail(Workload *workload, double time)
{
    workload_stop(workload, time);
    workload->lost_work += Max(time - workload->unsaved_since, 0);
    workload->restarting += workload->restart;
    workload->unsaved_since = time + workload->restart;
    workload->work_due = workload->interval;
}
