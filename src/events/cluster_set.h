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
    int64 stored_events; /* those that came from stored values */
} ClusterSet;

/* Whether a time belongs with a cluster that starts no later, and ends at "ended". */
static inline bool time_chains(TimestampTz ended, TimestampTz time, int64 gap)
{
    return time <= ended || (uint64)time - (uint64)ended < (uint64)gap;
}

/* Clusters of a gap that varies would depend on the order of the rows. "gap" starts as 0. */
void agree_on_gap(int64 *gap, int64 other);

void cluster_set_add(ClusterSet *set, TimestampTz time);

/* Takes in another set's clusters. A set with no gap yet takes the other's. */
void cluster_set_merge(ClusterSet *set, ClusterSet *other);

/* Call this before reading the clusters. More times may be added afterwards. */
void cluster_set_settle(ClusterSet *set);

/* docs/formats/states.md. A decoded set lives and grows in the current context. */
bytea *cluster_set_encode(ClusterSet *set);
ClusterSet *cluster_set_decode(const bytea *value);

#endif
