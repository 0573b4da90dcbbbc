#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "anomaly/verdicts.h"
#include "base/memory.h"

#define WHAT "the anomalous readings"

/* The network blames a level that it gives less than one chance in ten. */
#define BLAMING_SURPRISE M_LN10

/* Alarms alike at so many places at once, and this share of training's, are one fault. */
#define MIN_CROWD 10
#define CROWD_SHARE 0.2

const char *const VERDICT_NAMES[] = {"component", "cluster-local", "system-global", "correlated",
                                     "no peers"};

#define ST_SORT sort_points
#define ST_ELEMENT_TYPE AnomalyPoint
#define ST_COMPARE(a, b)                                                                           \
    ((a)->place != (b)->place ? (a)->place - (b)->place                                            \
     : (a)->time != (b)->time ? ((a)->time > (b)->time ? 1 : -1)                                   \
                              : (a)->rank - (b)->rank)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

typedef struct Judge {
    const Detector *detector;
    int width;
    TimestampTz since;
    Verdicts verdicts;
    int64 capacity;

    bool *blankets; /* width x width, or NULL */
    float *departures, *blame;
    uint8 *levels;
    int *order;
    int *counts; /* by sensor: above 0 for one that find_peers is to count */
} Judge;

static bool *find_blankets(const BayesNet *net, int *members)
{
    Size width = net->node_count;
    bool *blankets = budget_alloc(width * width, sizeof(bool), WHAT);

    for (int node = 0; node < net->node_count; node++)
        for (int count = bayes_blanket(net, node, members); count > 0; count--)
            blankets[node * width + members[count - 1]] = true;
    return blankets;
}

static void find_peers(const Judge *judge, int sensor, Peers peers[KINSHIPS])
{
    const SensorMap *map = &judge->detector->map;

    for (int other = 0; other < judge->width; other++) {
        if (judge->counts[other] == 0)
            continue;

        bool is_inside = map->sensors[other].group == map->sensors[sensor].group;
        bool is_peer[KINSHIPS] = {are_peers(map, sensor, other),
                                  judge->blankets != NULL &&
                                      judge->blankets[(Size)sensor * judge->width + other]};
        for (int kinship = 0; kinship < KINSHIPS; kinship++) {
            peers[kinship].inside |= is_peer[kinship] && is_inside;
            peers[kinship].outside |= is_peer[kinship] && !is_inside;
        }
    }
}

/* From the sensors that are not culprits; or as usual, if the reading is nearer to what they say.
 */
static void find_expected(const Judge *judge, const Finding *finding, AnomalyPoint *point)
{
    const Norms *norms = &judge->detector->norms;
    int i = point->sensor;
    float expected = finding->usual[i];

    if (finding->regression != NULL) {
        float given = finding->centres[i] +
                      regression_expected(finding->regression, i, judge->departures, point->given);

        if (point->given[0] != NO_SENSOR &&
            2 * fabsf(finding->scaled[i] - given) >= fabsf(finding->scaled[i] - expected))
            expected = given;
        else
            point->given[0] = point->given[1] = NO_SENSOR;
    }
    point->expected = norms->centres[i] + norms->scales[i] * expected;
}

/* A reading can be far out within an outer level. So being there as expected clears no one. */
static void ask_network(const Judge *judge, AnomalyPoint *point)
{
    int level = judge->levels[point->sensor];

    point->surprise =
        bayes_surprise(judge->detector->map.network, point->sensor, judge->levels, NULL);
    point->to_blame = point->surprise >= BLAMING_SURPRISE ? ANSWER_YES
                      : level == 0 || level == LEVELS - 1 ? ANSWER_UNKNOWN
                                                          : ANSWER_NO;
}

