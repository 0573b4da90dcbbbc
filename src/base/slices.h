/*
 * Cuts a call's period into slices, and has parallel workers score the later ones. The rows come
 * out as they would from one slice (docs/scaling.md).
 */
#ifndef RASFP_BASE_SLICES_H
#define RASFP_BASE_SLICES_H

#include "base/cuts.h"
#include "base/rows.h"

typedef struct Slicing {
    CutRule rule;

    /* Puts the rows of one slice. It may find only fcinfo's arguments the same in each process. */
    void (*score)(FunctionCallInfo fcinfo, Rows *rows, Period slice);

    /* May be NULL. Sets the leader's rows->keep, to mend what depends on earlier slices. */
    void (*join)(Rows *rows, const void *argument);
    const void *join_argument;
} Slicing;

/* Call this from the set-returning function itself, which each worker then calls again. */
void put_slices(FunctionCallInfo fcinfo, Rows *rows, const Slicing *slicing);

#endif
