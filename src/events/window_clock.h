/* What the window functions over time share. */
#ifndef RASFP_EVENTS_WINDOW_CLOCK_H
#define RASFP_EVENTS_WINDOW_CLOCK_H

#include "utils/timestamp.h"
#include "windowapi.h"

#include "base/errors.h"

/*
 * Reads the present row's time from the first argument, and lets the rows before it go. False for
 * a null or infinite time. "last" is the time before it, or DT_NOBEGIN.
 */
static inline bool next_window_time(WindowObject window, const char *function, TimestampTz last,
                                    TimestampTz *time)
{
    bool is_null;

    *time = DatumGetTimestampTz(WinGetFuncArgCurrent(window, 0, &is_null));
    WinSetMarkPosition(window, WinGetCurrentPosition(window));
    if (is_null || TIMESTAMP_NOT_FINITE(*time))
        return false;
    if (*time < last)
        refuse(ERRCODE_WINDOWING_ERROR, errmsg("time runs backwards in %s", function),
               errdetail("Row %lld of its partition is earlier than a row before it.",
                         (long long)WinGetCurrentPosition(window) + 1),
               errhint("Write OVER (ORDER BY ts), in ascending order of the first argument."));
    return true;
}

#endif