static AnomalyPoint *add_point(Judge *judge, const Finding *finding, int sensor, int rank)
{
    Verdicts *verdicts = &judge->verdicts;

    budget_reserve(verdicts->points, judge->capacity, verdicts->count + 1, WHAT);
    verdicts->points[verdicts->count] = (AnomalyPoint){.time = finding->snapshot.time,
                                                       .place = finding->snapshot.place,
                                                       .sensor = sensor,
                                                       .rank = rank,
                                                       .cause = finding->cause,
                                                       .score = finding->score,
                                                       .reading = NAN,
                                                       .expected = NAN,
                                                       .given = {NO_SENSOR, NO_SENSOR},
                                                       .surprise = NAN};
    return &verdicts->points[verdicts->count++];
}

static void add_culprits(Judge *judge, const Finding *finding)
{
    const double *readings = finding->snapshot.readings;

    for (int i = 0; i < judge->width; i++) {
        judge->counts[i] = !isnan(readings[i]);
        judge->departures[i] =
            finding->is_culprit[i] ? NAN : finding->scaled[i] - finding->centres[i];
        judge->blame[i] = finding->is_culprit[i] ? finding->blame[i] : NAN;
    }
    sensor_levels(&judge->detector->map, readings, judge->levels);

    int culprits = rank_blame(judge->blame, judge->width, judge->width, judge->order);
    for (int rank = 0; rank < culprits; rank++) {
        AnomalyPoint *point = add_point(judge, finding, judge->order[rank], rank + 1);

        point->reading = readings[point->sensor];
        find_expected(judge, finding, point);
        find_peers(judge, point->sensor, point->reporting);
        if (judge->blankets != NULL)
            ask_network(judge, point);
    }
}

static void take_finding(const Finding *finding, void *state)
{
    Judge *judge = state;
    PlaceTotals *totals = &judge->verdicts.totals[finding->snapshot.place];

    if (finding->snapshot.time >= judge->since) {
        totals->snapshots++;
        totals->anomalous += finding->cause != CAUSE_NONE;
        totals->score_sum += finding->score;
        totals->peak_score = Max(totals->peak_score, finding->score);
        totals->last_cause = finding->cause;
    }
    totals->last_heard = finding->snapshot.readings != NULL
                             ? finding->snapshot.time
                             : Max(totals->last_heard, finding->last_heard);
    if (finding->cause != CAUSE_NONE && finding->snapshot.readings == NULL)
        add_point(judge, finding, NO_SENSOR, 1);
    else if (finding->cause != CAUSE_NONE)
        add_culprits(judge, finding);
}

static bool lies_before(const AnomalyPoint *a, const AnomalyPoint *b, int64 near)
{
    return a->place != b->place ? a->place < b->place : a->time < b->time - near;
}

/* Slides a window along the sorted points, and counts each sensor's points in it. */
static void find_anomalous_peers(Judge *judge, int64 near)
{
    AnomalyPoint *points = judge->verdicts.points;
    int64 count = judge->verdicts.count;

    memset(judge->counts, 0, judge->width * sizeof(int));
    for (int64 at = 0, first = 0, end = 0; at < count; at++) {
        CHECK_FOR_INTERRUPTS();
        for (; end < count && !lies_before(&points[at], &points[end], near); end++)
            if (points[end].sensor != NO_SENSOR)
                judge->counts[points[end].sensor]++;
        for (; lies_before(&points[first], &points[at], near); first++)
            if (points[first].sensor != NO_SENSOR)
                judge->counts[points[first].sensor]--;
        if (points[at].sensor != NO_SENSOR)
            find_peers(judge, points[at].sensor, points[at].anomalous);
    }
}

/* Too few places for the fleet's median may move together. A move is a sensor and a direction. */
typedef struct Crowds {
    int64 near;
    int *counts;                 /* by move: places in this bucket */
    const AnomalyPoint **latest; /* by move: in a bucket that had enough of them */
    int *joined;                 /* by place: the move of its last crowd, or NO_MOVE */
} Crowds;

#define NO_MOVE (-1)

