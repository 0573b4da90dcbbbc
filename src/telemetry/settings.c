#include "postgres.h"

#include <float.h>

#include "base/json.h"
#include "telemetry/snapshots.h"

#define MAX_SENTINELS 32

/* What collectors write for "no reading", and the ends of the integer types that hold readings. */
static double usual_sentinels[] = {-9999,       -32768,       65535,  -2147483648.0,
                                   2147483647., 4294967295.0, 0x1p63, 0x1p64};

static Names names_option(Options *options, const char *key)
{
    Options **items;
    int count = option_list(options, key, MAX_SENSORS, &items);
    Names names = {Max(count, 0), palloc(Max(count, 0) * sizeof(char *))};

    for (int i = 0; i < count; i++)
        names.items[i] = option_text(items[i], key, NULL);
    return names;
}

SnapshotSettings reading_settings(Options *options)
{
    SnapshotSettings settings = {.step = STEP_EXACT,
                                 .sentinel_count = lengthof(usual_sentinels),
                                 .sentinels = usual_sentinels,
                                 .find_counters = true};
    if (options == NULL)
        return settings;

    settings.sensors = names_option(options, "sensors");
    settings.counters = names_option(options, "counters");
    settings.is_unchecked = true;
    settings.find_counters = option_bool(options, "find_counters", true);

    Options **items;
    int count = option_list(options, "sentinels", MAX_SENTINELS, &items);
    if (count >= 0) {
        settings.sentinel_count = count;
        settings.sentinels = palloc(count * sizeof(double));
        for (int i = 0; i < count; i++)
            settings.sentinels[i] = option_real(items[i], "sentinels", 0, -DBL_MAX, DBL_MAX);
    }
    return settings;
}

SnapshotSettings snapshot_settings(Options *options)
{
    static const char *const scopes[] = {"location", "node", "machine", NULL};
    SnapshotSettings settings = reading_settings(options);

    settings.step = STEP_INFERRED;
    if (options == NULL)
        return settings;
    settings.step = option_duration(options, "step", STEP_INFERRED, 0);
    settings.hold = option_duration(options, "hold", 0, 0);
    settings.whole_machine = option_choice(options, "per", 0, scopes) == 2;
    settings.complete_only = option_bool(options, "complete_only", false);
    return settings;
}

static void names_transfer(Codec *codec, Names *names)
{
    codec_int(codec, &names->count, 0, MAX_SENSORS);
    names->items = codec_array(codec, names->items, names->count, sizeof(char *));
    for (int i = 0; i < names->count; i++)
        codec_text(codec, &names->items[i]);
}

void snapshot_settings_transfer(Codec *codec, SnapshotSettings *settings)
{
    codec_int64(codec, &settings->step, 0, MAX_DURATION);
    codec_bool(codec, &settings->centred);
    codec_int64(codec, &settings->hold, 0, MAX_DURATION);
    codec_bool(codec, &settings->whole_machine);
    codec_bool(codec, &settings->complete_only);
    codec_int(codec, &settings->sentinel_count, 0, MAX_SENTINELS);
    settings->sentinels =
        codec_array(codec, settings->sentinels, settings->sentinel_count, sizeof(double));
    for (int i = 0; i < settings->sentinel_count; i++)
        codec_double(codec, &settings->sentinels[i], -DBL_MAX, DBL_MAX);
    settings->find_counters = settings->is_unchecked = false;
    names_transfer(codec, &settings->counters);
    names_transfer(codec, &settings->sensors);
}

void names_describe(StringInfo json, const char *key, Names names)
{
    json_open(json, key, '[');
    for (int i = 0; i < names.count; i++)
        json_put_text(json, NULL, names.items[i]);
    json_close(json, ']');
}

void snapshot_settings_describe(StringInfo json, const SnapshotSettings *settings)
{
    json_put_duration(json, "step", settings->step);
    json_put_bool(json, "centred", settings->centred);
    json_put_duration(json, "hold", settings->hold);
    json_put_text(json, "per", settings->whole_machine ? "machine" : "location");
    json_put_bool(json, "complete_only", settings->complete_only);
    names_describe(json, "counters", settings->counters);
    json_open(json, "sentinels", '[');
    for (int i = 0; i < settings->sentinel_count; i++)
        json_put_real(json, NULL, settings->sentinels[i]);
    json_close(json, ']');
}
