/* The method "auto": weighs each snapshot's evidence, and looks for what is stuck or silent. */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "miscadmin.h"

#include "anomaly/findings.h"
#include "base/memory.h"

#define WHAT "a detector's findings"

/* A place is silent when it has missed this many buckets, and as many of its own usual gaps. */
#define SILENT_AFTER 5

/* A culprit has half of the greatest blame; or this share of it in logarithms, and this much. */
#define CULPRIT_SHARE 0.6f
#define MIN_CULPRIT_BLAME 10
#define CLEARED_SHARE 0.25f /* of the greatest residual */

/*
 * The share of its own threshold that the present must reach, for unrest to tip it. Unrest takes
 * hours to die away after a great jump, and meanwhile chance must not be enough.
 */
#define MIN_PRESENT 0.5
#define MIN_PRESENT_WHILE_CALMING 0.7

/* Only the present can raise a score this far, so that an alert clears once that is calm. */
#define NEAR_MISS 0.8

/* In a fault of the whole fleet, a place keeps a cause of its own from this score on. */
#define OWN_FAULT 2

/* For this many steps after the fleet's shift, the averages of its errors may still alarm. */
#define AFTERMATH 20

/* A reading this near to 0, in its scale, may well stay there. */
#define AT_REST 0.1

typedef struct Attendance {
    TimestampTz last_heard; /* a bucket; DT_NOBEGIN before the first */
    int64 gaps[2];          /* the latest two */
    int missed;             /* buckets in which any place has a row, up to SILENT_AFTER */
    bool has_row;
} Attendance;

typedef struct AutoScan {
    const Detector *detector;
    const AutoModel *model;
    int width;
    int64 step, memory;
    FindingHandler handler;
    void *state;

    const Bucket *bucket;
    double shift; /* the fleet's, as a share of its limit */
    int shifted_sensor;
    TimestampTz *last_shifted; /* by sensor: a bucket */
    Cause silence;             /* CAUSE_FLEET when most places are silent */

    int places;
    Attendance *attendance;
    float (*sizes)[SIZES];
    float *blame, *usual, *departures, *residuals;
    bool *is_culprit;
} AutoScan;

/* Rises with the ratio of evidence to threshold, is above 0, and is 1 at 1. */
static double positive_score(double ratio)
{
    double bend = 0.01;

    return (ratio + sqrt(ratio * ratio + bend)) / (1 + sqrt(1 + bend));
}

static double side_ratio(const AutoModel *model, Side side, const float *sizes)
{
    return side_evidence(model, side, sizes) / model->thresholds[side];
}

/* Lasting evidence orders the lower scores, but raises no alarm. */
static double history_score(const AutoModel *model, const float *sizes, bool is_unrest_rising)
{
    double present = side_ratio(model, SIDE_HISTORY, sizes);
    double least = is_unrest_rising ? MIN_PRESENT : MIN_PRESENT_WHILE_CALMING;
    double recent = recent_evidence(model, sizes) / model->recent_threshold;
    double score =
        positive_score(recent + lasting_evidence(model, sizes) / model->recent_threshold);

    if (present >= 1 || (recent >= 1 && present >= least))
        return Max(present, recent);
    return present >= NEAR_MISS ? present : NEAR_MISS * score / sqrt(1 + score * score);
}

/* Whether the place has gone at least half of the way with the fleet. */
static bool shares_shift(const AutoScan *scan, const Observation *o)
{
    int i = scan->shifted_sensor;
    float own = o->scaled[i] - o->week[i] - scan->bucket->daily[i];

    return scan->shift >= 1 &&
           (scan->bucket->shift[i] > 0 ? own : -own) >= scan->model->shift_limits[i] / 2;
}

static void note_shifts(AutoScan *scan)
{
    scan->shift = fleet_shift(scan->model, scan->bucket->shift, scan->width, &scan->shifted_sensor);
    for (int i = 0; i < scan->width && scan->shift >= 1; i++)
        if (fabsf(scan->bucket->shift[i]) >= scan->model->shift_limits[i])
            scan->last_shifted[i] = scan->bucket->start;
}

