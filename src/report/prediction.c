/* The sections on a predictor. */
#include "postgres.h"

#include <math.h>

#include "report/plot.h"
#include "report/sections.h"
#include "report/wording.h"

#define HEIGHT 150

/* The model comes first, and the baselines after it. */
static const char *method_style(int method)
{
    return series_style(method == 0 ? 0 : method + 1);
}

static void put_scores(StringInfo out, Facts *methods)
{
    Table table = {.out = out,
                   .columns = {{"Method", "t"},
                               {"F1, with its 95% interval", "m wide"},
                               {"Precision", "n x"},
                               {"Recall", "n x"},
                               {"Alarms", "n x"},
                               {"False a day", "n x"}}};

    put_table_head(&table);
    for (int i = 0; i < length_of(methods); i++) {
        Facts *method = facts_at(methods, i);
        double f1 = number_in(method, "f1");

        cell(&table, "%s", "");
        put_key(out, psprintf("%s round", method_style(i)),
                i == 0 ? "the model" : text_in(method, "method"));
        cell_meter(&table, say_score(f1), method_style(i), f1, number_in(method, "f1_low"),
                   number_in(method, "f1_high"));
        cell(&table, "%s", say_score(number_in(method, "precision")));
        cell(&table, "%s", say_score(number_in(method, "recall")));
        cell(&table, "%s", say_count(number_in(method, "alarms")));
        cell(&table, "%s", say_figure(number_in(method, "false_alarms_per_day")));
    }
    put_table_end(&table);
    put(out, "<p class=\"aside\">The rule <q>recent_failure</q> alarms after a failure, "
             "<q>event_count</q> when the log is busy, and <q>always</q> at every moment.</p>");
}

static void put_tradeoff(StringInfo out, Facts *methods, Facts *curve)
{
    Plot plot = {out,
                 {SCALE_READING, 0, 1, "Recall: the share of incidents caught"},
                 {SCALE_READING, 0, 1, "Precision: the share of alarms that were true"},
                 HEIGHT};
    StringInfo steps = makeStringInfo();

    put(out, "<div><h3>Precision and recall</h3><p class=\"keys\">");
    if (curve != NULL)
        put_key(out, "line", "the model at other thresholds");
    put(out, "<span>A dot for each method.</span></p>");
    plot_open(&plot);
    for (int i = 0; i < length_of(curve); i++) {
        double recall = number_at(facts_at(curve, i), 0);
        double precision = number_at(facts_at(curve, i), 1);

        if (!isnan(recall + precision))
            plot_step(&plot, steps, steps->len == 0 ? "M" : " ", recall, precision);
    }
    plot_path(&plot, "line", steps);
    for (int i = length_of(methods) - 1; i >= 0; i--) {
        double recall = number_in(facts_at(methods, i), "recall");
        double precision = number_in(facts_at(methods, i), "precision");

        if (!isnan(recall + precision))
            put(out,
                "<circle class=\"%s\" cx=\"%f%%\" cy=\"%f\" r=\"%d\">"
                "<title>%s: precision %s, recall %s</title></circle>",
                method_style(i), plot_x(&plot, recall), plot_y(&plot, precision), i == 0 ? 7 : 5,
                text_in(facts_at(methods, i), "method"), say_score(precision), say_score(recall));
    }
    plot_close(&plot);
    put(out, "</div>");
}

static void put_outcomes(StringInfo out, Facts *timeline)
{
    put(out, "<div><h3>Caught and missed</h3><p class=\"keys\">");
    put_key(out, "s0", "caught");
    put_key(out, "s1", "missed");
    put(out, "</p>");
    plot_timeline(out, timeline, "Incidents", HEIGHT);
    put(out, "</div>");
}

static void put_recalls(StringInfo out, Facts *kinds)
{
    Table table = {.out = out,
                   .columns = {{"Kind of incident", ""}, {"Caught", "n"}, {"Share", "m"}}};

    put_table_head(&table);
    for (int i = 0; i < length_of(kinds); i++) {
        Facts *kind = facts_at(kinds, i);
        double caught = number_in(kind, "caught");
        double incidents = number_in(kind, "incidents");

        cell(&table, "%.*s", TEXT_IN_TABLE, say_kind(text_in(kind, "kind")));
        cell(&table, "%s of %s", say_count(caught), say_count(incidents));
        cell_meter(&table, say_percent(caught / incidents), "s0", caught / incidents, NAN, NAN);
    }
    put_table_end(&table);
}

