/* A trained predictor, and its stored form (docs/formats/predictor.md). */
#ifndef RASFP_PREDICT_PREDICTOR_H
#define RASFP_PREDICT_PREDICTOR_H

#include "learn/calibration.h"
#include "predict/alarms.h"
#include "predict/fit.h"

/* How a method did on the validation periods, at the threshold chosen there. */
typedef struct Trial {
    double threshold;
    Tally tally;
} Trial;

typedef struct Predictor {
    Settings settings;
    int columns;  /* the bits of EventColumn that it was trained with */
    Period asked; /* the bounds that the user gave */
    Period seen;  /* the rows that it was trained on lie in here */
    int incidents;
    Clock clock;

    Period validation;
    int tried; /* the bits of the methods that have a trial */
    Trial trials[METHOD_AUTO];
    Method chosen;
    Calibration calibrations[MAX_HORIZONS];
    Fit fit;
} Predictor;

bytea *predictor_encode(Predictor *predictor);
Predictor *predictor_decode(const bytea *value);

/* A jsonb object: the settings, the training period and the validation figures. */
Datum predictor_describe(const Predictor *predictor);

/* Calibrated, and never lower for a longer horizon. */
void predictor_probabilities(const Predictor *predictor, const Scores *scores,
                             double *probabilities);

/* The probability at the primary horizon from which it alarms. */
static inline double predictor_threshold(const Predictor *predictor)
{
    return calibrated(predictor->calibrations[predictor->settings.primary],
                      predictor->trials[predictor->chosen].threshold);
}

/* Whether one of the methods tried is at or over its threshold. */
static inline bool predictor_fires(const Predictor *predictor, Method method, const Scores *scores)
{
    return scores->of[method][predictor->settings.primary] >= predictor->trials[method].threshold;
}

#endif
