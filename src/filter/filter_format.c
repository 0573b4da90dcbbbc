/* A filter's settings and its stored form (docs/formats/filter.md). */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "base/json.h"
#include "base/memory.h"
#include "filter/filter.h"

#define FILTER_VERSION 1
#define MAX_MEMORY 100000
#define MAX_HEARTBEAT 100000000
#define MAX_THRESHOLD 10000

static const char *const COMPONENT_RULE_NAMES[] = {"auto", "relation", "sensor",
                                                   "name", "none",     NULL};

SelectorSettings selector_settings(InstanceMethod method, double ratio, uint64 seed,
                                   Options *options)
{
    bool is_joint = method == INSTANCES_JOINT, by_score = is_joint || method == INSTANCES_STATISTIC;
    SelectorSettings s = {.method = method,
                          .ratio = method == INSTANCES_NONE ? 1 : ratio,
                          .buffer = 60,
                          .memory = is_joint ? 168 : 1,
                          .context = is_joint ? 45 : 0,
                          .leaf_size = 30,
                          .low_rate = ratio / 3,
                          .high_rate = 1,
                          .seed = seed};

    if (options != NULL && (by_score || method == INSTANCES_KD_TREE)) {
        s.buffer = option_int(options, "buffer", s.buffer, 2, MAX_BUFFER);
        s.memory = option_int(options, "memory", s.memory, 1, MAX_MEMORY);
        s.threshold = option_real(options, "threshold", 0, 0, MAX_THRESHOLD);
    }
    s.heartbeat = is_joint ? 4 * s.buffer : by_score ? s.buffer : 0;
    if (options != NULL && by_score) {
        s.context = option_int(options, "context", s.context, 0, MAX_CONTEXT);
        s.heartbeat = option_int(options, "heartbeat", s.heartbeat, 0, MAX_HEARTBEAT);
    }
    if (options != NULL && method == INSTANCES_STATISTIC) {
        s.compared = option_int(options, "compared", 0, 1, MAX_SENSORS);
        s.deviating =
            option_int(options, "deviating", 0, 1, s.compared > 0 ? s.compared : MAX_SENSORS);
    }
    if (options != NULL && method == INSTANCES_KD_TREE) {
        s.leaf_size = option_int(options, "leaf_size", s.leaf_size, 1, MAX_BUFFER);
        s.low_rate = option_real(options, "low_rate", s.low_rate, 0, 1);
        s.high_rate = option_real(options, "high_rate", s.high_rate, s.low_rate, 1);
    }
    return s;
}

FilterSettings filter_settings(Options *options)
{
    FilterSettings settings = {.snapshots = snapshot_settings(options),
                               .features = FEATURES_NONE,
                               .feature_ratio = 1,
                               .instances = selector_settings(INSTANCES_NONE, 1, 0, NULL)};

    settings.bins = option_int(options, "bins", DEFAULT_BINS, 2, MAX_BINS);
    settings.components =
        option_choice(options, "components", COMPONENTS_AUTO, COMPONENT_RULE_NAMES);
    return settings;
}

static void selector_settings_transfer(Codec *codec, SelectorSettings *settings)
{
    codec_enum(codec, &settings->method, INSTANCE_METHODS);
    codec_double(codec, &settings->ratio, MIN_RATIO, 1);
    codec_int(codec, &settings->buffer, 2, MAX_BUFFER);
    codec_int(codec, &settings->memory, 1, MAX_MEMORY);
    codec_int(codec, &settings->context, 0, MAX_CONTEXT);
    codec_int(codec, &settings->heartbeat, 0, MAX_HEARTBEAT);
    codec_double(codec, &settings->threshold, 0, MAX_THRESHOLD);
    codec_int(codec, &settings->compared, 0, MAX_SENSORS);
    codec_int(codec, &settings->deviating, 0, MAX_SENSORS);
    codec_int(codec, &settings->leaf_size, 1, MAX_BUFFER);
    codec_double(codec, &settings->low_rate, 0, 1);
    codec_double(codec, &settings->high_rate, 0, 1);
    codec_hash(codec, &settings->seed);
}

static bool is_ranked(const FilterSettings *settings)
{
    return settings->features == FEATURES_INFO_GAIN || settings->features == FEATURES_PEARSON;
}

