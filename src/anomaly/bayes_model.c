#include "postgres.h"

#include "miscadmin.h"

#include "anomaly/bayes_model.h"
#include "base/errors.h"
#include "base/json.h"
#include "base/memory.h"

#define FORMAT_VERSION 1
#define WHAT "a network's rows"

uint8 level_add(Levels *levels, int32 value, int node)
{
    if (levels->count == BAYES_MAX_LEVELS)
        refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
               errmsg("node %d has more than %d levels", node + 1, BAYES_MAX_LEVELS),
               errhint("Cut its readings into a few levels, for example with width_bucket."));
    levels->values[levels->count] = value;
    levels->guesses[(uint8)value] = levels->count;
    return levels->count++;
}

uint8 *level_rows_extend(LevelRows *rows, int nodes, int64 count)
{
    if (rows->nodes == 0) {
        rows->levels = budget_array(Levels, nodes, WHAT);
        rows->nodes = nodes;
    }
    if (nodes != rows->nodes)
        refuse_value(errmsg("every row must have the same number of levels, not %d and %d",
                            Min(nodes, rows->nodes), Max(nodes, rows->nodes)));
    if (rows->count + count > BAYES_MAX_ROWS)
        refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
               errmsg("a network learns from at most %d rows", BAYES_MAX_ROWS));
    if (rows->count + count > rows->capacity) {
        rows->bytes = budget_grow(rows->bytes, &rows->capacity, rows->count + count, nodes, WHAT);
        /* So that too many rows are refused before all are read. */
        budget_check(bayes_learning_bytes(rows->capacity, nodes), WHAT);
    }
    rows->count += count;
    return rows->bytes + (rows->count - count) * nodes;
}

/* Writes rows in the numbering of "levels", which gains the values that it lacks. */
static void renumber(const LevelRows *rows, Levels *levels, uint8 *result)
{
    int nodes = rows->nodes;
    uint8(*numbers)[256] = budget_alloc(nodes, sizeof(*numbers), WHAT);

    for (int node = 0; node < nodes; node++) {
        numbers[node][BAYES_MISSING] = BAYES_MISSING;
        for (int level = 0; level < rows->levels[node].count; level++) {
            int32 value = rows->levels[node].values[level];
            uint8 known = level_of(&levels[node], value);

            numbers[node][level] =
                known != BAYES_UNSEEN ? known : level_add(&levels[node], value, node);
        }
    }
    for (int64 row = 0; row < rows->count; row++) {
        CHECK_FOR_INTERRUPTS();
        for (int node = 0; node < nodes; node++)
            result[row * nodes + node] = numbers[node][rows->bytes[row * nodes + node]];
    }
    pfree(numbers);
}

void level_rows_merge(LevelRows *rows, const LevelRows *other)
{
    if (other->count == 0)
        return;

    uint8 *added = level_rows_extend(rows, other->nodes, other->count);
    renumber(other, rows->levels, added);
}

static int compare_values(const void *a, const void *b)
{
    return (*(const int32 *)a > *(const int32 *)b) - (*(const int32 *)a < *(const int32 *)b);
}

BayesModel bayes_model_learn(LevelRows *rows, const BayesSettings *settings)
{
    Levels *sorted = budget_array(Levels, rows->nodes, WHAT);
    int counts[BAYES_MAX_NODES];

    for (int node = 0; node < rows->nodes; node++) {
        Levels arrived = rows->levels[node];

        qsort(arrived.values, arrived.count, sizeof(int32), compare_values);
        for (int level = 0; level < arrived.count; level++)
            level_add(&sorted[node], arrived.values[level], node);
        /* A node that is always NULL gets one level, which no row has. */
        counts[node] = Max(arrived.count, 1);
    }
    renumber(rows, sorted, rows->bytes);
    memcpy(rows->levels, sorted, rows->nodes * sizeof(Levels));
    return (BayesModel){bayes_learn(rows->bytes, (int)rows->count, counts, rows->nodes, settings),
                        sorted};
}

static void transfer_levels(Codec *codec, Levels *levels, const BayesNet *net, int node)
{
    int count = levels->count, in_table = net->nodes[node].levels;

    codec_int(codec, &count, in_table > 1 ? in_table : 0, in_table);
    for (int level = 0; level < count; level++) {
        int32 value = levels->values[level];

        codec_int(codec, &value, PG_INT32_MIN, PG_INT32_MAX);
        codec_require(codec, level == 0 || value > levels->values[level - 1],
                      "levels are out of order");
        if (codec->reading)
            level_add(levels, value, node);
    }
}

static void transfer(Codec *codec, void *value)
{
    BayesModel *model = value;

    bayes_transfer(codec, &model->net);
    model->levels = codec_array(codec, model->levels, model->net->node_count, sizeof(Levels));
    for (int node = 0; node < model->net->node_count; node++)
        transfer_levels(codec, &model->levels[node], model->net, node);
}

bytea *bayes_model_encode(BayesModel *model)
{
    return codec_encode(STORED_NETWORK, FORMAT_VERSION, transfer, model);
}

BayesModel *bayes_model_decode(const bytea *value)
{
    return codec_decode(value, STORED_NETWORK, FORMAT_VERSION, transfer, sizeof(BayesModel));
}

void bayes_model_describe(StringInfo json, const BayesModel *model)
{
    const BayesNet *net = model->net;
    int edges = 0, parameters = 0;

    json_open(json, NULL, '{');
    json_open(json, "levels", '[');
    for (int node = 0; node < net->node_count; node++) {
        edges += net->nodes[node].parents.count;
        parameters += net->nodes[node].configurations * (net->nodes[node].levels - 1);
        json_open(json, NULL, '[');
        for (int level = 0; level < model->levels[node].count; level++)
            json_put_int(json, NULL, model->levels[node].values[level]);
        json_close(json, ']');
    }
    json_close(json, ']');
    json_put_text(json, "method", "bayesian_network");
    json_put_int(json, "rows", net->rows);
    json_put_int(json, "nodes", net->node_count);
    json_put_int(json, "edges", edges);
    json_put_int(json, "parameters", parameters);
    json_put_real(json, "score", net->score);
    json_open(json, "settings", '{');
    bayes_settings_describe(json, &net->settings);
    json_close(json, '}');
    json_close(json, '}');
}
