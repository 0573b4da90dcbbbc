#include "postgres.h"

#include <math.h>

#include "report/page.h"

Page *page_create(void)
{
    Page *page = palloc(sizeof(Page));

    *page = (Page){.sources = makeStringInfo(),
                   .headlines = makeStringInfo(),
                   .findings = makeStringInfo(),
                   .body = makeStringInfo()};
    return page;
}

static void close_section(Page *page)
{
    if (page->section != NULL)
        put(page->body, "</section>\n");
}

StringInfo page_finish(Page *page, const char *title, const char *note)
{
    StringInfo out = makeStringInfo();

    close_section(page);
    put(out,
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
        "style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<title>%.*s</title>\n<style>\n",
        200, title);
    appendStringInfoString(out, STYLE_SHEET);
    put(out, "</style>\n</head>\n<body>\n<header><h1>%.*s</h1>", 200, title);
    if (note[0] != '\0')
        put(out, "<p class=\"note\">%.*s</p>", 2000, note);
    put(out, "<ul class=\"sources\">");
    put_markup(out, page->sources);
    put(out, "</ul></header>\n<main>\n<dl class=\"headlines\">");
    put_markup(out, page->headlines);
    put(out, "</dl>\n<section id=\"findings\"><h2>Findings</h2><ul>\n");
    put_markup(out, page->findings);
    if (page->findings->len == 0)
        put(out, "<li><span>There is nothing to report. Pass events, telemetry, a predictor or a "
                 "detector.</span></li>");
    put(out, "</ul></section>\n");
    put_markup(out, page->body);
    put(out, "</main>\n<footer>Made by rasfp. Times are UTC.</footer>\n</body>\n</html>");
    return out;
}

void page_source(Page *page, const char *role, const char *name, const char *detail)
{
    put(page->sources, "<li>%s <b>%.*s</b>: %s</li>", role, 80, name, detail);
}

void page_headline(Page *page, const char *label, const char *figure, const char *detail)
{
    put(page->headlines, "<div><dt>%s</dt><dd><b>%s</b>%s</dd></div>", label, figure, detail);
}

void page_section(Page *page, const char *id, const char *heading)
{
    close_section(page);
    page->section = id;
    page->heading = heading;
    put(page->body, "<section id=\"%s\"><h2>%s</h2>\n", id, heading);
}

void page_finding(Page *page, Tone tone, const char *format, ...)
{
    static const char *const styles[] = {"plain", "good", "warning"};
    va_list arguments;

    put(page->findings, "<li class=\"%s\"><a href=\"#%s\">%s</a><span>", styles[tone],
        page->section, page->heading);
    va_start(arguments, format);
    put_arguments(page->findings, format, arguments);
    va_end(arguments);
    put(page->findings, "</span></li>\n");
}

/* HTML lets cells and rows end where the next one starts. */
void put_table_head(Table *table)
{
    put(table->out, "<div class=\"scroll\"><table><thead><tr>");
    for (const TableColumn *column = table->columns; column->heading != NULL; column++)
        put(table->out, "<th class=\"%s\">%s", column->style, column->heading);
    put(table->out, "<tbody>");
}

void put_table_end(Table *table)
{
    put(table->out, "</table></div>\n");
}

void cell(Table *table, const char *format, ...)
{
    va_list arguments;

    if (table->next == 0)
        put(table->out, "\n<tr>");
    put(table->out, "<td class=\"%s\">", table->columns[table->next].style);
    if (table->columns[++table->next].heading == NULL)
        table->next = 0;
    va_start(arguments, format);
    put_arguments(table->out, format, arguments);
    va_end(arguments);
}

void cell_meter(Table *table, const char *figure, const char *series, double share, double low,
                double high)
{
    cell(table,
         "<div class=\"meter\"><span>%s</span><svg aria-hidden=\"true\">"
         "<rect class=\"track\" width=\"100%%\" height=\"12\"/>"
         "<rect class=\"%s\" width=\"%f%%\" height=\"12\"/>",
         figure, series, 100 * fmin(fmax(share, 0), 1));
    if (low <= high)
        put(table->out, "<line class=\"whisker\" x1=\"%f%%\" x2=\"%f%%\" y1=\"6\" y2=\"6\"/>",
            100 * low, 100 * high);
    put(table->out, "</svg></div>");
}
