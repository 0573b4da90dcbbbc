#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "base/arguments.h"
#include "base/errors.h"
#include "simulate/ras_log.h"
#include "simulate/simulate_sql.h"

#define MAX_EVENTS INT64CONST(1000000000000)

enum {
    ARG_EVENTS,
    ARG_SEED,
    ARG_START,
    ARG_DURATION,
    ARG_RACKS,
    ARG_INCIDENTS,
    ARG_WARNED,
    ARG_DECOYS,
};

static LogSettings settings_arguments(FunctionCallInfo fcinfo)
{
    LogSettings settings = {
        .events = DatumGetInt64(required_argument(fcinfo, ARG_EVENTS, "events")),
        .seed = DatumGetInt64(required_argument(fcinfo, ARG_SEED, "seed")),
        .duration = duration_argument(fcinfo, ARG_DURATION, "duration", USECS_PER_DAY),
        .racks = DatumGetInt32(required_argument(fcinfo, ARG_RACKS, "racks")),
        .warned = DatumGetFloat8(required_argument(fcinfo, ARG_WARNED, "warned")),
    };
    /* Bounds how many episodes overlap, and so the memory. */
    int64 minutes = settings.duration / USECS_PER_MINUTE;

    checked_count(settings.events, "events", 0, MAX_EVENTS);
    checked_count(settings.racks, "racks", 1, MAX_RACKS);
    if (!(settings.warned >= 0 && settings.warned <= 1))
        refuse_value(errmsg("warned must be between 0 and 1, not %g", settings.warned));
    settings.incidents =
        PG_ARGISNULL(ARG_INCIDENTS)
            ? usual_incidents(settings.events, settings.duration)
            : checked_count(PG_GETARG_INT32(ARG_INCIDENTS), "incidents", 0, minutes);
    settings.decoys = PG_ARGISNULL(ARG_DECOYS)
                          ? 2 * settings.incidents
                          : checked_count(PG_GETARG_INT32(ARG_DECOYS), "decoys", 0, 2 * minutes);
    return settings;
}

static void begin_log(FunctionCallInfo fcinfo)
{
    LogSettings settings = settings_arguments(fcinfo);
    FuncCallContext *calls = begin_simulation(fcinfo, ARG_START, settings.duration);
    MemoryContext caller = MemoryContextSwitchTo(calls->multi_call_memory_ctx);

    calls->user_fctx = simulated_log_create(&settings);
    MemoryContextSwitchTo(caller);
}

PG_FUNCTION_INFO_V1(rasfp_simulate_events);
Datum rasfp_simulate_events(PG_FUNCTION_ARGS)
{
    if (SRF_IS_FIRSTCALL())
        begin_log(fcinfo);

    FuncCallContext *calls = SRF_PERCALL_SETUP();
    SimulatedEvent event;

    if (!simulated_log_next(calls->user_fctx, &event))
        SRF_RETURN_DONE(calls);

    Datum values[] = {
        TimestampTzGetDatum(PG_GETARG_TIMESTAMPTZ(ARG_START) + event.time),
        PointerGetDatum(cstring_to_text_with_len(event.location, event.location_length)),
        CStringGetTextDatum(event.kind->severity),
        CStringGetTextDatum(event.kind->component),
        CStringGetTextDatum(event.kind->category),
        PointerGetDatum(cstring_to_text_with_len(event.message, event.message_length)),
        CStringGetTextDatum(PLANTED_NAMES[event.planted]),
    };
    bool nulls[lengthof(values)] = {0};

    SRF_RETURN_NEXT(calls, HeapTupleGetDatum(heap_form_tuple(calls->tuple_desc, values, nulls)));
}
