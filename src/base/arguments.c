#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "base/arguments.h"
#include "base/errors.h"

Period period_part(Period period, int part, int parts)
{
    uint64 step = ((uint64)period.until - (uint64)period.since) / parts;
    TimestampTz since = (TimestampTz)((uint64)period.since + part * step);

    return (Period){since, part == parts - 1 ? period.until : (TimestampTz)((uint64)since + step)};
}

Datum required_argument(FunctionCallInfo fcinfo, int argument, const char *name)
{
    if (PG_ARGISNULL(argument))
        refuse(ERRCODE_NULL_VALUE_NOT_ALLOWED, errmsg("%s must not be null", name));
    return PG_GETARG_DATUM(argument);
}

char *text_argument(FunctionCallInfo fcinfo, int argument, const char *name)
{
    return TextDatumGetCString(required_argument(fcinfo, argument, name));
}

int64 duration_argument(FunctionCallInfo fcinfo, int argument, const char *name, int64 min)
{
    return duration_of(DatumGetIntervalP(required_argument(fcinfo, argument, name)), name, min);
}

Oid relation_argument(FunctionCallInfo fcinfo, int argument)
{
    return PG_ARGISNULL(argument) ? InvalidOid : PG_GETARG_OID(argument);
}

Period period_arguments(FunctionCallInfo fcinfo, int since_argument)
{
    Period period = ALL_TIME;

    if (!PG_ARGISNULL(since_argument))
        period.since = PG_GETARG_TIMESTAMPTZ(since_argument);
    if (!PG_ARGISNULL(since_argument + 1))
        period.until = PG_GETARG_TIMESTAMPTZ(since_argument + 1);
    if (period.since >= period.until)
        refuse_value(errmsg("since (%s) must be before until (%s)",
                            pstrdup(timestamptz_to_str(period.since)),
                            pstrdup(timestamptz_to_str(period.until))));
    return period;
}

static char *interval_text(const Interval *interval)
{
    return DatumGetCString(DirectFunctionCall1(interval_out, PointerGetDatum(interval)));
}

int64 duration_of(const Interval *interval, const char *name, int64 min)
{
    int64 days = (int64)interval->month * DAYS_PER_MONTH + interval->day;
    double duration = (double)days * USECS_PER_DAY + (double)interval->time;

    if (duration < (double)min || duration > (double)MAX_DURATION)
        refuse_value(errmsg("%s must be between %s and %s, not %s", name, duration_text(min),
                            duration_text(MAX_DURATION), interval_text(interval)));
    return days * USECS_PER_DAY + interval->time;
}

Datum duration_datum(int64 duration)
{
    Interval *interval = palloc0(sizeof(Interval));

    interval->day = (int32)(duration / USECS_PER_DAY);
    interval->time = duration % USECS_PER_DAY;
    return IntervalPGetDatum(interval);
}

char *duration_text(int64 duration)
{
    return interval_text(DatumGetIntervalP(duration_datum(duration)));
}

int choice_of(const char *word, const char *const *choices, const char *name)
{
    StringInfoData listed;

    for (int i = 0; choices[i] != NULL; i++)
        if (pg_strcasecmp(word, choices[i]) == 0)
            return i;
    initStringInfo(&listed);
    for (int i = 0; choices[i] != NULL; i++)
        appendStringInfo(&listed, "%s%s", i > 0 ? ", " : "", choices[i]);
    refuse_value(errmsg("unknown %s \"%s\"", name, word), errhint("Use one of: %s.", listed.data));
}
