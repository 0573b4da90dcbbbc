/* Arguments of the calls that take a fitted filter. */
#ifndef RASFP_FILTER_FILTER_SQL_H
#define RASFP_FILTER_FILTER_SQL_H

#include "filter/filter.h"
#include "telemetry/snapshots_sql.h"

Filter *filter_argument(FunctionCallInfo fcinfo, int argument);

/* Says when some of the filter's sensors are absent, and refuses when all are. */
Snapshots *filter_snapshots_arguments(FunctionCallInfo fcinfo, int argument, int first_common,
                                      const Filter *filter);

#endif
