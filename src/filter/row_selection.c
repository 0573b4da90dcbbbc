/* The second dimension: deals snapshots into each place's buffer, and runs its selector. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/memory.h"
#include "filter/filter.h"

#define WHAT "buffers of snapshots"

typedef struct Buffer {
    Selector *selector; /* NULL before the place's first row */
    int count;
    double *readings;
    int64 *positions; /* of its rows among all snapshots */
} Buffer;

/* One pass over the snapshots, for as many places as the budget has buffers for. */
typedef struct Pass {
    const Filter *filter;
    const Snapshots *snapshots;
    int first_place;
    int place_count;
    Buffer *buffers;
    bool *keep;
    int64 keep_capacity;
} Pass;

static Selector *fitted_selector(const Filter *filter, const char *place)
{
    Selector *selector = selector_create(&filter->settings.instances, filter->kept.count, place);
    int known = dictionary_find(filter->places, span_of(place));

    if (known >= 0)
        selector_copy(selector, filter->selectors[known]);
    return selector;
}

void filter_rows(const Filter *filter, const char *place, const TimestampTz *times,
                 double *readings, int64 count, bool *keep)
{
    int buffer = filter->settings.instances.buffer;

    if (filter->settings.snapshots.whole_machine)
        refuse(ERRCODE_FEATURE_NOT_SUPPORTED,
               errmsg("a filter of the whole machine cannot select one place's rows"),
               errhint("Fit it without the option \"per\"."));

    MemoryContext scratch = scratch_context();
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    Selector *selector = fitted_selector(filter, place);

    clean_readings(&filter->settings.snapshots, filter->kept, times, readings, count);
    for (int64 row = 0; row < count; row += buffer) {
        CHECK_FOR_INTERRUPTS();
        selector_run(selector, readings + row * filter->kept.count, (int)Min(buffer, count - row),
                     keep + row);
    }
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
}

static void empty_buffer(Pass *pass, Buffer *buffer)
{
    bool keep[MAX_BUFFER];
    int count = buffer->count;

    if (count > 0)
        selector_run(buffer->selector, buffer->readings, count, keep);
    for (int row = 0; row < count; row++)
        pass->keep[buffer->positions[row]] = keep[row];
    buffer->count = 0;
    CHECK_FOR_INTERRUPTS();
}

static void add_snapshot(Pass *pass, const TelemetrySnapshot *snapshot, int64 position)
{
    const Filter *filter = pass->filter;
    Buffer *buffer = &pass->buffers[snapshot->place - pass->first_place];
    Size width = filter->kept.count;
    int size = filter->settings.instances.buffer;

    if (buffer->readings == NULL) {
        buffer->readings = budget_array(double, size *width, WHAT);
        buffer->positions = budget_array(int64, size, WHAT);
    }
    if (buffer->selector == NULL)
        buffer->selector = fitted_selector(filter, pass->snapshots->places.items[snapshot->place]);
    for (Size i = 0; i < width; i++)
        buffer->readings[buffer->count * width + i] = snapshot->readings[filter->kept_slots[i]];
    buffer->positions[buffer->count++] = position;
    if (buffer->count == size)
        empty_buffer(pass, buffer);
}

static void run_pass(Pass *pass, Snapshots *snapshots, TimestampTz restart, TimestampTz until)
{
    const TelemetrySnapshot *snapshot;

    snapshots_rewind(snapshots);
    for (int64 at = 0; (snapshot = snapshots_next(snapshots)) != NULL && snapshot->bucket < until;
         at++) {
        budget_reserve(pass->keep, pass->keep_capacity, at + 1, WHAT);
        if (snapshot->bucket >= restart) {
            for (int i = 0; i < pass->place_count; i++) {
                empty_buffer(pass, &pass->buffers[i]);
                pass->buffers[i].selector = NULL;
            }
            restart = DT_NOEND;
        }
        if (snapshot->place >= pass->first_place &&
            snapshot->place < pass->first_place + pass->place_count)
            add_snapshot(pass, snapshot, at);
    }
    for (int i = 0; i < pass->place_count; i++)
        empty_buffer(pass, &pass->buffers[i]);
}

/* "learnt", unless NULL, receives each place's selector as the last row left it. */
static bool *select_rows(const Filter *filter, Snapshots *snapshots, TimestampTz restart,
                         TimestampTz until, Selector **learnt)
{
    const SelectorSettings *settings = &filter->settings.instances;
    int places = snapshots->places.count;
    /* The buffer, and an allowance for two selectors. */
    double place_bytes = 8.0 * (settings->buffer + 12) * (filter->kept.count + 1) + 100000;
    Pass pass = {.filter = filter, .snapshots = snapshots};

    budget_reserve(pass.keep, pass.keep_capacity, 1, WHAT);
    for (; pass.first_place < places; pass.first_place += pass.place_count) {
        double affordable = (double)budget_remaining() / 2 / place_bytes;
        MemoryContext scratch = scratch_context();
        MemoryContext caller = MemoryContextSwitchTo(scratch);

        pass.place_count = (int)Min(Max(affordable, 1), places - pass.first_place);
        pass.buffers = budget_array(Buffer, pass.place_count, WHAT);
        run_pass(&pass, snapshots, restart, until);
        MemoryContextSwitchTo(caller);
        for (int i = 0, place = pass.first_place; learnt != NULL && i < pass.place_count;
             i++, place++)
            if (pass.buffers[i].selector != NULL) {
                learnt[place] =
                    selector_create(settings, filter->kept.count, snapshots->places.items[place]);
                selector_copy(learnt[place], pass.buffers[i].selector);
            }
        MemoryContextDelete(scratch);
    }
    return pass.keep;
}

void filter_learn_places(Filter *filter, Snapshots *snapshots)
{
    Selector **learnt = budget_array(Selector *, snapshots->places.count, "places");

    if (filter->settings.instances.method == INSTANCES_NONE)
        return;
    pfree(select_rows(filter, snapshots, DT_NOEND, filter->fitted.until, learnt));
    filter->selectors = learnt;
    for (int i = 0; i < snapshots->places.count; i++)
        if (learnt[i] != NULL)
            learnt[dictionary_add(filter->places, span_of(snapshots->places.items[i]))] = learnt[i];
}

bool *filter_snapshots(const Filter *filter, Snapshots *snapshots, TimestampTz restart)
{
    return select_rows(filter, snapshots, restart, DT_NOEND, NULL);
}
