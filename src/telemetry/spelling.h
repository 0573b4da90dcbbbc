/* Tells a misspelt name in the options "sensors" and "counters" from a sensor that is silent. */
#ifndef RASFP_TELEMETRY_SPELLING_H
#define RASFP_TELEMETRY_SPELLING_H

#include "telemetry/readings.h"

/* Refuses a name that the relations have at no time. Those in "readings" need no query. */
void check_spelling(const Oid *relations, const Readings *readings,
                    const SnapshotSettings *settings);

#endif
