#include "postgres.h"

#include "events/severity.h"

const char *const SEVERITY_NAMES[] = {NULL, "info", "warning", "error", "fatal"};

/* The digits are syslog's. */
static const char *const SPELLINGS[SEVERITY_COUNT][14] = {
    [SEVERITY_INFO] = {"info", "informational", "information", "notice", "debug", "trace", "5", "6",
                       "7"},
    [SEVERITY_WARNING] = {"warn", "warning", "corrected", "4"},
    [SEVERITY_ERROR] = {"error", "err", "severe", "uncorrected", "uncorrected (non-fatal)",
                        "deferred", "recoverable", "3"},
    [SEVERITY_FATAL] = {"fatal", "failure", "crit", "critical", "alert", "emerg", "emergency",
                        "panic", "uncorrected (fatal)", "0", "1", "2"},
};

Severity severity_parse(Span text)
{
    text = span_trim(text);
    for (Severity severity = SEVERITY_INFO; severity < SEVERITY_COUNT; severity++)
        for (const char *const *word = SPELLINGS[severity]; *word != NULL; word++)
            if (span_spells(text, *word))
                return severity;
    return SEVERITY_UNKNOWN;
}
