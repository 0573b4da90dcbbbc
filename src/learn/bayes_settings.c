#include "postgres.h"

#include "miscadmin.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/json.h"
#include "learn/bayes.h"

#define MIN_PRIOR_ROWS 1e-3
#define MAX_PRIOR_ROWS 1e6
#define MAX_RESTARTS 1000000
#define MAX_EPSILON 1e9
#define MAX_LISTED_EDGES 250000

static const char *const SCORES[] = {"k2", "bdeu", "bic", NULL};
static const char *const STARTS[] = {"best", "random", NULL};

static EdgeList read_edges(Options *options, const char *key)
{
    Options **pairs, **ends;
    int count = option_list(options, key, MAX_LISTED_EDGES, &pairs);
    EdgeList list = {Max(count, 0), palloc(Max(count, 0) * sizeof(Edge))};
    MemoryContext scratch = scratch_context(), caller = MemoryContextSwitchTo(scratch);

    for (int i = 0; i < list.count; i++) {
        CHECK_FOR_INTERRUPTS();
        MemoryContextReset(scratch);
        if (option_list(pairs[i], key, 2, &ends) != 2)
            refuse_value(errmsg("each edge in option \"%s\" must be a pair [parent, child]", key));
        list.edges[i] = (Edge){option_int(ends[0], key, 0, 1, BAYES_MAX_NODES) - 1,
                               option_int(ends[1], key, 0, 1, BAYES_MAX_NODES) - 1};
    }
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    return list;
}

BayesSettings bayes_settings(Options *options, uint64 seed)
{
    BayesSettings s = {.score = BAYES_K2,
                       .prior_rows = 1,
                       .max_parents = 4,
                       .search = true,
                       .restarts = 500,
                       .window = 5,
                       .epsilon = 0.001,
                       .seed = seed};

    if (options == NULL)
        return s;
    s.score = option_choice(options, "score", s.score, SCORES);
    if (s.score == BAYES_BDEU)
        s.prior_rows =
            option_real(options, "prior_rows", s.prior_rows, MIN_PRIOR_ROWS, MAX_PRIOR_ROWS);
    s.max_parents = option_int(options, "max_parents", s.max_parents, 0, BAYES_MAX_PARENTS);
    s.search = option_bool(options, "search", s.search);
    s.restarts = option_int(options, "restarts", s.restarts, 0, MAX_RESTARTS);
    s.random_graphs = option_choice(options, "restart_from", s.random_graphs, STARTS);
    s.window = option_int(options, "window", s.window, 1, BAYES_MAX_WINDOW);
    s.epsilon = option_real(options, "epsilon", s.epsilon, 0, MAX_EPSILON);
    s.required = read_edges(options, "required");
    s.forbidden = read_edges(options, "forbidden");
    return s;
}

static void transfer_edges(Codec *codec, EdgeList *list, int nodes)
{
    codec_int(codec, &list->count, 0, MAX_LISTED_EDGES);
    list->edges = codec_array(codec, list->edges, list->count, sizeof(Edge));
    for (int i = 0; i < list->count; i++) {
        codec_int(codec, &list->edges[i].parent, 0, nodes - 1);
        codec_int(codec, &list->edges[i].child, 0, nodes - 1);
    }
}

void bayes_settings_transfer(Codec *codec, BayesSettings *settings, int nodes)
{
    codec_enum(codec, &settings->score, BAYES_BIC + 1);
    codec_double(codec, &settings->prior_rows, MIN_PRIOR_ROWS, MAX_PRIOR_ROWS);
    codec_int(codec, &settings->max_parents, 0, BAYES_MAX_PARENTS);
    codec_bool(codec, &settings->search);
    codec_int(codec, &settings->restarts, 0, MAX_RESTARTS);
    codec_bool(codec, &settings->random_graphs);
    codec_int(codec, &settings->window, 1, BAYES_MAX_WINDOW);
    codec_double(codec, &settings->epsilon, 0, MAX_EPSILON);
    codec_hash(codec, &settings->seed);
    transfer_edges(codec, &settings->required, nodes);
    transfer_edges(codec, &settings->forbidden, nodes);
}

static void describe_edges(StringInfo json, const char *key, EdgeList list)
{
    json_open(json, key, '[');
    for (int i = 0; i < list.count; i++) {
        json_open(json, NULL, '[');
        json_put_int(json, NULL, list.edges[i].parent + 1);
        json_put_int(json, NULL, list.edges[i].child + 1);
        json_close(json, ']');
    }
    json_close(json, ']');
}

void bayes_settings_describe(StringInfo json, const BayesSettings *settings)
{
    json_put_text(json, "score", SCORES[settings->score]);
    if (settings->score == BAYES_BDEU)
        json_put_real(json, "prior_rows", settings->prior_rows);
    json_put_int(json, "max_parents", settings->max_parents);
    json_put_bool(json, "search", settings->search);
    json_put_int(json, "restarts", settings->restarts);
    json_put_text(json, "restart_from", STARTS[settings->random_graphs]);
    json_put_int(json, "window", settings->window);
    json_put_real(json, "epsilon", settings->epsilon);
    json_put_int(json, "seed", (int64)settings->seed);
    describe_edges(json, "required", settings->required);
    describe_edges(json, "forbidden", settings->forbidden);
}
