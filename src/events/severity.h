/* The severities of Blue Gene, syslog and rasdaemon on one scale. */
#ifndef RASFP_EVENTS_SEVERITY_H
#define RASFP_EVENTS_SEVERITY_H

#include "base/dictionary.h"

typedef enum Severity {
    SEVERITY_UNKNOWN,
    SEVERITY_INFO,
    SEVERITY_WARNING,
    SEVERITY_ERROR,
    SEVERITY_FATAL,
    SEVERITY_COUNT,
} Severity;

/* NULL for SEVERITY_UNKNOWN. */
extern const char *const SEVERITY_NAMES[];

/* In any letter case, and with any spaces around it. */
Severity severity_parse(Span text);

#endif
