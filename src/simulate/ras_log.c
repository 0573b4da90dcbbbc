/*
 * A log is a merge of bursts: rows of a few kinds at uniform times within a span. Each series
 * starts its episodes, of one or two bursts, at uniform times too, and only when the log reaches
 * them, so memory does not grow with the log. Every series and burst has its own generator: what
 * is planted does not depend on how much background lies around it.
 */
#include "postgres.h"

#include <math.h>

#include "lib/pairingheap.h"
#include "miscadmin.h"

#include "base/errors.h"
#include "simulate/ras_log.h"

#define SECOND ((double)USECS_PER_SEC)
#define MINUTE ((double)USECS_PER_MINUTE)

/* No episode is longer, so none is cut off by the log's end. */
#define LONGEST_EPISODE (50 * MINUTE)

#define EVENTS_PER_INCIDENT 400
#define STRAY_WARNINGS_PER_DECOY 3
#define STORM_SHARE 0.3
#define ANY_BOARD (-1)

const char *const PLANTED_NAMES[] = {"background",      "storm",     "scattered_decoy",
                                     "slow_decoy",      "precursor", "warned_failure",
                                     "unwarned_failure"};

/* Uniform times, drawn in ascending order: a Poisson process with a known count. */
typedef struct Arrivals {
    pg_prng_state random;
    double time;
    double end;
    int64 left; /* counts the one at "time" */
} Arrivals;

typedef struct Burst {
    pairingheap_node node;
    Arrivals rows;
    Planted planted;
    const Message *kinds;
    int kind_count;
    int board;
} Burst;

typedef enum Series {
    SERIES_INCIDENTS,
    SERIES_DECOYS,
    SERIES_STRAY_WARNINGS,
    SERIES_STORMS,
    SERIES_COUNT,
} Series;

struct SimulatedLog {
    MemoryContext context;
    int boards;
    double warned;
    double storm_rows; /* on average */
    Arrivals episodes[SERIES_COUNT];
    pairingheap *bursts;
};

static double draw_between(pg_prng_state *random, double low, double high)
{
    return low + (high - low) * pg_prng_double(random);
}

/* Favours low numbers, as real logs favour a few messages. */
static int draw_skewed(pg_prng_state *random, int count)
{
    double uniform = pg_prng_double(random);

    return (int)(uniform * uniform * count);
}

/* Moves to the earliest of the times that are left. */
static void advance(Arrivals *arrivals)
{
    if (--arrivals->left > 0)
        arrivals->time -=
            (arrivals->end - arrivals->time) *
            expm1(log(1 - pg_prng_double(&arrivals->random)) / (double)arrivals->left);
}

/* The first is at "start". */
static Arrivals arrivals_from(pg_prng_state *parent, double start, double span, int64 count)
{
    Arrivals arrivals = {.time = start, .end = start + span, .left = count};

    pg_prng_seed(&arrivals.random, pg_prng_uint64(parent));
    return arrivals;
}

static Arrivals arrivals_within(pg_prng_state *parent, double span, int64 count)
{
    Arrivals arrivals = arrivals_from(parent, 0, span, count + 1);

    advance(&arrivals);
    return arrivals;
}

/* Precursors and decoys both come from here, so they differ in place or in pace alone. */
static Burst warning_burst(Arrivals *episodes, const Fault *fault, int board, Planted planted)
{
    int count = 8 + draw_below(&episodes->random, 9);
    double span = draw_between(&episodes->random, 20 * SECOND, 50 * SECOND);

    if (planted == PLANTED_SLOW_DECOY)
        span *= 50;
    return (Burst){.rows = arrivals_from(&episodes->random, episodes->time, span, count),
                   .planted = planted,
                   .kinds = fault->warnings,
                   .kind_count = lengthof(fault->warnings),
                   .board = planted == PLANTED_SCATTERED_DECOY ? ANY_BOARD : board};
}

static Burst one_kind_burst(Arrivals rows, Planted planted, const Message *kind, int board)
{
    return (Burst){
        .rows = rows, .planted = planted, .kinds = kind, .kind_count = 1, .board = board};
}

/* The failure is drawn alike with and without a warning, so "warned" never moves it. */
static int plan_incident(const SimulatedLog *log, Arrivals *episodes, const Fault *fault, int board,
                         Burst *bursts)
{
    pg_prng_state *random = &episodes->random;
    bool is_warned = pg_prng_double(random) < log->warned;
    double onset = episodes->time + draw_between(random, 6 * MINUTE, 45 * MINUTE);
    int count = 1 + draw_skewed(random, 40);

    bursts[0] = one_kind_burst(arrivals_from(random, onset, 45 * SECOND, count),
                               is_warned ? PLANTED_WARNED_FAILURE : PLANTED_UNWARNED_FAILURE,
                               &fault->failure, board);
    bursts[1] = warning_burst(episodes, fault, board, PLANTED_PRECURSOR);
    return is_warned ? 2 : 1;
}

static Burst storm_burst(const SimulatedLog *log, Arrivals *episodes, int board)
{
    pg_prng_state *random = &episodes->random;
    const Message *kind = &ROUTINE_MESSAGES[draw_below(random, ROUTINE_MESSAGE_COUNT)];
    double size = pg_prng_double(random);
    double span = draw_between(random, 10 * SECOND, 10 * MINUTE);
    bool is_local = pg_prng_bool(random);
    int64 count = (int64)(3 * size * size * log->storm_rows);

    return one_kind_burst(arrivals_from(random, episodes->time, span, count), PLANTED_STORM, kind,
                          is_local ? board : ANY_BOARD);
}

