/* A directed graph, held as each node's parents. */
#ifndef RASFP_LEARN_BAYES_GRAPH_H
#define RASFP_LEARN_BAYES_GRAPH_H

#include "learn/bayes.h"

/* A set of nodes for each node. */
typedef struct NodeSets {
    int words;
    uint64 *bits;
} NodeSets;

typedef struct Graph {
    int nodes;
    Parents *parents;
    NodeSets ancestors; /* as of the last graph_trace */
    uint8 *visits;
} Graph;

NodeSets node_sets(int nodes);

static inline bool set_has(NodeSets sets, int owner, int node)
{
    return (sets.bits[owner * sets.words + node / 64] >> (node % 64)) & 1;
}

static inline void set_add(NodeSets sets, int owner, int node)
{
    sets.bits[owner * sets.words + node / 64] |= UINT64CONST(1) << (node % 64);
}

static inline bool has_parent(const Parents *parents, int node)
{
    for (int i = 0; i < parents->count; i++)
        if (parents->nodes[i] == node)
            return true;
    return false;
}

/* Removes the node, or adds it if it is absent. There must be room. */
void toggle_parent(Parents *parents, int node);

/* With no edges. */
Graph graph_create(int nodes);

/* Finds every node's ancestors. Returns a node that lies on a cycle, or -1. */
int graph_trace(Graph *graph);

/* Whether a path of two or more edges leads from one node to the other. */
bool graph_has_detour(const Graph *graph, int from, int to);

#endif
