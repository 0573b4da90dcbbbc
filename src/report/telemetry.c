/* The sections on telemetry and a detector. */
#include "postgres.h"

#include <math.h>

#include "report/drawings.h"
#include "report/plot.h"
#include "report/sections.h"
#include "report/wording.h"

#define FEWEST_TO_CHART 4

/* By the series of the timeline. */
static const char *const CAUSES[] = {"unlike its past", "unlike its peers", "whole fleet",
                                     "stuck sensor", "silent"};

static const char *place_of_episode(Facts *episode)
{
    const char *location = text_in(episode, "location");

    if (location[0] != '\0')
        return location;
    return number_in(episode, "places") > 1 ? say_amount(number_in(episode, "places"), "place")
                                            : "the machine";
}

static void put_episodes(StringInfo out, Facts *episodes, double count)
{
    Table table = {
        .out = out,
        .columns = {
            {"Onset", "t"}, {"Where and what", ""}, {"Verdict", "t x"}, {"Peak score", "n x"}}};

    put(out, "<h3>%s</h3>", count > length_of(episodes) ? "The worst episodes" : "Episodes");
    put_table_head(&table);
    for (int i = 0; i < length_of(episodes); i++) {
        Facts *episode = facts_at(episodes, i);
        double started = number_in(episode, "started");

        cell(&table, "%s<small>for %s</small>", say_time(started),
             say_duration(number_in(episode, "ended") - started));
        cell(&table, "%.*s<small>%.*s</small>", TEXT_IN_SENTENCE, place_of_episode(episode),
             2 * TEXT_IN_TABLE, text_in(episode, "sentence"));
        cell(&table, "%s", text_in(episode, "verdict"));
        cell(&table, "%s", say_figure(number_in(episode, "peak_score")));
    }
    put_table_end(&table);
}

static void put_causes(StringInfo out, Facts *timeline)
{
    Facts *bars = facts_in(timeline, "bars");

    put(out, "<p class=\"keys\">");
    for (int cause = 0; cause < (int)lengthof(CAUSES); cause++)
        for (int i = 0; i < length_of(bars); i++)
            if (number_at(facts_at(bars, i), 1) == cause) {
                put_key(out, series_style(cause), CAUSES[cause]);
                break;
            }
    put(out, "</p>");
    plot_timeline(out, timeline, "New episodes", 90);
}

static void put_anomalies(Page *page, Facts *anomalies, double trained_until)
{
    Facts *episodes = facts_in(anomalies, "episodes");
    Facts *timeline = facts_in(anomalies, "timeline");
    Facts *map = facts_in(anomalies, "map");
    double count = number_in(anomalies, "count");
    double unwell = number_in(anomalies, "unwell");
    const char *places = say_amount(number_in(map, "places"), "place");

    page_section(page, "anomalies", "Anomalies");
    page_headline(page, "Anomaly episodes", say_count(count),
                  psprintf("at %s of %s", say_count(number_in(map, "hit")), places));
    put(page->body,
        "<p>An episode is a run of anomalous readings at one place, or across the fleet. Scores "
        "from 1 on are anomalous.");
    if (trained_until > number_in(timeline, "since"))
        put(page->body, " The detector was trained on the rows before %s.",
            say_time(trained_until));
    put(page->body, "</p>");
    if (!(count > 0)) {
        page_finding(page, TONE_GOOD, "Nothing was anomalous at %s.", places);
        put(page->body, "<p class=\"empty\">There were none.</p>");
        return;
    }
    page_finding(page, TONE_WARNING, "%s%s. The worst, at <b>%.*s</b>: %.*s.",
                 say_amount(count, "episode"),
                 unwell > 0 ? psprintf(", with %s still anomalous or silent at the end",
                                       say_amount(unwell, "place"))
                            : "",
                 TEXT_IN_SENTENCE, place_of_episode(facts_at(episodes, 0)), TEXT_IN_TABLE,
                 text_in(facts_at(episodes, 0), "sentence"));
    if (count >= FEWEST_TO_CHART)
        put_causes(page->body, timeline);
    if (number_in(map, "places") > 1)
        draw_map(page->body, map, "place", "anomalous snapshot");
    put_episodes(page->body, episodes, count);
}

static void put_anomalous_traces(Page *page, Facts *traces)
{
    page_section(page, "traces", "Sensor traces");
    put(page->body, "<p>The worst episodes of the sensors most to blame, each in its own unit.</p>"
                    "<p class=\"keys\">");
    put_key(page->body, "line", "the place, or the fleet's median");
    put_key(page->body, "band", "the middle 80% of the others, or all of the fleet");
    put_key(page->body, "mark", "anomalous");
    put(page->body, "</p><div class=\"pair\">");
    for (int i = 0; i < length_of(traces); i++) {
        Facts *trace = facts_at(traces, i);
        const char *place = text_in(trace, "place");

        put(page->body, "<div class=\"trace\"><h3>%.*s<small>%.*s</small></h3>", TEXT_IN_SENTENCE,
            place[0] != '\0' ? place : "All places", TEXT_IN_TABLE, text_in(trace, "sentence"));
        draw_trace(page->body, trace);
        put(page->body, "</div>");
    }
    put(page->body, "</div>");
}

