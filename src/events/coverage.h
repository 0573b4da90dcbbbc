/* The time that a log really covers. */
#ifndef RASFP_EVENTS_COVERAGE_H
#define RASFP_EVENTS_COVERAGE_H

#include "events/event_log.h"

/*
 * From the first row within a period to just after the last; empty if there is none. It leaves out
 * stray rows, such as one dated 1970, and the rows of a failures relation that outlasts the events.
 */
Period log_body(const EventLog *log, Period within);

/*
 * The body of all that was read, with a notice if rows lie outside it. It runs on to the end of the
 * source's period only if later rows exist, since silence after the last row of all means nothing.
 */
Period log_coverage(const EventSource *source, const EventLog *log);

#endif
