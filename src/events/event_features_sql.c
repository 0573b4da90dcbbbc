/* The aggregate rasfp.event_features: collects a window's rows in any order, then sorts them. */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "base/errors.h"
#include "base/memory.h"
#include "events/events_sql.h"
#include "events/window_features.h"

#define WHAT "a window's events"

typedef struct Row {
    TimestampTz ts;
    TimestampTz last_failure;
    int location;
    int pair;
} Row;

typedef struct Collected {
    MemoryContext context;
    int width;
    Dictionary *locations;
    Dictionary *pairs;
    Row *rows;
    int64 count;
    int64 capacity;
} Collected;

static Collected *collected_create(MemoryContext context, int width)
{
    MemoryContext caller = MemoryContextSwitchTo(context);
    Collected *state = palloc0(sizeof(Collected));

    state->context = context;
    state->width = width;
    state->locations = dictionary_create(WHAT);
    state->pairs = dictionary_create(WHAT);
    MemoryContextSwitchTo(caller);
    return state;
}

/* The state in the first argument, made if this is the group's first row. */
static Collected *group_state(FunctionCallInfo fcinfo, int width)
{
    MemoryContext context;

    if (!AggCheckCallContext(fcinfo, &context))
        elog(ERROR, "event_features support function called outside an aggregate");

    Collected *state =
        PG_ARGISNULL(0) ? collected_create(context, width) : (Collected *)PG_GETARG_POINTER(0);
    if (state->width != width)
        refuse_value(errmsg("width must be the same in every row of a window, not %d and %d",
                            Min(width, state->width), Max(width, state->width)));
    return state;
}

static void collect(Collected *state, TimestampTz ts, TimestampTz last_failure, Span location,
                    Span pair)
{
    MemoryContext caller = MemoryContextSwitchTo(state->context);

    if (state->count == PG_INT32_MAX)
        refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
               errmsg("a window may hold at most %d rows", PG_INT32_MAX));
    budget_reserve(state->rows, state->capacity, state->count + 1, WHAT);
    state->rows[state->count++] =
        (Row){ts, last_failure, dictionary_add(state->locations, location),
              dictionary_add(state->pairs, pair)};
    MemoryContextSwitchTo(caller);
}

/* (state, ts, location, component, category [, last_failure [, width]]) */
PG_FUNCTION_INFO_V1(rasfp_event_features_add);
Datum rasfp_event_features_add(PG_FUNCTION_ARGS)
{
    TimestampTz last_failure =
        PG_NARGS() > 5 && !PG_ARGISNULL(5) ? PG_GETARG_TIMESTAMPTZ(5) : DT_NOBEGIN;
    int width = PG_NARGS() > 6 && !PG_ARGISNULL(6) ? PG_GETARG_INT32(6) : MAX_WINDOW_WIDTH;

    if (width < 1 || width > MAX_WINDOW_WIDTH)
        refuse_value(errmsg("width must be between 1 and %d, not %d", MAX_WINDOW_WIDTH, width));

    Collected *state = group_state(fcinfo, width);
    if (!PG_ARGISNULL(1) && !TIMESTAMP_NOT_FINITE(PG_GETARG_TIMESTAMPTZ(1)))
        collect(state, PG_GETARG_TIMESTAMPTZ(1), last_failure, span_argument(fcinfo, 2),
                pair_name(span_argument(fcinfo, 3), span_argument(fcinfo, 4)));
    PG_RETURN_POINTER(state);
}

PG_FUNCTION_INFO_V1(rasfp_event_features_combine);
Datum rasfp_event_features_combine(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(1)) {
        fcinfo->isnull = PG_ARGISNULL(0);
        return PG_GETARG_DATUM(0);
    }

    const Collected *part = (Collected *)PG_GETARG_POINTER(1);
    Collected *state = group_state(fcinfo, part->width);
    for (int64 i = 0; i < part->count; i++) {
        const Row *row = &part->rows[i];

        CHECK_FOR_INTERRUPTS();
        collect(state, row->ts, row->last_failure, part->locations->words[row->location],
                part->pairs->words[row->pair]);
    }
    PG_RETURN_POINTER(state);
}

