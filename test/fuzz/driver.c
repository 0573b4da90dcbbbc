/*
 * Runs libFuzzer inside a backend. An input's first byte picks one of the target's queries, the
 * next few steer stored values to their limits, and the rest is the query's parameter.
 */
#include "postgres.h"

#include <fcntl.h>
#include <float.h>
#include <math.h>
#include <sanitizer/common_interface_defs.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "../sanitize/wrap.h"
#include "base/codec.h"
#include "base/job.h"

#define STEERED_FIELDS 3
#define HEADER_SIZE (1 + 2 * STEERED_FIELDS)
#define MAX_SITES 256

/* Processor time. A call may be long, and is cancelled after one tick; it must then answer. */
#define TICK_MICROSECONDS 250000
#define TICKS_TO_ANSWER 40

int LLVMFuzzerRunDriver(int *argc, char ***argv, int (*run)(const uint8 *, size_t));
size_t LLVMFuzzerMutate(uint8 *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8 *data, size_t size, size_t max_size, unsigned seed);

static char **queries;
static SPIPlanPtr *plans;
static int query_count, current;
static volatile int ticks;
static uint8 header[HEADER_SIZE];
static const void *sites[MAX_SITES];
static int site_count;

static void found(const char *fault)
{
    fprintf(stderr, "FAULT: %s\nin: %s\n", fault, queries[current]);
    abort();
}

static void tick(int signal)
{
    if (++ticks > TICKS_TO_ANSWER)
        found("a cancel went unanswered");
    QueryCancelPending = InterruptPending = true;
}

static void tick_every(int microseconds)
{
    struct timeval every = {0, microseconds};

    setitimer(ITIMER_PROF, &(struct itimerval){every, every}, NULL);
    ticks = 0;
    QueryCancelPending = false;
}

/* Every value must have a text form, and no number may be NaN. */
static void check_rows(void)
{
    TupleDesc columns = SPI_tuptable->tupdesc;

    for (uint64 row = 0; row < SPI_processed; row++)
        for (int column = 1; column <= columns->natts; column++) {
            const char *text = SPI_getvalue(SPI_tuptable->vals[row], columns, column);
            Oid type = SPI_gettypeid(columns, column);

            if (text != NULL && !pg_verifymbstr(text, (int)strlen(text), true))
                found("a result is not UTF-8");
            if (text != NULL && strstr(text, "NaN") != NULL &&
                (type == FLOAT8OID || type == FLOAT4OID || type == FLOAT8ARRAYOID))
                found("a result is NaN");
        }
}

static int run_input(const uint8 *data, size_t size)
{
    if (size < HEADER_SIZE)
        return 0;

    MemoryContext caller = CurrentMemoryContext, scratch = scratch_context();
    ResourceOwner owner = CurrentResourceOwner;
    memcpy(header, data, HEADER_SIZE);
    current = header[0] % query_count;
    site_count = 0;
    BeginInternalSubTransaction(NULL);
    MemoryContextSwitchTo(scratch);
    PG_TRY();
    {
        Datum input = PointerGetDatum(
            cstring_to_text_with_len((const char *)data + HEADER_SIZE, (int)size - HEADER_SIZE));

        tick_every(TICK_MICROSECONDS);
        SPI_execute_plan(plans[current], &input, NULL, false, 0);
        MemoryContextSwitchTo(scratch);
        check_rows();
        tick_every(0);
    }
    PG_CATCH();
    {
        tick_every(0);
        MemoryContextSwitchTo(scratch);

        ErrorData *error = CopyErrorData();
        FlushErrorState();
        if (error->sqlerrcode == ERRCODE_INTERNAL_ERROR ||
            error->sqlerrcode == ERRCODE_OUT_OF_MEMORY)
            found(error->message);
    }
    PG_END_TRY();
    RollbackAndReleaseCurrentSubTransaction();
    CurrentResourceOwner = owner;
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    return 0;
}

/* The header is a small part of a large input, and libFuzzer alone would seldom touch it. */
size_t LLVMFuzzerCustomMutator(uint8 *data, size_t size, size_t max_size, unsigned seed)
{
    if (size < HEADER_SIZE || site_count == 0 || seed % 3 != 0)
        return LLVMFuzzerMutate(data, size, max_size);

    uint8 *field = data + 1 + 2 * (seed / 3 % STEERED_FIELDS);
    field[0] = (uint8)((seed >> 8) % site_count);
    field[1] = (uint8)(seed >> 20);
    return size;
}

/*
 * Random bytes seldom make a value that is extreme and yet within its range. So the header names
 * places in the decoders, in the order in which they are first reached, and what they are to read.
 */
typedef enum Steering {
    AS_STORED,
    LEAST,
    MOST,
    NEAREST_ZERO,
    STEERING_COUNT
} Steering;

