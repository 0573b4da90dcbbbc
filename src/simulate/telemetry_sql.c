#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "base/arguments.h"
#include "simulate/simulate_sql.h"
#include "simulate/telemetry.h"

#define MAX_NODES 100000

enum {
    ARG_NODES,
    ARG_SEED,
    ARG_START,
    ARG_DURATION,
    ARG_STEP,
    ARG_FAULTS,
    ARG_HEALTHY
};
enum {
    AT_TIME,
    AT_LOCATION,
    AT_READINGS,
    AT_ABNORMAL = AT_READINGS + SIMULATED_SENSORS,
    AT_FAULT,
    AT_CULPRITS,
    COLUMNS
};

static void begin_fleet(FunctionCallInfo fcinfo)
{
    FleetSettings settings = {
        .nodes = DatumGetInt32(required_argument(fcinfo, ARG_NODES, "nodes")),
        .seed = DatumGetInt64(required_argument(fcinfo, ARG_SEED, "seed")),
        .duration = duration_argument(fcinfo, ARG_DURATION, "duration", 1),
        .step = duration_argument(fcinfo, ARG_STEP, "step", USECS_PER_SEC),
        .healthy = duration_argument(fcinfo, ARG_HEALTHY, "healthy", 0),
    };
    int64 node_hours = checked_count(settings.nodes, "nodes", 1, MAX_NODES) *
                       (Max(settings.duration - settings.healthy, 0) / USECS_PER_HOUR);

    settings.faults = PG_ARGISNULL(ARG_FAULTS)
                          ? node_hours / (2 * HOURS_PER_DAY)
                          : checked_count(PG_GETARG_INT32(ARG_FAULTS), "faults", 0, node_hours / 2);

    FuncCallContext *calls = begin_simulation(fcinfo, ARG_START, settings.duration);
    MemoryContext caller = MemoryContextSwitchTo(calls->multi_call_memory_ctx);
    calls->user_fctx = fleet_create(&settings);
    MemoryContextSwitchTo(caller);
}

static Datum culprit_array(const FaultKind *fault)
{
    Datum names[MAX_CULPRITS];

    for (int i = 0; i < fault->culprit_count; i++)
        names[i] = CStringGetTextDatum(SIMULATED_SENSOR_NAMES[fault->culprits[i]]);
    return PointerGetDatum(
        construct_array(names, fault->culprit_count, TEXTOID, -1, false, TYPALIGN_INT));
}

/* As coarse as a management controller reports them. */
static float4 reported(double value, SimulatedSensor sensor)
{
    double steps = sensor >= CORE_VOLTAGE ? 1000 : sensor >= FAN0 ? 1 : 10;

    return (float4)(rint(value * steps) / steps);
}

PG_FUNCTION_INFO_V1(rasfp_simulate_telemetry);
Datum rasfp_simulate_telemetry(PG_FUNCTION_ARGS)
{
    if (SRF_IS_FIRSTCALL())
        begin_fleet(fcinfo);

    FuncCallContext *calls = SRF_PERCALL_SETUP();
    SimulatedRow row;
    Datum values[COLUMNS] = {0};
    bool nulls[COLUMNS] = {0};

    if (!fleet_next(calls->user_fctx, &row))
        SRF_RETURN_DONE(calls);
    values[AT_TIME] = TimestampTzGetDatum(PG_GETARG_TIMESTAMPTZ(ARG_START) + row.time);
    values[AT_LOCATION] = CStringGetTextDatum(psprintf("node%03d", row.node + 1));
    for (int i = 0; i < SIMULATED_SENSORS; i++)
        values[AT_READINGS + i] = Float4GetDatum(reported(row.readings[i], i));
    values[AT_ABNORMAL] = BoolGetDatum(row.abnormal);
    nulls[AT_FAULT] = nulls[AT_CULPRITS] = row.fault == NULL;
    if (row.fault != NULL) {
        values[AT_FAULT] = CStringGetTextDatum(row.fault->name);
        values[AT_CULPRITS] = culprit_array(row.fault);
    }
    SRF_RETURN_NEXT(calls, HeapTupleGetDatum(heap_form_tuple(calls->tuple_desc, values, nulls)));
}