static bool is_crowd_near(const Crowds *crowds, int move, const AnomalyPoint *point)
{
    return move != NO_MOVE && crowds->latest[move] != NULL &&
           crowds->latest[move]->time >= point->time - crowds->near;
}

/* An alarm that is fading keeps its crowd's direction, wherever the reading now lies. */
static int move_of(const Crowds *crowds, const AnomalyPoint *point)
{
    int joined = crowds->joined[point->place];

    if (point->rank > 1 || point->cause != CAUSE_HISTORY)
        return NO_MOVE;
    if (is_crowd_near(crowds, joined, point) && joined / 2 == point->sensor)
        return joined;
    return 2 * point->sensor + (point->reading > point->expected);
}

static void join_crowd(Crowds *crowds, AnomalyPoint *first, const AnomalyPoint *end, double needed)
{
    for (const AnomalyPoint *point = first; point < end; point++)
        if (move_of(crowds, point) != NO_MOVE)
            crowds->counts[move_of(crowds, point)]++;
    for (AnomalyPoint *point = first; point < end; point++) {
        int move = move_of(crowds, point);

        if (move != NO_MOVE && crowds->counts[move] >= needed)
            crowds->latest[move] = point;
        point->is_in_crowd =
            point->rank > 1 ? point[-1].is_in_crowd : is_crowd_near(crowds, move, point);
        if (point->rank == 1)
            crowds->joined[point->place] = point->is_in_crowd ? move : NO_MOVE;
        if (point->is_in_crowd)
            point->cause = CAUSE_FLEET;
    }
}

/* The points are still in order of their buckets. */
static void join_crowds(Judge *judge, int places, int64 near)
{
    const SnapshotSettings *settings = &judge->detector->settings.snapshots;
    AnomalyPoint *points = judge->verdicts.points;
    int64 count = judge->verdicts.count;
    Size moves = (Size)2 * judge->width;
    Crowds crowds = {near, budget_array(int, moves, WHAT),
                     budget_array(const AnomalyPoint *, moves, WHAT),
                     budget_array(int, places, WHAT)};

    for (int i = 0; i < places; i++)
        crowds.joined[i] = NO_MOVE;
    for (int64 first = 0, end = 0; first < count; first = end) {
        TimestampTz bucket = snapshot_bucket(settings, points[first].time);

        CHECK_FOR_INTERRUPTS();
        while (end < count && snapshot_bucket(settings, points[end].time) == bucket)
            end++;
        memset(crowds.counts, 0, moves * sizeof(int));
        join_crowd(&crowds, points + first, points + end,
                   Max(MIN_CROWD, CROWD_SHARE * judge->detector->norms.places->count));
    }
}

/* A place can alarm just before the fleet's shift is known. Its leading sensor tells if it did. */
static void join_fleet_faults(Judge *judge, int64 near)
{
    AnomalyPoint *points = judge->verdicts.points;
    const AnomalyPoint **next = budget_array(const AnomalyPoint *, judge->width, WHAT);

    for (int64 at = judge->verdicts.count - 1; at >= 0; at--) {
        AnomalyPoint *point = &points[at];

        if (point->sensor == NO_SENSOR)
            continue;
        if (point->cause == CAUSE_FLEET)
            next[point->sensor] = point;

        const AnomalyPoint *known = next[point->sensor];
        bool begins_alarm = at == 0 || lies_before(point - 1, point, near);
        if (begins_alarm && known != NULL && !lies_before(point, known, near))
            for (; point < known && point->cause == CAUSE_HISTORY; point++)
                point->cause = CAUSE_FLEET, point->is_in_crowd = known->is_in_crowd;
    }
}

