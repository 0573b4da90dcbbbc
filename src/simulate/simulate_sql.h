/* What the simulators' SQL functions share. */
#ifndef RASFP_SIMULATE_SIMULATE_SQL_H
#define RASFP_SIMULATE_SIMULATE_SQL_H

#include "funcapi.h"

int64 checked_count(int64 count, const char *name, int64 min, int64 max);

/* Checks the argument "start", and sets up a function that returns a row a call. */
FuncCallContext *begin_simulation(FunctionCallInfo fcinfo, int start_argument, int64 duration);

#endif
