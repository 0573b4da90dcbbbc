/* Chooses the score from which a method alarms. */
#ifndef RASFP_PREDICT_THRESHOLD_H
#define RASFP_PREDICT_THRESHOLD_H

#include "predict/trace.h"

/* By the settings' rule. Uses "alarms" as it likes. */
float choose_threshold(const Trace *trace, int column, Alarms *alarms);

#endif
