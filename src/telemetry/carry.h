/*
 * What one pass over snapshots hands to the next, so that passes over adjoining periods together
 * equal one over the whole. Each part of a pass has one function that writes or reads its share.
 */
#ifndef RASFP_TELEMETRY_CARRY_H
#define RASFP_TELEMETRY_CARRY_H

#include "datatype/timestamp.h"

#include "base/codec.h"

typedef struct Carry {
    Codec *codec;
    TimestampTz position; /* every bucket before this has been passed, and no other */
    int count;
    int *places; /* those that are carried, in stored order, by their numbers in this pass */
} Carry;

/* A time before the position, or DT_NOBEGIN. */
void carry_time(const Carry *carry, TimestampTz *time);

/* In place. Each lies between min and max. */
void carry_floats(const Carry *carry, float *values, int64 count, float min, float max);

/* The same, but NaN is allowed. */
void carry_readings(const Carry *carry, float *values, int64 count, float largest);

#endif