static void put_leads(Page *page, Facts *backtest, double horizon)
{
    const char *median = say_duration(number_in(backtest, "lead_median"));
    const char *usual = psprintf("%s to %s", say_duration(number_in(backtest, "lead_p10")),
                                 say_duration(number_in(backtest, "lead_p90")));
    Plot plot = {page->body,
                 {SCALE_DURATION, 0, horizon, "Time from the alarm to the onset"},
                 {.label = "Incidents caught"},
                 HEIGHT};

    page_section(page, "leads", "Lead times");
    page_headline(
        page, "Median warning", median,
        psprintf("for %s caught",
                 say_count(number_in(facts_at(facts_in(backtest, "methods"), 0), "caught"))));
    put(page->body,
        "<p>Half of the incidents caught had at least %s of warning, and the middle 80%% had "
        "%s.</p>"
        "<div class=\"pair\">",
        median, usual);
    plot_bars(&plot, facts_in(backtest, "leads"));
    put_recalls(page->body, facts_in(backtest, "kinds"));
    put(page->body, "</div>");
}

static void put_backtest(Page *page, Facts *predictor, Facts *backtest)
{
    Facts *methods = facts_in(backtest, "methods");
    Facts *model = facts_at(methods, 0);
    Facts *timeline = facts_in(backtest, "timeline");
    double best_baseline = NAN;

    for (int i = 1; i < length_of(methods); i++)
        best_baseline = fmax(best_baseline, number_in(facts_at(methods, i), "f1"));
    page_headline(page, "Backtest F1", say_score(number_in(model, "f1")),
                  psprintf("best baseline %s", say_score(best_baseline)));
    page_finding(page, flag_in(backtest, "beats_baselines") ? TONE_GOOD : TONE_WARNING,
                 "The model caught %s of %s that it had not seen, with %s: <b>%s</b>.",
                 say_count(number_in(model, "caught")),
                 say_amount(number_in(model, "incidents"), "incident"),
                 say_amount(number_in(model, "alarms"), "alarm"), text_in(backtest, "verdict"));
    put(page->body,
        "<p>The model beside three simple rules, from %s. An alarm is true if a failure in %s "
        "comes %s to "
        "%s later.",
        say_period(number_in(timeline, "since"), number_in(timeline, "until")),
        say_scope(text_in(predictor, "per")), say_duration(number_in(predictor, "min_lead")),
        say_duration(number_in(predictor, "horizon")));
    if (number_in(backtest, "splits") > 0)
        put(page->body,
            " The model had seen this period, so its settings were trained again on %s, each "
            "scored on later rows.",
            say_amount(number_in(backtest, "splits"), "split"));
    put(page->body, "</p>");
    put_scores(page->body, methods);
    put(page->body, "<div class=\"pair\">");
    put_tradeoff(page->body, methods, facts_in(backtest, "curve"));
    put_outcomes(page->body, timeline);
    put(page->body, "</div>");
    if (number_in(model, "caught") > 0)
        put_leads(page, backtest, number_in(predictor, "horizon"));
}

static void put_validation(Page *page, Facts *predictor, const char *reason)
{
    Facts *methods = facts_in(predictor, "validation");
    Table table = {
        .out = page->body,
        .columns = {{"Method", "t"}, {"F1", "m wide"}, {"Precision", "n x"}, {"Recall", "n x"}}};

    page_finding(page, TONE_WARNING, "There is no backtest: %s.", reason);
    put(page->body,
        "<p>There is no backtest: %s. These are the scores by which training chose its method, so "
        "they overstate what it will do next.</p>",
        reason);
    put_table_head(&table);
    for (int i = 0; i < length_of(methods); i++) {
        Facts *method = facts_at(methods, i);
        const char *name = text_in(method, "method");
        double f1 = number_in(method, "f1");

        cell(&table, "%s", name);
        cell_meter(&table, say_score(f1), strcmp(name, text_in(predictor, "chosen")) ? "s5" : "s0",
                   f1, NAN, NAN);
        cell(&table, "%s", say_score(number_in(method, "precision")));
        cell(&table, "%s", say_score(number_in(method, "recall")));
    }
    put_table_end(&table);
}

void report_prediction(Page *page, Facts *predictor)
{
    Facts *backtest = facts_in(predictor, "backtest");

    if (predictor == NULL)
        return;
    page_source(page, "Predictor", text_in(predictor, "name"),
                psprintf("%s, trained up to %s", text_in(predictor, "chosen"),
                         say_time(number_in(predictor, "until"))));
    page_section(page, "backtest", "Backtest");
    if (facts_in(backtest, "methods") != NULL)
        put_backtest(page, predictor, backtest);
    else
        put_validation(page, predictor,
                       backtest != NULL ? text_in(backtest, "refusal") : "no events were given");
}
