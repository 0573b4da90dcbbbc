/*
 * The one reader of users' relations: finds columns by their role, and streams rows.
 * Queries run with the caller's rights and snapshot.
 */
#ifndef RASFP_BASE_RELATION_H
#define RASFP_BASE_RELATION_H

#include "access/attnum.h"
#include "utils/relcache.h"

#include "base/arguments.h"

typedef struct Column {
    const char *name;
    Oid type; /* a domain's base type */
    AttrNumber number;
} Column;

typedef struct Source {
    Oid relation;
    const char *name; /* as the user would write it, for messages */
    const char *sql;  /* what follows FROM; it takes no alias */
    Column *columns;
    int column_count;
} Source;

typedef enum ColumnType {
    COLUMN_TEXT, /* anything, read as text */
    COLUMN_TIME,
    COLUMN_BOOLEAN,
    COLUMN_NUMBER,
} ColumnType;

typedef struct Role {
    ColumnType type;
    const char *names[8]; /* ends with NULL; the first is the one that hints suggest */
} Role;

extern const Role PLACE_ROLE;

/* For reading. A regclass may hold any number. */
Relation open_existing(Oid relation);

/* Scans also give the rows that retention has archived, except after source_open_live. */
Source *source_open(Oid relation);
Source *source_open_live(Oid relation);

bool column_has_type(const Column *column, ColumnType type);

/* The column with one of the role's names, in any letter case. Refuses two, or a wrong type. */
const Column *source_find(const Source *source, const Role *role);
const Column *source_require(const Source *source, const Role *role);

/* The time column: by name, or the only timestamp column. */
const Column *source_time(const Source *source);

/* Raises the error that lists the columns, and shows the view that would map one to "role". */
void source_refuse(const Source *source, int sqlstate, const char *problem, const char *role)
    pg_attribute_noreturn();

/* The column, or NULL, as an expression of a type in pg_catalog. */
char *column_as(const Column *column, const char *type);

/* A time column as an expression whose Datum is a TimestampTz, whatever the session's zone. */
char *column_as_time(const Column *column);

/* Called for each row, in a context that is reset after it. */
typedef void (*RowHandler)(const Datum *values, const bool *nulls, void *state);

typedef struct SourceScan {
    const char *select_list;
    const Column *time;    /* NULL to ignore the period */
    Period period;         /* rows with a NULL time pass */
    bool timed_only;       /* or they don't, and one range of an index holds all the rows */
    const char *condition; /* or NULL */
    const Column *order;   /* or NULL, and rows come in any order */
    uint64 max_rows;       /* 0 for all */
} SourceScan;

/* Returns how many rows there were. */
uint64 source_scan(const Source *source, const SourceScan *scan, RowHandler handler, void *state);

/* How the scan would run, and how many rows the planner expects. */
const struct Plan *source_plan(const Source *source, const SourceScan *scan);

/* Counts, in a notice, the rows that were left out. "why" follows "rows". */
void report_skipped(const Source *source, int64 rows, const char *why);

/* Whether any row has a finite time at or after this one. */
bool source_reaches(const Source *source, TimestampTz time);

#endif
