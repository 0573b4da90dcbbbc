/* Causes, as an operator would say them. */
#include "postgres.h"

#include <math.h>

#include "base/json.h"
#include "events/kind_key.h"
#include "predict/risk.h"
#include "predict/sensor_inputs.h"

/* In the largest unit that gives a whole number, or else at least 2. */
static char *duration_words(int64 duration)
{
    static const struct {
        int64 length;
        const char *name;
    } units[] = {{USECS_PER_DAY, "d"}, {USECS_PER_HOUR, "h"}, {USECS_PER_MINUTE, "min"}};

    for (size_t i = 0; i < lengthof(units); i++)
        if (duration >= units[i].length && duration % units[i].length == 0)
            return psprintf("%.0f %s", (double)duration / (double)units[i].length, units[i].name);
    for (size_t i = 0; i < lengthof(units); i++)
        if (duration >= 2 * units[i].length)
            return psprintf("%.3g %s", (double)duration / (double)units[i].length, units[i].name);
    return psprintf("%.3g s", (double)duration / USECS_PER_SEC);
}

/* "WARN MMCS Coolant: flow * below limit" */
static char *kind_words(const Features *features, int kind)
{
    StringInfo words = makeStringInfo();
    Span parts[KIND_PARTS];

    kind_parts(&features->task->log->kinds[kind], parts);
    parts[KIND_MESSAGE] = patterns_apply(features->encoding->kinds.patterns, parts[KIND_MESSAGE]);
    for (int i = 0; i < KIND_PARTS; i++) {
        if (words->len > 0 && parts[i].length > 0)
            appendStringInfoString(words, i == KIND_MESSAGE ? ": " : " ");
        appendBinaryStringInfo(words, parts[i].data, parts[i].length);
    }
    return words->len > 0                                ? words->data
           : features->task->log->kinds[kind].is_failure ? "failure"
                                                         : "event";
}

static int span_count(const Features *features)
{
    const Settings *settings = features->task->settings;

    return features->set == FEATURES_BY_SPAN     ? settings->span_count
           : features->set == FEATURES_BY_PERIOD ? settings->periods
                                                 : 1;
}

static int64 span_length(const Features *features, const Moment *moment, int span)
{
    const Settings *settings = features->task->settings;

    if (features->set == FEATURES_BY_WINDOW)
        return (elapsed(moment->window[0].ts, moment->ts) / USECS_PER_SEC + 1) * USECS_PER_SEC;
    return features->set == FEATURES_BY_SPAN ? settings->spans[span]
                                             : (span + 1) * primary_horizon(settings);
}

/* The span in which the events stand out most: a steady rate gives the longest, a burst its own. */
static int telling_span(const Features *features, const Moment *moment, const double *events)
{
    int best = 0;
    double highest = 0;

    for (int span = 0; span < span_count(features); span++) {
        double merit = events[span] / sqrt((double)span_length(features, moment, span));

        if (merit > highest) {
            highest = merit;
            best = span;
        }
    }
    return best;
}

static void put_recent(StringInfo json, const Features *features, const Cause *cause)
{
    json_open(json, "recent", '[');
    for (int back = 0; back < Min(cause->rows, RECENT_ROWS); back++) {
        const Event *row = cause_row(cause, back);

        json_open(json, NULL, '{');
        json_put_time(json, "ts", row->ts);
        json_put_text(json, "location", features->task->log->locations->words[row->location].data);
        json_put_text(json, "kind", kind_words(features, row->kind));
        json_close(json, '}');
    }
    json_close(json, ']');
}

static char *describe_rows(const Features *features, const Moment *moment, const Cause *cause,
                           StringInfo json)
{
    int span = telling_span(features, moment, cause->events);
    int64 length = span_length(features, moment, span);
    double events = cause->events[span];
    char *lately = duration_words(length);

    json_put_real(json, "events", events);
    json_put_duration(json, "span", length);
    put_recent(json, features, cause);
    if (cause->type == CAUSE_FAILURES_ELSEWHERE)
        return psprintf("%.0f failure %s elsewhere in the machine in the last %s", events,
                        events == 1 ? "event" : "events", lately);

    char *kind = kind_words(features, cause_row(cause, 0)->kind);
    return cause->is_mixed && events > 1
               ? psprintf("%.0f x %s, or other kinds counted with it, in the last %s", events, kind,
                          lately)
               : psprintf("%.0f x %s in the last %s", events, kind, lately);
}

static char *describe_sensor(const Features *features, const Moment *moment, int sensor,
                             StringInfo json)
{
    const char *name = features->task->telemetry->sensors.items[sensor];
    Departure at = largest_departure(features->sensors, moment->scope, sensor, moment->ts);

    json_put_text(json, "sensor", name);
    if (at.change == 0)
        return psprintf("the level of %s", name);
    json_put_text(json, "location", at.place);
    json_put_time(json, "ts", at.time);
    json_put_real(json, "value", at.value);
    json_put_real(json, "usual", at.usual);
    return psprintf("%s%s%s is %.4g, %s its usual %.4g", name, at.place[0] != '\0' ? " at " : "",
                    at.place, at.value, at.change > 0 ? "above" : "below", at.usual);
}

char *describe_cause(const Features *features, const Causes *causes, const Cause *cause,
                     StringInfo json)
{
    const Moment *moment = &causes->moment;

    switch (cause->type) {
    case CAUSE_SENSOR:
        return describe_sensor(features, moment, cause->number, json);
    case CAUSE_STALE_SENSORS:
        return psprintf("%.0f%% of the sensors gave no reading in the last %s",
                        ceil(100.0 * causes->sensors[(Size)cause->number * INPUTS_PER_SENSOR]),
                        duration_words(primary_horizon(features->task->settings)));
    case CAUSE_LAST_FAILURE:
        json_put_time(json, "ts", cause->latest);
        return psprintf("the last failure was %s ago",
                        duration_words(elapsed(cause->latest, moment->ts)));
    default:
        return describe_rows(features, moment, cause, json);
    }
}