static void put_sensors(StringInfo out, Facts *sensors, double count)
{
    Table table = {
        .out = out,
        .columns = {
            {"Sensor", ""}, {"Lowest", "n x"}, {"Highest", "n x"}, {"Readings present", "m"}}};

    put(out, "<h3>%s</h3>", count > length_of(sensors) ? "Those that miss most" : "Each sensor");
    put_table_head(&table);
    for (int i = 0; i < length_of(sensors); i++) {
        Facts *sensor = facts_at(sensors, i);
        double readings = number_in(sensor, "readings");
        double present = readings / (readings + number_in(sensor, "missing"));

        cell(&table, "%.*s", TEXT_IN_TABLE, text_in(sensor, "sensor"));
        cell(&table, "%s", say_reading(number_in(sensor, "min")));
        cell(&table, "%s", say_reading(number_in(sensor, "max")));
        cell_meter(&table, say_percent(present), "s0", present, NAN, NAN);
    }
    put_table_end(&table);
}

static void put_overview(Page *page, Facts *telemetry, bool has_detector)
{
    Facts *traces = facts_in(telemetry, "traces");
    double sensors = number_in(telemetry, "sensors");
    const char *places = say_amount(number_in(telemetry, "places"), "place");

    page_section(page, "traces", "Sensor traces");
    if (traces == NULL) {
        page_finding(page, TONE_WARNING, "The telemetry has no readings in the period.");
        put(page->body, "<p>With no readings, nothing is known of anomalies.</p>");
        return;
    }
    if (!has_detector) {
        page_headline(page, "Sensors", say_count(sensors), psprintf("at %s", places));
        page_finding(page, TONE_PLAIN, "%s at %s. With a detector, the report marks anomalies.",
                     say_amount(sensors, "sensor"), places);
    }
    put(page->body, "<p>%d of %s, each in its own unit.</p><p class=\"keys\">", length_of(traces),
        say_amount(sensors, "sensor"));
    put_key(page->body, "line", "the median");
    put_key(page->body, "band", "all readings");
    put(page->body, "</p><div class=\"pair\">");
    for (int i = 0; i < length_of(traces); i++)
        draw_trace(page->body, facts_at(traces, i));
    put(page->body, "</div>");
    put_sensors(page->body, facts_in(telemetry, "sparsest"), sensors);
}

static void put_network(Page *page, Facts *network, bool has_telemetry)
{
    int shown = length_of(facts_in(network, "nodes"));
    const char *sensors = say_amount(number_in(network, "sensors"), "sensor");

    page_section(page, "network", "Sensor network");
    if (!has_telemetry)
        page_finding(page, TONE_PLAIN,
                     "The detector knows %s. With telemetry, the report finds anomalies.", sensors);
    if (length_of(facts_in(network, "links")) == 0) {
        put(page->body, "<p>The detector found no link among its %s.</p>", sensors);
        return;
    }
    put(page->body,
        flag_in(network, "is_bayesian")
            ? "<p>The detector's Bayesian network. An arrow is a dependence, not a cause."
            : "<p>Sensors and their closest peers.");
    put(page->body, " A thicker link is a stronger correlation, and a dashed one is negative.");
    if (has_telemetry)
        put(page->body, " Sensors that led the worst episodes are bold.");
    if (shown < number_in(network, "sensors"))
        put(page->body, " It shows %d of %s.", shown, sensors);
    put(page->body, "</p>");
    draw_network(page->body, network);
}

void report_telemetry(Page *page, Facts *telemetry, Facts *detector)
{
    Facts *anomalies = facts_in(telemetry, "anomalies");
    double since = number_in(telemetry, "since");

    if (telemetry != NULL)
        page_source(page, "Telemetry", text_in(telemetry, "name"),
                    isnan(since)
                        ? "no readings"
                        : psprintf("%s, %s", say_amount(number_in(telemetry, "sensors"), "sensor"),
                                   say_period(since, number_in(telemetry, "until"))));
    if (detector != NULL)
        page_source(page, "Detector", text_in(detector, "name"),
                    psprintf("trained up to %s", say_time(number_in(detector, "until"))));
    if (anomalies != NULL)
        put_anomalies(page, anomalies, number_in(detector, "until"));
    if (facts_in(anomalies, "traces") != NULL)
        put_anomalous_traces(page, facts_in(anomalies, "traces"));
    else if (telemetry != NULL)
        put_overview(page, telemetry, detector != NULL);
    if (detector != NULL)
        put_network(page, facts_in(detector, "network"), telemetry != NULL);
}
