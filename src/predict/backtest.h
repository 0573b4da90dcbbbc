/* Replays a period that a predictor has not seen, beside the baselines. */
#ifndef RASFP_PREDICT_BACKTEST_H
#define RASFP_PREDICT_BACKTEST_H

#include "predict/predictor.h"
#include "predict/trace.h"

typedef enum Contender {
    CONTENDER_MODEL,
    CONTENDER_RECENT_FAILURE,
    CONTENDER_EVENT_COUNT,
    CONTENDER_ALWAYS,
    CONTENDERS,
} Contender;

typedef struct Record {
    Alarms alarms;
    Confusion moments; /* outside storms */
} Record;

typedef struct Backtest {
    Task task;
    Period period;
    int splits; /* how many times the settings were trained again; 0 if the model was used */
    int chosen; /* the bits of the methods that stood for the model */
    double expected_recall; /* from validation before the period */
    Record records[CONTENDERS];
    Trace trace; /* of the model's probability, outside storms */
} Backtest;

/*
 * "asked" ends with the data or before. With retrain_every = 0, the settings are trained again only
 * if the model has seen the whole period.
 */
Backtest *backtest_run(const Task *task, const Predictor *predictor, Period asked,
                       int64 retrain_every);

#endif
