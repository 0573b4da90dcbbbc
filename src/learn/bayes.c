/* A learned network: its tables, its stored form (docs/formats/network.md) and its answers. */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "miscadmin.h"

#include "base/memory.h"
#include "learn/bayes_graph.h"
#include "learn/bayes_score.h"

#define WHAT "a network's tables"

/* The logarithm of a cell's posterior mean. */
static double smoothed(const BayesNode *node, double count, double line_total)
{
    return log((count + node->prior) / (line_total + node->levels * node->prior));
}

static void derive_probabilities(BayesNode *node, const BayesSettings *settings)
{
    int cells = node->configurations * node->levels;

    node->prior = settings->score == BAYES_BDEU ? settings->prior_rows / cells : 1;
    node->log_probabilities = budget_array(double, cells, WHAT);
    for (int first = 0; first < cells; first += node->levels) {
        double total = 0;

        for (int cell = first; cell < first + node->levels; cell++)
            total += node->counts[cell];
        for (int cell = first; cell < first + node->levels; cell++)
            node->log_probabilities[cell] = smoothed(node, node->counts[cell], total);
    }
}

void bayes_derive(BayesNet *net)
{
    for (int i = 0; i < net->node_count; i++)
        for (int p = 0; p < net->nodes[i].parents.count; p++)
            net->nodes[net->nodes[i].parents.nodes[p]].child_count++;
    for (BayesNode *node = net->nodes; node < net->nodes + net->node_count; node++) {
        CHECK_FOR_INTERRUPTS();
        derive_probabilities(node, &net->settings);
        node->children = palloc(node->child_count * sizeof(int));
        node->child_count = 0;
    }
    for (int i = 0; i < net->node_count; i++)
        for (int p = 0; p < net->nodes[i].parents.count; p++) {
            BayesNode *parent = &net->nodes[net->nodes[i].parents.nodes[p]];

            parent->children[parent->child_count++] = i;
        }
}

static void transfer_family(Codec *codec, BayesNet *net, const int *levels, int child)
{
    BayesNode *node = &net->nodes[child];
    int count = node->parents.count, previous = -1;

    codec_int(codec, &count, 0, net->settings.max_parents);
    node->parents.count = count;
    for (int i = 0; i < count; i++) {
        int parent = node->parents.nodes[i];

        codec_int(codec, &parent, previous + 1, net->node_count - 1);
        node->parents.nodes[i] = previous = parent;
    }

    int cells = family_cells(levels, child, &node->parents);
    codec_require(codec, cells <= BAYES_MAX_CELLS, "a table is too large");
    node->configurations = cells / node->levels;
    node->counts = codec_array(codec, node->counts, cells, sizeof(int));
    for (int cell = 0, rows_left = net->rows; cell < cells; cell++) {
        codec_int(codec, &node->counts[cell], 0, rows_left);
        rows_left -= node->counts[cell];
    }
}

void bayes_transfer(Codec *codec, BayesNet **stored)
{
    BayesNet *net = codec->reading ? (*stored = palloc0(sizeof(BayesNet))) : *stored;
    int levels[BAYES_MAX_NODES];

    codec_int(codec, &net->node_count, 1, BAYES_MAX_NODES);
    bayes_settings_transfer(codec, &net->settings, net->node_count);
    codec_int(codec, &net->rows, 1, BAYES_MAX_ROWS);
    codec_double(codec, &net->score, -DBL_MAX, DBL_MAX);
    net->nodes = codec_array(codec, net->nodes, net->node_count, sizeof(BayesNode));
    for (int i = 0; i < net->node_count; i++) {
        codec_int(codec, &net->nodes[i].levels, 1, BAYES_MAX_LEVELS);
        levels[i] = net->nodes[i].levels;
    }
    for (int i = 0; i < net->node_count; i++) {
        CHECK_FOR_INTERRUPTS();
        transfer_family(codec, net, levels, i);
    }
    if (!codec->reading)
        return;

    Graph graph = graph_create(net->node_count);
    for (int i = 0; i < net->node_count; i++)
        graph.parents[i] = net->nodes[i].parents;
    codec_require(codec, graph_trace(&graph) < 0, "its edges form a cycle");
    bayes_derive(net);
}

