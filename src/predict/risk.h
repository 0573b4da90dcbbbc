/* Each scope's risk at one time, and the reasons for it. */
#ifndef RASFP_PREDICT_RISK_H
#define RASFP_PREDICT_RISK_H

#include "predict/causes.h"
#include "predict/predictor.h"

#define MAX_REASONS 3

typedef struct Reason {
    const Cause *cause;
    double probability_without; /* this cause and those of the reasons before it */
} Reason;

typedef struct Reasons {
    int count;
    Reason items[MAX_REASONS];
} Reasons;

typedef struct Risk {
    const char *name; /* NULL stands for every scope with no recent row */
    Moment moment;    /* its scope may be quiet_scope() */
    TimestampTz last_row;
    bool in_maintenance;
    bool alarm;
    float score;
    double probabilities[MAX_HORIZONS];
    Causes *causes;   /* NULL unless it is explained */
    Reasons *reasons; /* by horizon */
} Risk;

typedef struct Assessment {
    const Predictor *predictor;
    Features *features;
    InputBatch *batch;
    Risk *risks; /* alarms first, then by falling score */
    int count;
} Assessment;

/* The task has no row after "as_of". With no names, of every scope that it has, and a quiet one. */
Assessment assess_risk(const Predictor *predictor, const Task *task, TimestampTz as_of,
                       const Dictionary *names);

/* Finds the reasons for the first so many risks. */
void explain_risks(Assessment *assessment, int count);

/* A sentence for an operator. Adds what lies behind it to an open JSON object. */
char *describe_cause(const Features *features, const Causes *causes, const Cause *cause,
                     StringInfo json);

#endif
