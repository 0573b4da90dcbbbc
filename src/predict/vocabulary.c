#include "postgres.h"

#include <math.h>

#include "base/job.h"
#include "events/precursors.h"
#include "predict/vocabulary.h"

#define MIN_OCCASIONS 3
#define MIN_SIGNIFICANCE 2.0

/* An occasion is a run of a kind's rows in one scope and one horizon, so a storm counts once. */
typedef struct Evidence {
    Span name;
    Span pair;
    bool has_other_rows; /* than failures */
    double occasions;
    double warnings; /* occasions that an incident followed */
    double rank;
} Evidence;

static Evidence *gather_evidence(const Task *task, const MinedKinds *mined, Period period)
{
    const EventLog *log = task->log;
    int64 horizon = primary_horizon(task->settings);
    Evidence *kinds = budget_array(Evidence, mined->names->count, "kinds of event");
    Lookahead lookahead = lookahead_start(task);
    EventCursor cursor = event_cursor(log->store, period.since);
    Dictionary *scope_kinds = dictionary_create("kinds of event");
    TimestampTz *began = NULL; /* by scope and kind: the latest occasion */
    int64 capacity = 0;
    const Event *event;

    while ((event = event_take(&cursor, period.until - 1)) != NULL) {
        Evidence *kind = &kinds[mined->of_kind[event->kind]];
        int scope = log->scope_of[event->location];
        bool is_new;
        int item = dictionary_add_pair(scope_kinds, scope, (int)(kind - kinds), &is_new);

        kind->has_other_rows |= !log->kinds[event->kind].is_failure;
        budget_reserve(began, capacity, item + 1, "kinds of event");
        if (!is_new && elapsed(began[item], event->ts) < horizon)
            continue;
        TimestampTz onset =
            onset_of(task, incident_after(&lookahead, scope,
                                          time_after(event->ts, task->settings->min_lead)));
        kind->occasions++;
        kind->warnings += onset < period.until && onset <= time_after(event->ts, horizon);
        began[item] = event->ts;
    }
    for (int i = 0; i < log->kind_count; i++) {
        kinds[mined->of_kind[i]].name = mined->names->words[mined->of_kind[i]];
        kinds[mined->of_kind[i]].pair = log->kinds[i].pair;
    }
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
static void add_best_pairs(Dictionary *vocabulary, int size, const Evidence *kinds, int count,
                           double min_rank)
{
    Dictionary *names = dictionary_create("kinds of event");
    Evidence *pairs = budget_array(Evidence, count, "kinds of event");

    for (int i = 0; i < count; i++) {
        int pair = dictionary_add(names, kinds[i].pair);
        pairs[pair].name = names->words[pair];
        pairs[pair].rank += kinds[i].rank;
    }
    add_best(vocabulary, size, pairs, names->count, min_rank);
}

static void add_precursors(Dictionary *words, int size, const Task *task, const MinedKinds *mined,
                           Period period)
{
    PrecursorSearch search = {task->log,
                              &task->incidents,
                              mined,
                              period,
                              primary_horizon(task->settings),
                              task->settings->min_lead};
    Precursor *precursors;
    int count = find_precursors(&search, &precursors);

    for (int i = 0; i < count && words->count < size && precursors[i].p_value < SIGNIFICANCE; i++)
        dictionary_add(words, mined->names->words[precursors[i].kind]);
}

static void add_kinds(Vocabulary *vocabulary, const Task *task, Period period)
{
    MinedKinds mined = mined_kinds(task->log, vocabulary->patterns);
    Evidence *kinds = gather_evidence(task, &mined, period);
    int count = mined.names->count;
    Dictionary *words = vocabulary->words;
    int size = task->settings->kinds;

    rank_by_warnings(kinds, count);
    add_best(words, size / 2, kinds, count, MIN_SIGNIFICANCE);
    vocabulary->signs = words->count;
    add_precursors(words, size - size / 4, task, &mined, period);
    for (int i = 0; i < count; i++)
        kinds[i].rank = kinds[i].occasions;
    add_best(words, size - size / 5, kinds, count, MIN_OCCASIONS);
    for (int i = 0; i < count; i++)
        if (dictionary_find(words, kinds[i].name) >= 0)
            kinds[i].rank = 0;
    add_best_pairs(words, size, kinds, count, MIN_OCCASIONS);
}

static void add_pairs(Vocabulary *vocabulary, const Task *task, Period period)
{
    MinedKinds mined = mined_kinds(task->log, vocabulary->patterns);
    Evidence *kinds = gather_evidence(task, &mined, period);

    for (int i = 0; i < mined.names->count; i++)
        kinds[i].rank = kinds[i].has_other_rows ? kinds[i].occasions : 0;
    add_best_pairs(vocabulary->words, task->settings->kinds, kinds, mined.names->count, 1);
}

static Vocabulary choose(const Task *task, Period period,
                         void (*add)(Vocabulary *, const Task *, Period))
{
    Vocabulary vocabulary = {.patterns = mine_log(task->log, period.until),
                             .words = dictionary_create("kinds of event")};
    MemoryContext scratch = scratch_context();
    MemoryContext caller = MemoryContextSwitchTo(scratch);

    add(&vocabulary, task, period);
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

int *vocabulary_words(const Vocabulary *vocabulary, const EventLog *log)
{
    MinedKinds mined = mined_kinds(log, vocabulary->patterns);
    int *words = budget_array(int, log->kind_count, "kinds of event");

    for (int i = 0; i < log->kind_count; i++) {
        words[i] = dictionary_find(vocabulary->words, mined.names->words[mined.of_kind[i]]);
        if (words[i] < 0)
            words[i] = dictionary_find(vocabulary->words, log->kinds[i].pair);
    }
    return words;
}

Vocabulary empty_vocabulary(void)
{
    return (Vocabulary){.patterns = patterns_mine(NULL),
                        .words = dictionary_create("kinds of event")};
}

void vocabulary_transfer(Codec *codec, Vocabulary *vocabulary)
{
    patterns_transfer(codec, &vocabulary->patterns);
    codec_dictionary(codec, &vocabulary->words, MAX_KINDS);
    codec_int(codec, &vocabulary->signs, 0, vocabulary->words->count);
}
