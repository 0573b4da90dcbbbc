#include "postgres.h"

#include "base/errors.h"
#include "base/memory.h"
#include "events/incidents.h"

Incidents incidents_find(const EventLog *log, int64 gap)
{
    Incidents incidents = {.first_in_scope = budget_array(int, log->scopes->count, "scopes")};
    int *latest = budget_array(int, log->scopes->count, "scopes");
    int64 capacity = 0;
    EventCursor cursor = event_cursor(log->store, DT_NOBEGIN);
    const Event *event;

    for (int scope = 0; scope < log->scopes->count; scope++)
        incidents.first_in_scope[scope] = latest[scope] = NO_INCIDENT;
    while ((event = event_take(&cursor, DT_NOEND)) != NULL) {
        if (!log->kinds[event->kind].is_failure)
            continue;
        int scope = log->scope_of[event->location];
        int previous = latest[scope];
        if (previous == NO_INCIDENT || elapsed(incidents.items[previous].ended, event->ts) >= gap) {
            budget_reserve(incidents.items, capacity, incidents.count + 1, "incidents");
            latest[scope] = incidents.count++;
            incidents.items[latest[scope]] = (Incident){
                .first = *event,
                .previous_ended =
                    previous == NO_INCIDENT ? DT_NOBEGIN : incidents.items[previous].ended,
                .scope = scope,
                .next_in_scope = NO_INCIDENT};
            if (previous == NO_INCIDENT)
                incidents.first_in_scope[scope] = latest[scope];
            else
                incidents.items[previous].next_in_scope = latest[scope];
        }
        incidents.items[latest[scope]].ended = event->ts;
        incidents.items[latest[scope]].events += event->count;
    }
    pfree(latest);
    return incidents;
}

void require_lead_within(int64 min_lead, int64 horizon)
{
    if (min_lead >= horizon)
        refuse_value(errmsg("min_lead (%s) must be shorter than the horizon (%s)",
                            duration_text(min_lead), duration_text(horizon)));
}

int incidents_before(const Incidents *incidents, TimestampTz ts)
{
    int low = 0;
    int high = incidents->count;

    while (low < high) {
        int middle = low + (high - low) / 2;
        if (incidents->items[middle].first.ts < ts)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
