#include "postgres.h"

#include "utils/builtins.h"

#include "base/errors.h"
#include "base/json.h"
#include "base/memory.h"
#include "events/incidents.h"
#include "events/window_features.h"
#include "predict/settings.h"

#define MIN_SAMPLES 100
#define DEFAULT_SAMPLES 20000
#define MAX_SAMPLES 100000000
#define MAX_ALARM_BUDGET 1e6

const char *const METHOD_NAMES[] = {
    "recent_failure", "event_count", "period", "logistic", "mlp", "boosting",
    "blend",          "cnn",         "svm",    "auto",     NULL};
static const char *const THRESHOLD_NAMES[] = {"f1", "roc", "budget", NULL};

char *method_names(int methods)
{
    StringInfo names = makeStringInfo();

    for_each_method (method, methods)
        appendStringInfo(names, "%s%s", names->len > 0 ? ", " : "", METHOD_NAMES[method]);
    return names->data;
}

static bool uses(const Settings *settings, Method method)
{
    return settings->candidates & method_bit(method);
}

/* No options, unless one of these methods is a candidate. */
static Options *if_used(const Settings *settings, int methods, Options *options)
{
    return settings->candidates & methods ? options : options_none();
}

/* Keeps the list rising and free of repeats. */
static void insert_duration(int64 *list, int *count, int64 duration)
{
    int at = 0;

    while (at < *count && list[at] < duration)
        at++;
    if (at < *count && list[at] == duration)
        return;
    memmove(list + at + 1, list + at, (*count - at) * sizeof(int64));
    list[at] = duration;
    (*count)++;
}

static void read_durations(Options *options, const char *key, int max_items, int64 min, int64 *list,
                           int *count)
{
    Options **items;
    int given = option_list(options, key, max_items, &items);

    for (int i = 0; i < given; i++)
        insert_duration(list, count, option_duration(items[i], key, 0, min));
}

static void read_horizons(Settings *settings, int64 horizon, Options *options)
{
    insert_duration(settings->horizons, &settings->horizon_count, horizon);
    read_durations(options, "horizons", MAX_HORIZONS - 1, MIN_HORIZON, settings->horizons,
                   &settings->horizon_count);
    while (primary_horizon(settings) != horizon)
        settings->primary++;
    require_lead_within(settings->min_lead, settings->horizons[0]);
}

static void read_candidates(Settings *settings, Options *options)
{
    Options **items;
    int given = settings->method == METHOD_AUTO
                    ? option_list(options, "candidates", METHOD_AUTO, &items)
                    : -1;

    if (given < 0)
        settings->candidates = settings->method == METHOD_AUTO
                                   ? ALL_METHODS & ~method_bit(METHOD_SVM)
                                   : method_bit(settings->method);
    for (int i = 0; i < given; i++)
        settings->candidates |= method_bit(option_choice(items[i], "candidates", 0, METHOD_NAMES));
    if (settings->candidates == 0 || uses(settings, METHOD_AUTO))
        refuse_value(errmsg("option \"candidates\" must list methods other than auto"));
}

static void read_counts(Settings *settings, Options *options)
{
    static const double in_horizons[] = {1.0 / 12, 0.5, 3, 12, 84};
    int64 horizon = primary_horizon(settings);
    Options *by_span = if_used(settings, BASELINE_METHODS | SENSOR_METHODS, options);

    settings->clock = option_duration(if_used(settings, ~method_bit(METHOD_PERIOD), options),
                                      "clock", 0, MIN_STEP);
    settings->pace =
        option_duration(by_span, "pace", Min(horizon / 60, USECS_PER_MINUTE), MIN_STEP);
    read_durations(by_span, "spans", MAX_SPANS, MIN_STEP, settings->spans, &settings->span_count);
    if (settings->span_count == 0)
        for (size_t i = 0; i < lengthof(in_horizons); i++)
            insert_duration(settings->spans, &settings->span_count,
                            Min((int64)((double)horizon * in_horizons[i] + 0.5), MAX_DURATION));
    settings->isolated = option_bool(options, "isolated", false);
    settings->kinds =
        option_int(if_used(settings, ~BASELINE_METHODS, options), "kinds", 40, 0, MAX_KINDS);
    settings->periods = option_int(if_used(settings, method_bit(METHOD_PERIOD), options), "periods",
                                   5, 1, MAX_SPANS);
}

static void read_windows(Settings *settings, Options *options)
{
    WindowRule *rule = &settings->training_windows;

    *rule = (WindowRule){WINDOW_OVERLAPPING, 60, USECS_PER_SEC};
    settings->scoring_windows = WINDOW_DISJOINT;
    if (!uses(settings, METHOD_CNN))
        return;
    rule->n_event = option_int(options, "n_event", rule->n_event, 1, MAX_WINDOW_WIDTH);
    rule->t_max = option_duration(options, "t_max", rule->t_max, 0);
    rule->kind = option_choice(options, "training_windows", rule->kind, WINDOW_NAMES);
    settings->scoring_windows =
        option_choice(options, "scoring_windows", settings->scoring_windows, WINDOW_NAMES);
}

