/* Local search over graphs: climbs by adding, deleting and reversing edges, with restarts. */
#include "postgres.h"

#include <math.h>

#include "common/pg_prng.h"

#include "base/errors.h"
#include "base/job.h"
#include "learn/bayes_families.h"
#include "learn/bayes_graph.h"

/* Scores closer than this, for each row, differ by rounding alone. */
#define ROUNDING 1e-11
#define MAX_WALK 5

/* What a restart does to a node's edges. One that can't be reversed is deleted. */
typedef enum Shake {
    TURN_INWARD,
    TURN_OUTWARD,
    TURN_ALL,
    DELETE_ALL,
    SHAKES
} Shake;

typedef struct Move {
    Edge edge; /* added if it is absent, and else deleted */
    bool reverses;
    double gain;
} Move;

typedef struct Search {
    const BayesSettings *settings;
    const int *levels;
    double tolerance;
    pg_prng_state random;
    NodeSets required; /* parents, by child */
    NodeSets forbidden;
    Families *families;
    Graph graph;
    const Family **current; /* NULL where the parents have changed */
    Edge recent[BAYES_MAX_WINDOW];
    int moves;
    Parents *peak; /* the best graph of a climb */
} Search;

static void toggle_edge(Search *search, Edge edge)
{
    toggle_parent(&search->graph.parents[edge.child], edge.parent);
    search->current[edge.child] = NULL;
}

static Edge reversed(Edge edge)
{
    return (Edge){edge.child, edge.parent};
}

static bool has_edge(const Search *search, Edge edge)
{
    return has_parent(&search->graph.parents[edge.child], edge.parent);
}

static bool has_room(const Search *search, Edge edge)
{
    const Parents *parents = &search->graph.parents[edge.child];

    return parents->count < search->settings->max_parents &&
           family_cells(search->levels, edge.child, parents) * search->levels[edge.parent] <=
               BAYES_MAX_CELLS;
}

static bool is_forbidden(const Search *search, Edge edge)
{
    return set_has(search->forbidden, edge.child, edge.parent);
}

static bool is_required(const Search *search, Edge edge)
{
    return set_has(search->required, edge.child, edge.parent);
}

static bool may_add(const Search *search, Edge edge)
{
    return !set_has(search->graph.ancestors, edge.parent, edge.child) &&
           !is_forbidden(search, edge) && has_room(search, edge);
}

static bool may_reverse(const Search *search, Edge edge)
{
    return !is_required(search, edge) && !is_forbidden(search, reversed(edge)) &&
           !graph_has_detour(&search->graph, edge.parent, edge.child) &&
           has_room(search, reversed(edge));
}

static void check_edge(const Search *search, Edge edge, const char *option)
{
    int last = Max(edge.parent, edge.child);

    if (last >= search->graph.nodes)
        refuse_value(errmsg("option \"%s\" names node %d, but there are only %d", option, last + 1,
                            search->graph.nodes));
    if (edge.parent == edge.child)
        refuse_value(errmsg("option \"%s\" has an edge from node %d to itself", option, last + 1));
}

static void apply_constraints(Search *search)
{
    EdgeList forbidden = search->settings->forbidden, required = search->settings->required;

    for (const Edge *edge = forbidden.edges; edge - forbidden.edges < forbidden.count; edge++) {
        check_edge(search, *edge, "forbidden");
        set_add(search->forbidden, edge->child, edge->parent);
    }
    for (const Edge *edge = required.edges; edge - required.edges < required.count; edge++) {
        check_edge(search, *edge, "required");
        if (has_edge(search, *edge))
            continue;
        if (is_forbidden(search, *edge))
            refuse_value(errmsg("edge [%d, %d] is both required and forbidden", edge->parent + 1,
                                edge->child + 1));
        if (!has_room(search, *edge))
            refuse_value(
                errmsg("node %d has too many required parents", edge->child + 1),
                errdetail("Option \"max_parents\" is %d, and a table has at most %d cells.",
                          search->settings->max_parents, BAYES_MAX_CELLS));
        set_add(search->required, edge->child, edge->parent);
        toggle_edge(search, *edge);
    }

    int on_cycle = graph_trace(&search->graph);
    if (on_cycle >= 0)
        refuse_value(errmsg("the required edges form a cycle through node %d", on_cycle + 1));
}

