/* Reads the rows of an archive table, for a role that may read all of its source. */
#ifndef RASFP_RETENTION_ARCHIVE_SQL_H
#define RASFP_RETENTION_ARCHIVE_SQL_H

#include "utils/snapshot.h"

#include "base/dictionary.h"

/* Both ends included. */
typedef struct Range {
    int64 first, last;
} Range;

/* One row of the archive. It lasts until the next one is read. */
typedef struct ChunkEntry {
    int64 id;
    int rows;
    bool exact;
    Range time;
    bool has_places;
    Span first_place, last_place;
    NullableDatum bounds;
    Datum chunk; /* not yet detoasted */
} ChunkEntry;

typedef struct ArchiveScan ArchiveScan;

/* Raises an error, rather than show a role that may not see everything a shorter history. */
void archive_check_reader(Oid archive, Oid archived, Oid role);

/* The chunks that overlap a time range. Checks no rights, and runs no user's code. */
ArchiveScan *archive_scan_begin(Oid archive, Snapshot snapshot, Range time);
bool archive_scan_next(ArchiveScan *scan, ChunkEntry *entry);
void archive_scan_end(ArchiveScan *scan);

/* An estimate, of all the archive's chunks. */
double archive_chunk_count(const ArchiveScan *scan);

#endif
