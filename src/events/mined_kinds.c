#include "postgres.h"

#include "miscadmin.h"

#include "base/job.h"
#include "base/memory.h"
#include "events/mined_kinds.h"

#define WHAT "kinds of event"

Patterns *mine_log(const EventLog *log, TimestampTz until)
{
    MemoryContext scratch = scratch_context();
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    Dictionary *masked = dictionary_create(WHAT);

    MemoryContextSwitchTo(caller);
    for (const Kind *kind = log->kinds; kind < log->kinds + log->kind_count; kind++)
        if (kind->first_seen < until)
            dictionary_add(masked, kind->template);
    Patterns *patterns = patterns_mine(masked);
    MemoryContextDelete(scratch);
    return patterns;
}

MinedKinds mined_kinds(const EventLog *log, const Patterns *patterns)
{
    MinedKinds mined = {dictionary_create(WHAT), budget_array(int, log->kind_count, WHAT)};
    StringInfo name = makeStringInfo();

    for (int i = 0; i < log->kind_count; i++) {
        const Kind *kind = &log->kinds[i];
        Span template = patterns_apply(patterns, kind->template);

        resetStringInfo(name);
        appendBinaryStringInfo(name, kind->name.data, kind->name.length - kind->template.length);
        appendBinaryStringInfo(name, template.data, template.length);
        mined.of_kind[i] = dictionary_add(mined.names, (Span){name->data, name->len});
        CHECK_FOR_INTERRUPTS();
    }
    return mined;
}
