/* What the SQL functions of prediction share. */
#ifndef RASFP_PREDICT_PREDICT_SQL_H
#define RASFP_PREDICT_PREDICT_SQL_H

#include "predict/backtest.h"

/* Every call that applies a model starts with these arguments. */
enum {
    APPLY_MODEL,
    APPLY_EVENTS,
    APPLY_SINCE,
    APPLY_UNTIL,
    APPLY_FAILURES,
    APPLY_MAINTENANCE,
    APPLY_TELEMETRY,
    APPLY_RETRAIN_EVERY, /* in backtests alone */
};

typedef struct Application {
    Predictor *predictor;
    EventSource source;
    Period period;
    Task task;
} Application;

/* Loads the model and reads the log. Call task_close afterwards. */
Application apply_model(FunctionCallInfo fcinfo);

/* Runs the backtest that the arguments ask for, and closes its log. */
Backtest *backtest_of(FunctionCallInfo fcinfo);

/* "telemetry" may be InvalidOid. Settles what the settings leave open about it. */
Task task_read(Settings *settings, const EventSource *source, Oid telemetry);
void task_close(const Task *task);

#endif
