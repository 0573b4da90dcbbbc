/* Maintenance periods, each for the whole machine or for a location and all below it. */
#ifndef RASFP_EVENTS_MAINTENANCE_H
#define RASFP_EVENTS_MAINTENANCE_H

#include "base/arguments.h"
#include "base/dictionary.h"

typedef struct Maintenance Maintenance;

/* InvalidOid gives NULL, which the calls below take as no maintenance. */
Maintenance *maintenance_read(Oid relation);

/* The empty location is the machine. */
bool under_maintenance(const Maintenance *maintenance, Span location, TimestampTz ts);

/* How much of a finite period a location spent under maintenance, and how much it did not. */
double maintenance_time(const Maintenance *maintenance, Span location, Period period);

static inline double watched_time(const Maintenance *maintenance, Span location, Period period)
{
    return period_length(period) - maintenance_time(maintenance, location, period);
}

#endif
