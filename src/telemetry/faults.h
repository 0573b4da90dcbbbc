/* The ERROR, FATAL and failure events that touch each of a list of places, replayed in time. */
#ifndef RASFP_TELEMETRY_FAULTS_H
#define RASFP_TELEMETRY_FAULTS_H

#include "telemetry/snapshots.h"

#define ANY_PLACE (-1)

typedef struct Faults Faults;

Faults *faults_read(Oid events, Period period, Names places);

/* Takes in the events before a time. */
void faults_advance(Faults *faults, TimestampTz until);

/*
 * The latest of those at a place, in a part of it, or in something that it is part of; or
 * DT_NOBEGIN. Events from a relation with no location touch every place.
 */
TimestampTz latest_fault(const Faults *faults, int place);

void faults_rewind(Faults *faults);
void faults_close(Faults *faults);

#endif