/* Edges of a constant node gain nothing, and would only use up the steps of the stop rule. */
static void forbid_useless_edges(Search *search, const Scorer *scorer)
{
    for (int node = 0; node < search->graph.nodes; node++) {
        set_add(search->forbidden, node, node);
        if (scorer_varies(scorer, node))
            continue;
        for (int other = 0; other < search->graph.nodes; other++) {
            set_add(search->forbidden, node, other);
            set_add(search->forbidden, other, node);
        }
    }
}

/* Brings the families up to date, and returns the graph's score. */
static double rescore(Search *search)
{
    bool forgot = families_trim(search->families);
    double score = 0;

    for (int node = 0; node < search->graph.nodes; node++) {
        if (forgot || search->current[node] == NULL)
            search->current[node] = family_of(search->families, node, &search->graph.parents[node]);
        score += search->current[node]->score;
    }
    return score;
}

static void make_move(Search *search, Move move)
{
    toggle_edge(search, move.edge);
    if (move.reverses)
        toggle_edge(search, reversed(move.edge));
    search->recent[search->moves++ % search->settings->window] = move.edge;
    graph_trace(&search->graph);
}

static bool is_recent(const Search *search, Edge edge)
{
    for (int i = 0; i < Min(search->moves, search->settings->window); i++) {
        Edge other = search->recent[i];

        if ((other.parent == edge.parent && other.child == edge.child) ||
            (other.parent == edge.child && other.child == edge.parent))
            return true;
    }
    return false;
}

/*
 * The best move, even at a loss. Lest it undo the last few, their edges are left alone unless the
 * gain exceeds "record". Near ties go to the first, so that rounding decides nothing.
 */
static Move best_move(const Search *search, double record)
{
    Move best = {.gain = -INFINITY};

    for (int child = 0; child < search->graph.nodes; child++) {
        const Family *family = search->current[child];
        const Parents *parents = &search->graph.parents[child];

        for (int rank = 0; rank < search->graph.nodes; rank++) {
            Edge edge = {family->ranked[rank], child};
            double gain = family->gains[edge.parent];

            if (gain <= best.gain + search->tolerance)
                break;
            if ((has_edge(search, edge) ? !is_required(search, edge) : may_add(search, edge)) &&
                (gain > record || !is_recent(search, edge)))
                best = (Move){edge, false, gain};
        }
        for (int i = 0; i < parents->count; i++) {
            Edge edge = {parents->nodes[i], child};
            double gain = family->gains[edge.parent] + search->current[edge.parent]->gains[child];

            if (gain > best.gain + search->tolerance && may_reverse(search, edge) &&
                (gain > record || !is_recent(search, edge)))
                best = (Move){edge, true, gain};
        }
    }
    return best;
}

static void copy_graph(Parents *to, const Parents *from, int nodes)
{
    memcpy(to, from, nodes * sizeof(Parents));
}

static void load_graph(Search *search, const Parents *parents)
{
    for (int node = 0; node < search->graph.nodes; node++)
        if (memcmp(&search->graph.parents[node], &parents[node], sizeof(Parents)) != 0)
            search->current[node] = NULL;
    copy_graph(search->graph.parents, parents, search->graph.nodes);
    graph_trace(&search->graph);
    search->moves = 0;
}

/*
 * Steps until the mean of the last "window" scores moves by less than "epsilon", or that many
 * steps bring no gain. Leaves the best graph on the way in "peak", and returns its score.
 */
static double climb(Search *search, double progress)
{
    int window = search->settings->window, idle = 0;
    double scores[BAYES_MAX_WINDOW] = {0}, peak = -INFINITY;

    for (int step = 0;; step++) {
        double score = rescore(search);

        job_progress("learning a network", progress);
        if (score > peak + search->tolerance) {
            peak = score;
            idle = 0;
            copy_graph(search->peak, search->graph.parents, search->graph.nodes);
        } else if (++idle == window) {
            return peak;
        }
        /* The mean moves by the score that enters the window, less the one that leaves it. */
        if (step >= window &&
            fabs(score - scores[step % window]) / window < search->settings->epsilon)
            return peak;
        scores[step % window] = score;

        Move move = best_move(search, peak - score + search->tolerance);
        if (move.gain == -INFINITY)
            return peak;
        make_move(search, move);
    }
}

