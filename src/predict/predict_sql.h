/* What the SQL functions of prediction share. */
#ifndef RASFP_PREDICT_PREDICT_SQL_H
#define RASFP_PREDICT_PREDICT_SQL_H

#include "utils/array.h"

#include "base/rows.h"
#include "predict/application.h"
#include "predict/backtest.h"

/* predict and the backtests start with these arguments. */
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

/* Loads the model and reads the whole log. Call task_close afterwards. */
Application apply_model(FunctionCallInfo fcinfo);

/* Runs the backtest that the arguments ask for, and closes its log. */
Backtest *backtest_of(FunctionCallInfo fcinfo);

/* The rows of predict. Any further column is NULL. */
typedef struct Predictions {
    const Predictor *predictor;
    Features *features;
    Alarms alarms;
    Rows *rows;
    Datum *scopes;
    ArrayType *probabilities; /* filled in again for each row; NULL for one horizon */
} Predictions;

Predictions predictions_open(const Application *applied, Rows *rows);
void predictions_put(Predictions *out);

#endif