int bayes_blanket(const BayesNet *net, int node, int *members)
{
    const BayesNode *centre = &net->nodes[node];
    bool is_member[BAYES_MAX_NODES] = {0};
    int count = 0;

    for (int i = 0; i <= centre->child_count; i++) {
        int child = i < centre->child_count ? centre->children[i] : node;

        is_member[child] = true;
        for (int p = 0; p < net->nodes[child].parents.count; p++)
            is_member[net->nodes[child].parents.nodes[p]] = true;
    }
    for (int other = 0; other < net->node_count; other++)
        if (is_member[other] && other != node)
            members[count++] = other;
    return count;
}

void bayes_configuration(const BayesNet *net, int node, int line, uint8 *parent_levels)
{
    const Parents *parents = &net->nodes[node].parents;

    for (int i = parents->count - 1; i >= 0; i--) {
        parent_levels[i] = line % net->nodes[parents->nodes[i]].levels;
        line /= net->nodes[parents->nodes[i]].levels;
    }
}

/* A row, in which one node is supposed to have another level. */
typedef struct Supposition {
    const uint8 *row;
    int node;
    int level;
} Supposition;

static inline int level_in(const Supposition *given, int node)
{
    return node == given->node ? given->level : given->row[node];
}

/* Adds up the lines that agree with the known parents: a level's count, and then the total. */
static void sum_lines(const BayesNet *net, const BayesNode *node, const Supposition *given,
                      int level, int position, int line, double *sums)
{
    if (position == node->parents.count) {
        const int *counts = node->counts + line * node->levels;

        sums[0] += level < node->levels ? counts[level] : 0;
        for (int i = 0; i < node->levels; i++)
            sums[1] += counts[i];
        return;
    }

    int parent = node->parents.nodes[position];
    int levels = net->nodes[parent].levels, known = level_in(given, parent);
    for (int i = 0; i < levels; i++)
        if (known == i || known >= levels)
            sum_lines(net, node, given, level, position + 1, line * levels + i, sums);
}

/* Of a node's level, given its parents. An unseen level is a cell with a count of zero. */
static inline double log_probability(const BayesNet *net, int child, const Supposition *given)
{
    const BayesNode *node = &net->nodes[child];
    int level = level_in(given, child), line = 0;
    bool is_in_table = level < node->levels;

    for (int i = 0; i < node->parents.count && is_in_table; i++) {
        int parent = node->parents.nodes[i];

        is_in_table = level_in(given, parent) < net->nodes[parent].levels;
        line = line * net->nodes[parent].levels + level_in(given, parent);
    }
    if (is_in_table)
        return node->log_probabilities[line * node->levels + level];

    double sums[2] = {0};
    CHECK_FOR_INTERRUPTS();
    sum_lines(net, node, given, level, 0, 0, sums);
    return smoothed(node, sums[0], sums[1]);
}

/* The logarithm of the product of the tables that the supposed node takes part in. */
static double log_weight(const BayesNet *net, const Supposition *given)
{
    const BayesNode *node = &net->nodes[given->node];
    double weight = log_probability(net, given->node, given);

    for (int i = 0; i < node->child_count; i++) {
        int child = node->children[i];

        if (given->row[child] < net->nodes[child].levels)
            weight += log_probability(net, child, given);
    }
    return weight;
}

double bayes_surprise(const BayesNet *net, int node, const uint8 *row, double *posterior)
{
    int levels = net->nodes[node].levels;
    int own = row[node] == BAYES_MISSING ? -1 : Min(row[node], levels);
    int choices = Max(levels, own + 1); /* an unseen level competes as one more */
    double weights[BAYES_MAX_LEVELS + 1], own_weight = NAN, highest = -INFINITY, total = 0;

    for (int level = 0; level < choices; level++) {
        weights[level] = log_weight(net, &(Supposition){row, node, level});
        highest = Max(highest, weights[level]);
        if (level == own)
            own_weight = weights[level];
    }
    for (int level = 0; level < choices; level++) {
        weights[level] = exp(weights[level] - highest);
        total += weights[level];
    }
    for (int level = 0; level < choices && posterior != NULL; level++)
        if (level < levels)
            posterior[level] = weights[level] / total;
    return highest - own_weight + log(total);
}

double bayes_row_surprise(const BayesNet *net, const uint8 *row)
{
    Supposition as_it_is = {.row = row, .node = -1};
    double surprise = 0;

    for (int node = 0; node < net->node_count; node++)
        if (row[node] != BAYES_MISSING)
            surprise -= log_probability(net, node, &as_it_is);
    return surprise;
}
