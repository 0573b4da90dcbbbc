/* Whether a period is worth sharing among parallel workers, and where to cut it. */
#ifndef RASFP_BASE_CUTS_H
#define RASFP_BASE_CUTS_H

#include "base/arguments.h"

#define MAX_SLICES 32
#define MAX_CUT_RELATIONS 3

typedef struct CutRule {
    /* All that a slice reads, or InvalidOid. The rows of the first decide the cuts. */
    Oid relations[MAX_CUT_RELATIONS];
    Period period;
    int64 history;          /* how far back a slice works through the rows */
    bool scans_all_earlier; /* it also scans those before that */
    int most_slices;
    double taper; /* a slice's share of the rows, over that of the one before it */
} CutRule;

typedef struct Cuts {
    int slices;
    TimestampTz times[MAX_SLICES + 1]; /* ascending, from the period's start to its end */
} Cuts;

/* Goes by the planner's statistics, and reads no row. One slice where workers can't help. */
Cuts cuts_choose(const CutRule *rule);

#endif
