#include "postgres.h"

#include "common/hashfn.h"
#include "utils/timestamp.h"

#include "base/errors.h"
#include "base/step.h"

enum {
    ARG_MODEL,
    ARG_RELATION,
    ARG_STATE,
    ARG_SINCE,
};

typedef struct StateHead {
    uint64 model;
    Period covered; /* from the first step's "since" to the latest's "until" */
} StateHead;

static void head_transfer(Codec *codec, StateHead *head)
{
    codec_hash(codec, &head->model);
    codec_int64(codec, &head->covered.since, DT_NOBEGIN, END_TIMESTAMP);
    codec_int64(codec, &head->covered.until, MIN_TIMESTAMP, END_TIMESTAMP - 1);
}

static void check_fit(const StateHead *earlier, const StateHead *now, const char *model_noun)
{
    if (earlier->model != now->model)
        refuse(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
               errmsg("the state belongs to another %s", model_noun),
               errhint("Start again with a null state."));
    if (earlier->covered.until != now->covered.since)
        refuse(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
               errmsg("since must be %s, where the state ends",
                      timestamptz_to_str(earlier->covered.until)),
               errhint("Start again with a null state."));
}

Step step_begin(FunctionCallInfo fcinfo, StoredKind kind, int version, const char *model_noun)
{
    const bytea *model = DatumGetByteaPP(required_argument(fcinfo, ARG_MODEL, "model"));
    Step step = {.period = period_arguments(fcinfo, ARG_SINCE),
                 .has_state = !PG_ARGISNULL(ARG_STATE),
                 .writer = codec_writer(kind, version)};
    StateHead head = {
        hash_bytes_extended((const uint8 *)VARDATA_ANY(model), (int)VARSIZE_ANY_EXHDR(model), 0),
        step.period};

    if (TIMESTAMP_NOT_FINITE(step.period.until))
        refuse_value(errmsg("a step needs a finite \"until\""));
    if (step.has_state) {
        StateHead earlier;

        step.reader = codec_reader(PG_GETARG_BYTEA_PP(ARG_STATE), kind, version);
        head_transfer(&step.reader, &earlier);
        check_fit(&earlier, &head, model_noun);
        head.covered.since = earlier.covered.since;
    }
    step.first_since = head.covered.since;
    head_transfer(&step.writer, &head);
    return step;
}

void step_end(Step *step, Rows *rows)
{
    if (step->has_state)
        codec_expect_end(&step->reader);
    while (rows->filled < rows->set->setDesc->natts - 1)
        put_null(rows);
    put_datum(rows, PointerGetDatum(codec_seal(&step->writer)), false);
}