static Steering steering(const Codec *codec, const void *site)
{
    int number = 0;

    while (number < site_count && sites[number] != site)
        number++;
    if (!codec->reading || number == MAX_SITES)
        return AS_STORED;
    if (number == site_count)
        sites[site_count++] = site;
    for (int i = 0; i < STEERED_FIELDS; i++)
        if (header[1 + 2 * i] == number && header[2 + 2 * i] != AS_STORED)
            return header[2 + 2 * i] % STEERING_COUNT;
    return AS_STORED;
}

#define STEER(value, min, max, small)                                                              \
    do {                                                                                           \
        Steering to = steering(codec, __builtin_return_address(0));                                \
        if (to != AS_STORED)                                                                       \
            (value) = to == LEAST ? (min) : to == MOST ? (max) : Min(Max(small, min), max);        \
    } while (0)

WRAP(void, codec_int, Codec *codec, int *value, int min, int max)
{
    __real_codec_int(codec, value, min, max);
    STEER(*value, min, max, 1);
}

WRAP(void, codec_count, Codec *codec, int *value, int min, int max)
{
    __real_codec_count(codec, value, min, max);
    STEER(*value, min, max, 1);
}

WRAP(void, codec_int64, Codec *codec, int64 *value, int64 min, int64 max)
{
    __real_codec_int64(codec, value, min, max);
    STEER(*value, min, max, 1);
}

WRAP(void, codec_varint, Codec *codec, int64 *value)
{
    __real_codec_varint(codec, value);
    STEER(*value, PG_INT64_MIN, PG_INT64_MAX, 0);
}

WRAP(void, codec_double, Codec *codec, double *value, double min, double max)
{
    __real_codec_double(codec, value, min, max);
    STEER(*value, min, max, 0.0);
}

WRAP(void, codec_floats, Codec *codec, float **values, int64 count)
{
    __real_codec_floats(codec, values, count);
    for (int64 i = 0; i < count; i++)
        STEER((*values)[i], -FLT_MAX, FLT_MAX, 0.0F);
}

static char **strings_of(Datum array, int *count)
{
    Datum *items;

    deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &items, NULL,
                      count);

    char **strings = palloc0((*count + 1) * sizeof(char *));
    for (int i = 0; i < *count; i++)
        strings[i] = TextDatumGetCString(items[i]);
    return strings;
}

/* fuzz(queries, libFuzzer's command line, its log). libFuzzer ends the process. */
PG_FUNCTION_INFO_V1(fuzz);
Datum fuzz(PG_FUNCTION_ARGS)
{
    int argc;
    char **argv = strings_of(PG_GETARG_DATUM(1), &argc);

    queries = strings_of(PG_GETARG_DATUM(0), &query_count);
    plans = palloc(query_count * sizeof(SPIPlanPtr));
    SPI_connect();
    for (int i = 0; i < query_count; i++)
        plans[i] = SPI_prepare_cursor(queries[i], 1, (Oid[]){BYTEAOID}, CURSOR_OPT_GENERIC_PLAN);
    dup2(open(TextDatumGetCString(PG_GETARG_DATUM(2)), O_WRONLY | O_CREAT | O_APPEND, 0644),
         STDERR_FILENO);
    pqsignal(SIGPROF, tick);
    PG_RETURN_INT32(LLVMFuzzerRunDriver(&argc, &argv, run_input));
}

/* With the checksum that its bytes call for. */
PG_FUNCTION_INFO_V1(sealed);
Datum sealed(PG_FUNCTION_ARGS)
{
    bytea *value = PG_GETARG_BYTEA_P(0);
    Codec codec = {.bytes = {.data = (char *)value, .len = (int)VARSIZE(value)}};

    PG_RETURN_BYTEA_P(VARSIZE_ANY_EXHDR(value) >= 8 ? codec_seal(&codec) : value);
}

/* With a question mark for each byte that a text can't hold. The copy ends at a red zone. */
PG_FUNCTION_INFO_V1(as_text);
Datum as_text(PG_FUNCTION_ARGS)
{
    text *value = PG_GETARG_TEXT_P(0);
    char *end = (char *)value + VARSIZE(value);

    for (char *at = VARDATA(value); at < end;) {
        at += pg_encoding_verifymbstr(PG_UTF8, at, (int)(end - at));
        if (at < end)
            *at = '?';
    }
    PG_RETURN_TEXT_P(value);
}

/* A transition function (state, partial state, deserial function, combine function). */
PG_FUNCTION_INFO_V1(add_partial);
Datum add_partial(PG_FUNCTION_ARGS)
{
    LOCAL_FCINFO(call, 2);
    FmgrInfo function;

    fmgr_info(PG_GETARG_OID(2), &function);
    InitFunctionCallInfoData(*call, &function, 2, InvalidOid, fcinfo->context, NULL);
    call->args[0] = fcinfo->args[1];
    call->args[1] = (NullableDatum){0};
    call->args[1].value = FunctionCallInvoke(call);
    call->args[0] = fcinfo->args[0];
    fmgr_info(PG_GETARG_OID(3), &function);

    Datum state = FunctionCallInvoke(call);
    fcinfo->isnull = call->isnull;
    return state;
}
