/* The loadable module and its settings. */
#include "postgres.h"

#include <limits.h>

#include "fmgr.h"
#include "utils/guc.h"

#include "base/job.h"
#include "base/memory.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void _PG_init(void)
{
    DefineCustomIntVariable("rasfp.memory_limit", "Sets the memory that one rasfp call may use.",
                            NULL, &memory_limit_kb, memory_limit_kb, 1024, MAX_KILOBYTES,
                            PGC_USERSET, GUC_UNIT_KB, NULL, NULL, NULL);
    DefineCustomIntVariable(
        "rasfp.progress_interval", "Sets the time between progress notices of a long call.",
        "Zero turns the notices off.", &progress_interval_ms, progress_interval_ms, 0, INT_MAX,
        PGC_USERSET, GUC_UNIT_MS, NULL, NULL, NULL);
    MarkGUCPrefixReserved("rasfp");
}
