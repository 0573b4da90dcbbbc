/* Trains a stored detector's settings on another period. */
#include "postgres.h"

#include "anomaly/detector_sql.h"
#include "base/job.h"

#define ARG_MAP_OPTIONS (SCORED_UNTIL + 1)

/* The map of sensors is carried over, since a model does not say which of its cuts were declared.
 */
PG_FUNCTION_INFO_V1(rasfp_refit_detector);
Datum rasfp_refit_detector(PG_FUNCTION_ARGS)
{
    MemoryContext caller = CurrentMemoryContext, job = job_begin();
    const Detector *old = detector_argument(fcinfo, SCORED_MODEL);
    Oid telemetry = DatumGetObjectId(required_argument(fcinfo, SCORED_TELEMETRY, "telemetry"));
    MapSettings *map = map_settings(options_argument(fcinfo, ARG_MAP_OPTIONS), old->settings.seed);
    Snapshots *snapshots =
        open_for_scoring(old, telemetry, period_arguments(fcinfo, SCORED_SINCE), 0);
    Detector *detector = detector_fit(snapshots, &old->settings, map);

    Assert(detector->width == old->width);
    detector->map = old->map;
    snapshots_close(snapshots);
    MemoryContextSwitchTo(caller);

    bytea *value = detector_encode(detector);
    job_end(job);
    PG_RETURN_BYTEA_P(value);
}
