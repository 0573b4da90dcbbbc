/* compare_detectors. */
#include "postgres.h"

#include "anomaly/detector_sql.h"
#include "anomaly/findings.h"
#include "base/errors.h"
#include "base/job.h"
#include "base/memory.h"
#include "base/rows.h"
#include "learn/metrics.h"

typedef struct Tally {
    Ranked *rows;
    int64 count, capacity;
    Confusion confusion;
} Tally;

static void count_finding(const Finding *finding, void *state)
{
    Tally *tally = state;

    if (!finding->snapshot.labelled)
        return;
    budget_reserve(tally->rows, tally->capacity, tally->count + 1, "the labelled snapshots");
    tally->rows[tally->count++] =
        (Ranked){.score = (float)finding->score, .positive = finding->snapshot.abnormal};
    confusion_add(&tally->confusion, finding->cause != CAUSE_NONE, finding->snapshot.abnormal);
}

static void put_figures(Rows *rows, const Detector *detector, Oid telemetry, Oid events,
                        Period period)
{
    Snapshots *snapshots = open_for_scoring(detector, telemetry, period, detector_reach(detector));
    Tally tally = {0};
    const Confusion *confusion = &tally.confusion;

    if (OidIsValid(events))
        snapshots_label(snapshots, events);
    detector_scan(&(Pass){.detector = detector,
                          .snapshots = snapshots,
                          .since = period.since,
                          .handler = count_finding,
                          .state = &tally});
    snapshots_close(snapshots);
    if (tally.count == 0)
        refuse(ERRCODE_NO_DATA_FOUND, errmsg("there are no labelled rows to compare detectors on"),
               errhint("Give the telemetry a boolean column \"abnormal\", or pass \"events\"; "
                       "and check \"since\" and \"until\"."));
    ranked_sort(tally.rows, tally.count);

    put_text(rows, DETECTOR_METHOD_NAMES[detector->settings.method]);
    put_bigint(rows, tally.count);
    put_bigint(rows, confusion->true_positives + confusion->false_negatives);
    put_double(rows, average_precision(tally.rows, tally.count));
    put_double(rows, roc_area(tally.rows, tally.count));
    put_double(rows, confusion_precision(confusion));
    put_double(rows, confusion_recall(confusion));
    put_double(rows, confusion_f1(confusion));
    put_double(rows, confusion_false_positive_rate(confusion));
}

/* Halfway through the snapshots before "until": by count, which no stray time moves. */
static TimestampTz halfway(Oid telemetry, TimestampTz until)
{
    SnapshotSettings settings = reading_settings(NULL);
    Snapshots *snapshots = snapshots_open(&telemetry, 1, (Period){DT_NOBEGIN, until}, &settings);
    TimestampTz middle = 0;
    int64 count = 0;

    while (snapshots_next(snapshots) != NULL)
        count++;
    snapshots_rewind(snapshots);
    for (int64 i = 0; i < Min(count, (count + 1) / 2 + 1); i++)
        middle = snapshots_next(snapshots)->bucket;
    snapshots_close(snapshots);
    return middle;
}

/* With a model, one row for it. With none, a row for each method, trained on what comes before. */
PG_FUNCTION_INFO_V1(rasfp_compare_detectors);
Datum rasfp_compare_detectors(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    Oid telemetry = DatumGetObjectId(required_argument(fcinfo, SCORED_TELEMETRY, "telemetry"));
    Oid events = relation_argument(fcinfo, SCORED_UNTIL + 1);
    Period period = period_arguments(fcinfo, SCORED_SINCE);

    if (!PG_ARGISNULL(SCORED_MODEL))
        put_figures(rows, detector_argument(fcinfo, SCORED_MODEL), telemetry, events, period);
    else if (PG_ARGISNULL(SCORED_SINCE))
        period.since = halfway(telemetry, period.until);
    for (int method = 0; PG_ARGISNULL(SCORED_MODEL) && method < DETECTOR_METHODS; method++) {
        MemoryContext scratch = scratch_context();

        MemoryContextSwitchTo(scratch);
        put_figures(
            rows,
            train_on(telemetry, (Period){DT_NOBEGIN, period.since}, method, 0, options_none()),
            telemetry, events, period);
        MemoryContextSwitchTo(job);
        MemoryContextDelete(scratch);
    }
    job_end(job);
    return (Datum)0;
}
