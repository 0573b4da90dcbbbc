#include "postgres.h"

#include "miscadmin.h"

#include "base/memory.h"
#include "learn/bayes_graph.h"

enum {
    UNVISITED,
    ON_PATH,
    TRACED
};

NodeSets node_sets(int nodes)
{
    int words = (nodes + 63) / 64;

    return (NodeSets){words, budget_array(uint64, nodes * words, "a network's graph")};
}

void toggle_parent(Parents *parents, int node)
{
    Parents result = {0};
    bool is_due = !has_parent(parents, node);

    for (int i = 0; i < parents->count; i++) {
        if (is_due && parents->nodes[i] > node) {
            result.nodes[result.count++] = node;
            is_due = false;
        }
        if (parents->nodes[i] != node)
            result.nodes[result.count++] = parents->nodes[i];
    }
    if (is_due)
        result.nodes[result.count++] = node;
    *parents = result;
}

Graph graph_create(int nodes)
{
    return (Graph){nodes, palloc0(nodes * sizeof(Parents)), node_sets(nodes), palloc(nodes)};
}

static int trace_node(Graph *graph, int node)
{
    int words = graph->ancestors.words;
    uint64 *bits = graph->ancestors.bits;

    check_stack_depth();
    graph->visits[node] = ON_PATH;
    for (int i = 0; i < graph->parents[node].count; i++) {
        int parent = graph->parents[node].nodes[i];
        int on_cycle = graph->visits[parent] == UNVISITED ? trace_node(graph, parent)
                       : graph->visits[parent] == ON_PATH ? parent
                                                          : -1;
        if (on_cycle >= 0)
            return on_cycle;
        for (int word = 0; word < words; word++)
            bits[node * words + word] |= bits[parent * words + word];
        set_add(graph->ancestors, node, parent);
    }
    graph->visits[node] = TRACED;
    return -1;
}

int graph_trace(Graph *graph)
{
    int on_cycle = -1;

    memset(graph->visits, UNVISITED, graph->nodes);
    memset(graph->ancestors.bits, 0, sizeof(uint64) * graph->nodes * graph->ancestors.words);
    for (int node = 0; node < graph->nodes && on_cycle < 0; node++)
        if (graph->visits[node] == UNVISITED)
            on_cycle = trace_node(graph, node);
    return on_cycle;
}

bool graph_has_detour(const Graph *graph, int from, int to)
{
    for (int i = 0; i < graph->parents[to].count; i++)
        if (set_has(graph->ancestors, graph->parents[to].nodes[i], from))
            return true;
    return false;
}