/* Describes the next episode of a series and moves past it. Returns how many bursts it has. */
static int plan_episode(const SimulatedLog *log, Series series, Arrivals *episodes, Burst bursts[2])
{
    pg_prng_state *random = &episodes->random;
    const Fault *fault = &FAULTS[draw_below(random, FAULT_COUNT)];
    int board = draw_below(random, log->boards);
    int count = 1;

    if (series == SERIES_INCIDENTS) {
        count = plan_incident(log, episodes, fault, board, bursts);
    } else if (series == SERIES_DECOYS) {
        bursts[0] =
            warning_burst(episodes, fault, board,
                          episodes->left % 2 ? PLANTED_SLOW_DECOY : PLANTED_SCATTERED_DECOY);
    } else if (series == SERIES_STRAY_WARNINGS) {
        const Message *kind = &fault->warnings[draw_below(random, lengthof(fault->warnings))];
        bursts[0] = one_kind_burst(arrivals_from(random, episodes->time, 0, 1), PLANTED_BACKGROUND,
                                   kind, board);
    } else {
        bursts[0] = storm_burst(log, episodes, board);
    }
    advance(episodes);
    return count;
}

/* Plays a series on a copy of its generator. Stops early once past "limit". */
static int64 count_rows(const SimulatedLog *log, Series series, int64 limit)
{
    Arrivals episodes = log->episodes[series];
    int64 rows = 0;

    while (episodes.left > 0 && rows <= limit) {
        Burst bursts[2];
        int count = plan_episode(log, series, &episodes, bursts);
        for (int i = 0; i < count; i++)
            rows += bursts[i].rows.left;
        CHECK_FOR_INTERRUPTS();
    }
    return rows;
}

static int earlier_burst(const pairingheap_node *a, const pairingheap_node *b, void *unused)
{
    double first = ((const Burst *)a)->rows.time;
    double second = ((const Burst *)b)->rows.time;

    return (first < second) - (first > second);
}

static void add_burst(SimulatedLog *log, Burst burst)
{
    if (burst.rows.left == 0)
        return;

    Burst *copy = MemoryContextAlloc(log->context, sizeof(Burst));
    *copy = burst;
    pairingheap_add(log->bursts, &copy->node);
}

int64 usual_incidents(int64 events, int64 duration)
{
    return Min(2 * duration / USECS_PER_DAY, events / EVENTS_PER_INCIDENT);
}

SimulatedLog *simulated_log_create(const LogSettings *settings)
{
    SimulatedLog *log = palloc0(sizeof(SimulatedLog));
    int64 storms = usual_incidents(settings->events, settings->duration);
    int64 counts[SERIES_COUNT] = {settings->incidents, settings->decoys,
                                  STRAY_WARNINGS_PER_DECOY * settings->decoys, storms};
    int64 left = settings->events;
    pg_prng_state random;

    log->context = CurrentMemoryContext;
    log->boards = settings->racks * BOARDS_PER_RACK;
    log->warned = settings->warned;
    log->bursts = pairingheap_allocate(earlier_burst, NULL);
    pg_prng_seed(&random, (uint64)settings->seed);
    for (Series series = 0; series < SERIES_COUNT; series++) {
        if (series == SERIES_STORMS && storms > 0)
            log->storm_rows = STORM_SHARE * (double)left / (double)storms;
        log->episodes[series] =
            arrivals_within(&random, (double)settings->duration - LONGEST_EPISODE, counts[series]);
        left -= count_rows(log, series, left);
        if (left < 0)
            refuse_value(errmsg("%lld incidents and %lld decoys do not fit in %lld events",
                                (long long)settings->incidents, (long long)settings->decoys,
                                (long long)settings->events),
                         errhint("Allow about 25 events for each incident and 15 for each decoy."));
    }
    add_burst(log, (Burst){.rows = arrivals_within(&random, (double)settings->duration - 1, left),
                           .planted = PLANTED_BACKGROUND,
                           .kinds = ROUTINE_MESSAGES,
                           .kind_count = ROUTINE_MESSAGE_COUNT,
                           .board = ANY_BOARD});
    return log;
}

static double next_row_time(const SimulatedLog *log)
{
    if (pairingheap_is_empty(log->bursts))
        return INFINITY;
    return ((const Burst *)pairingheap_first(log->bursts))->rows.time;
}

static void start_due_episodes(SimulatedLog *log)
{
    for (Series series = 0; series < SERIES_COUNT; series++) {
        Arrivals *episodes = &log->episodes[series];
        while (episodes->left > 0 && episodes->time <= next_row_time(log)) {
            Burst bursts[2];
            int count = plan_episode(log, series, episodes, bursts);
            for (int i = 0; i < count; i++)
                add_burst(log, bursts[i]);
        }
    }
}

bool simulated_log_next(SimulatedLog *log, SimulatedEvent *event)
{
    start_due_episodes(log);
    if (pairingheap_is_empty(log->bursts))
        return false;

    Burst *burst = (Burst *)pairingheap_remove_first(log->bursts);
    pg_prng_state *random = &burst->rows.random;
    int board = burst->board == ANY_BOARD ? draw_below(random, log->boards) : burst->board;

    event->time = (int64)burst->rows.time;
    event->planted = burst->planted;
    event->kind = &burst->kinds[draw_skewed(random, burst->kind_count)];
    event->location_length = write_location(event->location, board, event->kind->reporter, random);
    event->message_length = write_message(event->message, event->kind, random);

    advance(&burst->rows);
    if (burst->rows.left > 0)
        pairingheap_add(log->bursts, &burst->node);
    else
        pfree(burst);
    return true;
}