/* Whether the sensor most to blame lately moved in the whole fleet, and is now as in the rest. */
static bool is_aftermath(const AutoScan *scan, const Observation *o, double peers)
{
    int i;

    if (rank_blame(scan->blame, scan->width, 1, &i) == 0 || scan->last_shifted[i] == DT_NOBEGIN ||
        elapsed(scan->last_shifted[i], scan->bucket->start) / scan->step > AFTERMATH)
        return false;
    return peers < 1 || isnan(o->scaled[i]) ||
           fabsf(o->scaled[i] - o->week[i] - scan->bucket->daily[i]) < scan->model->shift_limits[i];
}

static void blame_fleet(AutoScan *scan)
{
    for (int i = 0; i < scan->width; i++) {
        scan->blame[i] = fabsf(scan->bucket->shift[i]) / scan->model->shift_limits[i];
        scan->is_culprit[i] = scan->blame[i] >= 1;
    }
}

static bool is_stuck(const AutoScan *scan, const Observation *o, int sensor)
{
    return o->repeats[sensor] >= scan->model->stuck_after[sensor] &&
           o->scaled[sensor] > scan->model->floors[sensor] &&
           o->scaled[sensor] < scan->model->ceilings[sensor] &&
           fabs(o->snapshot.readings[sensor]) >= AT_REST * scan->detector->norms.scales[sensor];
}

static bool has_stuck_sensor(const AutoScan *scan, const Observation *o)
{
    int repeating = 0;

    for (int i = 0; i < scan->width; i++)
        repeating += o->repeats[i] >= scan->model->stuck_after[i];
    for (int i = 0; i < scan->width && repeating > 0; i++)
        if (is_stuck(scan, o, i))
            return true;
    return false;
}

static void blame_stuck(AutoScan *scan, const Observation *o)
{
    for (int i = 0; i < scan->width; i++) {
        scan->is_culprit[i] = is_stuck(scan, o, i);
        scan->blame[i] = scan->is_culprit[i] ? 1e20f * o->repeats[i] : scan->blame[i];
    }
}

/* Suspects are the sensors with much blame. One is cleared if those not suspected explain it. */
static void find_culprits(AutoScan *scan, const Finding *finding)
{
    const float *blame = scan->blame;
    float *departures = scan->departures, *residuals = scan->residuals;
    float greatest = 0, worst_residual = 0;
    int given[2];

    for (int i = 0; i < scan->width; i++)
        greatest = blame[i] > greatest ? blame[i] : greatest;

    float least = Min(greatest / 2, Max(powf(1 + greatest, CULPRIT_SHARE) - 1, MIN_CULPRIT_BLAME));
    for (int i = 0; i < scan->width; i++) {
        scan->is_culprit[i] = blame[i] >= least;
        departures[i] = scan->is_culprit[i] ? NAN : finding->scaled[i] - finding->centres[i];
    }
    for (int i = 0; i < scan->width; i++)
        if (scan->is_culprit[i]) {
            float expected = regression_expected(finding->regression, i, departures, given);

            residuals[i] = fabsf(finding->scaled[i] - finding->centres[i] - expected);
            worst_residual = residuals[i] > worst_residual ? residuals[i] : worst_residual;
        }
    for (int i = 0; i < scan->width; i++)
        if (scan->is_culprit[i] && residuals[i] < CLEARED_SHARE * worst_residual)
            scan->is_culprit[i] = false;
}

static void explain(AutoScan *scan, const Observation *o, Finding *finding)
{
    bool by_peers = finding->cause == CAUSE_PEERS;

    for (int i = 0; i < scan->width; i++)
        scan->usual[i] = o->week[i] + scan->bucket->daily[i];
    finding->is_culprit = scan->is_culprit;
    finding->scaled = o->scaled;
    finding->centres = by_peers ? scan->bucket->middle : o->week;
    finding->usual = by_peers ? scan->bucket->middle : scan->usual;
    finding->regression = by_peers                        ? scan->model->across
                          : finding->cause == CAUSE_FLEET ? NULL
                                                          : scan->detector->norms.within;
}