Verdicts find_verdicts(const Detector *detector, Snapshots *snapshots, TimestampTz since,
                       int64 near)
{
    int width = detector->width;
    Judge judge = {.detector = detector,
                   .width = width,
                   .since = since,
                   .verdicts.totals = budget_array(PlaceTotals, snapshots->places.count, WHAT),
                   .departures = budget_array(float, width, WHAT),
                   .blame = budget_array(float, width, WHAT),
                   .levels = budget_array(uint8, width, WHAT),
                   .order = budget_array(int, width, WHAT),
                   .counts = budget_array(int, width, WHAT)};
    Verdicts *verdicts = &judge.verdicts;
    int64 kept = 0;

    for (int i = 0; i < snapshots->places.count; i++)
        verdicts->totals[i].last_heard = DT_NOBEGIN;
    if (detector->map.network != NULL)
        judge.blankets = find_blankets(detector->map.network, judge.order);
    detector_scan(&(Pass){.detector = detector,
                          .snapshots = snapshots,
                          .since = since == DT_NOBEGIN ? since : since - near,
                          .handler = take_finding,
                          .state = &judge});
    if (detector->settings.method == DETECTOR_AUTO)
        join_crowds(&judge, snapshots->places.count, near);
    sort_points(verdicts->points, verdicts->count);
    find_anomalous_peers(&judge, near);
    join_fleet_faults(&judge, near);
    for (int64 i = 0; i < verdicts->count; i++)
        if (verdicts->points[i].time >= since)
            verdicts->points[kept++] = verdicts->points[i];
    verdicts->count = kept;
    return *verdicts;
}

Verdict point_verdict(const AnomalyPoint *point, Kinship kinship)
{
    Peers reporting = point->reporting[kinship], anomalous = point->anomalous[kinship];

    if (point->cause == CAUSE_FLEET)
        return VERDICT_CORRELATED;
    if (point->cause == CAUSE_STUCK || point->cause == CAUSE_SILENT)
        return VERDICT_COMPONENT;
    if (reporting.inside && !anomalous.inside)
        return VERDICT_CLUSTER_LOCAL;
    if (anomalous.inside || anomalous.outside)
        return VERDICT_CORRELATED;
    return reporting.outside ? VERDICT_SYSTEM_GLOBAL : VERDICT_NO_PEERS;
}

/* With the decimals that show a tenth of "size", or none. */
static char *rounded(double value, double size)
{
    int decimals = size >= 10 || !(size > 0) ? 0 : 1 - (int)floor(log10(size));

    if (fabs(value) >= 1e12 || decimals > 9 || !(size > 0))
        return psprintf("%.6g", value);

    char *text = psprintf("%.*f", decimals, value), *end = text + strlen(text);
    while (decimals > 0 && end[-1] == '0')
        *--end = '\0';
    if (end[-1] == '.')
        end[-1] = '\0';
    return strcmp(text, "-0") == 0 ? text + 1 : text;
}

char *point_sentence(const Detector *detector, const AnomalyPoint *point)
{
    if (point->sensor == NO_SENSOR)
        return point->cause == CAUSE_FLEET ? "no readings, as from most places" : "no readings";

    const char *name = sensor_name(detector, point->sensor);
    double size = fabs(point->reading - point->expected);
    char *reading = rounded(point->reading, size), *expected = rounded(point->expected, size);

    if (point->cause == CAUSE_STUCK)
        return psprintf("%s stuck at %s", name, rounded(point->reading, NAN));
    if (isnan(point->expected))
        return psprintf("%s %s", name, reading);
    if (point->cause == CAUSE_FLEET && point->given[0] == NO_SENSOR)
        return psprintf("%s %s, usually %s; %s places moved too", name, reading, expected,
                        point->is_in_crowd ? "many" : "most");
    if (point->given[0] == NO_SENSOR)
        return psprintf("%s %s, %s %s", name, reading,
                        point->cause == CAUSE_PEERS ? "while other places have" : "usually",
                        expected);
    return psprintf("%s %s, expected %s given %s%s%s", name, reading, expected,
                    sensor_name(detector, point->given[0]),
                    point->given[1] != NO_SENSOR ? " and " : "",
                    point->given[1] != NO_SENSOR ? sensor_name(detector, point->given[1]) : "");
}
