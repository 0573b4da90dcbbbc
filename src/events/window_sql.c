/* rasfp.event_window: Algorithm 2's windows as a window function. */
#include "postgres.h"

#include "base/arguments.h"
#include "base/errors.h"
#include "events/window.h"
#include "events/window_clock.h"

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
    TimestampTz ts;

    if (rule.n_event < 1)
        refuse_value(errmsg("n_event must be at least 1, not %d", rule.n_event));
    if (!next_window_time(object, "event_window",
                          numbering->window > 0 ? numbering->last : DT_NOBEGIN, &ts))
        PG_RETURN_NULL();

    if (!window_take(&rule, &numbering->fill, ts, 1)) {
        numbering->window++;
        numbering->fill = (WindowFill){0};
        window_take(&rule, &numbering->fill, ts, 1);
    }
    numbering->window = Max(numbering->window, 1);
    numbering->last = ts;
    PG_RETURN_INT64(numbering->window);
}
