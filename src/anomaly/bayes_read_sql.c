/* The functions that read what bn_learn returns. */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "anomaly/bayes_sql.h"
#include "base/arguments.h"
#include "base/dot.h"
#include "base/errors.h"
#include "base/json.h"
#include "base/model_cache.h"
#include "base/rows.h"

static void *decode(const bytea *value)
{
    return bayes_model_decode(value);
}

static const BayesModel *model_argument(FunctionCallInfo fcinfo)
{
    return cached_model(fcinfo, 0, decode);
}

static int node_argument(FunctionCallInfo fcinfo, int argument, const BayesNet *net)
{
    int node = PG_GETARG_INT32(argument);

    if (node < 1 || node > net->node_count)
        refuse_value(errmsg("node must be from 1 to %d, not %d", net->node_count, node));
    return node - 1;
}

static void read_row_argument(FunctionCallInfo fcinfo, const BayesModel *model, uint8 *row)
{
    ArrayType *array = PG_GETARG_ARRAYTYPE_P(1);

    if (level_array_length(array) != model->net->node_count)
        refuse_value(errmsg("the network has %d nodes, but the row has %d levels",
                            model->net->node_count, level_array_length(array)));
    level_array_read(array, model->levels, false, row);
}

/* Of integer or double precision. "nulls" may be NULL. */
static Datum list_datum(Datum *values, bool *nulls, int count, Oid type)
{
    bool is_int = type == INT4OID;

    return PointerGetDatum(construct_md_array(
        values, nulls, 1, &count, (int[]){1}, type, is_int ? sizeof(int32) : sizeof(float8),
        is_int ? true : FLOAT8PASSBYVAL, is_int ? TYPALIGN_INT : TYPALIGN_DOUBLE));
}

PG_FUNCTION_INFO_V1(rasfp_network_info);
Datum rasfp_network_info(PG_FUNCTION_ARGS)
{
    StringInfo json = makeStringInfo();

    bayes_model_describe(json, model_argument(fcinfo));
    return json_finish(json);
}

PG_FUNCTION_INFO_V1(rasfp_bn_score);
Datum rasfp_bn_score(PG_FUNCTION_ARGS)
{
    PG_RETURN_FLOAT8(model_argument(fcinfo)->net->score);
}

PG_FUNCTION_INFO_V1(rasfp_bn_edges);
Datum rasfp_bn_edges(PG_FUNCTION_ARGS)
{
    const BayesNet *net = model_argument(fcinfo)->net;
    Rows *rows = rows_begin(fcinfo);

    for (int parent = 0; parent < net->node_count; parent++)
        for (int i = 0; i < net->nodes[parent].child_count; i++) {
            put_int(rows, parent + 1);
            put_int(rows, net->nodes[parent].children[i] + 1);
        }
    return (Datum)0;
}

static void put_line(Rows *rows, const BayesModel *model, int child, int line)
{
    const BayesNode *node = &model->net->nodes[child];
    Datum parents[BAYES_MAX_PARENTS], values[BAYES_MAX_PARENTS];
    bool nulls[BAYES_MAX_PARENTS];
    uint8 levels[BAYES_MAX_PARENTS];

    bayes_configuration(model->net, child, line, levels);
    for (int i = 0; i < node->parents.count; i++) {
        const Levels *known = &model->levels[node->parents.nodes[i]];

        parents[i] = Int32GetDatum(node->parents.nodes[i] + 1);
        values[i] = Int32GetDatum(known->values[levels[i]]);
        nulls[i] = known->count == 0;
    }

    Datum parent_list = list_datum(parents, NULL, node->parents.count, INT4OID);
    Datum level_list = list_datum(values, nulls, node->parents.count, INT4OID);
    for (int level = 0; level < model->levels[child].count; level++) {
        put_int(rows, child + 1);
        put_datum(rows, parent_list, false);
        put_datum(rows, level_list, false);
        put_int(rows, model->levels[child].values[level]);
        put_bigint(rows, node->counts[line * node->levels + level]);
        put_double(rows, exp(node->log_probabilities[line * node->levels + level]));
    }
    pfree(DatumGetPointer(parent_list));
    pfree(DatumGetPointer(level_list));
}

