#include "postgres.h"

#include <math.h>

#include "lib/stringinfo.h"

#include "report/wording.h"

#define UNKNOWN "n/a"

/* About the range of a timestamp. */
#define EARLIEST (-2.1e11)
#define LATEST 9.2e12

const char *say_count(double count)
{
    if (!(count >= 0 && count < 1e15))
        return say_reading(count);

    const char *digits = psprintf("%.0f", count);
    StringInfo grouped = makeStringInfo();
    for (int left = (int)strlen(digits); left > 0; left--)
        appendStringInfo(grouped, "%c%s", *digits++, left > 1 && left % 3 == 1 ? "," : "");
    return grouped->data;
}

const char *say_amount(double count, const char *noun)
{
    return psprintf("%s %s%s", say_count(count), noun, count == 1 ? "" : "s");
}

const char *say_figure(double figure)
{
    return figure < 9.95 ? psprintf("%.2g", figure) : say_count(figure);
}

const char *say_reading(double reading)
{
    static const char *const prefixes[] = {"k", "M", "G", "T"};
    double size = fabs(reading);

    if (!isfinite(reading))
        return UNKNOWN;
    if (size >= 1e15 || size < 1e-3)
        return psprintf("%.3g", reading + 0.0);
    if (size < 1e4)
        return psprintf(size < 1 ? "%.4g" : "%.5g", reading);

    int thousands = Min((int)(log10(size) / 3), (int)lengthof(prefixes));
    return psprintf("%.5g%s", reading / pow(1000, thousands), prefixes[thousands - 1]);
}

/* Never rounded to none or to all. */
const char *say_score(double score)
{
    if (score > 0 && score < 0.005)
        return "<0.01";
    if (score < 1 && score >= 0.995)
        return ">0.99";
    return fabs(score) <= 1 ? psprintf("%.2f", score) : UNKNOWN;
}

/* Never rounded to none or to all. */
const char *say_percent(double share)
{
    if (!(fabs(share) < 1e6))
        return UNKNOWN;
    if (share > 0 && share < 0.005)
        return "<1%";
    return share < 1 && share >= 0.995 ? ">99%" : psprintf("%.0f%%", 100 * share);
}

/* In the units of pg_size_pretty. */
const char *say_bytes(double bytes)
{
    static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB", "PB"};
    size_t unit = 0;

    for (; bytes >= 1000 && unit + 1 < lengthof(units); unit++)
        bytes /= 1024;
    return psprintf("%s %s", say_figure(bytes), units[unit]);
}

const char *say_duration(double seconds)
{
    if (isnan(seconds))
        return UNKNOWN;
    if (seconds > 0 && seconds < 0.01)
        return "an instant";
    if (seconds < ONE_MINUTE)
        return psprintf("%s s", say_figure(seconds));
    if (seconds < ONE_HOUR)
        return psprintf("%s min", say_figure(seconds / ONE_MINUTE));
    if (seconds < 2 * ONE_DAY)
        return psprintf("%s h", say_figure(seconds / ONE_HOUR));
    return psprintf("%s days", say_figure(seconds / ONE_DAY));
}

struct pg_tm calendar_of(double seconds)
{
    pg_time_t time = (pg_time_t)floor(fmin(fmax(seconds, EARLIEST), LATEST));

    return *pg_gmtime(&time);
}

const char *say_time_as(double seconds, const char *strftime_format)
{
    struct pg_tm calendar = calendar_of(seconds);
    char text[64];

    pg_strftime(text, sizeof(text), strftime_format, &calendar);
    return isnan(seconds) ? UNKNOWN : pstrdup(text);
}

const char *say_time(double seconds)
{
    return say_time_as(seconds, "%Y-%m-%d %H:%M");
}

const char *say_period(double since, double until)
{
    if (until - since > 3 * ONE_DAY)
        return psprintf("%s to %s", say_time_as(since, "%Y-%m-%d"),
                        say_time_as(until - 1, "%Y-%m-%d"));
    if (until - since < 2 * ONE_MINUTE)
        return psprintf("%s to %s", say_time_as(since, "%Y-%m-%d %H:%M:%S"),
                        say_time_as(until, "%H:%M:%S"));
    return psprintf("%s to %s", say_time(since),
                    floor(since / ONE_DAY) == floor(until / ONE_DAY) ? say_time_as(until, "%H:%M")
                                                                     : say_time(until));
}

const char *say_scope(const char *per)
{
    return strcmp(per, "machine") == 0 ? "the machine" : psprintf("the same %s", per);
}

const char *say_kind(const char *kind)
{
    StringInfo words = makeStringInfo();

    for (int part = 0; *kind != '\0'; part++) {
        int length = (int)(part < 3 ? strcspn(kind, "|") : strlen(kind));

        if (length > 0 && words->len > 0)
            appendStringInfoString(words, part < 3 ? " " : ": ");
        appendBinaryStringInfo(words, kind, length);
        kind += length + (kind[length] != '\0');
    }
    return words->len > 0 ? words->data : "(no description)";
}
