/* What opening snapshots (snapshots.c) sets up for passing over them (aligner.c). */
#ifndef RASFP_TELEMETRY_ALIGNER_H
#define RASFP_TELEMETRY_ALIGNER_H

#include "telemetry/faults.h"
#include "telemetry/readings.h"

typedef struct Reading {
    TimestampTz time; /* DT_NOBEGIN before the first */
    double value;
} Reading;

typedef struct Counter {
    Reading previous;
    double rate;
} Counter;

/* A place's part in the current bucket. */
typedef struct Pending {
    TimestampTz time; /* DT_NOBEGIN if it has no row there */
    Label label;
} Pending;

typedef struct Aligner {
    Readings *readings;
    Faults *faults; /* or NULL */
    int *place_of;  /* a row's place, to the snapshot's */
    int *slot_of;   /* a row's sensor, to its position or -1; for the whole machine, by place too */

    TimestampTz *last_buckets; /* by place */
    Reading *latest;           /* places x sensors */
    bool *is_counter;          /* by position, as the rows show */
    int *counter_slots;        /* those whose names allow it, which does not depend on the rows */
    int counter_count;
    Counter *counters; /* places x counter_count */

    /* The sensors of a relation with no place column belong to every place of the others. */
    bool *is_shared; /* by a row's sensor; NULL if there is no such relation */
    int *shared_slots;
    int shared_count;
    Pending shared; /* its rows in the current bucket; their readings are those of place 0, "" */

    const ReadingRow *ahead; /* the first row of the next bucket */
    Pending *pending;        /* by place */
    int *due;                /* the places with a row in the bucket */
    int due_count, due_sent;
    uint64 sent;

    TelemetrySnapshot snapshot;
    double *values;
} Aligner;

/* Writes or reads what the places of a carry remember from one pass to the next. */
void aligner_transfer(Snapshots *snapshots, const Carry *carry);

#endif
