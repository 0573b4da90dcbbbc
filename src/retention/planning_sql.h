/* The planner's half of the foreign data wrapper. */
#ifndef RASFP_RETENTION_PLANNING_SQL_H
#define RASFP_RETENTION_PLANNING_SQL_H

#include "foreign/fdwapi.h"

/* The items of a plan's private list. */
enum {
    PLAN_COLUMNS,
    PLAN_ROLE, /* the owner of a view that reads the table, or InvalidOid */
};

void archive_estimate_size(PlannerInfo *root, RelOptInfo *relation, Oid archived);
void archive_add_paths(PlannerInfo *root, RelOptInfo *relation, Oid archived);
ForeignScan *archive_make_plan(PlannerInfo *root, RelOptInfo *relation, Oid archived,
                               ForeignPath *path, List *targets, List *clauses, Plan *outer);

#endif