static int random_below(Search *search, int limit)
{
    return (int)pg_prng_uint64_range(&search->random, 0, limit - 1);
}

static void add_random_edges(Search *search)
{
    int nodes = search->graph.nodes;

    for (int i = 0; i < nodes; i++) {
        Edge edge;

        edge.parent = random_below(search, nodes);
        edge.child = random_below(search, nodes);
        if (!has_edge(search, edge) && may_add(search, edge))
            make_move(search, (Move){.edge = edge});
    }
}

/* Writes the edges into and out of a node, in random order. Returns how many. */
static int edges_at(Search *search, int node, Edge *edges)
{
    int count = 0;

    for (int other = 0; other < search->graph.nodes; other++) {
        Edge edge =
            has_edge(search, (Edge){node, other}) ? (Edge){node, other} : (Edge){other, node};

        if (has_edge(search, edge)) {
            int place = random_below(search, ++count);

            edges[count - 1] = edges[place];
            edges[place] = edge;
        }
    }
    return count;
}

/*
 * Upsets the edges at each node of a short random walk. A climb mostly sticks on a few neighbouring
 * edges that point the wrong way, and the rest of the graph need not be found again.
 */
static void shake_patch(Search *search)
{
    Edge edges[BAYES_MAX_NODES];
    int node = random_below(search, search->graph.nodes);
    Shake shake = random_below(search, SHAKES);

    for (int left = 1 + random_below(search, MAX_WALK); left > 0; left--) {
        int count = edges_at(search, node, edges);

        for (int i = 0; i < count; i++) {
            bool is_spared = shake == (edges[i].child == node ? TURN_INWARD : TURN_OUTWARD);
            bool reverses = shake != DELETE_ALL && may_reverse(search, edges[i]);

            if (!is_spared && !is_required(search, edges[i]))
                make_move(search, (Move){.edge = edges[i], .reverses = reverses});
        }
        if (count > 0)
            node = edges[0].parent == node ? edges[0].child : edges[0].parent;
    }
}

void bayes_search(Scorer *scorer, int row_count, const int *levels, int nodes,
                  const BayesSettings *settings, Parents *best)
{
    Search search = {.settings = settings,
                     .levels = levels,
                     .tolerance = ROUNDING * row_count * nodes,
                     .required = node_sets(nodes),
                     .forbidden = node_sets(nodes),
                     .graph = graph_create(nodes),
                     .current = palloc0(nodes * sizeof(Family *)),
                     .peak = palloc(nodes * sizeof(Parents))};
    Parents *start = palloc(nodes * sizeof(Parents));
    double best_score = -INFINITY;

    apply_constraints(&search);
    copy_graph(start, search.graph.parents, nodes);
    for (int node = 0; node < nodes; node++)
        if (best[node].count == 0)
            best[node] = start[node];
    if (!settings->search)
        return;

    forbid_useless_edges(&search, scorer);
    pg_prng_seed(&search.random, settings->seed);
    /* An edge costs a little more than rounding, so that one that adds nothing is deleted. */
    search.families =
        families_create(scorer, levels, nodes, settings->max_parents, 2 * search.tolerance);
    for (int restart = 0; restart <= settings->restarts; restart++) {
        bool is_random = restart > 0 && settings->random_graphs;

        load_graph(&search, is_random ? start : best);
        if (is_random)
            add_random_edges(&search);
        else if (restart > 0)
            shake_patch(&search);

        double score = climb(&search, restart / (settings->restarts + 1.0));
        /* An equal graph takes over, so that restarts start from different ones. */
        if (score > best_score - search.tolerance) {
            best_score = Max(best_score, score);
            copy_graph(best, search.peak, nodes);
        }
    }
}
