/* What a pass over the readings tells: the sampling period, the counters, and who reports what. */
#ifndef RASFP_TELEMETRY_SURVEY_H
#define RASFP_TELEMETRY_SURVEY_H

#include "telemetry/readings.h"

typedef struct Survey {
    int64 step;       /* STEP_EXACT if no sensor was read twice */
    bool *is_counter; /* by sensor */
    bool *reports;    /* places x sensors */
} Survey;

/* Leaves the readings rewound. */
Survey survey_readings(Readings *readings);

/* Whether rows jitter across the multiples of a step, and keep clear of the times halfway between.
 */
bool straddles_steps(Readings *readings, int64 step);

#endif