static void send_words(StringInfo message, const Dictionary *dictionary)
{
    pq_sendint32(message, dictionary->count);
    for (int i = 0; i < dictionary->count; i++) {
        pq_sendint32(message, dictionary->words[i].length);
        pq_sendbytes(message, dictionary->words[i].data, dictionary->words[i].length);
    }
}

static void receive_words(StringInfo message, Dictionary *dictionary)
{
    for (int left = (int)pq_getmsgint(message, 4); left > 0; left--) {
        int length = (int)pq_getmsgint(message, 4);
        const char *word = pq_getmsgbytes(message, length);

        pg_verifymbstr(word, length, false);
        dictionary_add(dictionary, (Span){word, length});
    }
}

PG_FUNCTION_INFO_V1(rasfp_event_features_serialize);
Datum rasfp_event_features_serialize(PG_FUNCTION_ARGS)
{
    const Collected *state = (Collected *)PG_GETARG_POINTER(0);
    StringInfoData message;

    pq_begintypsend(&message);
    pq_sendint32(&message, state->width);
    send_words(&message, state->locations);
    send_words(&message, state->pairs);
    for (int64 i = 0; i < state->count; i++)
        pq_sendbytes(&message, (const char *)&state->rows[i], sizeof(Row));
    PG_RETURN_BYTEA_P(pq_endtypsend(&message));
}

PG_FUNCTION_INFO_V1(rasfp_event_features_deserialize);
Datum rasfp_event_features_deserialize(PG_FUNCTION_ARGS)
{
    bytea *value = PG_GETARG_BYTEA_PP(0);
    StringInfoData message = {.data = VARDATA_ANY(value), .len = (int)VARSIZE_ANY_EXHDR(value)};
    Collected *state = collected_create(CurrentMemoryContext, (int)pq_getmsgint(&message, 4));

    receive_words(&message, state->locations);
    receive_words(&message, state->pairs);
    state->count = state->capacity = (message.len - message.cursor) / (int)sizeof(Row);
    state->rows = budget_array(Row, state->count, WHAT);
    pq_copymsgbytes(&message, (char *)state->rows, (int)(state->count * sizeof(Row)));
    require_intact_state(state->width >= 1 && state->width <= MAX_WINDOW_WIDTH, "event_features");
    for (const Row *row = state->rows; row < state->rows + state->count; row++)
        require_intact_state(IS_VALID_TIMESTAMP(row->ts) &&
                                 (uint32)row->location < (uint32)state->locations->count &&
                                 (uint32)row->pair < (uint32)state->pairs->count,
                             "event_features");
    PG_RETURN_POINTER(state);
}

static int compare_rows(const void *first, const void *second, void *collected)
{
    const Row *a = first, *b = second;
    const Collected *state = collected;

    if (a->ts != b->ts)
        return a->ts < b->ts ? -1 : 1;
    if (a->location != b->location)
        return span_compare(state->locations->words[a->location],
                            state->locations->words[b->location]);
    return span_compare(state->pairs->words[a->pair], state->pairs->words[b->pair]);
}

/* Sorts the state's rows, which changes nothing that it means. */
PG_FUNCTION_INFO_V1(rasfp_event_features_final);
Datum rasfp_event_features_final(PG_FUNCTION_ARGS)
{
    Collected *state = (Collected *)PG_GETARG_POINTER(0);

    if (state->count == 0)
        PG_RETURN_NULL();
    qsort_interruptible(state->rows, state->count, sizeof(Row), compare_rows, state);

    Place *places = budget_array(Place, state->locations->count, WHAT);
    WindowEvent *events = budget_array(WindowEvent, state->count, WHAT);
    TimestampTz closed = state->rows[state->count - 1].ts;
    TimestampTz last_failure = DT_NOBEGIN;

    for (int i = 0; i < state->locations->count; i++) {
        CHECK_FOR_INTERRUPTS();
        places[i] = place_of(state->locations->words[i]);
    }
    for (int64 i = 0; i < state->count; i++) {
        const Row *row = &state->rows[i];

        events[i] =
            (WindowEvent){row->ts, &places[row->location], state->pairs->words[row->pair], 1};
        /* A later failure is what the window should predict: it must not be an input. */
        if (row->last_failure <= closed)
            last_failure = Max(last_failure, row->last_failure);
    }
    PG_RETURN_POINTER(
        window_features_build(events, (int)state->count, state->width, closed, last_failure));
}
