/* The kd_select aggregate. */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/arguments.h"
#include "base/errors.h"
#include "base/memory.h"
#include "filter/kd_tree.h"
#include "base/number_array.h"

#define MAX_ROWS 100000000
#define WHAT "the rows of kd_select"

typedef struct KdShape {
    int64 seed;
    double rate;
    int leaf_size;
    int width;
} KdShape;

typedef struct KdState {
    KdShape shape;
    int64 count;
    int64 *ids;
    double *readings;
    int64 id_capacity;
    int64 reading_capacity;
} KdState;

typedef struct Keyed {
    int64 id;
    int row;
} Keyed;

/* Rows that share an id are ordered by their bytes, so that the order of arrival never matters. */
static inline int compare_rows(const Keyed *a, const Keyed *b, const KdState *state)
{
    Size width = state->shape.width;

    if (a->id != b->id)
        return a->id < b->id ? -1 : 1;
    return memcmp(state->readings + a->row * width, state->readings + b->row * width,
                  width * sizeof(double));
}

#define ST_SORT sort_rows
#define ST_ELEMENT_TYPE Keyed
#define ST_COMPARE_ARG_TYPE const KdState
#define ST_COMPARE(a, b, state) compare_rows(a, b, state)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Deals the rows into ranges of ids first, which leaves the sort next to nothing to do. */
static Keyed *rows_by_id(const KdState *state)
{
    int count = (int)state->count, ranges = count / 2 + 2;
    int64 low = PG_INT64_MAX, high = PG_INT64_MIN;
    Keyed *rows = budget_array(Keyed, count, WHAT);
    int *next = budget_array(int, ranges + 1, WHAT);

    for (int i = 0; i < count; i++) {
        low = Min(low, state->ids[i]);
        high = Max(high, state->ids[i]);
    }

    int shift = 0;
    while (shift < 63 && ((uint64)high - low) >> shift >= (uint64)ranges)
        shift++;
    for (int i = 0; i < count; i++)
        next[(((uint64)state->ids[i] - low) >> shift) + 1]++;
    for (int range = 0; range < ranges; range++)
        next[range + 1] += next[range];
    for (int i = 0; i < count; i++)
        rows[next[((uint64)state->ids[i] - low) >> shift]++] = (Keyed){state->ids[i], i};
    for (int range = 0, first = 0; range < ranges; first = next[range++])
        sort_rows(rows + first, next[range] - first, state);
    return rows;
}

/* The state in the first argument, or a new one, with room for more rows of this shape. */
static KdState *state_with_room(FunctionCallInfo fcinfo, KdShape shape, int64 more)
{
    KdState *state = PG_ARGISNULL(0) ? NULL : (KdState *)PG_GETARG_POINTER(0);
    MemoryContext context;

    if (!AggCheckCallContext(fcinfo, &context))
        elog(ERROR, "a part of kd_select was called outside an aggregate");
    if (state == NULL) {
        state = MemoryContextAllocZero(context, sizeof(KdState));
        state->shape = shape;
    }
    if (shape.width != state->shape.width)
        refuse_other_length(state->shape.width, shape.width);
    if (shape.leaf_size != state->shape.leaf_size || shape.rate != state->shape.rate ||
        shape.seed != state->shape.seed)
        refuse_value(errmsg("leaf_size, rate and seed must be the same in every row"));
    if (state->count + more > MAX_ROWS)
        refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED, errmsg("kd_select takes at most %d rows", MAX_ROWS),
               errhint("Group the rows into buffers."));

    MemoryContext caller = MemoryContextSwitchTo(context);
    budget_reserve(state->ids, state->id_capacity, state->count + more, WHAT);
    budget_reserve(state->readings, state->reading_capacity,
                   Max((state->count + more) * shape.width, 1), WHAT);
    MemoryContextSwitchTo(caller);
    return state;
}

static Datum same_state(FunctionCallInfo fcinfo)
{
    fcinfo->isnull = PG_ARGISNULL(0);
    return PG_GETARG_DATUM(0);
}