static void sensors_transfer(Codec *codec, Filter *filter)
{
    int width = filter->settings.snapshots.sensors.count;

    filter->selected = codec_array(codec, filter->selected, width, sizeof(bool));
    for (int i = 0; i < width; i++)
        codec_bool(codec, &filter->selected[i]);
    if (is_ranked(&filter->settings)) {
        filter->scores = codec_array(codec, filter->scores, width, sizeof(double));
        for (int i = 0; i < width; i++)
            codec_double(codec, &filter->scores[i], 0, 2);
    }
    if (codec->reading)
        filter_list_kept(filter);
    codec_require(codec, filter->kept.count > 0, "it keeps no sensor");
}

static void places_transfer(Codec *codec, Filter *filter)
{
    int count = filter->places->count;

    codec_int(codec, &count, 0, PG_INT32_MAX);
    filter->selectors = codec_array(codec, filter->selectors, count, sizeof(Selector *));
    for (int i = 0; i < count; i++) {
        const char *place = codec->reading ? NULL : filter->places->words[i].data;

        CHECK_FOR_INTERRUPTS();
        codec_text(codec, &place);
        if (codec->reading) {
            codec_require(codec, dictionary_add(filter->places, span_of(place)) == i,
                          "a place is repeated");
            filter->selectors[i] =
                selector_create(&filter->settings.instances, filter->kept.count, place);
        }
        selector_transfer(codec, filter->selectors[i]);
    }
}

static void filter_transfer(Codec *codec, void *value)
{
    Filter *filter = value;
    FilterSettings *settings = &filter->settings;

    snapshot_settings_transfer(codec, &settings->snapshots);
    codec_enum(codec, &settings->features, FEATURE_METHODS);
    codec_double(codec, &settings->feature_ratio, MIN_RATIO, 1);
    codec_int(codec, &settings->bins, 2, MAX_BINS);
    codec_enum(codec, &settings->components, COMPONENT_RULES);
    selector_settings_transfer(codec, &settings->instances);
    codec_int64(codec, &filter->fitted.since, MIN_TIMESTAMP, END_TIMESTAMP);
    codec_int64(codec, &filter->fitted.until, filter->fitted.since, END_TIMESTAMP);
    sensors_transfer(codec, filter);
    if (codec->reading)
        filter->places = dictionary_create("places");
    places_transfer(codec, filter);
}

bytea *filter_encode(Filter *filter)
{
    return codec_encode(STORED_FILTER, FILTER_VERSION, filter_transfer, filter);
}

Filter *filter_decode(const bytea *value)
{
    return codec_decode(value, STORED_FILTER, FILTER_VERSION, filter_transfer, sizeof(Filter));
}

static void selector_settings_describe(StringInfo json, const SelectorSettings *settings)
{
    json_put_text(json, "instances", INSTANCE_METHOD_NAMES[settings->method]);
    json_put_real(json, "instance_ratio", settings->ratio);
    if (settings->method == INSTANCES_RANDOM || settings->method == INSTANCES_NONE)
        return;
    json_put_int(json, "buffer", settings->buffer);
    json_put_int(json, "memory", settings->memory);
    json_put_real(json, "threshold", settings->threshold > 0 ? settings->threshold : NAN);
    if (settings->method == INSTANCES_KD_TREE) {
        json_put_int(json, "leaf_size", settings->leaf_size);
        json_put_real(json, "low_rate", settings->low_rate);
        json_put_real(json, "high_rate", settings->high_rate);
    } else {
        json_put_int(json, "context", settings->context);
        json_put_int(json, "heartbeat", settings->heartbeat);
    }
    if (settings->compared > 0)
        json_put_int(json, "compared", settings->compared);
    if (settings->deviating > 0)
        json_put_int(json, "deviating", settings->deviating);
}

void filter_describe(StringInfo json, const Filter *filter)
{
    const FilterSettings *settings = &filter->settings;

    json_put_text(json, "method",
                  psprintf("%s + %s", FEATURE_METHOD_NAMES[settings->features],
                           INSTANCE_METHOD_NAMES[settings->instances.method]));
    json_put_time(json, "since", filter->fitted.since);
    json_put_time(json, "until", filter->fitted.until);
    json_put_int(json, "sensors", filter->sensors->count);
    json_put_int(json, "kept_sensors", filter->kept.count);
    json_put_int(json, "places", filter->places->count);
    json_open(json, "settings", '{');
    snapshot_settings_describe(json, &settings->snapshots);
    json_put_text(json, "features", FEATURE_METHOD_NAMES[settings->features]);
    json_put_real(json, "feature_ratio", settings->feature_ratio);
    json_put_int(json, "bins", settings->bins);
    json_put_text(json, "components", COMPONENT_RULE_NAMES[settings->components]);
    selector_settings_describe(json, &settings->instances);
    json_put_int(json, "seed", (int64)settings->instances.seed);
    json_close(json, '}');
}
