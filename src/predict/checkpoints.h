/* What a job that never ends loses to checkpoints and failures. Times are in any one unit. */
#ifndef RASFP_PREDICT_CHECKPOINTS_H
#define RASFP_PREDICT_CHECKPOINTS_H

/* The work between checkpoints that loses least to random failures (Daly's estimate). */
double best_checkpoint_interval(double mtbf, double checkpoint);

typedef struct Workload {
    double interval; /* of work between periodic checkpoints */
    double checkpoint;
    double restart;

    double unsaved_since; /* lies ahead during a restart */
    double work_due;      /* before the next checkpoint */

    double checkpoints;
    double lost_work;
    double restarting;
} Workload;

/* Starts at time 0. Times must not go back. */
Workload workload_start(double interval, double checkpoint, double restart);

/* Checkpoints at once, unless it is already doing so or restarting. */
void workload_warn(Workload *workload, double time);
void workload_fail(Workload *workload, double time);
void workload_stop(Workload *workload, double time);

#endif
