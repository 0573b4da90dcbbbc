/*
 * A job is one long call: a memory context that the budget covers, and progress reports.
 * Both end with the job, or with the query if it fails.
 */
#ifndef RASFP_BASE_JOB_H
#define RASFP_BASE_JOB_H

#include "fmgr.h"
#include "utils/memutils.h"

extern int progress_interval_ms;

/* Switches to the job's new context. */
MemoryContext job_begin(void);

/* For an aggregate's final function: the memory of the aggregate's state counts as the job's. */
MemoryContext job_begin_final(FunctionCallInfo fcinfo);

Size job_bytes(MemoryContext job);

/* Frees the job and switches back to the context that was current before it. */
void job_end(MemoryContext job);

/* The job that the current context belongs to, or NULL. */
MemoryContext job_context(void);

/* Whether a job is running, whatever the current context. */
bool job_is_running(void);

/* A child of the current context, for work that is freed in one go. Does not switch to it. */
MemoryContext scratch_context(void);

/*
 * Reports progress, and checks for interrupts. A negative fraction means that it is unknown.
 * Every role can read the phase, so it is a constant, without digits. Costs a clock reading.
 */
void job_progress(const char *phase, double fraction);

#endif
