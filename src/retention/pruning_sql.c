#include "postgres.h"

#include "access/stratnum.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "common/string.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/date.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "retention/pruning_sql.h"
#include "retention/storage_sql.h"

#define EVERYTHING ((Range){PG_INT64_MIN, PG_INT64_MAX})
#define NOTHING ((Range){PG_INT64_MAX, PG_INT64_MIN})

/* More than any zone's distance from UTC. */
#define ZONE_REACH (8 * USECS_PER_DAY)

typedef enum Test {
    TEST_ALL, /* of the parts; with none, it allows every chunk */
    TEST_ANY,
    TEST_TIME,
    TEST_CHUNK,
    TEST_PLACE,
    TEST_EXACT,
    TEST_INEXACT,
} Test;

typedef enum Comparison {
    AT_MOST,
    AT_LEAST,
    BELOW,
    ABOVE,
    EQUAL,
    LIKE,
    STARTS_WITH,
    COMPARISONS,
} Comparison;

static const char *const OPERATOR_NAMES[COMPARISONS] = {"<=", ">=", "<", ">", "=", "~~", "^@"};

struct Condition {
    Test test;
    List *parts;

    Comparison comparison;
    Oid column_type, value_type;
    bool is_array; /* the column matches any of its items */
    ExprState *value;
    const Labels *labels;

    Range range;
    bool any_place;
    List *places; /* each a whole name, or how one starts */
};

static Condition *condition_of(Test test)
{
    Condition *condition = palloc0(sizeof(Condition));

    condition->test = test;
    return condition;
}

static const LayoutColumn *column_of(Node *node, const Layout *layout)
{
    while (IsA(node, RelabelType))
        node = (Node *)castNode(RelabelType, node)->arg;
    if (!IsA(node, Var) || castNode(Var, node)->varattno < 1)
        return NULL;
    return &layout->columns[castNode(Var, node)->varattno - 1];
}

static Comparison comparison_of(Oid operator)
{
    Comparison comparison = 0;

    if (!OidIsValid(operator) || operator>= FirstGenbkiObjectId)
        return COMPARISONS;

    const char *name = get_opname(operator);
    while (comparison < COMPARISONS && strcmp(name, OPERATOR_NAMES[comparison]) != 0)
        comparison++;
    return comparison;
}

static bool is_time_type(Oid type)
{
    return column_has_type(&(Column){.type = type}, COLUMN_TIME);
}

static Condition *compile_comparison(Oid operator, List * sides, Oid collation, bool is_array,
                                     const Layout *layout, PlanState *scan)
{
    Condition *condition = condition_of(TEST_ALL);

    if (list_length(sides) != 2)
        return condition;

    bool reversed = !is_array && column_of(linitial(sides), layout) == NULL;
    const LayoutColumn *column = column_of(list_nth(sides, reversed), layout);
    Node *value = list_nth(sides, !reversed);
    Comparison comparison = comparison_of(reversed ? get_commutator(operator) : operator);
    Oid type = getBaseType(exprType(value));

    if (column == NULL || comparison == COMPARISONS || contain_var_clause(value) ||
        contain_volatile_functions(value) || contain_subplans(value) ||
        (scan == NULL && !IsA(value, Const)))
        return condition;
    if (is_array)
        type = getBaseType(get_element_type(type));
    if (column == layout->time && is_time_type(type) && comparison <= EQUAL)
        condition->test = TEST_TIME;
    else if (column->content == CONTENT_CHUNK && (type == INT4OID || type == INT8OID) &&
             comparison <= EQUAL)
        condition->test = TEST_CHUNK;
    else if (column == layout->place && is_place_type(column->type) && is_place_type(type) &&
             comparison >= EQUAL &&
             (!OidIsValid(collation) || get_collation_isdeterministic(collation)))
        condition->test = TEST_PLACE;
    else
        return condition;
    condition->comparison = comparison;
    condition->column_type = column->type;
    condition->value_type = type;
    condition->labels = column->labels;
    condition->is_array = is_array;
    condition->value = ExecInitExpr((Expr *)value, scan);
    return condition;
}

static Condition *compile(Node *node, const Layout *layout, PlanState *scan)
{
    check_stack_depth();
    if (is_andclause(node) || is_orclause(node)) {
        Condition *parts = condition_compile(castNode(BoolExpr, node)->args, layout, scan);
        parts->test = is_andclause(node) ? TEST_ALL : TEST_ANY;
        return parts;
    }
    if (IsA(node, OpExpr)) {
        const OpExpr *call = (OpExpr *)node;
        return compile_comparison(call->opno, call->args, call->inputcollid, false, layout, scan);
    }
    if (IsA(node, ScalarArrayOpExpr) && castNode(ScalarArrayOpExpr, node)->useOr) {
        const ScalarArrayOpExpr *call = (ScalarArrayOpExpr *)node;
        return compile_comparison(call->opno, call->args, call->inputcollid, true, layout, scan);
    }
    /* Rows with no time are never archived. */
    if (IsA(node, NullTest) && castNode(NullTest, node)->nulltesttype == IS_NULL &&
        column_of((Node *)castNode(NullTest, node)->arg, layout) == layout->time)
        return condition_of(TEST_ANY);

    const LayoutColumn *flag =
        column_of(is_notclause(node) ? (Node *)get_notclausearg(node) : node, layout);
    if (flag != NULL && flag->content == CONTENT_EXACT)
        return condition_of(is_notclause(node) ? TEST_INEXACT : TEST_EXACT);
    return condition_of(TEST_ALL);
}

Condition *condition_compile(List *quals, const Layout *layout, PlanState *scan)
{
    Condition *all = condition_of(TEST_ALL);
    ListCell *cell;

    foreach (cell, quals)
        all->parts = lappend(all->parts, compile(lfirst(cell), layout, scan));
    return all;
}