static void clear_missing(const float *restrict scaled, float *restrict blame, int width)
{
    for (int i = 0; i < width; i++)
        blame[i] = isnan(scaled[i]) ? NAN : blame[i];
}

static void judge(AutoScan *scan, const Observation *o, float earlier_unrest)
{
    const AutoModel *model = scan->model;
    int width = scan->width;
    const float *sizes = scan->sizes[o->snapshot.place];
    double history = history_score(model, sizes, sizes[VIEW_CHANGE] > earlier_unrest);
    double peers = model->across != NULL ? positive_score(side_ratio(model, SIDE_PEERS, sizes)) : 0;
    Finding finding = {.snapshot = o->snapshot, .score = Max(history, peers), .blame = scan->blame};

    if (shares_shift(scan, o) && peers < OWN_FAULT) {
        finding.cause = CAUSE_FLEET;
        finding.score = Max(finding.score, 1);
        blame_fleet(scan);
    } else {
        /* Where both sides object, what has changed says more than how the place differs. */
        Side side = peers > history && history < 1 ? SIDE_PEERS : SIDE_HISTORY;

        side_blame(model, o, width, side, sizes, scan->blame);
        if (history >= 1)
            clear_recovered(model, o, width, scan->blame);
        if (finding.score >= 1)
            finding.cause = side == SIDE_PEERS ? CAUSE_PEERS : CAUSE_HISTORY;
        else if (has_stuck_sensor(scan, o)) {
            finding.cause = CAUSE_STUCK;
            finding.score = 1;
            blame_stuck(scan, o);
        }
    }

    /* An alarm may be fading from a sensor that now has no reading. */
    bool is_fading = finding.cause == CAUSE_HISTORY && is_aftermath(scan, o, peers);
    clear_missing(o->scaled, scan->blame, width);
    if (finding.cause != CAUSE_NONE)
        explain(scan, o, &finding);
    if (finding.cause == CAUSE_HISTORY || finding.cause == CAUSE_PEERS)
        find_culprits(scan, &finding);
    if (is_fading) {
        finding.cause = CAUSE_FLEET;
        explain(scan, o, &finding);
    }
    scan->handler(&finding, scan->state);
}

static bool is_followed(const AutoScan *scan, const Attendance *place)
{
    return place->last_heard >= scan->bucket->start - tracker_week(scan->step);
}

static bool is_silent(const AutoScan *scan, const Attendance *place)
{
    return place->missed >= SILENT_AFTER && is_followed(scan, place) &&
           elapsed(place->last_heard, scan->bucket->start) >=
               SILENT_AFTER * Min(place->gaps[0], place->gaps[1]);
}

static void take_attendance(AutoScan *scan)
{
    const Bucket *bucket = scan->bucket;
    int followed = 0, silent = 0;

    for (int i = 0; i < scan->places; i++) {
        scan->attendance[i].missed += scan->attendance[i].missed < SILENT_AFTER;
        scan->attendance[i].has_row = false;
    }
    for (const Observation *o = bucket->observations; o < bucket->observations + bucket->count;
         o++) {
        Attendance *place = &scan->attendance[o->snapshot.place];

        place->has_row = true;
        if (!o->has_readings)
            continue;

        bool is_first = place->last_heard < bucket->start - scan->memory;
        int64 gap = is_first ? 0 : elapsed(place->last_heard, bucket->start);
        *place = (Attendance){.last_heard = bucket->start,
                              .gaps = {gap, place->gaps[0] > 0 && !is_first ? place->gaps[0] : gap},
                              .has_row = true};
    }
    for (int i = 0; i < scan->places && scan->places >= MIN_FLEET; i++) {
        followed += is_followed(scan, &scan->attendance[i]);
        silent += is_silent(scan, &scan->attendance[i]);
    }
    scan->silence = silent >= MIN_FLEET && 2 * silent > followed ? CAUSE_FLEET : CAUSE_SILENT;
}

