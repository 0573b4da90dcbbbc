/* The sections on an events relation. */
#include "postgres.h"

#include <math.h>

#include "report/drawings.h"
#include "report/plot.h"
#include "report/sections.h"
#include "report/wording.h"

static void put_kind_shares(StringInfo out, Facts *kinds, double total)
{
    Table table = {.out = out,
                   .columns = {{"First failure row", ""}, {"Incidents", "n"}, {"Share", "m"}}};

    put(out, "<div><h3>By kind</h3>");
    put_table_head(&table);
    for (int i = 0; i < length_of(kinds); i++) {
        Facts *kind = facts_at(kinds, i);
        const char *style = series_style(number_in(kind, "series"));
        double count = number_in(kind, "count");

        cell(&table, "%s", "");
        put_key(out, style,
                number_in(kind, "kinds") > 1 ? say_amount(number_in(kind, "kinds"), "other kind")
                                             : say_kind(text_in(kind, "kind")));
        cell(&table, "%s", say_count(count));
        cell_meter(&table, say_percent(count / total), style, count / total, NAN, NAN);
    }
    put_table_end(&table);
    put(out, "</div>");
}

static void put_largest(StringInfo out, Facts *largest)
{
    Table table = {.out = out, .columns = {{"Onset", "t"}, {"Where and what", ""}, {"Rows", "n"}}};

    put(out, "<div><h3>The largest</h3>");
    put_table_head(&table);
    for (int i = 0; i < length_of(largest); i++) {
        Facts *incident = facts_at(largest, i);
        const char *message = text_in(incident, "message");
        double places = number_in(incident, "places");

        cell(&table, "%s<small>for %s</small>", say_time(number_in(incident, "started")),
             say_duration(number_in(incident, "length")));
        cell(&table, "%.*s", TEXT_IN_SENTENCE, text_in(incident, "place"));
        if (places > 1 && flag_in(incident, "is_spread"))
            put(out, " and %s", say_amount(places - 1, "other place"));
        else if (places > 1)
            put(out, ", %s", say_amount(places, "place"));
        put(out, "<small>%.*s</small>", TEXT_IN_TABLE,
            message[0] != '\0' ? message : say_kind(text_in(incident, "kind")));
        cell(&table, "%s", say_count(number_in(incident, "events")));
    }
    put_table_end(&table);
    put(out, "</div>");
}

/* As a share, if rounding would make its ends the same. */
static const char *say_mtbf_interval(Facts *incidents)
{
    const char *low = say_duration(number_in(incidents, "mtbf_low"));
    const char *high = say_duration(number_in(incidents, "mtbf_high"));
    double excess = number_in(incidents, "mtbf_high") / number_in(incidents, "mtbf") - 1;

    return strcmp(low, high) != 0 ? psprintf("%s to %s", low, high)
                                  : psprintf("within %s", say_percent(excess));
}

static void put_timeline(Page *page, Facts *events, Facts *incidents)
{
    Facts *timeline = facts_in(incidents, "timeline");
    Facts *kinds = facts_in(incidents, "kinds");
    double count = number_in(incidents, "count");
    const char *per = text_in(events, "per");
    const char *length = say_duration(number_in(timeline, "until") - number_in(timeline, "since"));

    page_headline(page, "Incidents", say_count(count), psprintf("in %s", length));
    page_headline(page, "Machine MTBF", say_duration(number_in(incidents, "mtbf")),
                  psprintf("95%%: %s", say_mtbf_interval(incidents)));
    page_finding(page, TONE_PLAIN, "%s in %s, of which %s began with <q>%.*s</q>.",
                 say_amount(count, "incident"), length,
                 say_percent(number_in(facts_at(kinds, 0), "count") / count), TEXT_IN_SENTENCE,
                 say_kind(text_in(facts_at(kinds, 0), "kind")));

    put(page->body, "<p>An incident is a run of failure rows in %s, less than %s apart.",
        say_scope(per), say_duration(number_in(events, "gap")));
    if (number_in(incidents, "of_machine") != count)
        put(page->body, " Taken as a whole the machine had %s, which give its MTBF.",
            say_count(number_in(incidents, "of_machine")));
    put(page->body, "</p>");
    plot_timeline(page->body, timeline, "Incidents", 150);
    put(page->body, "<div class=\"pair\">");
    put_kind_shares(page->body, kinds, count);
    put_largest(page->body, facts_in(incidents, "largest"));
    put(page->body, "</div>");
}