static void read_threshold(Settings *settings, Options *options)
{
    double budget = option_real(options, "false_alarms_per_day", -1, 0, MAX_ALARM_BUDGET);

    settings->threshold_rule = option_choice(
        options, "threshold", budget >= 0 ? THRESHOLD_BUDGET : THRESHOLD_F1, THRESHOLD_NAMES);
    settings->false_alarms_per_day = Max(budget, 0);
    if ((budget >= 0) != (settings->threshold_rule == THRESHOLD_BUDGET))
        refuse_value(errmsg("option \"false_alarms_per_day\" and the threshold \"budget\" go "
                            "together"));
}

/* Samples may take a third of the memory budget: a float and a bin for each input. */
static int default_samples(const Settings *settings)
{
    double inputs = (settings->kinds + 8.0) * (settings->span_count + 4);
    int affordable = (int)Min(memory_limit_kb * 1024.0 / 3 / (5 * inputs), DEFAULT_SAMPLES);

    if (affordable < DEFAULT_SAMPLES && (settings->candidates & ~BASELINE_METHODS))
        ereport(NOTICE,
                errmsg("max_samples is %d by default here, to keep within rasfp.memory_limit",
                       Max(affordable, MIN_SAMPLES)),
                errhidecontext(true));
    return Max(affordable, MIN_SAMPLES);
}

/* A learner's own options apply only when it is the method, since their names overlap. */
static void read_learners(Settings *settings, Options *options)
{
    Method method = settings->method;
    bool is_logistic = method == METHOD_LOGISTIC || method == METHOD_PERIOD;

    settings->max_samples = option_int(if_used(settings, ~BASELINE_METHODS, options), "max_samples",
                                       default_samples(settings), MIN_SAMPLES, MAX_SAMPLES);
    settings->networks[NETWORK_LOGISTIC] =
        network_settings(NETWORK_LOGISTIC, is_logistic ? options : NULL, settings->seed);
    settings->networks[NETWORK_MLP] =
        network_settings(NETWORK_MLP, method == METHOD_MLP ? options : NULL, settings->seed);
    settings->networks[NETWORK_CNN] =
        network_settings(NETWORK_CNN, method == METHOD_CNN ? options : NULL, settings->seed);
    settings->boosting = boosting_settings(method == METHOD_BOOSTING ? options : NULL);
    settings->svm = svm_settings(method == METHOD_SVM ? options : NULL, settings->seed);
}

/* Readings are taken as they come, so that none waits for the end of a bucket. */
static void read_telemetry(Settings *settings, Options *options)
{
    if (settings->telemetry.name[0] == '\0')
        return;
    settings->snapshots = reading_settings(options);
    settings->sensors_alone = option_bool(options, "telemetry_alone", false);
    if (settings->sensors_alone)
        settings->candidates &= SENSOR_METHODS;
    if (!(settings->candidates & SENSOR_METHODS))
        refuse_value(errmsg("none of the methods asked for can use telemetry"),
                     errhint("Use auto, logistic, mlp, boosting, blend or svm."));
}

void settings_complete(Settings *settings, int64 horizon, Options *options)
{
    read_horizons(settings, horizon, options);
    read_candidates(settings, options);
    read_telemetry(settings, options);
    read_counts(settings, options);
    read_windows(settings, options);
    read_threshold(settings, options);
    read_learners(settings, options);
    options_finish(options);
}

static void transfer_durations(Codec *codec, int64 *list, int *count, int max_items, int64 min)
{
    codec_int(codec, count, 1, max_items);
    for (int i = 0; i < *count; i++)
        codec_int64(codec, &list[i], i > 0 ? list[i - 1] + 1 : min, MAX_DURATION);
}

static void transfer_relation(Codec *codec, RelationName *relation)
{
    codec_text(codec, &relation->schema);
    codec_text(codec, &relation->name);
    codec_require(codec, Max(strlen(relation->schema), strlen(relation->name)) < NAMEDATALEN,
                  "a name is too long");
}

