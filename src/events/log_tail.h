/* The end of a log as a stored value, so that a later reading needs only the rows after it. */
#ifndef RASFP_EVENTS_LOG_TAIL_H
#define RASFP_EVENTS_LOG_TAIL_H

#include "base/codec.h"
#include "events/event_log.h"

/*
 * Keeps each scope's rows from its own time on, and in any case its last row and last failure. A
 * row before "located_since" keeps its scope, but not its location within it.
 */
void log_tail_write(Codec *codec, const EventLog *log, const TimestampTz *keep_since,
                    TimestampTz located_since);

/* For EventSource.tail. Refuses a row that is not before "until". */
EventLog *log_tail_read(Codec *codec, TimestampTz until);

#endif
