/* Figures as a reader wants them. Times and durations are seconds, and NaN gives "n/a". */
#ifndef RASFP_REPORT_WORDING_H
#define RASFP_REPORT_WORDING_H

#include "pgtime.h"

#define ONE_MINUTE 60.0
#define ONE_HOUR 3600.0
#define ONE_DAY 86400.0

const char *say_count(double count);                    /* 12,345 */
const char *say_amount(double count, const char *noun); /* 1 rack, 2 racks */
const char *say_figure(double figure);                  /* 0.012, 1.2, 1,234 */
const char *say_reading(double reading);                /* 230.25, 12.5k, 1e+20 */
const char *say_score(double score);                    /* 0.50 */
const char *say_percent(double share);
const char *say_bytes(double bytes);
const char *say_duration(double seconds);

/* In UTC. */
struct pg_tm calendar_of(double seconds);
const char *say_time_as(double seconds, const char *strftime_format);
const char *say_time(double seconds);
const char *say_period(double since, double until);

/* The machine, or the same rack. */
const char *say_scope(const char *per);

/* The parts of SEVERITY|component|category|template that are not empty. */
const char *say_kind(const char *kind);

#endif
