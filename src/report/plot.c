#include "postgres.h"

#include <math.h>

#include "utils/datetime.h"

#include "report/plot.h"
#include "report/wording.h"

#define MOST_X_STEPS 7
#define MAX_TICKS 12
#define ONE_YEAR (365.25 * ONE_DAY)
#define ONE_MONTH (ONE_YEAR / 12)
#define FIRST_MONDAY (4 * ONE_DAY)

/* The least of 1, 2 and 5 times a power of ten that is no less than a positive number. */
static double round_step(double least)
{
    double power = pow(10, floor(log10(least)));
    double factor = least / power;

    return power * (factor <= 1.0001 ? 1 : factor <= 2.0001 ? 2 : factor <= 5.0001 ? 5 : 10);
}

static double clock_step(double least)
{
    static const double steps[] = {1,
                                   5,
                                   15,
                                   ONE_MINUTE,
                                   2 * ONE_MINUTE,
                                   5 * ONE_MINUTE,
                                   10 * ONE_MINUTE,
                                   15 * ONE_MINUTE,
                                   30 * ONE_MINUTE,
                                   ONE_HOUR,
                                   2 * ONE_HOUR,
                                   3 * ONE_HOUR,
                                   6 * ONE_HOUR,
                                   12 * ONE_HOUR,
                                   ONE_DAY,
                                   2 * ONE_DAY,
                                   7 * ONE_DAY,
                                   14 * ONE_DAY,
                                   ONE_MONTH,
                                   2 * ONE_MONTH,
                                   3 * ONE_MONTH,
                                   6 * ONE_MONTH,
                                   ONE_YEAR};

    for (size_t i = 0; i < lengthof(steps); i++)
        if (steps[i] >= least)
            return steps[i];
    return ONE_YEAR * round_step(least / ONE_YEAR);
}

/* The tick of this number, counted from the last one at or before "low". */
static double time_tick(double low, double step, int number)
{
    if (step < ONE_MONTH)
        return (floor((low - FIRST_MONDAY) / step) + number) * step + FIRST_MONDAY;

    struct pg_tm calendar = calendar_of(low);
    double months = round(fmin(step / ONE_MONTH, 1e6));
    double month =
        (floor(((calendar.tm_year + 1900) * 12 + calendar.tm_mon) / months) + number) * months;
    int year = (int)floor(month / 12);

    return (date2j(year, (int)(month - 12.0 * year) + 1, 1) - UNIX_EPOCH_JDATE) * ONE_DAY;
}

static const char *time_label(double time, double step)
{
    struct pg_tm calendar = calendar_of(time);

    if (step >= ONE_MONTH)
        return say_time_as(time, calendar.tm_mon == 0 ? "%Y" : "%b");
    if (fmod(time, ONE_DAY) == 0)
        return psprintf("%s %d", say_time_as(time, "%b"), calendar.tm_mday);
    return say_time_as(time, step < ONE_MINUTE ? "%H:%M:%S" : "%H:%M");
}

double plot_x(const Plot *plot, double x)
{
    return 100 * fmin(fmax((x - plot->x.low) / (plot->x.high - plot->x.low), 0), 1);
}

double plot_y(const Plot *plot, double y)
{
    return plot->height * (plot->y.high - y) / (plot->y.high - plot->y.low);
}

/* Every other label is marked, and a narrow chart hides those. */
static void put_x_axis(const Plot *plot)
{
    const Axis *axis = &plot->x;
    double least = fmax(axis->high - axis->low, 1e-9) / MOST_X_STEPS;
    double step = axis->scale == SCALE_READING ? round_step(least) : clock_step(least);

    for (int i = 0, shown = 0; i < MAX_TICKS; i++) {
        double tick = axis->scale == SCALE_TIME ? time_tick(axis->low, step, i)
                                                : (floor(axis->low / step) + i) * step;
        const char *label = axis->scale == SCALE_TIME                   ? time_label(tick, step)
                            : axis->scale == SCALE_DURATION && tick > 0 ? say_duration(tick)
                                                                        : say_reading(tick);
        double x = plot_x(plot, tick);

        if (tick >= axis->low && tick <= axis->high + step * 1e-6)
            put(plot->out,
                "<line class=\"axis\" x1=\"%f%%\" x2=\"%f%%\" y1=\"%d\" y2=\"%d\"/>"
                "<text class=\"across%s\" x=\"%f%%\" y=\"%d\">%s</text>",
                x, x, plot->height, plot->height + 4, shown++ % 2 ? " odd" : "", x,
                plot->height + 17, label);
    }
}

