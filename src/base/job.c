#include "postgres.h"

#include "miscadmin.h"
#include "utils/backend_status.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/job.h"

#define JOB_NAME "rasfp job"
#define STATUS_INTERVAL_MS 100

int progress_interval_ms = 10000;

/* Jobs nest when a relation is a view over another call. */
static int running_jobs;
static TimestampTz last_status;
static TimestampTz last_notice;

typedef struct Job {
    MemoryContextCallback callback;
    Size inherited;
} Job;

static void forget_job(void *job)
{
    if (--running_jobs == 0)
        pgstat_report_appname(application_name);
}

MemoryContext job_begin(void)
{
    MemoryContext job =
        AllocSetContextCreate(CurrentMemoryContext, JOB_NAME, ALLOCSET_START_SMALL_SIZES);
    Job *state = MemoryContextAllocZero(job, sizeof(Job));

    state->callback = (MemoryContextCallback){.func = forget_job, .arg = state};
    MemoryContextRegisterResetCallback(job, &state->callback);
    if (running_jobs++ == 0)
        last_status = last_notice = GetCurrentTimestamp();
    MemoryContextSwitchTo(job);
    return job;
}

static Job *state_of(MemoryContext job)
{
    const MemoryContextCallback *callback = job->reset_cbs;

    while (callback->func != forget_job)
        callback = callback->next;
    return callback->arg;
}

MemoryContext job_begin_final(FunctionCallInfo fcinfo)
{
    MemoryContext rows;
    Size inherited = AggCheckCallContext(fcinfo, &rows) ? MemoryContextMemAllocated(rows, true) : 0;
    MemoryContext job = job_begin();

    state_of(job)->inherited = inherited;
    return job;
}

Size job_bytes(MemoryContext job)
{
    return MemoryContextMemAllocated(job, true) + state_of(job)->inherited;
}

void job_end(MemoryContext job)
{
    MemoryContextSwitchTo(MemoryContextGetParent(job));
    MemoryContextDelete(job);
}

MemoryContext job_context(void)
{
    MemoryContext context = CurrentMemoryContext;

    while (context != NULL && strcmp(context->name, JOB_NAME) != 0)
        context = MemoryContextGetParent(context);
    return context;
}

bool job_is_running(void)
{
    return running_jobs > 0;
}

MemoryContext scratch_context(void)
{
    return AllocSetContextCreate(CurrentMemoryContext, "rasfp scratch", ALLOCSET_START_SMALL_SIZES);
}

void job_progress(const char *phase, double fraction)
{
    CHECK_FOR_INTERRUPTS();
    if (running_jobs == 0)
        return;

    TimestampTz now = GetCurrentTimestamp();
    bool notice_due = progress_interval_ms > 0 &&
                      TimestampDifferenceExceeds(last_notice, now, progress_interval_ms);
    if (!notice_due && !TimestampDifferenceExceeds(last_status, now, STATUS_INTERVAL_MS))
        return;

    char status[NAMEDATALEN];
    if (fraction >= 0)
        snprintf(status, sizeof(status), "rasfp: %s %d%%", phase, (int)(100 * Min(fraction, 1)));
    else
        snprintf(status, sizeof(status), "rasfp: %s", phase);
    /* The core progress API is closed to extensions; this field is visible at once. */
    pgstat_report_appname(status);
    last_status = now;
    if (notice_due) {
        ereport(NOTICE, errmsg("%s", status), errhidecontext(true));
        last_notice = now;
    }
}