void settings_transfer(Codec *codec, Settings *settings)
{
    codec_enum(codec, &settings->method, METHOD_AUTO + 1);
    codec_int(codec, &settings->candidates, 1, ALL_METHODS);
    codec_int64(codec, &settings->seed, PG_INT64_MIN, PG_INT64_MAX);
    codec_enum(codec, &settings->per, LEVEL_COUNT);
    codec_int64(codec, &settings->gap, 1, MAX_DURATION);
    transfer_durations(codec, settings->horizons, &settings->horizon_count, MAX_HORIZONS,
                       MIN_HORIZON);
    codec_int(codec, &settings->primary, 0, settings->horizon_count - 1);
    codec_int64(codec, &settings->min_lead, 0, settings->horizons[0] - 1);
    codec_text(codec, &settings->failure_kind);
    transfer_relation(codec, &settings->failures);
    transfer_relation(codec, &settings->maintenance);

    codec_int64(codec, &settings->clock, 0, MAX_DURATION);
    codec_int64(codec, &settings->pace, MIN_STEP, MAX_DURATION);
    transfer_durations(codec, settings->spans, &settings->span_count, MAX_SPANS, MIN_STEP);
    codec_int(codec, &settings->kinds, 0, MAX_KINDS);
    codec_int(codec, &settings->periods, 1, MAX_SPANS);
    codec_enum(codec, &settings->training_windows.kind, WINDOW_KINDS);
    codec_int(codec, &settings->training_windows.n_event, 1, MAX_WINDOW_WIDTH);
    codec_int64(codec, &settings->training_windows.t_max, 0, MAX_DURATION);
    codec_enum(codec, &settings->scoring_windows, WINDOW_KINDS);

    codec_enum(codec, &settings->threshold_rule, THRESHOLD_RULES);
    codec_double(codec, &settings->false_alarms_per_day, 0, MAX_ALARM_BUDGET);
    codec_int(codec, &settings->max_samples, MIN_SAMPLES, MAX_SAMPLES);
    for (size_t i = 0; i < lengthof(settings->networks); i++)
        network_settings_transfer(codec, &settings->networks[i]);
    boosting_settings_transfer(codec, &settings->boosting);
    svm_settings_transfer(codec, &settings->svm);
    transfer_relation(codec, &settings->telemetry);
    if (settings->telemetry.name[0] != '\0') {
        snapshot_settings_transfer(codec, &settings->snapshots);
        codec_bool(codec, &settings->sensors_alone);
        codec_require(codec, settings->snapshots.sensors.count > 0, "it has no sensors");
    }
    if (codec->version >= 2)
        codec_bool(codec, &settings->isolated);
}

static void describe_durations(StringInfo json, const char *key, const int64 *list, int count)
{
    json_open(json, key, '[');
    for (int i = 0; i < count; i++)
        json_put_duration(json, NULL, list[i]);
    json_close(json, ']');
}

static void describe_relation(StringInfo json, const char *key, RelationName relation)
{
    if (relation.name[0] != '\0')
        json_put_text(json, key, quote_qualified_identifier(relation.schema, relation.name));
}

void settings_describe(StringInfo json, const Settings *settings)
{
    json_put_duration(json, "horizon", primary_horizon(settings));
    describe_durations(json, "horizons", settings->horizons, settings->horizon_count);
    json_put_duration(json, "min_lead", settings->min_lead);
    json_put_duration(json, "gap", settings->gap);
    json_put_text(json, "per", LEVEL_NAMES[settings->per]);
    if (settings->isolated)
        json_put_bool(json, "isolated", true);
    json_put_int(json, "seed", settings->seed);
    if (settings->failure_kind[0] != '\0')
        json_put_text(json, "failure_kind", settings->failure_kind);
    describe_relation(json, "failures", settings->failures);
    describe_relation(json, "maintenance", settings->maintenance);
    describe_relation(json, "telemetry", settings->telemetry);
    if (settings->telemetry.name[0] != '\0') {
        names_describe(json, "sensors", settings->snapshots.sensors);
        json_put_bool(json, "telemetry_alone", settings->sensors_alone);
    }

    json_put_duration(json, "pace", settings->pace);
    describe_durations(json, "spans", settings->spans, settings->span_count);
    json_put_int(json, "kinds", settings->kinds);
    json_put_int(json, "max_samples", settings->max_samples);
    json_put_text(json, "threshold", THRESHOLD_NAMES[settings->threshold_rule]);
    if (settings->threshold_rule == THRESHOLD_BUDGET)
        json_put_real(json, "false_alarms_per_day", settings->false_alarms_per_day);
    if (settings->method == METHOD_BOOSTING)
        boosting_settings_describe(json, &settings->boosting);
    else if (settings->method != METHOD_AUTO && (method_bit(settings->method) & NETWORK_METHODS))
        network_settings_describe(json, &settings->networks[family_of(settings->method)]);
    if (uses(settings, METHOD_PERIOD))
        json_put_int(json, "periods", settings->periods);
    if (uses(settings, METHOD_CNN)) {
        json_put_int(json, "n_event", settings->training_windows.n_event);
        json_put_duration(json, "t_max", settings->training_windows.t_max);
        json_put_text(json, "training_windows", WINDOW_NAMES[settings->training_windows.kind]);
        json_put_text(json, "scoring_windows", WINDOW_NAMES[settings->scoring_windows]);
    }
}
