#include "postgres.h"

#include "base/memory.h"
#include "predict/closeness.h"

#define MAX_CLOSENESS 512
#define ANY_SERIES 0
#define NO_BOARD (-1)

struct Closeness {
    const EventLog *log;
    int series;
    int64 horizon;
    int *board_of;         /* by location */
    TimestampTz *on_board; /* boards x series: the latest event */
    TimestampTz *in_scope; /* scopes x series */
};

static TimestampTz *never_seen(int64 count)
{
    TimestampTz *times = budget_array(TimestampTz, count, "counts of each location");

    for (int64 i = 0; i < count; i++)
        times[i] = DT_NOBEGIN;
    return times;
}

Closeness *closeness_open(const EventLog *log, int series, int64 horizon)
{
    Closeness *closeness = palloc(sizeof(Closeness));
    Dictionary *boards = dictionary_create("locations");
    int *board_of = budget_array(int, log->locations->count, "locations");

    /* A location on no board, such as a plain host, is a board to itself. */
    for (int i = 0; i < log->locations->count; i++)
        board_of[i] =
            log->places[i].part[LEVEL_LOCATION] == 0
                ? NO_BOARD
                : dictionary_add(boards, location_scope(log->locations->words[i], LEVEL_BOARD));
    *closeness = (Closeness){.log = log,
                             .series = series,
                             .horizon = horizon,
                             .board_of = board_of,
                             .on_board = never_seen((int64)boards->count * series),
                             .in_scope = never_seen((int64)log->scopes->count * series)};
    return closeness;
}

static inline int follow(const Closeness *closeness, TimestampTz *latest, TimestampTz ts)
{
    int64 gap = elapsed(*latest, ts);

    *latest = ts;
    if (2 * gap > closeness->horizon)
        return 0;
    return (int)Min(MAX_CLOSENESS, (double)closeness->horizon / (double)Max(gap, 1));
}

void closeness_measure(Closeness *closeness, const Event *event, int series, int *measures)
{
    int64 board = closeness->board_of[event->location];
    int64 scope = closeness->log->scope_of[event->location];

    measures[SAME_KIND_IN_SCOPE] =
        follow(closeness, &closeness->in_scope[scope * closeness->series + series], event->ts);
    measures[SAME_KIND_ON_BOARD] = measures[ANY_KIND_ON_BOARD] = 0;
    if (board == NO_BOARD)
        return;
    TimestampTz *latest = closeness->on_board + board * closeness->series;
    measures[SAME_KIND_ON_BOARD] = follow(closeness, &latest[series], event->ts);
    measures[ANY_KIND_ON_BOARD] = follow(closeness, &latest[ANY_SERIES], event->ts);
}
