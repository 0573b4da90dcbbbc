#include "postgres.h"

#include "miscadmin.h"

#include "base/memory.h"
#include "retention/evidence.h"
#include "retention/ordering.h"

#define WHAT "a batch of rows"

struct Evidence {
    const Batch *batch;
    Dictionary *places;
    int *order;  /* the rows by place, then time */
    int *starts; /* where each place begins in that order */
    int *opened; /* by position: stretches to keep that begin there, less those that have ended */
};

Evidence *evidence_create(const Batch *batch)
{
    Evidence *evidence = palloc(sizeof(Evidence));
    const Cells *place = batch->place;
    int64 *numbers = budget_array(int64, batch->rows, WHAT);

    *evidence = (Evidence){.batch = batch,
                           .places = dictionary_create(WHAT),
                           .order = all_rows(batch->rows),
                           .opened = budget_array(int, batch->rows + 1, WHAT)};
    dictionary_add(evidence->places, span_of(""));
    if (place != NULL) {
        int *number_of = budget_array(int, place->string_count, WHAT);

        for (int i = 0; i < place->string_count; i++)
            number_of[i] = dictionary_add(evidence->places, span_trim(place->strings[i]));
        for (int row = 0; row < batch->rows; row++)
            numbers[row] = place->nulls[row] ? 0 : number_of[place->words[row]];
    }
    sort_by_key(evidence->order, batch->rows, batch->times);
    sort_by_key(evidence->order, batch->rows, numbers);
    evidence->starts = budget_array(int, evidence->places->count + 1, WHAT);
    for (int row = 0; row < batch->rows; row++)
        evidence->starts[numbers[row] + 1]++;
    for (int i = 0; i < evidence->places->count; i++)
        evidence->starts[i + 1] += evidence->starts[i];
    pfree(numbers);
    return evidence;
}

Period evidence_period(const Evidence *evidence, int64 margin)
{
    TimestampTz first = END_TIMESTAMP, last = MIN_TIMESTAMP;

    for (int row = 0; row < evidence->batch->rows; row++) {
        TimestampTz time = evidence->batch->times[row];
        if (!TIMESTAMP_NOT_FINITE(time)) {
            first = Min(first, time);
            last = Max(last, time);
        }
    }
    return (Period){Max(Min(first, last) - margin, MIN_TIMESTAMP), time_after(last, margin + 1)};
}

static int first_position_from(const Evidence *evidence, int place, TimestampTz time)
{
    int low = evidence->starts[place], high = evidence->starts[place + 1];

    while (low < high) {
        int middle = low + (high - low) / 2;
        if (evidence->batch->times[evidence->order[middle]] < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static Period around(TimestampTz time, int64 margin)
{
    return (Period){time - margin, time_after(time, margin + 1)};
}

static void keep(Evidence *evidence, int place, Period period)
{
    evidence->opened[first_position_from(evidence, place, period.since)]++;
    evidence->opened[first_position_from(evidence, place, period.until)]--;
}

void evidence_add_mark(Evidence *evidence, Span place, TimestampTz time, int64 margin)
{
    int number = dictionary_find(evidence->places, span_trim(place));

    if (number >= 0 && !TIMESTAMP_NOT_FINITE(time))
        keep(evidence, number, around(time, margin));
}

/* Compares the deepest parts that both have down to "per", or else the first ones below it. */
static bool are_related(const Place *a, const Place *b, Level per)
{
    for (int level = per; level > LEVEL_MACHINE; level--)
        if (a->part[level] != 0 && b->part[level] != 0)
            return a->part[level] == b->part[level];
    for (int level = per + 1; level < LEVEL_COUNT; level++)
        if (a->part[level] != 0 && b->part[level] != 0)
            return a->part[level] == b->part[level];
    return false;
}

typedef struct Stretches {
    Period *items; /* disjoint, in order */
    int count;
    int64 capacity;
} Stretches;

static void add_stretch(Stretches *stretches, Period period)
{
    if (stretches->count > 0 && stretches->items[stretches->count - 1].until >= period.since) {
        stretches->items[stretches->count - 1].until = period.until;
        return;
    }
    budget_reserve(stretches->items, stretches->capacity, stretches->count + 1, WHAT);
    stretches->items[stretches->count++] = period;
}

static void keep_stretches(Evidence *evidence, int place, const Stretches *stretches)
{
    for (int i = 0; i < stretches->count; i++)
        keep(evidence, place, stretches->items[i]);
}

void evidence_add_failures(Evidence *evidence, const EventLog *failures, Level per, int64 margin)
{
    int place_count = evidence->places->count, location_count = failures->locations->count;
    Place *places = budget_array(Place, place_count, WHAT);
    Stretches *own = budget_array(Stretches, location_count, WHAT);
    bool *is_placed = budget_array(bool, location_count, WHAT);
    Stretches all = {0}, unplaced = {0};
    EventCursor cursor = event_cursor(failures->store, DT_NOBEGIN);
    const Event *failure;

    for (int i = 0; i < place_count; i++)
        places[i] = place_of(evidence->places->words[i]);
    while ((failure = event_take(&cursor, DT_NOEND)) != NULL) {
        add_stretch(&own[failure->location], around(failure->ts, margin));
        add_stretch(&all, around(failure->ts, margin));
    }
    for (int location = 0; per != LEVEL_MACHINE && location < location_count; location++) {
        CHECK_FOR_INTERRUPTS();
        for (int i = 0; i < place_count; i++)
            if (are_related(&places[i], &failures->places[location], per)) {
                is_placed[location] = true;
                keep_stretches(evidence, i, &own[location]);
            }
    }
    cursor = event_cursor(failures->store, DT_NOBEGIN);
    while ((failure = event_take(&cursor, DT_NOEND)) != NULL)
        if (!is_placed[failure->location])
            add_stretch(&unplaced, around(failure->ts, margin));
    /* A row of unknown place could belong to any failure. */
    for (int i = 0; i < place_count; i++) {
        CHECK_FOR_INTERRUPTS();
        keep_stretches(evidence, i, places[i].part[LEVEL_LOCATION] == 0 ? &all : &unplaced);
    }
}

bool *evidence_rows(const Evidence *evidence)
{
    const Batch *batch = evidence->batch;
    bool *exact = budget_array(bool, batch->rows, WHAT);

    for (int i = 0, open = 0; i < batch->rows; i++) {
        int row = evidence->order[i];

        open += evidence->opened[i];
        exact[row] = open > 0 || TIMESTAMP_NOT_FINITE(batch->times[row]);
    }
    return exact;
}