static void put_y_axis(Plot *plot)
{
    Axis *axis = &plot->y;

    /* Labels have five digits, so the range must show in those. */
    double least = fmax(fmax(fabs(axis->low), fabs(axis->high)) * 0.02, 1e-300);
    if (!(axis->high > axis->low) && axis->low == 0)
        axis->high = 1;
    else if (axis->high - axis->low < least) {
        axis->low -= least / 2;
        axis->high += least / 2;
    }

    double step = round_step((axis->high - axis->low) / 5);
    if (axis->scale == SCALE_COUNT)
        step = fmax(step, 1);
    double first = floor(axis->low / step);
    double last = ceil(axis->high / step);

    axis->low = first * step;
    axis->high = last * step;
    for (int i = 0; i < MAX_TICKS && i <= last - first; i++) {
        double y = plot_y(plot, (first + i) * step);

        put(plot->out,
            "<line class=\"%s\" x2=\"100%%\" y1=\"%f\" y2=\"%f\"/>"
            "<text class=\"up\" x=\"-7\" y=\"%f\">%s</text>",
            i == 0 ? "axis" : "grid", y, y, y + 4, say_reading((first + i) * step));
    }
}

void plot_open(Plot *plot)
{
    put(plot->out,
        "<figure><div class=\"unit\">%.*s</div><svg class=\"plot\" height=\"%d\" role=\"img\" "
        "aria-label=\"%.*s, by %s\">",
        80, plot->y.label, plot->height, 80, plot->y.label, plot->x.label);
    put_y_axis(plot);
    put_x_axis(plot);
}

void plot_close(const Plot *plot)
{
    put(plot->out, "</svg><figcaption>%s</figcaption></figure>\n", plot->x.label);
}

void plot_step(const Plot *plot, StringInfo steps, const char *command, double x, double y)
{
    put(steps, "%s%f %f", command, plot_x(plot, x), round(plot_y(plot, y) * 10) / 10);
}

void plot_path(const Plot *plot, const char *style, StringInfo steps)
{
    if (steps->len == 0)
        return;
    put(plot->out,
        "<svg viewBox=\"0 0 100 %d\" preserveAspectRatio=\"none\"><path class=\"%s\" d=\"",
        plot->height, style);
    put_markup(plot->out, steps);
    put(plot->out, "\"/></svg>");
}

const char *series_style(double series)
{
    return psprintf("s%d", Max(position_among(series, SERIES_COLOURS), 0));
}

enum {
    BAR_START,
    BAR_SERIES,
    BAR_COUNT
};

/* Where each part ends, on top of the earlier parts of its bar. */
static double *stack_parts(Facts *parts)
{
    double *tops = palloc(length_of(parts) * sizeof(double));

    for (int i = 0; i < length_of(parts); i++) {
        tops[i] = number_at(facts_at(parts, i), BAR_COUNT);
        if (i > 0 && number_at(facts_at(parts, i), BAR_START) ==
                         number_at(facts_at(parts, i - 1), BAR_START))
            tops[i] += tops[i - 1];
    }
    return tops;
}

void plot_bars(Plot *plot, Facts *histogram)
{
    Facts *parts = facts_in(histogram, "bars");
    double width = number_in(histogram, "width");
    const double *tops = stack_parts(parts);

    plot->y.scale = SCALE_COUNT;
    for (int i = 0; i < length_of(parts); i++)
        plot->y.high = fmax(plot->y.high, tops[i]);
    plot_open(plot);
    for (int i = 0; i < length_of(parts); i++) {
        Facts *part = facts_at(parts, i);
        double start = number_at(part, BAR_START);
        double count = number_at(part, BAR_COUNT);
        double left = plot_x(plot, start + 0.08 * width);
        double top = plot_y(plot, tops[i]);
        double height = plot_y(plot, tops[i] - count) - top;

        /* One incident must show beside a bar of thousands. */
        double lift = count == tops[i] ? fmax(1.5 - height, 0) : 0;
        put(plot->out,
            "<rect class=\"%s\" x=\"%f%%\" y=\"%f\" width=\"%f%%\" height=\"%f\">"
            "<title>%s from %s</title></rect>",
            series_style(number_at(part, BAR_SERIES)), left, top - lift,
            plot_x(plot, start + 0.92 * width) - left, height + lift, say_count(count),
            plot->x.scale == SCALE_TIME ? say_time(start) : say_duration(start));
    }
    plot_close(plot);
}

void plot_timeline(StringInfo out, Facts *timeline, const char *what, int height)
{
    double since = number_in(timeline, "since");
    double until = number_in(timeline, "until");
    double width = number_in(timeline, "width");
    const char *bar = width == ONE_MINUTE    ? "minute"
                      : width == ONE_HOUR    ? "hour"
                      : width == ONE_DAY     ? "day"
                      : width == 7 * ONE_DAY ? "week"
                                             : say_duration(width);
    Plot plot = {out,
                 {SCALE_TIME, floor((since - FIRST_MONDAY) / width) * width + FIRST_MONDAY,
                  ceil((until - FIRST_MONDAY) / width) * width + FIRST_MONDAY,
                  psprintf("%s, UTC", say_period(since, until))},
                 {.label = psprintf("%s per %s", what, bar)},
                 height};

    plot_bars(&plot, timeline);
}

void put_key(StringInfo out, const char *style, const char *name)
{
    put(out, "<span class=\"key\"><i class=\"%s\"></i>%.*s</span>", style, 140, name);
}
