/* rank_sensors, and fitting, reading and applying a filter. */
#include "postgres.h"

#include <math.h>

#include "base/errors.h"
#include "base/job.h"
#include "base/json.h"
#include "filter/filter_sql.h"

Filter *filter_argument(FunctionCallInfo fcinfo, int argument)
{
    return filter_decode(DatumGetByteaPP(required_argument(fcinfo, argument, "filter")));
}

Snapshots *filter_snapshots_arguments(FunctionCallInfo fcinfo, int argument, int first_common,
                                      const Filter *filter)
{
    Snapshots *snapshots =
        snapshots_arguments(fcinfo, argument, first_common, &filter->settings.snapshots);
    int absent = 0;
    const char *example = NULL;

    for (int i = 0; i < filter->kept.count; i++)
        if (!snapshots->is_read[filter->kept_slots[i]] && absent++ == 0)
            example = filter->kept.items[i];
    if (absent == 0 || snapshots->span.since >= snapshots->span.until)
        return snapshots;
    ereport(absent == filter->kept.count ? ERROR : NOTICE, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("%d of the filter's %d sensors have no reading here, such as \"%s\"", absent,
                   filter->kept.count, example));
    return snapshots;
}

PG_FUNCTION_INFO_V1(rasfp_rank_sensors);
Datum rasfp_rank_sensors(PG_FUNCTION_ARGS)
{
    enum {
        ARG_TELEMETRY,
        ARG_METHOD,
        ARG_COMMON,
        ARG_OPTIONS = ARG_COMMON + COMMON_ARGUMENTS
    };
    const char *const methods[] = {FEATURE_METHOD_NAMES[0], FEATURE_METHOD_NAMES[1], NULL};
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    int method = choice_of(text_argument(fcinfo, ARG_METHOD, "method"), methods, "method");
    Options *options = options_argument(fcinfo, ARG_OPTIONS);
    FilterSettings settings = filter_settings(options);

    options_finish(options);

    Snapshots *snapshots =
        snapshots_arguments(fcinfo, ARG_TELEMETRY, ARG_COMMON, &settings.snapshots);
    double *scores = rank_snapshots(snapshots, method, settings.bins, DT_NOEND);
    int *order = best_first(scores, snapshots->sensors.count);
    const char **components = sensor_components(snapshots, settings.components);

    for (int i = 0; i < snapshots->sensors.count; i++) {
        put_text(rows, snapshots->sensors.items[order[i]]);
        put_double(rows, scores[order[i]]);
        put_text(rows, components[order[i]]);
    }
    snapshots_close(snapshots);
    job_end(job);
    return (Datum)0;
}

/* NaN for NULL. */
static double ratio_argument(FunctionCallInfo fcinfo, int argument, const char *name)
{
    if (PG_ARGISNULL(argument))
        return NAN;

    double ratio = PG_GETARG_FLOAT8(argument);
    if (!(ratio >= MIN_RATIO && ratio <= 1))
        refuse_value(errmsg("%s must be between %g and 1, not %g", name, MIN_RATIO, ratio));
    return ratio;
}

static void choose_features(FilterSettings *settings, const char *method, double ratio)
{
    if (method != NULL)
        settings->features = choice_of(method, FEATURE_METHOD_NAMES, "feature method");
    else if (ratio < 1)
        settings->features = FEATURES_INFO_GAIN;
    if (settings->features != FEATURES_NONE && settings->features != FEATURES_VARYING)
        settings->feature_ratio = isnan(ratio) ? DEFAULT_FEATURE_RATIO : ratio;
}

PG_FUNCTION_INFO_V1(rasfp_fit_filter);
Datum rasfp_fit_filter(PG_FUNCTION_ARGS)
{
    enum {
        ARG_TELEMETRY,
        ARG_FEATURES,
        ARG_INSTANCES,
        ARG_FEATURE_RATIO,
        ARG_INSTANCE_RATIO,
        ARG_COMMON,
        ARG_SEED = ARG_COMMON + COMMON_ARGUMENTS,
        ARG_OPTIONS
    };
    MemoryContext caller = CurrentMemoryContext, job = job_begin();
    Options *options = options_argument(fcinfo, ARG_OPTIONS);
    FilterSettings settings = filter_settings(options);
    double instance_ratio = ratio_argument(fcinfo, ARG_INSTANCE_RATIO, "instance_ratio");

    choose_features(&settings,
                    PG_ARGISNULL(ARG_FEATURES) ? NULL
                                               : text_argument(fcinfo, ARG_FEATURES, "features"),
                    ratio_argument(fcinfo, ARG_FEATURE_RATIO, "feature_ratio"));
    settings.instances =
        selector_settings(choice_of(text_argument(fcinfo, ARG_INSTANCES, "instances"),
                                    INSTANCE_METHOD_NAMES, "instance method"),
                          isnan(instance_ratio) ? DEFAULT_INSTANCE_RATIO : instance_ratio,
                          DatumGetInt64(required_argument(fcinfo, ARG_SEED, "seed")), options);
    options_finish(options);

    Snapshots *snapshots =
        snapshots_arguments(fcinfo, ARG_TELEMETRY, ARG_COMMON, &settings.snapshots);
    Filter *filter = filter_select_sensors(snapshots, &settings, NULL, DT_NOEND);
    filter_learn_places(filter, snapshots);
    snapshots_close(snapshots);

    bytea *value = filter_encode(filter);
    value = memcpy(MemoryContextAlloc(caller, VARSIZE(value)), value, VARSIZE(value));
    job_end(job);
    PG_RETURN_BYTEA_P(value);
}

PG_FUNCTION_INFO_V1(rasfp_apply_filter);
Datum rasfp_apply_filter(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    Filter *filter = filter_argument(fcinfo, 0);
    Snapshots *snapshots = filter_snapshots_arguments(fcinfo, 1, 2, filter);

    put_snapshots(rows, snapshots, filter_snapshots(filter, snapshots, DT_NOEND),
                  filter->kept_slots, filter->kept.count);
    snapshots_close(snapshots);
    job_end(job);
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(rasfp_filter_sensors);
Datum rasfp_filter_sensors(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    Filter *filter = filter_argument(fcinfo, 0);

    for (int i = 0, kept = 0; i < filter->sensors->count; i++) {
        kept += filter->selected[i];
        put_text(rows, filter->sensors->words[i].data);
        put_double(rows, filter->scores != NULL ? filter->scores[i] : NAN);
        put_bool(rows, filter->selected[i]);
        put_datum(rows, Int32GetDatum(kept), !filter->selected[i]);
    }
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(rasfp_filter_info);
Datum rasfp_filter_info(PG_FUNCTION_ARGS)
{
    StringInfoData json;

    initStringInfo(&json);
    json_open(&json, NULL, '{');
    filter_describe(&json, filter_argument(fcinfo, 0));
    json_close(&json, '}');
    return json_finish(&json);
}
