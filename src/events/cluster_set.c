/*
 * A time that comes in order extends the last cluster or starts the next. The others wait, and are
 * sorted and merged in once they outnumber the clusters. So the work is linear in the rows, and the
 * memory in the clusters.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "base/arguments.h"
#include "base/codec.h"
#include "base/errors.h"
#include "base/memory.h"
#include "events/cluster_set.h"

#define FORMAT_VERSION 1
#define MAX_STORED_EVENTS (PG_INT64_MAX / 4)
#define MIN_LATE_BATCH 32768
#define MAX_DIGIT_BITS 11

/*
 * Time cut into cells no wider than the gap. All times in a cell chain, so sorting by cell is
 * enough, and takes fewer passes than sorting by time.
 */
typedef struct Grid {
    TimestampTz origin;
    int shift;
    int bits; /* of the last cell's number */
} Grid;

/* Rewrites a set's array from its start, while the old clusters wait at its end. */
typedef struct Merge {
    ClusterSet *set;
    const TimeCluster *old;
    const TimeCluster *old_end;
} Merge;

static void *grow(const ClusterSet *set, void *items, int64 *capacity, int64 needed, Size size)
{
    MemoryContext caller = MemoryContextSwitchTo(set->context);

    items = budget_grow(items, capacity, needed, size, "temporal clusters");
    MemoryContextSwitchTo(caller);
    return items;
}

static inline void reserve_clusters(ClusterSet *set, int64 needed)
{
    if (needed > set->capacity)
        set->clusters = grow(set, set->clusters, &set->capacity, needed, sizeof(TimeCluster));
}

static inline void reserve_late(ClusterSet *set, int64 needed)
{
    if (needed > set->late_capacity)
        set->late = grow(set, set->late, &set->late_capacity, needed, sizeof(TimestampTz));
}

/* "next" starts no earlier than the last cluster, and there is room for it. */
static inline void append(ClusterSet *set, TimeCluster next)
{
    if (set->count > 0) {
        TimeCluster *last = &set->clusters[set->count - 1];
        if (time_chains(last->ended, next.started, set->gap)) {
            last->ended = Max(last->ended, next.ended);
            last->events += next.events;
            return;
        }
    }
    set->clusters[set->count++] = next;
}

static Merge merge_begin(ClusterSet *set, int64 incoming)
{
    int64 count = set->count;

    reserve_clusters(set, count + incoming);
    memmove(set->clusters + incoming, set->clusters, count * sizeof(TimeCluster));
    set->count = 0;
    return (Merge){set, set->clusters + incoming, set->clusters + incoming + count};
}

static inline void merge_old_until(Merge *merge, TimestampTz time)
{
    while (merge->old < merge->old_end && merge->old->started <= time)
        append(merge->set, *merge->old++);
}

static inline void merge_next(Merge *merge, TimeCluster next)
{
    CHECK_FOR_INTERRUPTS();
    merge_old_until(merge, next.started);
    append(merge->set, next);
}

void agree_on_gap(int64 *gap, int64 other)
{
    if (*gap != 0 && *gap != other)
        refuse_value(errmsg("gap must be the same in every row, not both %s and %s",
                            duration_text(*gap), duration_text(other)));
    *gap = other;
}

void cluster_set_merge(ClusterSet *set, ClusterSet *other)
{
    agree_on_gap(&set->gap, other->gap);
    set->stored_events += other->stored_events;
    if (set->stored_events > MAX_STORED_EVENTS)
        refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
               errmsg("temporal clusters hold at most %lld events", (long long)MAX_STORED_EVENTS));
    cluster_set_settle(other);
    if (other->count == 0)
        return;

    Merge merge = merge_begin(set, other->count);
    for (int64 i = 0; i < other->count; i++)
        merge_next(&merge, other->clusters[i]);
    merge_old_until(&merge, DT_NOEND);
}

static inline uint64 cell_of(Grid grid, TimestampTz time)
{
    return ((uint64)time - (uint64)grid.origin) >> grid.shift;
}

static Grid grid_over(const TimestampTz *times, int64 count, int64 gap)
{
    Grid grid = {.origin = times[0], .shift = pg_leftmost_one_pos64(gap)};
    TimestampTz latest = times[0];

    for (int64 i = 1; i < count; i++) {
        grid.origin = Min(grid.origin, times[i]);
        latest = Max(latest, times[i]);
    }
    grid.bits = pg_leftmost_one_pos64(cell_of(grid, latest) | 1) + 1;
    return grid;
}

