/* Trains a stored predictor's settings on another period. */
#include "postgres.h"

#include "base/job.h"
#include "events/coverage.h"
#include "predict/predict_sql.h"
#include "predict/train.h"

PG_FUNCTION_INFO_V1(rasfp_refit_predictor);
Datum rasfp_refit_predictor(PG_FUNCTION_ARGS)
{
    MemoryContext caller = CurrentMemoryContext;
    MemoryContext job = job_begin();
    Application applied = apply_model(fcinfo);

    log_coverage(&applied.source, applied.task.log);
    Predictor *predictor = train_predictor(&applied.task, applied.period);
    task_close(&applied.task);
    MemoryContextSwitchTo(caller);
    bytea *model = predictor_encode(predictor);
    job_end(job);
    PG_RETURN_BYTEA_P(model);
}