static void put_offenders(StringInfo out, Facts *offenders)
{
    Table table = {.out = out,
                   .columns = {{"Place", ""},
                               {"Incidents", "n"},
                               {"Usual for its sort", "n"},
                               {"More than chance", "n"},
                               {"Last failed", "n x"}}};

    put(out, "<h3>Failed more than once</h3>");
    put_table_head(&table);
    for (int i = 0; i < length_of(offenders); i++) {
        Facts *offender = facts_at(offenders, i);

        cell(&table, "%.*s", TEXT_IN_TABLE, text_in(offender, "scope"));
        cell(&table, "%s", say_count(number_in(offender, "incidents")));
        cell(&table, "%s", say_figure(number_in(offender, "expected")));
        cell(&table, flag_in(offender, "stands_out") ? "<strong>yes</strong>" : "no");
        cell(&table, "%s", say_time(number_in(offender, "last_failed")));
    }
    put_table_end(&table);
}

static void put_places(Page *page, Facts *places)
{
    Facts *map = facts_in(places, "map");
    Facts *offenders = facts_in(places, "offenders");
    Facts *worst = facts_at(offenders, 0);
    /* Whatever a log names and rasfp cannot place counts as a node, be it a switch or a job. */
    const char *level =
        strcmp(text_in(places, "level"), "node") == 0 ? "place" : text_in(places, "level");
    const char *all = say_amount(number_in(map, "places"), level);
    const char *failed = number_in(map, "hit") == number_in(map, "places")
                             ? psprintf("All %s", all)
                             : psprintf("%s of the %s", say_count(number_in(map, "hit")), all);
    double standing_out = number_in(places, "standing_out");

    page_section(page, "places", "Places");
    if (standing_out > 0)
        page_finding(page, TONE_WARNING,
                     "%s failed more often than chance allows. <b>%.*s</b> had %s, against %s "
                     "expected.",
                     say_amount(standing_out, level), TEXT_IN_SENTENCE, text_in(worst, "scope"),
                     say_amount(number_in(worst, "incidents"), "incident"),
                     say_figure(number_in(worst, "expected")));
    else
        page_finding(page, TONE_PLAIN, "%s in the log failed, none more often than chance allows.",
                     failed);
    put(page->body,
        "<p>%s in the log failed. Here each counts its own incidents, and failures less "
        "than %s apart are one.</p>",
        failed, say_duration(number_in(places, "gap")));
    draw_map(page->body, map, level, "incident");
    if (worst != NULL)
        put_offenders(page->body, offenders);
}

void report_incidents(Page *page, Facts *events)
{
    if (events == NULL)
        return;

    Facts *incidents = facts_in(events, "incidents");
    Facts *timeline = facts_in(incidents, "timeline");
    double rows = number_in(events, "rows");

    page_source(page, "Events", text_in(events, "name"),
                timeline == NULL ? say_amount(rows, "row")
                                 : psprintf("%s, %s", say_amount(rows, "row"),
                                            say_period(number_in(timeline, "since"),
                                                       number_in(timeline, "until"))));
    page_section(page, "incidents", "Incidents");
    if (number_in(incidents, "count") > 0)
        put_timeline(page, events, incidents);
    else if (rows > 0 && !flag_in(events, "marks_failures")) {
        page_finding(page, TONE_WARNING, "The log has no column that marks failures.");
        put(page->body, "<p>Give it a severity or a boolean column <b>failure</b>, in a view.</p>");
    } else if (rows > 0) {
        page_headline(page, "Incidents", "0", psprintf("in %s", say_amount(rows, "row")));
        page_finding(page, TONE_PLAIN, "No incident started in the period.");
        put(page->body, "<p>There were none. <a href=\"#log\">The log</a> says which rows count "
                        "as failures.</p>");
    } else {
        page_finding(page, TONE_WARNING, "The log has no rows in the period.");
        put(page->body, "<p>With no rows, nothing is known of failures.</p>");
    }
    if (facts_in(events, "places") != NULL)
        put_places(page, facts_in(events, "places"));
}

static void put_left_out(StringInfo out, Facts *list)
{
    double left_out = number_in(list, "count") - length_of(facts_in(list, "kinds"));

    if (left_out > 0)
        put(out, "<p class=\"aside\">And %s.</p>", say_amount(left_out, "more kind"));
}

