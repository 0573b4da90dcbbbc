/*
 * What a query's conditions say about the chunks that it needs. The answers err on the side of
 * reading, and the executor still checks each row.
 */
#ifndef RASFP_RETENTION_PRUNING_SQL_H
#define RASFP_RETENTION_PRUNING_SQL_H

#include "nodes/execnodes.h"

#include "retention/archive_sql.h"
#include "retention/layout_sql.h"

typedef struct Condition Condition;

/* Without a scan, as in the planner, only constants count. */
Condition *condition_compile(List *quals, const Layout *layout, PlanState *scan);

/* Evaluates constants and parameters, into the current context. Call it before each scan. */
void condition_bind(Condition *condition, ExprContext *context);

/* Whether it limits the time and nothing else. */
bool condition_is_on_time(const Condition *condition);

/* No row outside these times passes. */
Range condition_times(const Condition *condition);
bool condition_allows(const Condition *condition, const ChunkEntry *chunk);

#endif