static Range hull(Range a, Range b)
{
    return (Range){Min(a.first, b.first), Max(a.last, b.last)};
}

/* The column's values that could equal this one. */
static Range equal_range(const Condition *condition, Datum value)
{
    Oid type = condition->value_type;
    int64 number = time_of_word(type, type == INT4OID || type == DATEOID ? DatumGetInt32(value)
                                                                         : DatumGetInt64(value));
    int overflow = 0;

    if (condition->test == TEST_CHUNK ||
        (type == TIMESTAMPTZOID) == (condition->column_type == TIMESTAMPTZOID))
        return (Range){number - (type == DATEOID && number == DT_NOEND), number};
    if (number < MIN_TIMESTAMP + 2 * ZONE_REACH || number > END_TIMESTAMP - 2 * ZONE_REACH)
        return EVERYTHING;

    /* One side is read in the session's zone, whose offset may change near that time. */
    int64 offset = timestamp2timestamptz_opt_overflow(number, &overflow) - number;
    if (type != TIMESTAMPTZOID)
        return (Range){number + offset, number + offset};

    Range range = NOTHING;
    for (int64 near = number - ZONE_REACH; near <= number + ZONE_REACH; near += USECS_PER_DAY) {
        offset = timestamp2timestamptz_opt_overflow(near, &overflow) - near;
        range = hull(range, (Range){number - offset, number - offset});
    }
    return range;
}

static void bind_range(Condition *condition, Datum value)
{
    Range range = equal_range(condition, value);
    Comparison comparison = condition->comparison;

    if (comparison == AT_MOST || comparison == BELOW)
        range =
            (Range){PG_INT64_MIN, range.last - (comparison == BELOW && range.last > PG_INT64_MIN &&
                                                range.last < PG_INT64_MAX)};
    else if (comparison == AT_LEAST || comparison == ABOVE)
        range = (Range){range.first + (comparison == ABOVE && range.first > PG_INT64_MIN &&
                                       range.first < PG_INT64_MAX),
                        PG_INT64_MAX};
    condition->range = hull(condition->range, range);
}

static void bind_place(Condition *condition, Datum value)
{
    Oid output;
    bool is_varlena;

    getTypeOutputInfo(condition->value_type, &output, &is_varlena);

    Span stored = stored_label(condition->labels, span_of(OidOutputFunctionCall(output, value)));
    if (stored.data == NULL)
        return;

    char *name = pstrdup(stored.data);
    if (condition->comparison == LIKE)
        name[strcspn(name, "%_\\")] = '\0';
    /* Only ASCII keeps its place in the order when a dump is restored in another encoding. */
    condition->any_place |= !pg_is_ascii(name);
    condition->places = lappend(condition->places, name);
}

void condition_bind(Condition *condition, ExprContext *context)
{
    void (*bind)(Condition *, Datum) = condition->test == TEST_PLACE ? bind_place : bind_range;
    ListCell *cell;
    bool is_null;

    foreach (cell, condition->parts)
        condition_bind(lfirst(cell), context);
    if (condition->value == NULL)
        return;
    condition->range = NOTHING;
    condition->any_place = false;
    condition->places = NIL;

    Datum value = ExecEvalExpr(condition->value, context, &is_null);
    if (!is_null && !condition->is_array) {
        bind(condition, value);
    } else if (!is_null) {
        ArrayIterator items = array_create_iterator(DatumGetArrayTypeP(value), 0, NULL);
        while (array_iterate(items, &value, &is_null))
            if (!is_null)
                bind(condition, value);
    }
}

bool condition_is_on_time(const Condition *condition)
{
    ListCell *cell;

    foreach (cell, condition->parts)
        if (!condition_is_on_time(lfirst(cell)))
            return false;
    return condition->test == TEST_TIME || condition->test == TEST_ANY || condition->parts != NIL;
}

Range condition_times(const Condition *condition)
{
    Range range = condition->test == TEST_TIME  ? condition->range
                  : condition->test == TEST_ANY ? NOTHING
                                                : EVERYTHING;
    ListCell *cell;

    foreach (cell, condition->parts) {
        Range part = condition_times(lfirst(cell));
        range = condition->test == TEST_ANY
                    ? hull(range, part)
                    : (Range){Max(range.first, part.first), Min(range.last, part.last)};
    }
    return range;
}

static bool allows_places(const Condition *condition, const ChunkEntry *chunk)
{
    ListCell *cell;

    if (condition->any_place || !chunk->has_places)
        return true;
    foreach (cell, condition->places) {
        Span name = span_of(lfirst(cell)), first = chunk->first_place;

        if (condition->comparison != EQUAL)
            first.length = Min(first.length, name.length);
        if (span_compare(first, name) <= 0 && span_compare(name, chunk->last_place) <= 0)
            return true;
    }
    return false;
}

bool condition_allows(const Condition *condition, const ChunkEntry *chunk)
{
    ListCell *cell;

    switch (condition->test) {
    case TEST_TIME:
        return condition->range.first <= chunk->time.last &&
               chunk->time.first <= condition->range.last;
    case TEST_CHUNK:
        return condition->range.first <= chunk->id && chunk->id <= condition->range.last;
    case TEST_PLACE:
        return allows_places(condition, chunk);
    case TEST_EXACT:
    case TEST_INEXACT:
        return chunk->exact == (condition->test == TEST_EXACT);
    default:
        foreach (cell, condition->parts)
            if (condition_allows(lfirst(cell), chunk) == (condition->test == TEST_ANY))
                return condition->test == TEST_ANY;
        return condition->test == TEST_ALL;
    }
}