static void report_no_readings(AutoScan *scan, TelemetrySnapshot snapshot)
{
    bool silent = is_silent(scan, &scan->attendance[snapshot.place]);
    Finding finding = {.snapshot = snapshot,
                       .last_heard = scan->attendance[snapshot.place].last_heard,
                       .score = silent,
                       .cause = silent ? scan->silence : CAUSE_NONE};

    finding.snapshot.readings = NULL;
    scan->handler(&finding, scan->state);
}

static void scan_bucket(AutoScan *scan, TimestampTz since)
{
    const Bucket *bucket = scan->bucket;
    TimestampTz latest = bucket->start;

    take_attendance(scan);
    note_shifts(scan);
    for (const Observation *o = bucket->observations; o < bucket->observations + bucket->count;
         o++) {
        float earlier_unrest = scan->sizes[o->snapshot.place][VIEW_CHANGE];

        latest = Max(latest, o->snapshot.time);
        if (o + 1 < bucket->observations + bucket->count)
            prefetch_views(scan->model, o + 1, scan->width);
        measure_views(scan->model, o, scan->width, scan->sizes[o->snapshot.place]);
        if (o->snapshot.time < since)
            continue;
        CHECK_FOR_INTERRUPTS();
        if (o->has_readings)
            judge(scan, o, earlier_unrest);
        else
            report_no_readings(scan, o->snapshot);
    }
    for (int i = 0; i < scan->places && latest >= since; i++)
        if (!scan->attendance[i].has_row && is_silent(scan, &scan->attendance[i]))
            report_no_readings(
                scan, (TelemetrySnapshot){.bucket = bucket->start, .time = latest, .place = i});
}

static void scan_transfer(const Carry *carry, AutoScan *scan, Tracker *tracker)
{
    tracker_transfer(carry, tracker);
    for (int i = 0; i < scan->width; i++)
        carry_time(carry, &scan->last_shifted[i]);
    for (int i = 0; i < carry->count; i++) {
        Attendance *place = &scan->attendance[carry->places[i]];

        carry_time(carry, &place->last_heard);
        codec_int64(carry->codec, &place->gaps[0], 0, MAX_DURATION);
        codec_int64(carry->codec, &place->gaps[1], 0, MAX_DURATION);
        codec_int(carry->codec, &place->missed, 0, SILENT_AFTER);
        if (carry->codec->version >= 2)
            carry_floats(carry, scan->sizes[carry->places[i]], SIZES, 0, FLT_MAX);
    }
}

void scan_auto(const Pass *pass)
{
    const Detector *detector = pass->detector;
    Snapshots *snapshots = pass->snapshots;
    Tracker *tracker = tracker_begin(&detector->norms, detector->model.across, NULL, snapshots);
    AutoScan scan = {.detector = detector,
                     .model = &detector->model,
                     .width = detector->width,
                     .step = snapshots->settings.step,
                     .memory = snapshots->memory,
                     .handler = pass->handler,
                     .state = pass->state,
                     .last_shifted = budget_array(TimestampTz, detector->width, WHAT),
                     .places = snapshots->places.count,
                     .attendance = budget_array(Attendance, snapshots->places.count, WHAT),
                     .sizes = budget_alloc(snapshots->places.count, sizeof(*scan.sizes), WHAT),
                     .blame = budget_array(float, detector->width, WHAT),
                     .departures = budget_array(float, detector->width, WHAT),
                     .residuals = budget_array(float, detector->width, WHAT),
                     .usual = budget_array(float, detector->width, WHAT),
                     .is_culprit = budget_array(bool, detector->width, WHAT)};

    for (int i = 0; i < scan.width; i++)
        scan.last_shifted[i] = DT_NOBEGIN;
    for (int i = 0; i < scan.places; i++)
        scan.attendance[i].last_heard = DT_NOBEGIN;
    if (pass->from != NULL)
        scan_transfer(pass->from, &scan, tracker);
    while ((scan.bucket = tracker_next(tracker)) != NULL)
        scan_bucket(&scan, pass->since);
    if (pass->to != NULL) {
        snapshots_carry(snapshots, pass->to);
        scan_transfer(pass->to, &scan, tracker);
    }
}
