/* Trains a stored detector's settings on another period. */
#include "postgres.h"

#include "anomaly/detector_sql.h"
#include "base/job.h"

#define ARG_MAP_OPTIONS (SCORED_UNTIL + 1)

/*
 * Means and correlations are learned anew. A model does not say which cuts were declared, or with
 * what options its network was learned, so those stay, as do the groups.
 */
static void keep_declarations(SensorMap *map, const SensorMap *old)
{
    Assert(map->width == old->width);
    for (int i = 0; i < map->width; i++) {
        double mean = map->sensors[i].mean;

        map->sensors[i] = old->sensors[i];
        map->sensors[i].mean = mean;
    }
    map->peer_correlation = old->peer_correlation;
    map->network = old->network;
}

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

    keep_declarations(&detector->map, &old->map);
    snapshots_close(snapshots);
    MemoryContextSwitchTo(caller);

    bytea *value = detector_encode(detector);
    job_end(job);
    PG_RETURN_BYTEA_P(value);
}
