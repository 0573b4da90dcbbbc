/* evaluate_filter and search_filter. */
#include "postgres.h"

#include <math.h>

#include "utils/timestamp.h"

#include "base/errors.h"
#include "base/job.h"
#include "filter/filter_sql.h"
#include "filter/search.h"

/* The paper's three measures on one period. */
typedef struct Verdict {
    Savings savings;
    double location;
    Accuracy accuracy;
    Accuracy raw;
} Verdict;

static Oid optional_relation(FunctionCallInfo fcinfo, int argument)
{
    return PG_ARGISNULL(argument) ? InvalidOid : PG_GETARG_OID(argument);
}

static void put_seconds(Rows *rows, double seconds)
{
    put_duration(rows, (int64)(seconds * USECS_PER_SEC));
}

static void put_verdict(Rows *rows, const Verdict *verdict)
{
    put_double(rows, verdict->savings.isr);
    put_double(rows, verdict->savings.fsr);
    put_double(rows, verdict->savings.space_savings);
    put_double(rows, verdict->accuracy.f_measure);
    put_double(rows, verdict->raw.f_measure);
    put_double(rows, verdict->savings.time_preservation);
    put_double(rows, verdict->location);
    put_double(rows, verdict->savings.time_preservation * verdict->location);
    put_bigint(rows, verdict->savings.bytes);
    put_bigint(rows, verdict->savings.raw_bytes);
    put_seconds(rows, verdict->accuracy.seconds);
    put_seconds(rows, verdict->raw.seconds);
}

static void require_faults(const Experiment *experiment, Period period, const char *purpose)
{
    for (int64 i = 0; i < experiment->count; i++)
        if (experiment->instances[i].abnormal && experiment->instances[i].bucket >= period.since &&
            experiment->instances[i].bucket < period.until)
            return;
    refuse(ERRCODE_NO_DATA_FOUND, errmsg("there is no abnormal snapshot to %s", purpose),
           errdetail("That period runs from %s to %s.", pstrdup(timestamptz_to_str(period.since)),
                     pstrdup(timestamptz_to_str(period.until))),
           errhint("Move the split, or give a longer period."));
}

static TimestampTz split_argument(FunctionCallInfo fcinfo, int argument, TimestampTz fallback)
{
    return PG_ARGISNULL(argument) ? fallback : PG_GETARG_TIMESTAMPTZ(argument);
}

/* Where the fit ended, if classifiers have a fault to learn from before that; else the middle. */
static TimestampTz usual_split(const Experiment *experiment, const Filter *filter)
{
    bool has_fault[2] = {false, false};

    for (int64 i = 0; i < experiment->count; i++)
        has_fault[experiment->instances[i].bucket >= filter->fitted.until] |=
            experiment->instances[i].abnormal;
    return has_fault[0] && has_fault[1] ? filter->fitted.until : experiment_split(experiment, 0.5);
}

/* A filter is never judged on rows that it was fitted on. */
static Filter *unseeing(Filter *filter, Snapshots *snapshots, TimestampTz split)
{
    if (filter->fitted.until <= split)
        return filter;
    ereport(NOTICE, errmsg("the filter was fitted on rows after the split, so its settings were "
                           "fitted again on those before %s",
                           timestamptz_to_str(split)));
    filter = filter_select_sensors(snapshots, &filter->settings, NULL, split);
    filter_learn_places(filter, snapshots);
    return filter;
}

PG_FUNCTION_INFO_V1(rasfp_evaluate_filter);
Datum rasfp_evaluate_filter(PG_FUNCTION_ARGS)
{
    enum {
        ARG_FILTER,
        ARG_TELEMETRY,
        ARG_CLASSIFIER,
        ARG_LEAD,
        ARG_SPLIT,
        ARG_CULPRITS,
        ARG_COMMON,
        ARG_SEED = ARG_COMMON + COMMON_ARGUMENTS,
        ARG_OPTIONS
    };
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    Filter *filter = filter_argument(fcinfo, ARG_FILTER);
    int only = PG_ARGISNULL(ARG_CLASSIFIER)
                   ? -1
                   : choice_of(text_argument(fcinfo, ARG_CLASSIFIER, "classifier"),
                               CLASSIFIER_NAMES, "classifier");
    int64 lead = duration_argument(fcinfo, ARG_LEAD, "lead_time", 0);
    Options *options = options_argument(fcinfo, ARG_OPTIONS);
    Experiment *experiment =
        experiment_create(options, DatumGetInt64(required_argument(fcinfo, ARG_SEED, "seed")));

    options_finish(options);

    Snapshots *snapshots = filter_snapshots_arguments(fcinfo, ARG_TELEMETRY, ARG_COMMON, filter);
    experiment_load(experiment, snapshots, lead);

    Period scored = {split_argument(fcinfo, ARG_SPLIT, usual_split(experiment, filter)), DT_NOEND};
    require_faults(experiment, (Period){DT_NOBEGIN, scored.since}, "train on");
    require_faults(experiment, scored, "score");
    filter = unseeing(filter, snapshots, scored.since);
    experiment_standardise(experiment, scored.since);

    Period unseen = {Max(filter->fitted.until, experiment->instances[0].bucket), DT_NOEND};
    bool *keep = filter_snapshots(filter, snapshots, unseen.since);
    Sites sites = abnormal_sites(experiment, unseen, optional_relation(fcinfo, ARG_CULPRITS),
                                 optional_relation(fcinfo, ARG_COMMON + COMMON_EVENTS));
    Verdict verdict = {.savings = measure_savings(experiment, filter, keep, unseen),
                       .location = location_preservation(filter, sites)};

    for (int classifier = 0; classifier < CLASSIFIERS; classifier++) {
        if (only >= 0 && classifier != only)
            continue;
        verdict.accuracy =
            measure_accuracy(experiment, classifier, filter, keep, scored.since, scored);
        verdict.raw = measure_accuracy(experiment, classifier, NULL, NULL, scored.since, scored);
        put_text(rows, CLASSIFIER_NAMES[classifier]);
        put_verdict(rows, &verdict);
        put_time(rows, scored.since);
    }
    snapshots_close(snapshots);
    job_end(job);
    return (Datum)0;
}

