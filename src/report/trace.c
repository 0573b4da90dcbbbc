/* One sensor over time: a line, a band for the fleet, and a shade over each anomaly. */
#include "postgres.h"

#include <math.h>

#include "report/drawings.h"
#include "report/plot.h"
#include "report/wording.h"

#define HEIGHT 130

/* Points further apart than so many of their widths are not joined. */
#define WIDEST_JOIN 3.5

enum {
    TIME,
    LOW,
    HIGH,
    BAND_LOW,
    BAND_HIGH,
    POINT_FIELDS
};

typedef struct Trace {
    Plot plot;
    double (*points)[POINT_FIELDS];
    int count;
    double width;
} Trace;

/* One past the last of the joined points from "first" on that have a field. */
static int run_end(const Trace *trace, int first, int field)
{
    int end = first;

    while (end < trace->count && !isnan(trace->points[end][field]) &&
           (end == first ||
            trace->points[end][TIME] - trace->points[end - 1][TIME] <= WIDEST_JOIN * trace->width))
        end++;
    return end;
}

static void step_to(const Trace *trace, StringInfo steps, const char *command, int point, int field)
{
    plot_step(&trace->plot, steps, command, trace->points[point][TIME],
              trace->points[point][field]);
}

static void put_band(const Trace *trace)
{
    StringInfo steps = makeStringInfo();

    for (int first = 0, end; first < trace->count; first = Max(end, first + 1)) {
        end = run_end(trace, first, BAND_LOW);
        for (int i = first; i < end; i++)
            step_to(trace, steps, i == first ? "M" : " ", i, BAND_LOW);
        for (int i = end - 1; i >= first; i--)
            step_to(trace, steps, " ", i, BAND_HIGH);
    }
    plot_path(&trace->plot, "band", steps);
}

/* It passes through both extremes of each point, so that no spike is lost. */
static void put_line(const Trace *trace)
{
    StringInfo steps = makeStringInfo();

    for (int first = 0, end; first < trace->count; first = Max(end, first + 1)) {
        end = run_end(trace, first, LOW);
        for (int i = first; i < end; i++) {
            const double *point = trace->points[i];
            bool falls = i > first && trace->points[i - 1][LOW] > point[LOW];

            step_to(trace, steps, i == first ? "M" : " ", i, falls ? HIGH : LOW);
            if (point[HIGH] > point[LOW] || end == first + 1)
                step_to(trace, steps, " ", i, falls ? LOW : HIGH);
        }
    }
    plot_path(&trace->plot, "line", steps);
}

static void put_marks(const Plot *plot, Facts *marks)
{
    for (int i = 0; i < length_of(marks); i++) {
        double started = number_at(facts_at(marks, i), 0);
        double ended = number_at(facts_at(marks, i), 1);
        double left = plot_x(plot, started);

        put(plot->out,
            "<rect class=\"mark\" x=\"%f%%\" width=\"%f%%\" height=\"%d\">"
            "<title>Anomalous, %s</title></rect>",
            left, fmax(plot_x(plot, ended) - left, 0.4), plot->height, say_period(started, ended));
    }
}

void draw_trace(StringInfo out, Facts *facts)
{
    Facts *points = facts_in(facts, "points");
    double since = number_in(facts, "since");
    double until = number_in(facts, "until");
    Trace trace = {{out,
                    {SCALE_TIME, since, until, psprintf("%s, UTC", say_period(since, until))},
                    {SCALE_READING, NAN, NAN,
                     psprintf("%s%s", text_in(facts, "sensor"),
                              flag_in(facts, "is_rate") ? ", rise per second" : "")},
                    HEIGHT},
                   palloc(length_of(points) * sizeof(*trace.points)),
                   length_of(points),
                   number_in(facts, "width")};
    Axis *readings = &trace.plot.y;

    for (int i = 0; i < trace.count; i++)
        for (int field = 0; field < POINT_FIELDS; field++) {
            double value = trace.points[i][field] = number_at(facts_at(points, i), field);

            readings->low = field == TIME ? readings->low : fmin(readings->low, value);
            readings->high = field == TIME ? readings->high : fmax(readings->high, value);
        }
    if (isnan(readings->low))
        readings->low = readings->high = 0;
    plot_open(&trace.plot);
    put_marks(&trace.plot, facts_in(facts, "marks"));
    put_band(&trace);
    put_line(&trace);
    plot_close(&trace.plot);
}
