#ifndef RASFP_EVENTS_EVENTS_SQL_H
#define RASFP_EVENTS_EVENTS_SQL_H

#include "events/event_log.h"

/* A text as the reader takes it: trimmed, and empty for NULL. */
Span span_argument(FunctionCallInfo fcinfo, int argument);

/* Reads the arguments that every workflow over events starts with: events, and per. */
EventSource event_source_arguments(FunctionCallInfo fcinfo, int events, int per);

/* Reads failure_kind, failures and maintenance, which follow each other. */
void failure_arguments(FunctionCallInfo fcinfo, int failure_kind, EventSource *source);

#endif
