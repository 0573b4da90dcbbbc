#include "postgres.h"

#include <math.h>

#include "base/job.h"
#include "predict/vocabulary.h"

#define MIN_OCCASIONS 3
#define MIN_SIGNIFICANCE 2.0

/* An occasion is a run of a kind's rows in one scope and one horizon, so a storm counts once. */
typedef struct Evidence {
    Span name;
    double occasions;
    double warnings; /* occasions that an incident followed */
    double rank;
} Evidence;

static Evidence *gather_evidence(const Task *task, Period period)
{
    const EventLog *log = task->log;
    int64 horizon = primary_horizon(task->settings);
    Evidence *kinds = budget_array(Evidence, log->kind_count, "kinds of event");
    Lookahead lookahead = lookahead_start(task);
    EventCursor cursor = event_cursor(log->store, period.since);
    Dictionary *scope_kinds = dictionary_create("kinds of event");
    TimestampTz *began = NULL; /* by scope and kind: the latest occasion */
    int64 capacity = 0;
    const Event *event;

    while ((event = event_take(&cursor, period.until - 1)) != NULL) {
        Evidence *kind = &kinds[event->kind];
        int scope = log->scope_of[event->location];
        int key[] = {scope, (int)(kind - kinds)};
        int known = scope_kinds->count;
        int item = dictionary_add(scope_kinds, (Span){(char *)key, sizeof(key)});

        budget_reserve(began, capacity, item + 1, "kinds of event");
        if (item < known && elapsed(began[item], event->ts) < horizon)
            continue;
        TimestampTz onset =
            onset_of(task, incident_after(&lookahead, scope,
                                          time_after(event->ts, task->settings->min_lead)));
        kind->occasions++;
        kind->warnings += onset < period.until && onset <= time_after(event->ts, horizon);
        began[item] = event->ts;
    }
    for (int i = 0; i < log->kind_count; i++)
        kinds[i].name = log->kinds[i].name;
    return kinds;
}

static int compare_ranks(const void *left, const void *right, void *unused)
{
    const Evidence *a = left;
    const Evidence *b = right;

    return a->rank != b->rank ? (a->rank > b->rank ? -1 : 1) : span_compare(a->name, b->name);
}

/* Adds the names of the highest ranks, from "min_rank" up, until there are "size" words. */
static void add_best(Dictionary *vocabulary, int size, const Evidence *evidence, int count,
                     double min_rank)
{
    Evidence *sorted = budget_array(Evidence, count, "kinds of event");

    memcpy(sorted, evidence, count * sizeof(Evidence));
    qsort_interruptible(sorted, count, sizeof(Evidence), compare_ranks, NULL);
    for (int i = 0; i < count && vocabulary->count < size && sorted[i].rank >= min_rank; i++)
        dictionary_add(vocabulary, sorted[i].name);
}

/* Ranks each kind by how many standard deviations its warnings lie above the average kind's. */
static void rank_by_warnings(Evidence *kinds, int count)
{
    double occasions = 2;
    double warnings = 1;

    for (int i = 0; i < count; i++) {
        occasions += kinds[i].occasions;
        warnings += kinds[i].warnings;
    }
    for (int i = 0; i < count; i++) {
        double expected = kinds[i].occasions * warnings / occasions;
        kinds[i].rank =
            kinds[i].warnings >= MIN_OCCASIONS
                ? (kinds[i].warnings - expected) / sqrt(expected * (1 - warnings / occasions) + 1)
                : 0;
    }
}

/* Ranks pairs by the sum of their kinds' ranks. */
static void add_best_pairs(Dictionary *vocabulary, int size, const EventLog *log,
                           const Evidence *kinds, double min_rank)
{
    Dictionary *names = dictionary_create("kinds of event");
    Evidence *pairs = budget_array(Evidence, log->kind_count, "kinds of event");

    for (int i = 0; i < log->kind_count; i++) {
        int pair = dictionary_add(names, log->kinds[i].pair);
        pairs[pair].name = names->words[pair];
        pairs[pair].rank += kinds[i].rank;
    }
    add_best(vocabulary, size, pairs, names->count, min_rank);
}

static void add_kinds(Vocabulary *vocabulary, const Task *task, Evidence *kinds)
{
    const EventLog *log = task->log;
    Dictionary *words = vocabulary->words;
    int size = task->settings->kinds;

    rank_by_warnings(kinds, log->kind_count);
    add_best(words, size / 2, kinds, log->kind_count, MIN_SIGNIFICANCE);
    vocabulary->signs = words->count;
    for (int i = 0; i < log->kind_count; i++)
        kinds[i].rank = kinds[i].occasions;
    add_best(words, size - size / 5, kinds, log->kind_count, MIN_OCCASIONS);
    for (int i = 0; i < log->kind_count; i++)
        if (dictionary_find(words, kinds[i].name) >= 0)
            kinds[i].rank = 0;
    add_best_pairs(words, size, log, kinds, MIN_OCCASIONS);
}

static void add_pairs(Vocabulary *vocabulary, const Task *task, Evidence *kinds)
{
    for (int i = 0; i < task->log->kind_count; i++)
        kinds[i].rank = task->log->kinds[i].is_failure ? 0 : kinds[i].occasions;
    add_best_pairs(vocabulary->words, task->settings->kinds, task->log, kinds, 1);
}

static Vocabulary choose(const Task *task, Period period,
                         void (*add)(Vocabulary *, const Task *, Evidence *))
{
    Vocabulary vocabulary = {.words = dictionary_create("kinds of event")};
    MemoryContext scratch = scratch_context();
    MemoryContext caller = MemoryContextSwitchTo(scratch);

    add(&vocabulary, task, gather_evidence(task, period));
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    return vocabulary;
}

Vocabulary choose_kinds(const Task *task, Period period)
{
    return choose(task, period, add_kinds);
}

Dictionary *choose_pairs(const Task *task, Period period)
{
    return choose(task, period, add_pairs).words;
}

int vocabulary_find(const Vocabulary *vocabulary, const Kind *kind)
{
    int word = dictionary_find(vocabulary->words, kind->name);

    return word >= 0 ? word : dictionary_find(vocabulary->words, kind->pair);
}
