/* Reads the relations that a predictor is trained on or applied to, and no more of them than it
 * must. */
#ifndef RASFP_PREDICT_APPLICATION_H
#define RASFP_PREDICT_APPLICATION_H

#include "predict/predictor.h"
#include "predict/watch.h"

/* "telemetry" may be InvalidOid. Settles what the settings leave open about it. */
Task task_read(Settings *settings, const EventSource *source, Oid telemetry);
void task_close(const Task *task);

/* The relation in an argument, or else the one that the model names, or InvalidOid. */
Oid companion_relation(FunctionCallInfo fcinfo, int argument, const char *role, RelationName name,
                       Oid events);

typedef struct Application {
    Predictor *predictor;
    EventSource source;
    Oid telemetry; /* or InvalidOid */
    Period period;
    Watch *watch;
    Task task;
} Application;

/*
 * Loads the model, and finds its relations. The first two arguments are the model and the events;
 * failures, maintenance and telemetry follow each other. Then call one of the four below, and
 * task_close when done.
 */
Application application_begin(FunctionCallInfo fcinfo, int failures_argument, Period period);

/* All the rows before the period's end. */
void application_read_all(Application *applied);

/*
 * What gives the same moments and inputs within the period. "goes_on" says that later periods will
 * follow from a state.
 */
void application_read_period(Application *applied, bool goes_on);

/* What gives the same inputs within the period. Scopes with no recent row stay unknown. */
void application_read_recent(Application *applied);

/* The events of "source", beside the task's telemetry and the watch as they stand. */
void application_read_events(Application *applied);

#endif