/* A radix sort between two arrays. Returns the one that holds the result. */
static TimestampTz *sort_by_cell(Grid grid, TimestampTz *from, TimestampTz *to, int64 count)
{
    /* A small group must not pay for a large table of digits. */
    int widest = Min(pg_leftmost_one_pos64(count) + 2, MAX_DIGIT_BITS);
    int passes = (grid.bits + widest - 1) / widest;
    int width = (grid.bits + passes - 1) / passes;
    uint64 mask = (UINT64CONST(1) << width) - 1;
    int64 starts[(1 << MAX_DIGIT_BITS) + 1];

    for (int low = 0; low < grid.bits; low += width) {
        CHECK_FOR_INTERRUPTS();
        memset(starts, 0, (mask + 2) * sizeof(int64));
        for (int64 i = 0; i < count; i++)
            starts[(cell_of(grid, from[i]) >> low & mask) + 1]++;
        for (uint64 digit = 1; digit <= mask; digit++)
            starts[digit] += starts[digit - 1];
        for (int64 i = 0; i < count; i++)
            to[starts[cell_of(grid, from[i]) >> low & mask]++] = from[i];

        TimestampTz *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

void cluster_set_settle(ClusterSet *set)
{
    int64 count = set->late_count;

    if (count == 0)
        return;
    reserve_late(set, 2 * count);

    Grid grid = grid_over(set->late, count, set->gap);
    const TimestampTz *times = sort_by_cell(grid, set->late, set->late + count, count);
    Merge merge = merge_begin(set, count);

    for (int64 i = 0; i < count;) {
        TimeCluster cell = {times[i], times[i], 0};
        for (uint64 number = cell_of(grid, times[i]);
             i < count && cell_of(grid, times[i]) == number; i++) {
            cell.started = Min(cell.started, times[i]);
            cell.ended = Max(cell.ended, times[i]);
            cell.events++;
        }
        merge_next(&merge, cell);
    }
    merge_old_until(&merge, DT_NOEND);
    set->late_count = 0;
}

void cluster_set_add(ClusterSet *set, TimestampTz time)
{
    if (set->count == 0 || time >= set->clusters[set->count - 1].started) {
        reserve_clusters(set, set->count + 1);
        append(set, (TimeCluster){time, time, 1});
        return;
    }
    reserve_late(set, set->late_count + 1);
    set->late[set->late_count++] = time;
    if (set->late_count >= Max(set->count, MIN_LATE_BATCH))
        cluster_set_settle(set);
}

static void cluster_set_transfer(Codec *codec, ClusterSet *set)
{
    const int words = sizeof(TimeCluster) / sizeof(int64);

    codec_int64(codec, &set->gap, 1, MAX_DURATION);
    codec_int64(codec, &set->count, 0, PG_INT32_MAX / words);
    set->clusters = codec_array(codec, set->clusters, set->count, sizeof(TimeCluster));
    codec_words(codec, set->clusters, words * (int)set->count);
}

static void check_loaded(const Codec *codec, ClusterSet *set)
{
    TimestampTz earliest = MIN_TIMESTAMP;

    for (const TimeCluster *at = set->clusters; at < set->clusters + set->count; at++) {
        if (at->started < earliest || at->ended < at->started || at->ended >= END_TIMESTAMP ||
            at->events < 1 || at->events > MAX_STORED_EVENTS - set->stored_events)
            codec_require(codec, false, "a cluster is out of range");
        earliest = time_after(at->ended, set->gap);
        set->stored_events += at->events;
    }
}

bytea *cluster_set_encode(ClusterSet *set)
{
    Codec codec = codec_writer(STORED_CLUSTERS, FORMAT_VERSION);

    cluster_set_settle(set);
    cluster_set_transfer(&codec, set);
    return codec_seal(&codec);
}

ClusterSet *cluster_set_decode(const bytea *value)
{
    Codec codec = codec_reader(value, STORED_CLUSTERS, FORMAT_VERSION);
    ClusterSet *set = palloc0(sizeof(ClusterSet));

    set->context = CurrentMemoryContext;
    cluster_set_transfer(&codec, set);
    codec_expect_end(&codec);
    set->capacity = set->count;
    check_loaded(&codec, set);
    return set;
}