static Verdict judge(const Search *search, const Filter *filter, Period period, Sites sites)
{
    const Experiment *experiment = search->experiment;
    TimestampTz until = search->judged.since;
    bool *keep = filter_snapshots(filter, experiment->snapshots, until);

    return (Verdict){measure_savings(experiment, filter, keep, period),
                     location_preservation(filter, sites),
                     measure_accuracy(experiment, search->classifier, filter, keep, until, period),
                     measure_accuracy(experiment, search->classifier, NULL, NULL, until, period)};
}

PG_FUNCTION_INFO_V1(rasfp_search_filter);
Datum rasfp_search_filter(PG_FUNCTION_ARGS)
{
    enum {
        ARG_TELEMETRY,
        ARG_MAX_LOSS,
        ARG_CLASSIFIER,
        ARG_LEAD,
        ARG_SPLIT,
        ARG_TEST_SPLIT,
        ARG_CULPRITS,
        ARG_COMMON,
        ARG_SEED = ARG_COMMON + COMMON_ARGUMENTS,
        ARG_OPTIONS
    };
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    Options *options = options_argument(fcinfo, ARG_OPTIONS);
    FilterSettings settings = filter_settings(options);
    Experiment *experiment =
        experiment_create(options, DatumGetInt64(required_argument(fcinfo, ARG_SEED, "seed")));
    Search search = {.experiment = experiment,
                     .settings = &settings,
                     .classifier = choice_of(text_argument(fcinfo, ARG_CLASSIFIER, "classifier"),
                                             CLASSIFIER_NAMES, "classifier"),
                     .max_loss =
                         DatumGetFloat8(required_argument(fcinfo, ARG_MAX_LOSS, "max_loss"))};
    int64 lead = duration_argument(fcinfo, ARG_LEAD, "lead_time", 0);
    Oid culprits = optional_relation(fcinfo, ARG_CULPRITS);
    Oid events = optional_relation(fcinfo, ARG_COMMON + COMMON_EVENTS);

    options_finish(options);
    if (!(search.max_loss >= 0 && search.max_loss <= 1))
        refuse_value(errmsg("max_loss must be between 0 and 1, not %g", search.max_loss));

    Snapshots *snapshots =
        snapshots_arguments(fcinfo, ARG_TELEMETRY, ARG_COMMON, &settings.snapshots);
    experiment_load(experiment, snapshots, lead);
    search.judged =
        (Period){split_argument(fcinfo, ARG_SPLIT, experiment_split(experiment, 0.5)),
                 split_argument(fcinfo, ARG_TEST_SPLIT, experiment_split(experiment, 0.75))};
    require_faults(experiment, (Period){DT_NOBEGIN, search.judged.since}, "train on");
    require_faults(experiment, search.judged, "choose a filter on");
    experiment_standardise(experiment, search.judged.since);
    search.sites = abnormal_sites(experiment, search.judged, culprits, events);
    search.raw_f_measure = measure_accuracy(experiment, search.classifier, NULL, NULL,
                                            search.judged.since, search.judged)
                               .f_measure;

    Filter *filter = search_filter(&search);
    Period periods[] = {search.judged, {search.judged.until, DT_NOEND}};
    for (size_t i = 0; i < lengthof(periods) && periods[i].since < snapshots->span.until; i++) {
        Verdict verdict = judge(&search, filter, periods[i],
                                abnormal_sites(experiment, periods[i], culprits, events));
        put_text(rows, i == 0 ? "choice" : "test");
        put_text(rows, FEATURE_METHOD_NAMES[filter->settings.features]);
        put_text(rows, INSTANCE_METHOD_NAMES[filter->settings.instances.method]);
        put_verdict(rows, &verdict);
        put_time(rows, periods[i].since);
        put_datum(rows, PointerGetDatum(filter_encode(filter)), false);
    }
    snapshots_close(snapshots);
    job_end(job);
    return (Datum)0;
}
