#include "postgres.h"

#include <fcntl.h>

#include "access/htup_details.h"
#include "access/parallel.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/buffile.h"
#include "storage/sharedfileset.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "base/job.h"
#include "base/slices.h"

#define CALL_KEY 1

/* In shared memory. Slice i runs from cut i to cut i + 1, and worker i scores slice i + 1. */
typedef struct SharedCall {
    Oid function;
    TimestampTz cuts[MAX_SLICES + 1];
    SharedFileSet files; /* a worker's rows, each a length and a heap tuple */
    char arguments[FLEXIBLE_ARRAY_MEMBER];
} SharedCall;

/* In a worker, until its call reaches put_slices. */
static SharedCall *assigned;

static Period slice_of(const SharedCall *call, int slice)
{
    return (Period){call->cuts[slice], call->cuts[slice + 1]};
}

static char *file_name(int slice)
{
    return psprintf("slice%d", slice);
}

PGDLLEXPORT void rasfp_slice_worker(dsm_segment *segment, shm_toc *contents);
void rasfp_slice_worker(dsm_segment *segment, shm_toc *contents)
{
    LOCAL_FCINFO(fcinfo, FUNC_MAX_ARGS);
    ReturnSetInfo set = {.type = T_ReturnSetInfo,
                         .econtext = CreateStandaloneExprContext(),
                         .allowedModes = SFRM_Materialize};
    FmgrInfo function;

    assigned = shm_toc_lookup(contents, CALL_KEY, false);
    SharedFileSetAttach(&assigned->files, segment);
    fmgr_info(assigned->function, &function);
    InitFunctionCallInfoData(*fcinfo, &function, function.fn_nargs, InvalidOid, NULL, (Node *)&set);

    char *next = assigned->arguments;
    for (int i = 0; i < fcinfo->nargs; i++)
        fcinfo->args[i].value = datumRestore(&next, &fcinfo->args[i].isnull);
    progress_interval_ms = 0;
    FunctionCallInvoke(fcinfo);
}

static void write_row(Rows *rows)
{
    BufFile *file = rows->keep_state;
    MemoryContext caller = MemoryContextSwitchTo(rows->row_context);
    HeapTuple tuple = heap_form_tuple(rows->set->setDesc, rows->values, rows->nulls);

    BufFileWrite(file, &tuple->t_len, sizeof(tuple->t_len));
    BufFileWrite(file, tuple->t_data, tuple->t_len);
    MemoryContextSwitchTo(caller);
}

static void score_as_worker(FunctionCallInfo fcinfo, Rows *rows, const Slicing *slicing)
{
    SharedCall *call = assigned;
    int slice = ParallelWorkerNumber + 1;
    BufFile *file = BufFileCreateFileSet(&call->files.fs, file_name(slice));

    assigned = NULL;
    rows->keep = write_row;
    rows->keep_state = file;
    slicing->score(fcinfo, rows, slice_of(call, slice));
    BufFileClose(file);
}

static void put_workers_rows(Rows *rows, SharedCall *call, int slice)
{
    BufFile *file = BufFileOpenFileSet(&call->files.fs, file_name(slice), O_RDONLY, false);
    HeapTupleData tuple;

    while (BufFileRead(file, &tuple.t_len, sizeof(tuple.t_len)) > 0) {
        tuple.t_data = MemoryContextAlloc(rows->row_context, tuple.t_len);
        if (BufFileRead(file, tuple.t_data, tuple.t_len) != tuple.t_len)
            elog(ERROR, "a worker's rows end early");
        heap_deform_tuple(&tuple, rows->set->setDesc, rows->values, rows->nulls);
        put_row(rows);
    }
    BufFileClose(file);
}

/* Copies the arguments to "to", unless it is NULL, and returns their size. */
static Size share_arguments(FunctionCallInfo fcinfo, char *to)
{
    Oid *types;
    int count;
    Size size = 0;

    get_func_signature(fcinfo->flinfo->fn_oid, &types, &count);
    for (int i = 0; i < count; i++) {
        Datum value = PG_GETARG_DATUM(i);
        int16 length;
        bool by_value;

        get_typlenbyval(types[i], &length, &by_value);
        if (length == -1 && !PG_ARGISNULL(i))
            value = PointerGetDatum(PG_DETOAST_DATUM(value));
        size += datumEstimateSpace(value, PG_ARGISNULL(i), by_value, length);
        if (to != NULL)
            datumSerialize(value, PG_ARGISNULL(i), by_value, length, &to);
    }
    return size;
}

/* NULL if no worker is free. */
static SharedCall *launch(ParallelContext *workers, FunctionCallInfo fcinfo, const Cuts *cuts)
{
    Size size = offsetof(SharedCall, arguments) + share_arguments(fcinfo, NULL);

    shm_toc_estimate_chunk(&workers->estimator, size);
    shm_toc_estimate_keys(&workers->estimator, 1);
    InitializeParallelDSM(workers);
    if (workers->seg == NULL)
        return NULL;

    SharedCall *call = shm_toc_allocate(workers->toc, size);
    call->function = fcinfo->flinfo->fn_oid;
    memcpy(call->cuts, cuts->times, sizeof(call->cuts));
    SharedFileSetInit(&call->files, workers->seg);
    share_arguments(fcinfo, call->arguments);
    shm_toc_insert(workers->toc, CALL_KEY, call);
    LaunchParallelWorkers(workers);
    return workers->nworkers_launched > 0 ? call : NULL;
}

/*
 * The leader also scores what is left by workers that could not start. False if none could, or if
 * the last slice was empty: statistics may be stale, and a cut past the last row would run a clock
 * on.
 */
static bool put_in_parallel(FunctionCallInfo fcinfo, Rows *rows, const Slicing *slicing,
                            const Cuts *cuts)
{
    int64 before_last = 0;

    EnterParallelMode();

    ParallelContext *workers =
        CreateParallelContext("$libdir/rasfp", "rasfp_slice_worker", cuts->slices - 1);
    SharedCall *call = launch(workers, fcinfo, cuts);
    if (call != NULL) {
        int started = workers->nworkers_launched;

        ereport(DEBUG1, errmsg("rasfp: scoring in %d processes", started + 1));
        if (slicing->join != NULL)
            slicing->join(rows, slicing->join_argument);
        slicing->score(fcinfo, rows, slice_of(call, 0));
        WaitForParallelWorkersToFinish(workers);
        for (int slice = 1; slice <= started; slice++) {
            before_last = rows->count;
            put_workers_rows(rows, call, slice);
        }
        if (started + 1 < cuts->slices) {
            before_last = rows->count;
            slicing->score(fcinfo, rows,
                           (Period){call->cuts[started + 1], slicing->rule.period.until});
        }
    }
    DestroyParallelContext(workers);
    ExitParallelMode();
    return rows->count > before_last;
}

void put_slices(FunctionCallInfo fcinfo, Rows *rows, const Slicing *slicing)
{
    if (assigned != NULL) {
        score_as_worker(fcinfo, rows, slicing);
        return;
    }

    Cuts cuts = cuts_choose(&slicing->rule);
    if (cuts.slices == 1 || !put_in_parallel(fcinfo, rows, slicing, &cuts)) {
        rows_clear(rows);
        slicing->score(fcinfo, rows, slicing->rule.period);
    }
}
