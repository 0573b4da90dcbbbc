/* rasfp.report's page, from its facts. */
#include "postgres.h"

#include "utils/builtins.h"

#include "base/arguments.h"
#include "base/job.h"
#include "base/memory.h"
#include "report/sections.h"

/* Drawing takes about this many bytes of memory for each byte of facts. */
#define MEMORY_PER_BYTE 100.0

static const char *optional_text(FunctionCallInfo fcinfo, int argument, const char *fallback)
{
    return PG_ARGISNULL(argument) ? fallback : text_to_cstring(PG_GETARG_TEXT_PP(argument));
}

PG_FUNCTION_INFO_V1(rasfp_report_page);
Datum rasfp_report_page(PG_FUNCTION_ARGS)
{
    enum {
        FACTS,
        TITLE,
        NOTE
    };
    Jsonb *value = DatumGetJsonbP(required_argument(fcinfo, FACTS, "facts"));
    Facts *facts = &value->root;
    Facts *events = facts_in(facts, "events");
    MemoryContext caller = CurrentMemoryContext;
    MemoryContext job = job_begin();
    Page *page = page_create();

    budget_check(MEMORY_PER_BYTE * VARSIZE(value), "the report");
    report_incidents(page, events);
    report_prediction(page, facts_in(facts, "predictor"));
    report_kinds(page, events);
    report_telemetry(page, facts_in(facts, "telemetry"), facts_in(facts, "detector"));
    report_space(page, facts_in(facts, "space"));
    report_checks(page, events);

    StringInfo html = page_finish(page, optional_text(fcinfo, TITLE, "Reliability report"),
                                  optional_text(fcinfo, NOTE, ""));
    MemoryContextSwitchTo(caller);
    text *result = cstring_to_text_with_len(html->data, html->len);
    job_end(job);
    PG_RETURN_TEXT_P(result);
}
