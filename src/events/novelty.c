#include "postgres.h"

#include <math.h>

#include "base/memory.h"
#include "events/novelty.h"
#include "events/precursors.h"
#include "learn/distributions.h"

#define BINS_PER_PERIOD 7
#define MIN_RATIO 2
/* A baseline holds few bursts, so their size is easily underrated. */
#define BURST_MARGIN 2
#define WHAT "kinds of event"

/* A kind's usual counts, in bins of time. */
typedef struct Habit {
    double events;
    double squares; /* of the bins that are over */
    double in_bin;
    int64 bin;
    bool seen_before;
} Habit;

static Habit *learn_habits(const EventLog *log, const MinedKinds *kinds, Period usual, double bins)
{
    Habit *habits = budget_array(Habit, kinds->names->count, WHAT);
    EventCursor cursor = event_cursor(log->store, usual.since);
    const Event *event;

    for (int kind = 0; kind < log->kind_count; kind++)
        habits[kinds->of_kind[kind]].seen_before |= log->kinds[kind].first_seen < usual.until;
    while ((event = event_take(&cursor, usual.until - 1)) != NULL) {
        Habit *habit = &habits[kinds->of_kind[event->kind]];
        int64 bin = (int64)(period_fraction(usual, event->ts) * bins);
        if (bin != habit->bin) {
            habit->squares += habit->in_bin * habit->in_bin;
            habit->in_bin = 0;
            habit->bin = bin;
        }
        habit->in_bin += event->count;
        habit->events += event->count;
    }
    return habits;
}

static Novelty *count_recent(const EventLog *log, const MinedKinds *kinds, Period recent)
{
    Novelty *novelties = budget_array(Novelty, kinds->names->count, WHAT);
    Dictionary *kind_places = dictionary_create(WHAT);
    EventCursor cursor = event_cursor(log->store, recent.since);
    const Event *event;

    while ((event = event_take(&cursor, recent.until - 1)) != NULL) {
        int kind = kinds->of_kind[event->kind];
        Novelty *novelty = &novelties[kind];
        bool is_new_place;

        if (novelty->events == 0)
            *novelty = (Novelty){.kind = kind, .first = *event};
        novelty->events += event->count;
        dictionary_add_pair(kind_places, kind, event->location, &is_new_place);
        novelty->places += is_new_place;
    }
    return novelties;
}

/*
 * Rows come in bursts, so counts are first divided by the size of a usual burst: the ratio of their
 * variance to their mean. Then the recent share of all rows is tested against its share of time.
 */
static double surprise(const Habit *habit, double bins, double events, double share_of_time)
{
    double mean = habit->events / bins;
    double variance =
        (habit->squares + habit->in_bin * habit->in_bin - bins * mean * mean) / Max(bins - 1, 1);
    double burst = mean > 0 ? 1 + BURST_MARGIN * Max(variance / mean - 1, 0) : 1;

    return binomial_tail(events / burst, (events + habit->events) / burst, share_of_time);
}

static int compare_novelties(const void *left, const void *right, void *names)
{
    const Novelty *a = left;
    const Novelty *b = right;

    if (a->is_new != b->is_new)
        return b->is_new - a->is_new;
    if (a->events != b->events)
        return a->events > b->events ? -1 : 1;
    return span_compare(((Span *)names)[a->kind], ((Span *)names)[b->kind]);
}

int find_novelties(const EventLog *log, const MinedKinds *kinds, Period usual, Period recent,
                   Novelty **novelties)
{
    double usual_time = watched_time(log->maintenance, span_of(""), usual);
    double recent_time = watched_time(log->maintenance, span_of(""), recent);
    double bins = ceil(BINS_PER_PERIOD * period_length(usual) / period_length(recent));
    const Habit *habits = learn_habits(log, kinds, usual, bins);
    Novelty *all = *novelties = count_recent(log, kinds, recent);
    int tried = 0;
    int count = 0;

    for (int kind = 0; kind < kinds->names->count; kind++)
        tried += all[kind].events > 0;
    for (int kind = 0; kind < kinds->names->count; kind++) {
        Novelty novelty = all[kind];
        double events = (double)novelty.events;

        if (events == 0)
            continue;
        novelty.is_new = !habits[kind].seen_before;
        novelty.expected = habits[kind].events * recent_time / Max(usual_time, 1);
        novelty.p_value = Min(1, tried * surprise(&habits[kind], bins, events,
                                                  recent_time / (recent_time + usual_time)));
        if (novelty.is_new ||
            (novelty.p_value < SIGNIFICANCE && events >= MIN_RATIO * novelty.expected))
            all[count++] = novelty;
    }
    qsort_interruptible(all, count, sizeof(Novelty), compare_novelties, kinds->names->words);
    return count;
}
