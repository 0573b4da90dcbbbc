/* The bytes of a rasfp.window_features value (docs/formats/cnn.md). Tables hold these. */
#ifndef RASFP_EVENTS_WINDOW_LAYOUT_H
#define RASFP_EVENTS_WINDOW_LAYOUT_H

#include "events/window_features.h"

#define WINDOW_LAYOUT_VERSION 1

/* Racks, midplanes, boards and nodes. */
#define COUNTED_LEVELS 4

#define NO_FAILURE (-1.0)
#define MAX_SECONDS ((double)MAX_DURATION / USECS_PER_SEC)

/* Times are in seconds. There is no padding, so equal features have equal bytes. */
struct WindowFeatures {
    int32 varlena_header;
    int32 version;
    TimestampTz ts;
    int64 events;
    double mean_gap;
    double since_failure; /* or NO_FAILURE */
    int32 distinct[COUNTED_LEVELS];
    int32 pair_count;
    int32 steps; /* columns of the type 2 matrix */
    /* Then the arrays of WindowParts, in its order. */
};

typedef struct WindowParts {
    int64 *pair_events;
    int32 *name_ends;
    float *time_differences;
    uint8 *spatial_differences;
    char *names; /* in bytewise order, with nothing between them */
} WindowParts;

static inline WindowParts window_parts(const WindowFeatures *features)
{
    WindowParts parts = {.pair_events = (int64 *)(features + 1)};

    parts.name_ends = (int32 *)(parts.pair_events + features->pair_count);
    parts.time_differences = (float *)(parts.name_ends + features->pair_count);
    parts.spatial_differences = (uint8 *)(parts.time_differences + features->steps);
    parts.names = (char *)(parts.spatial_differences + features->steps);
    return parts;
}

static inline Span window_pair(const WindowParts *parts, int pair)
{
    int start = pair > 0 ? parts->name_ends[pair - 1] : 0;

    return (Span){parts->names + start, parts->name_ends[pair] - start};
}

/* A value with these pairs, each with its events by number, and all else zero. */
WindowFeatures *window_features_create(const Dictionary *pairs, const int64 *pair_events,
                                       int steps);

/* Detoasts a value, and checks its version. */
const WindowFeatures *window_features_argument(FunctionCallInfo fcinfo, int argument);

#endif