PG_FUNCTION_INFO_V1(rasfp_kd_add);
Datum rasfp_kd_add(PG_FUNCTION_ARGS)
{
    KdShape shape = {.leaf_size = DatumGetInt32(required_argument(fcinfo, 3, "leaf_size")),
                     .rate = DatumGetFloat8(required_argument(fcinfo, 4, "rate")),
                     .seed =
                         PG_NARGS() > 5 ? DatumGetInt64(required_argument(fcinfo, 5, "seed")) : 0};

    if (shape.leaf_size < 1)
        refuse_value(errmsg("leaf_size must be at least 1, not %d", shape.leaf_size));
    if (!(shape.rate >= 0 && shape.rate <= 1))
        refuse_value(errmsg("rate must be between 0 and 1, not %g", shape.rate));
    if (PG_ARGISNULL(1) || PG_ARGISNULL(2))
        return same_state(fcinfo);

    ArrayType *array = PG_GETARG_ARRAYTYPE_P(2);
    shape.width = number_array_length(array);

    KdState *state = state_with_room(fcinfo, shape, 1);
    number_array_read(array, state->readings + state->count * shape.width, shape.width);
    state->ids[state->count++] = PG_GETARG_INT64(1);
    PG_RETURN_POINTER(state);
}

PG_FUNCTION_INFO_V1(rasfp_kd_combine);
Datum rasfp_kd_combine(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(1))
        return same_state(fcinfo);

    const KdState *other = (KdState *)PG_GETARG_POINTER(1);
    KdState *state = state_with_room(fcinfo, other->shape, other->count);
    Size width = other->shape.width;

    memcpy(state->ids + state->count, other->ids, other->count * sizeof(int64));
    memcpy(state->readings + state->count * width, other->readings,
           other->count * width * sizeof(double));
    state->count += other->count;
    PG_RETURN_POINTER(state);
}

/* The shape, the ids, then the readings. It passes between the processes of one query only. */
PG_FUNCTION_INFO_V1(rasfp_kd_serialize);
Datum rasfp_kd_serialize(PG_FUNCTION_ARGS)
{
    const KdState *state = (KdState *)PG_GETARG_POINTER(0);
    Size id_bytes = state->count * sizeof(int64);
    Size size = VARHDRSZ + sizeof(KdShape) + id_bytes * (1 + state->shape.width);

    if (!AllocSizeIsValid(size))
        refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED, errmsg("a worker of kd_select holds over 1 GB"),
               errhint("Group the rows into buffers."));

    bytea *value = palloc(size);
    SET_VARSIZE(value, size);
    memcpy(VARDATA(value), &state->shape, sizeof(KdShape));
    memcpy(VARDATA(value) + sizeof(KdShape), state->ids, id_bytes);
    memcpy(VARDATA(value) + sizeof(KdShape) + id_bytes, state->readings,
           id_bytes * state->shape.width);
    PG_RETURN_BYTEA_P(value);
}

PG_FUNCTION_INFO_V1(rasfp_kd_deserialize);
Datum rasfp_kd_deserialize(PG_FUNCTION_ARGS)
{
    bytea *value = PG_GETARG_BYTEA_PP(0);
    Size size = VARSIZE_ANY_EXHDR(value);
    char *bytes = memcpy(palloc(Max(size, sizeof(KdShape))), VARDATA_ANY(value), size);
    KdState *state = palloc0(sizeof(KdState));

    memcpy(&state->shape, bytes, sizeof(KdShape));
    if (size > sizeof(KdShape) && state->shape.width >= 0)
        state->count =
            (int64)((size - sizeof(KdShape)) / sizeof(int64) / (1 + (Size)state->shape.width));
    require_intact_state(state->count > 0 && state->shape.leaf_size >= 1 &&
                             state->shape.rate >= 0 && state->shape.rate <= 1,
                         "kd_select");
    state->ids = (int64 *)(bytes + sizeof(KdShape));
    state->readings = (double *)(state->ids + state->count);
    PG_RETURN_POINTER(state);
}

PG_FUNCTION_INFO_V1(rasfp_kd_final);
Datum rasfp_kd_final(PG_FUNCTION_ARGS)
{
    const KdState *state = (KdState *)PG_GETARG_POINTER(0);
    int count = (int)state->count, kept = 0;

    /* The tree is built in another context than the rows, but the budget is for both. */
    budget_check((double)count * (14.0 * state->shape.width + 80), WHAT);

    int *order = budget_array(int, count, WHAT);
    bool *keep = budget_array(bool, count, WHAT);
    Keyed *rows = rows_by_id(state);
    for (int i = 0; i < count; i++)
        order[i] = rows[i].row;

    KdLeaves leaves =
        kd_leaves(state->readings, order, count, state->shape.width, state->shape.leaf_size);
    Datum *ids =
        budget_array(Datum, kd_sample(leaves, state->shape.rate, state->shape.seed, keep), WHAT);
    for (int i = 0; i < count; i++)
        if (keep[i])
            ids[kept++] = Int64GetDatum(rows[i].id);
    PG_RETURN_ARRAYTYPE_P(
        construct_array(ids, kept, INT8OID, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}
