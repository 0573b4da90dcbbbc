#include "postgres.h"

#include <math.h>

#include "base/job.h"
#include "base/memory.h"
#include "telemetry/snapshots.h"
#include "telemetry/survey.h"

/* Gaps are counted in classes a sixteenth of a doubling wide, or less. */
#define GAP_CLASS_BITS 4
#define GAP_CLASSES (64 << GAP_CLASS_BITS)

#define MIN_COUNTER_RISES 20

#define PHASES 8
#define MAX_PHASE_ROWS 200000
#define MIN_STRADDLING_SHARE 0.01

/* One sensor at one place. A value counts once its time has passed, as a tie may yet replace it. */
typedef struct Series {
    TimestampTz time;
    double value;
    double before;
} Series;

typedef struct Movement {
    int64 rises;
    int64 resets; /* falls to less than half */
    int64 dips;   /* other falls, and negative values */
} Movement;

typedef struct Gaps {
    int64 count[GAP_CLASSES];
    int64 shortest[GAP_CLASSES];
} Gaps;

static void count_gap(Gaps *gaps, int64 gap, int64 times)
{
    if (times == 0)
        return;

    int exponent;
    double fraction = frexp((double)gap, &exponent);
    int class = (exponent << GAP_CLASS_BITS) + (int)((2 * fraction - 1) * (1 << GAP_CLASS_BITS));
    gaps->shortest[class] = gaps->count[class] == 0 ? gap : Min(gaps->shortest[class], gap);
    gaps->count[class] += times;
}

/* The median gap, moved to a round period nearby: jitter hides the period that a collector has. */
static int64 usual_gap(const Gaps *gaps)
{
    static const double round_seconds[] = {
        0.001, 0.01, 0.1, 0.2,  0.25, 0.5,  1,    2,     3,     4,     5,     6,
        10,    12,   15,  20,   30,   45,   60,   90,    120,   180,   240,   300,
        360,   600,  900, 1200, 1800, 3600, 7200, 10800, 14400, 21600, 43200, 86400};
    int64 total = 0, below = 0;
    int median = 0;

    for (int i = 0; i < GAP_CLASSES; i++)
        total += gaps->count[i];
    if (total == 0)
        return STEP_EXACT;
    while (2 * (below += gaps->count[median]) < total)
        median++;

    /* Readings on a steady clock give one exact gap, which stands even if it is not round. */
    int64 gap = gaps->shortest[median];
    bool steady = gap % USECS_PER_SEC == 0 && 10 * gaps->count[median] > 9 * total;
    for (size_t i = 0; i < lengthof(round_seconds); i++) {
        double round = round_seconds[i] * USECS_PER_SEC;
        if (fabs((double)gap / round - 1) < (steady ? 0.04 : 0.1))
            return (int64)round;
    }
    return gap;
}

static inline void count_move(Movement *movement, const Series *series)
{
    bool fell = series->value < series->before;
    bool reset = series->value < series->before / 2;

    movement->rises += series->value > series->before;
    movement->resets += reset;
    movement->dips += (fell && !reset) || series->value < 0;
}

/* A steady climb alone is not enough: a gauge can do that for a while. */
static bool is_counter(const char *name, const Movement *movement)
{
    static const char *const endings[] = {"total", "count", "counter", "errors", "energy"};
    bool named = false;

    for (size_t i = 0; i < lengthof(endings); i++)
        named |= strlen(name) >= strlen(endings[i]) &&
                 pg_strcasecmp(name + strlen(name) - strlen(endings[i]), endings[i]) == 0;
    return movement->dips == 0 && movement->rises >= MIN_COUNTER_RISES * Max(movement->resets, 1) &&
           (named || movement->resets > 0);
}

Survey survey_readings(Readings *readings)
{
    int sensors = readings->sensors->count;
    Size cells = (Size)readings->places->count * sensors;
    Series *all = budget_array(Series, cells, "each place's sensors");
    Movement *movements = budget_array(Movement, sensors, "sensors");
    Gaps *gaps = palloc0(sizeof(Gaps));
    int64 gap = 0, repeats = 0, duplicates = 0;
    const ReadingRow *row;

    job_progress("surveying sensors", -1);
    for (Size i = 0; i < cells; i++)
        all[i] = (Series){DT_NOBEGIN, NAN, NAN};
    while ((row = readings_next(readings)) != NULL) {
        Series *series = all + (Size)row->place * sensors + row->first_sensor;
        for (int i = 0; i < row->count; i++, series++) {
            if (isnan(row->values[i]))
                continue;
            if (series->time == row->time) {
                duplicates++;
                series->value = Max(series->value, row->values[i]);
                continue;
            }
            if (series->time != DT_NOBEGIN) {
                if (elapsed(series->time, row->time) != gap) {
                    count_gap(gaps, gap, repeats);
                    gap = elapsed(series->time, row->time);
                    repeats = 0;
                }
                repeats++;
            }
            count_move(&movements[row->first_sensor + i], series);
            *series = (Series){row->time, row->values[i], series->value};
        }
    }
    count_gap(gaps, gap, repeats);
    readings_rewind(readings);
    if (duplicates > 0)
        ereport(NOTICE,
                errmsg("%lld readings repeat another's time, place and sensor; the greatest of "
                       "each is used",
                       (long long)duplicates),
                readings->has_place ? 0
                                    : errhint("If they come from different nodes, name that column "
                                              "\"location\" in a view."),
                errhidecontext(true));

    Survey survey = {usual_gap(gaps), budget_array(bool, sensors, "sensors"),
                     budget_array(bool, cells, "each place's sensors")};
    for (Size i = 0; i < cells; i++) {
        count_move(&movements[i % sensors], &all[i]);
        survey.reports[i] = all[i].time != DT_NOBEGIN;
    }
    for (int i = 0; i < sensors; i++)
        survey.is_counter[i] = is_counter(readings->sensors->words[i].data, &movements[i]);
    pfree(all);
    return survey;
}

bool straddles_steps(Readings *readings, int64 step)
{
    int64 in_phase[PHASES] = {0};
    int64 rows = 0;
    const ReadingRow *row;

    for (; step >= PHASES && rows < MAX_PHASE_ROWS && (row = readings_next(readings)) != NULL;
         rows++)
        in_phase[(row->time - bucket_start(row->time, step)) * PHASES / step]++;
    readings_rewind(readings);

    int64 at_edge = Min(in_phase[PHASES - 1], in_phase[0]);
    int64 halfway = Min(in_phase[PHASES / 2 - 1], in_phase[PHASES / 2]);
    return (double)at_edge > MIN_STRADDLING_SHARE * (double)rows && at_edge > 4 * halfway;
}
