/* Temporal clusters of times that arrive in any order. Times less than a gap apart chain. */
#ifndef RASFP_EVENTS_CLUSTER_SET_H
#define RASFP_EVENTS_CLUSTER_SET_H

#include "datatype/timestamp.h"

typedef struct TimeCluster {
    TimestampTz started;
    TimestampTz ended;
    int64 events;
} TimeCluster;

/* Starts zeroed, with its gap and context set. Times are finite. */
typedef struct ClusterSet {
    int64 gap;             /* positive */
    MemoryContext context; /* holds the arrays */
    TimeCluster *clusters; /* in order, and at least a gap apart */
    int64 count;
    int64 capacity;
    TimestampTz *late; /* times that came out of order, and are in no cluster yet */
    int64 late_count;
    int64 late_capacity;
} ClusterSet;

/* Whether a time belongs with a cluster that starts no later, and ends at "ended". */
static inline bool time_chains(TimestampTz ended, TimestampTz time, int64 gap)
{
    return time <= ended || (uint64)time - (uint64)ended < (uint64)gap;
}

void cluster_set_add(ClusterSet *set, TimestampTz time);

/* Takes in another set's clusters. */
void cluster_set_merge(ClusterSet *set, const TimeCluster *clusters, int64 count);

/* Call this before reading the clusters. More times may be added afterwards. */
void cluster_set_settle(ClusterSet *set);

#endif
