/* Which rows of a batch must stay exact: those near a failure, or near a row marked abnormal. */
#ifndef RASFP_RETENTION_EVIDENCE_H
#define RASFP_RETENTION_EVIDENCE_H

#include "events/event_log.h"
#include "retention/batch.h"

typedef struct Evidence Evidence;

Evidence *evidence_create(const Batch *batch);

/* From the batch's first finite time to just after its last, and this much more on each side. */
Period evidence_period(const Evidence *evidence, int64 margin);

/* Keeps the rows of this very place within the margin, ends included. */
void evidence_add_mark(Evidence *evidence, Span place, TimestampTz time, int64 margin);

/*
 * Keeps the rows whose place shares the failure's scope, lies in it or holds it. A failure that
 * has no such place, as a chiller's, keeps the rows of every place.
 */
void evidence_add_failures(Evidence *evidence, const EventLog *failures, Level per, int64 margin);

/* By row. Rows with no finite time are exact too. */
bool *evidence_rows(const Evidence *evidence);

#endif
