/* A log's kinds, merged where mining finds that their templates are one. */
#ifndef RASFP_EVENTS_MINED_KINDS_H
#define RASFP_EVENTS_MINED_KINDS_H

#include "events/event_log.h"
#include "events/mining.h"

typedef struct MinedKinds {
    Dictionary *names;
    int *of_kind; /* by the log's kind: its number among the names */
} MinedKinds;

/* Learns from the rows before a time alone. */
Patterns *mine_log(const EventLog *log, TimestampTz until);

MinedKinds mined_kinds(const EventLog *log, const Patterns *patterns);

#endif
