/* Watches the backend that loads it: its checks for interrupts, and its memory. */
#include "postgres.h"

#include <execinfo.h>
#include <malloc.h>
#include <math.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <time.h>

#include "fmgr.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/builtins.h"

PG_MODULE_MAGIC;

#define TICK_MICROSECONDS 4000

static double last_check, cancel_at;
static volatile double longest;
static void *frames[8];
static int frame_count;

static double processor_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/*
 * CHECK_FOR_INTERRUPTS clears the flag, and does nothing more if no cancel is pending. So while the
 * flag stays set, a cancel would have gone unanswered. Processor time ignores other load.
 */
static void tick(int signal)
{
    double now = processor_seconds();

    if (!InterruptPending) {
        last_check = now;
    } else if (now - last_check > longest) {
        longest = now - last_check;
        frame_count = backtrace(frames, lengthof(frames));
    }
    if (now >= cancel_at) {
        cancel_at = HUGE_VAL;
        QueryCancelPending = true;
    }
    InterruptPending = true;
}

static void tick_every(int microseconds)
{
    struct timeval every = {0, microseconds};

    pqsignal(SIGPROF, tick);
    setitimer(ITIMER_PROF, &(struct itimerval){every, every}, NULL);
}

/* Cancels the query after this many seconds of processor time. */
PG_FUNCTION_INFO_V1(start_watching);
Datum start_watching(PG_FUNCTION_ARGS)
{
    frame_count = backtrace(frames, 1); /* its first call allocates */
    longest = 0;
    last_check = processor_seconds();
    cancel_at = last_check + PG_GETARG_FLOAT8(0);
    tick_every(TICK_MICROSECONDS);
    PG_RETURN_VOID();
}

/* The most seconds between two checks for interrupts. */
PG_FUNCTION_INFO_V1(stop_watching);
Datum stop_watching(PG_FUNCTION_ARGS)
{
    tick_every(0);
    QueryCancelPending = false;
    PG_RETURN_FLOAT8(longest);
}

/* Where that stretch ended, for addr2line. */
PG_FUNCTION_INFO_V1(longest_stretch_at);
Datum longest_stretch_at(PG_FUNCTION_ARGS)
{
    char **names = backtrace_symbols(frames, frame_count);
    StringInfoData places;

    initStringInfo(&places);
    for (int i = 2; i < frame_count; i++) {
        const char *file = strrchr(names[i], '/');

        file = file != NULL ? file + 1 : names[i];
        appendStringInfo(&places, "%.*s", (int)strcspn(file, "["), file);
    }
    free(names);
    PG_RETURN_TEXT_P(cstring_to_text(places.data));
}

/* All that malloc has given out: to memory contexts, and to libraries. */
PG_FUNCTION_INFO_V1(allocated_bytes);
Datum allocated_bytes(PG_FUNCTION_ARGS)
{
    struct mallinfo2 heap = mallinfo2();

    PG_RETURN_INT64((int64)(heap.uordblks + heap.hblkhd));
}

/* Caps the backend's private memory at what it has mapped now, and this many bytes more. */
PG_FUNCTION_INFO_V1(cap_memory);
Datum cap_memory(PG_FUNCTION_ARGS)
{
    struct rlimit limit;
    char line[200];
    long kilobytes = 0;

    malloc_trim(0);

    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof(line), status) != NULL)
        if (strncmp(line, "VmData:", 7) == 0)
            kilobytes = strtol(line + 7, NULL, 10);
    fclose(status);
    getrlimit(RLIMIT_DATA, &limit);
    limit.rlim_cur = (rlim_t)(1024.0 * (double)kilobytes + PG_GETARG_FLOAT8(0));
    PG_RETURN_BOOL(setrlimit(RLIMIT_DATA, &limit) == 0);
}
