#include "postgres.h"

#include "utils/timestamp.h"

#include "base/arguments.h"
#include "base/errors.h"
#include "simulate/simulate_sql.h"

int64 checked_count(int64 count, const char *name, int64 min, int64 max)
{
    if (count < min || count > max)
        refuse_value(errmsg("%s must be between %lld and %lld, not %lld", name, (long long)min,
                            (long long)max, (long long)count));
    return count;
}

FuncCallContext *begin_simulation(FunctionCallInfo fcinfo, int start_argument, int64 duration)
{
    TimestampTz start = DatumGetTimestampTz(required_argument(fcinfo, start_argument, "start"));

    if (!IS_VALID_TIMESTAMP(start) || start > END_TIMESTAMP - duration)
        refuse(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE,
               errmsg("a log cannot start at %s", timestamptz_to_str(start)));

    FuncCallContext *calls = SRF_FIRSTCALL_INIT();
    MemoryContext caller = MemoryContextSwitchTo(calls->multi_call_memory_ctx);

    get_call_result_type(fcinfo, NULL, &calls->tuple_desc);
    BlessTupleDesc(calls->tuple_desc);
    MemoryContextSwitchTo(caller);
    return calls;
}
