/* The section on retention. */
#include "postgres.h"

#include <math.h>

#include "report/sections.h"
#include "report/wording.h"

static double share_saved(Facts *archived)
{
    return 1 - number_in(archived, "archive_bytes") / number_in(archived, "bytes");
}

static const char *say_loss(Facts *archived)
{
    double inexact = number_in(archived, "inexact_rows");
    double dropped = number_in(archived, "dropped_rows");

    if (dropped > 0)
        return psprintf("%s inexact, %s dropped", say_count(inexact), say_count(dropped));
    return inexact > 0 ? psprintf("%s inexact", say_count(inexact)) : "all exact";
}

void report_space(Page *page, Facts *space)
{
    Facts *tables = facts_in(space, "tables");
    double count = number_in(space, "count");
    const char *before = say_bytes(number_in(space, "bytes"));
    const char *after = say_bytes(number_in(space, "archive_bytes"));
    Table table = {.out = page->body,
                   .columns = {{"Table", ""},
                               {"Rows", "n x"},
                               {"In the table", "n x"},
                               {"In the archive", "n"},
                               {"Saved", "m"}}};

    if (space == NULL)
        return;
    page_section(page, "space", "Space saved");
    page_headline(page, "Space saved", say_percent(share_saved(space)),
                  psprintf("%s to %s", before, after));
    page_finding(page, share_saved(space) > 0 ? TONE_GOOD : TONE_WARNING,
                 "Retention packed %s from %s into %s.", before, say_amount(count, "table"), after);
    put(page->body, "<p>What the logged runs of each retention policy archived.</p>");
    put_table_head(&table);
    for (int i = 0; i < length_of(tables); i++) {
        Facts *archived = facts_at(tables, i);

        cell(&table, "%.*s<small>%s</small>", TEXT_IN_TABLE, text_in(archived, "relation"),
             say_loss(archived));
        cell(&table, "%s", say_count(number_in(archived, "rows")));
        cell(&table, "%s", say_bytes(number_in(archived, "bytes")));
        cell(&table, "%s", say_bytes(number_in(archived, "archive_bytes")));
        cell_meter(&table, say_percent(share_saved(archived)), "s2", share_saved(archived), NAN,
                   NAN);
    }
    put_table_end(&table);
    if (count > length_of(tables))
        put(page->body, "<p class=\"aside\">And %s.</p>",
            say_amount(count - length_of(tables), "smaller table"));
}
