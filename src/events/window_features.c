#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "base/memory.h"
#include "events/window_layout.h"

#define WHAT "a window's features"

/* Events, mean gap, time since the last failure, and the distinct parts. */
#define SUMMARY_INPUTS (3 + COUNTED_LEVELS)

Span pair_name(Span component, Span category)
{
    char *name = palloc(2 * (Size)component.length + category.length + 1);
    int length = 0;

    /* Escaped, so that different pairs never share a name. */
    for (int i = 0; i < component.length; i++) {
        if (component.data[i] == '/' || component.data[i] == '\\')
            name[length++] = '\\';
        name[length++] = component.data[i];
    }
    name[length++] = '/';
    memcpy(name + length, category.data, category.length);
    return (Span){name, length + category.length};
}

WindowFeatures *window_features_create(const Dictionary *pairs, const int64 *pair_events, int steps)
{
    Size size = sizeof(WindowFeatures) + pairs->count * (sizeof(int64) + sizeof(int32)) +
                steps * (sizeof(float) + sizeof(uint8));

    for (int i = 0; i < pairs->count; i++)
        size += pairs->words[i].length;

    WindowFeatures *features = palloc0(size);
    SET_VARSIZE(features, size);
    features->version = WINDOW_LAYOUT_VERSION;
    features->pair_count = pairs->count;
    features->steps = steps;

    WindowParts parts = window_parts(features);
    int *order = dictionary_order(pairs);
    for (int i = 0, end = 0; i < pairs->count; i++) {
        Span name = pairs->words[order[i]];

        memcpy(parts.names + end, name.data, name.length);
        end += name.length;
        parts.name_ends[i] = end;
        parts.pair_events[i] = pair_events[order[i]];
        features->events += parts.pair_events[i];
    }
    pfree(order);
    return features;
}

static double seconds_between(TimestampTz from, TimestampTz to)
{
    return (double)elapsed(from, to) / USECS_PER_SEC;
}

/* Parts are hashes already, and 0 is none, so they index a table of their own. */
static void count_distinct(const WindowEvent *events, int count, int32 *distinct)
{
    uint64 size = pg_nextpower2_64(2 * (uint64)count + 1);
    uint64 *seen = budget_array(uint64, size, WHAT);

    for (int level = 0; level < COUNTED_LEVELS; level++) {
        CHECK_FOR_INTERRUPTS();
        memset(seen, 0, size * sizeof(uint64));
        for (int i = 0; i < count; i++) {
            uint64 part = events[i].place->part[LEVEL_RACK + level];
            uint64 slot = (part >> 1) & (size - 1);

            while (part != 0 && seen[slot] != 0 && seen[slot] != part)
                slot = (slot + 1) & (size - 1);
            if (part != 0 && seen[slot] == 0) {
                seen[slot] = part;
                distinct[level]++;
            }
        }
    }
}

/* From the latest event back. A row that stands for several events is that many equal ones. */
static void fill_differences(WindowFeatures *features, const WindowEvent *events, int count)
{
    WindowParts parts = window_parts(features);
    int step = features->steps;

    for (int i = count - 1; step > 0; i--)
        for (uint32 left = events[i].count; left > 0 && step > 0; left--) {
            step--;
            if (left == 1 && i == 0)
                break;

            const WindowEvent *before = left > 1 ? &events[i] : &events[i - 1];
            parts.time_differences[step] = (float)seconds_between(before->ts, events[i].ts);
            parts.spatial_differences[step] = spatial_difference(before->place, events[i].place);
        }
}

WindowFeatures *window_features_build(const WindowEvent *events, int count, int width,
                                      TimestampTz closed, TimestampTz last_failure)
{
    MemoryContext scratch =
        AllocSetContextCreate(CurrentMemoryContext, "rasfp window", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    Dictionary *pairs = dictionary_create(WHAT);
    int64 *pair_events = budget_array(int64, count, WHAT);
    int32 distinct[COUNTED_LEVELS] = {0};
    int64 total = 0;

    for (int i = 0; i < count; i++) {
        CHECK_FOR_INTERRUPTS();
        if (events[i].count > 0)
            pair_events[dictionary_add(pairs, events[i].pair)] += events[i].count;
        total += events[i].count;
    }
    count_distinct(events, count, distinct);
    MemoryContextSwitchTo(caller);

    WindowFeatures *features = window_features_create(pairs, pair_events, (int)Min(total, width));
    MemoryContextDelete(scratch);
    features->ts = closed;
    if (total > 1)
        features->mean_gap =
            seconds_between(events[0].ts, events[count - 1].ts) / (double)(total - 1);
    features->since_failure = last_failure == DT_NOBEGIN
                                  ? NO_FAILURE
                                  : seconds_between(Min(last_failure, closed), closed);
    memcpy(features->distinct, distinct, sizeof(distinct));
    fill_differences(features, events, count);
    return features;
}

int window_input_count(const WindowEncoding *encoding)
{
    return SUMMARY_INPUTS + encoding->pairs->count + 1 + 2 * encoding->width;
}

void window_inputs(const WindowEncoding *encoding, const WindowFeatures *features, float *inputs)
{
    WindowParts parts = window_parts(features);
    int other = encoding->pairs->count;
    float *shares = inputs + SUMMARY_INPUTS;
    float *times = shares + other + 1;
    float *places = times + encoding->width;
    bool has_failed = features->since_failure != NO_FAILURE;

    memset(inputs, 0, window_input_count(encoding) * sizeof(float));
    inputs[0] = log1pf((float)features->events);
    inputs[1] = log1pf((float)features->mean_gap);
    inputs[2] = log1pf((float)(has_failed ? features->since_failure : MAX_SECONDS));
    for (int level = 0; level < COUNTED_LEVELS; level++)
        inputs[3 + level] = log1pf((float)features->distinct[level]);
    for (int i = 0; i < features->pair_count; i++) {
        int pair = dictionary_find(encoding->pairs, window_pair(&parts, i));
        shares[pair >= 0 ? pair : other] += (float)parts.pair_events[i] / (float)features->events;
    }
    /* The latest event is always in the last column. */
    for (int back = 1; back <= Min(features->steps, encoding->width); back++) {
        times[encoding->width - back] = logf(1 + parts.time_differences[features->steps - back]);
        places[encoding->width - back] = parts.spatial_differences[features->steps - back];
    }
}

void window_encoding_transfer(Codec *codec, WindowEncoding *encoding)
{
    codec_int(codec, &encoding->width, 1, MAX_WINDOW_WIDTH);
    codec_dictionary(codec, &encoding->pairs, MAX_VOCABULARY);
}
