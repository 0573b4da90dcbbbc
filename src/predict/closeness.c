#include "postgres.h"

#include "base/memory.h"
#include "predict/closeness.h"

#define MAX_CLOSENESS 512
#define ANY_SERIES 0
#define NO_BOARD (-1)
#define WHAT "counts of each location"

/* Numbered as they are met, since a short pass meets few of a log's locations. */
typedef struct Boards {
    Dictionary *names;
    int *of_location; /* from 1; 0 until it is known, and NO_BOARD for an unknown location */
} Boards;

struct Closeness {
    MemoryContext context;
    const EventLog *log;
    int series;
    int64 horizon;
    Boards boards;
    TimestampTz *on_board; /* boards x series: the latest event */
    int64 board_cells;
    int64 capacity;
    TimestampTz *in_scope; /* scopes x series */
};

Closeness *closeness_open(const EventLog *log, int series, int64 horizon)
{
    Closeness *closeness = palloc(sizeof(Closeness));
    int64 cells = (int64)log->scopes->count * series;

    *closeness = (Closeness){.context = CurrentMemoryContext,
                             .log = log,
                             .series = series,
                             .horizon = horizon,
                             .boards = {dictionary_create("locations"),
                                        budget_array(int, log->locations->count, "locations")},
                             .in_scope = budget_array(TimestampTz, cells, WHAT)};
    for (int64 i = 0; i < cells; i++)
        closeness->in_scope[i] = DT_NOBEGIN;
    return closeness;
}

/* A location on no board, such as a plain host, is a board to itself. */
static int number_board(Boards *boards, Span location)
{
    LocationPath path = location_parse(location);

    if (path.length[LEVEL_LOCATION] == 0)
        return NO_BOARD;
    return dictionary_add(boards->names, path_scope(location, &path, LEVEL_BOARD)) + 1;
}

static void add_board_cells(Closeness *closeness, int64 cells)
{
    MemoryContext caller = MemoryContextSwitchTo(closeness->context);

    budget_reserve(closeness->on_board, closeness->capacity, cells, WHAT);
    MemoryContextSwitchTo(caller);
    while (closeness->board_cells < cells)
        closeness->on_board[closeness->board_cells++] = DT_NOBEGIN;
}

/* The times of each series on a location's board, or NULL. */
static inline TimestampTz *board_times(Closeness *closeness, int location)
{
    int *board = &closeness->boards.of_location[location];

    if (*board == 0)
        *board = number_board(&closeness->boards, closeness->log->locations->words[location]);
    if (*board == NO_BOARD)
        return NULL;

    int64 end = (int64)*board * closeness->series;
    if (end > closeness->board_cells)
        add_board_cells(closeness, end);
    return closeness->on_board + end - closeness->series;
}

/* Without a branch: the outcome is hard to foresee, and "latest" is seldom in the nearest cache. */
static inline uint16 follow(double horizon, TimestampTz *latest, TimestampTz ts)
{
    int64 gap = elapsed(*latest, ts);
    int64 times = (int64)(horizon / (double)(gap + (gap == 0)));

    *latest = ts;
    return (uint16)(Min(times, MAX_CLOSENESS) & -(int64)(times >= 2));
}

Measures closeness_measure(Closeness *closeness, const Event *event, int series)
{
    TimestampTz *latest = board_times(closeness, event->location);
    int64 scope = closeness->log->scope_of[event->location];
    double horizon = (double)closeness->horizon;
    Measures measures = {0};

    measures.of[SAME_KIND_IN_SCOPE] =
        follow(horizon, &closeness->in_scope[scope * closeness->series + series], event->ts);
    if (latest != NULL) {
        measures.of[SAME_KIND_ON_BOARD] = follow(horizon, &latest[series], event->ts);
        measures.of[ANY_KIND_ON_BOARD] = follow(horizon, &latest[ANY_SERIES], event->ts);
    }
    return measures;
}

void closeness_prefetch(const Closeness *closeness, const Event *soon, int series,
                        const Event *later)
{
    int64 board = closeness->boards.of_location[soon->location];

    __builtin_prefetch(&closeness->boards.of_location[later->location]);
    __builtin_prefetch(&closeness->log->scope_of[later->location]);
    if (board > 0) {
        const TimestampTz *latest = closeness->on_board + (board - 1) * closeness->series;

        __builtin_prefetch(&latest[ANY_SERIES]);
        __builtin_prefetch(&latest[series]);
    }
}