static void put_precursors(Page *page, Facts *precursors, const char *per)
{
    Facts *kinds = facts_in(precursors, "kinds");
    Facts *first = facts_at(kinds, 0);
    Table table = {.out = page->body,
                   .columns = {{"Kind of event", ""},
                               {"Incidents that it came before", "m"},
                               {"Lift", "n"},
                               {"Median lead", "n x"}}};

    page_section(page, "precursors", "Precursors");
    put(page->body,
        "<p>Kinds that come up to %s before an incident in %s more often than at the same "
        "hours of other days. Lift is how many times as often. A precursor need not be a "
        "cause.</p>",
        say_duration(number_in(precursors, "horizon")), say_scope(per));
    if (first == NULL) {
        page_finding(page, TONE_PLAIN, "No kind of event clearly comes before the incidents.");
        put(page->body, "<p class=\"empty\">None was found.</p>");
        return;
    }
    page_finding(page, TONE_PLAIN,
                 "%s of event came before incidents more often than chance. <q>%.*s</q> came "
                 "before %s of them, typically by %s.",
                 say_amount(number_in(precursors, "count"), "kind"), TEXT_IN_SENTENCE,
                 say_kind(text_in(first, "kind")), say_percent(number_in(first, "support")),
                 say_duration(number_in(first, "lead")));
    put_table_head(&table);
    for (int i = 0; i < length_of(kinds); i++) {
        Facts *kind = facts_at(kinds, i);
        double support = number_in(kind, "support");

        cell(&table, "%.*s", TEXT_IN_TABLE, say_kind(text_in(kind, "kind")));
        cell_meter(&table, say_percent(support), "s0", support, NAN, NAN);
        cell(&table, "%s&times;", say_figure(number_in(kind, "lift")));
        cell(&table, "%s", say_duration(number_in(kind, "lead")));
    }
    put_table_end(&table);
    put_left_out(page->body, precursors);
}

static void put_news(Page *page, Facts *news)
{
    Facts *kinds = facts_in(news, "kinds");
    double count = number_in(news, "count");
    const char *period = flag_in(news, "is_last_week") ? "the last 7 days" : "the period";
    Table table = {.out = page->body,
                   .columns = {{"Kind of event", ""},
                               {"Rows", "n"},
                               {"Expected", "n"},
                               {"Places", "n x"},
                               {"From", "n x"}}};

    page_section(page, "news", "What is new");
    page_finding(page, TONE_WARNING, "New or unusually frequent in %s: %s<q>%.*s</q>.", period,
                 count > 1 ? psprintf("%s of event, led by ", say_amount(count, "kind")) : "",
                 TEXT_IN_SENTENCE, say_kind(text_in(facts_at(kinds, 0), "kind")));
    put(page->body, "<p>Kinds in %s that are new, or far more frequent than before.</p>", period);
    put_table_head(&table);
    for (int i = 0; i < length_of(kinds); i++) {
        Facts *kind = facts_at(kinds, i);

        cell(&table, "%.*s", TEXT_IN_TABLE, say_kind(text_in(kind, "kind")));
        cell(&table, "%s", say_count(number_in(kind, "events")));
        cell(&table, "%s",
             flag_in(kind, "is_new") ? "new" : say_figure(number_in(kind, "expected")));
        cell(&table, "%s", say_count(number_in(kind, "places")));
        cell(&table, "%s", say_time(number_in(kind, "first_seen")));
    }
    put_table_end(&table);
    put_left_out(page->body, news);
}

void report_kinds(Page *page, Facts *events)
{
    if (facts_in(events, "precursors") != NULL)
        put_precursors(page, facts_in(events, "precursors"), text_in(events, "per"));
    if (number_in(facts_in(events, "news"), "count") > 0)
        put_news(page, facts_in(events, "news"));
}

void report_checks(Page *page, Facts *events)
{
    Facts *checks = facts_in(events, "checks");
    Table table = {.out = page->body, .columns = {{"Item", ""}, {"Number", "n"}, {"Detail", ""}}};

    if (checks == NULL)
        return;
    page_section(page, "log", "The log");
    put(page->body, "<p>How rasfp read it.</p>");
    put_table_head(&table);
    for (int i = 0; i < length_of(checks); i++) {
        Facts *check = facts_at(checks, i);
        double number = number_in(check, "number");
        const char *detail = text_in(check, "detail");
        const char *advice = text_in(check, "advice");

        if (number == 0 && detail[0] == '\0' && advice[0] == '\0')
            continue;
        cell(&table, "%s", text_in(check, "item"));
        cell(&table, "%s", isnan(number) ? "" : say_count(number));
        cell(&table, "%.*s<small>%s</small>", 2 * TEXT_IN_TABLE, detail, advice);
    }
    put_table_end(&table);
}