PG_FUNCTION_INFO_V1(rasfp_bn_probabilities);
Datum rasfp_bn_probabilities(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);

    if (PG_ARGISNULL(0))
        return (Datum)0;

    const BayesModel *model = model_argument(fcinfo);
    int only = PG_ARGISNULL(1) ? -1 : node_argument(fcinfo, 1, model->net);
    for (int node = 0; node < model->net->node_count; node++)
        if (only < 0 || node == only)
            for (int line = 0; line < model->net->nodes[node].configurations; line++)
                put_line(rows, model, node, line);
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(rasfp_bn_blanket);
Datum rasfp_bn_blanket(PG_FUNCTION_ARGS)
{
    const BayesNet *net = model_argument(fcinfo)->net;
    int members[BAYES_MAX_NODES];
    Datum positions[BAYES_MAX_NODES];
    int count = bayes_blanket(net, node_argument(fcinfo, 1, net), members);

    for (int i = 0; i < count; i++)
        positions[i] = Int32GetDatum(members[i] + 1);
    return list_datum(positions, NULL, count, INT4OID);
}

PG_FUNCTION_INFO_V1(rasfp_bn_surprise);
Datum rasfp_bn_surprise(PG_FUNCTION_ARGS)
{
    const BayesModel *model = model_argument(fcinfo);
    uint8 row[BAYES_MAX_NODES];

    read_row_argument(fcinfo, model, row);
    PG_RETURN_FLOAT8(bayes_row_surprise(model->net, row));
}

PG_FUNCTION_INFO_V1(rasfp_bn_node_surprises);
Datum rasfp_bn_node_surprises(PG_FUNCTION_ARGS)
{
    const BayesModel *model = model_argument(fcinfo);
    uint8 row[BAYES_MAX_NODES];
    Datum surprises[BAYES_MAX_NODES];
    bool nulls[BAYES_MAX_NODES];

    read_row_argument(fcinfo, model, row);
    for (int node = 0; node < model->net->node_count; node++) {
        nulls[node] = row[node] == BAYES_MISSING;
        surprises[node] =
            Float8GetDatum(nulls[node] ? 0 : bayes_surprise(model->net, node, row, NULL));
    }
    return list_datum(surprises, nulls, model->net->node_count, FLOAT8OID);
}

PG_FUNCTION_INFO_V1(rasfp_bn_expected);
Datum rasfp_bn_expected(PG_FUNCTION_ARGS)
{
    const BayesModel *model = model_argument(fcinfo);
    uint8 row[BAYES_MAX_NODES];
    Datum values[BAYES_MAX_NODES];
    bool nulls[BAYES_MAX_NODES];

    read_row_argument(fcinfo, model, row);
    for (int node = 0; node < model->net->node_count; node++) {
        const Levels *levels = &model->levels[node];
        double posterior[BAYES_MAX_LEVELS];
        int likeliest = 0;

        bayes_surprise(model->net, node, row, posterior);
        for (int level = 1; level < levels->count; level++)
            if (posterior[level] > posterior[likeliest])
                likeliest = level;
        values[node] = Int32GetDatum(levels->values[likeliest]);
        nulls[node] = levels->count == 0;
    }
    return list_datum(values, nulls, model->net->node_count, INT4OID);
}

PG_FUNCTION_INFO_V1(rasfp_bn_dot);
Datum rasfp_bn_dot(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();

    const BayesNet *net = model_argument(fcinfo)->net;
    StringInfo dot = makeStringInfo();
    Datum *labels = NULL;
    bool *nulls = NULL;
    int count = net->node_count;

    if (!PG_ARGISNULL(1))
        deconstruct_array(PG_GETARG_ARRAYTYPE_P(1), TEXTOID, -1, false, TYPALIGN_INT, &labels,
                          &nulls, &count);
    if (count != net->node_count)
        refuse_value(
            errmsg("the network has %d nodes, but there are %d labels", net->node_count, count));

    appendStringInfoString(dot, "digraph network {\n");
    for (int node = 0; node < count; node++) {
        appendStringInfo(dot, "  %d", node + 1);
        if (labels != NULL && !nulls[node]) {
            appendStringInfoString(dot, " [label=");
            dot_put_label(dot, TextDatumGetCString(labels[node]));
            appendStringInfoChar(dot, ']');
        }
        appendStringInfoString(dot, ";\n");
    }
    for (int parent = 0; parent < count; parent++)
        for (int i = 0; i < net->nodes[parent].child_count; i++)
            appendStringInfo(dot, "  %d -> %d;\n", parent + 1, net->nodes[parent].children[i] + 1);
    appendStringInfoString(dot, "}\n");
    PG_RETURN_TEXT_P(cstring_to_text(dot->data));
}
