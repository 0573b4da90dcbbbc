/* rasfp.event_window: Algorithm 2's windows as a window function. */
#include "postgres.h"

#include "utils/timestamp.h"
#include "windowapi.h"

#include "base/arguments.h"
#include "base/errors.h"
#include "events/window.h"

typedef struct Numbering {
    int64 window;
    TimestampTz last;
    WindowFill fill;
} Numbering;

static Datum setting(WindowObject object, int argument, const char *name)
{
    bool is_null;
    Datum value = WinGetFuncArgCurrent(object, argument, &is_null);

    if (is_null)
        refuse(ERRCODE_NULL_VALUE_NOT_ALLOWED, errmsg("%s must not be null", name));
    return value;
}

PG_FUNCTION_INFO_V1(rasfp_event_window);
Datum rasfp_event_window(PG_FUNCTION_ARGS)
{
    WindowObject object = PG_WINDOW_OBJECT();
    Numbering *numbering = WinGetPartitionLocalMemory(object, sizeof(Numbering));
    WindowRule rule = {WINDOW_DISJOINT, DatumGetInt32(setting(object, 1, "n_event")),
                       duration_of(DatumGetIntervalP(setting(object, 2, "t_max")), "t_max", 0)};
    bool is_null;
    TimestampTz ts = DatumGetTimestampTz(WinGetFuncArgCurrent(object, 0, &is_null));

    if (rule.n_event < 1)
        refuse_value(errmsg("n_event must be at least 1, not %d", rule.n_event));
    WinSetMarkPosition(object, WinGetCurrentPosition(object));
    if (is_null || TIMESTAMP_NOT_FINITE(ts))
        PG_RETURN_NULL();
    if (numbering->window > 0 && ts < numbering->last)
        refuse_value(errmsg("time runs backwards at %s", timestamptz_to_str(ts)),
                     errhint("Write OVER (... ORDER BY ts)."));

    if (!window_take(&rule, &numbering->fill, ts, 1)) {
        numbering->window++;
        numbering->fill = (WindowFill){0};
        window_take(&rule, &numbering->fill, ts, 1);
    }
    numbering->window = Max(numbering->window, 1);
    numbering->last = ts;
    PG_RETURN_INT64(numbering->window);
}
