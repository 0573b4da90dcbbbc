#include "postgres.h"

#include <ctype.h>
#include <float.h>
#include <math.h>

#include "anomaly/correlation.h"
#include "anomaly/sensor_map.h"
#include "base/errors.h"
#include "base/job.h"
#include "base/memory.h"
#include "learn/kmeans.h"

#define WHAT "the map of sensors"
#define CENTROIDS GROUP_OTHER
#define NETWORK_SENSORS 500 /* past this, a network is learned only on request */
#define NETWORK_ROWS 10000
#define NETWORK_RESTARTS 20

const char *const GROUP_NAMES[] = {"fan", "temperature", "voltage", "power", "other", NULL};
const char *const GROUP_SOURCE_NAMES[] = {"k-means", "name", "declaration"};

/* The first that starts or ends a word of the name decides: fan_power is a power. */
static const struct {
    SensorGroup group;
    const char *words[12];
} CLUES[] = {
    {GROUP_TEMPERATURE, {"temp", "therm", "celsius"}},
    {GROUP_POWER, {"power", "pwr", "watt"}},
    {GROUP_VOLTAGE, {"volt"}},
    {GROUP_FAN, {"fan", "rpm"}},
    {GROUP_OTHER, {"curr", "usage", "util", "load", "freq", "clock", "bytes", "count", "humid"}},
    {GROUP_TEMPERATURE, {"ambient", "inlet", "outlet", "exhaust"}},
};

typedef struct Declarations {
    int count;
    const char **sensors;
    Options **items;
} Declarations;

struct MapSettings {
    double centroids[CENTROIDS];
    bool group_by_name;
    Declarations groups, cuts;
    double peer_correlation;
    bool allows_network, wants_network;
    BayesSettings network;
};

static void read_numbers(Options *options, const char *key, double *numbers, int count)
{
    Options **items;
    int found = option_list(options, key, count, &items);

    if (found >= 0 && found != count)
        refuse_value(errmsg("option \"%s\" needs %d numbers, not %d", key, count, found));
    for (int i = 0; i < found; i++)
        numbers[i] = option_real(items[i], key, 0, -MAX_READING, MAX_READING);
}

MapSettings *map_settings(Options *options, uint64 seed)
{
    MapSettings *s = palloc(sizeof(MapSettings));

    *s = (MapSettings){.centroids = {6400, 45, 7, 350}};
    read_numbers(options, "centroids", s->centroids, CENTROIDS);
    s->group_by_name = option_bool(options, "group_by_name", true);
    s->groups.count = option_map(options, "groups", &s->groups.sensors, &s->groups.items);
    s->cuts.count = option_map(options, "cuts", &s->cuts.sensors, &s->cuts.items);
    s->peer_correlation = option_real(options, "peer_correlation", 0.5, 0, 1);
    s->allows_network = option_bool(options, "network", true);
    s->wants_network = option_bool(options, "network", false);
    if (s->allows_network) {
        s->network = bayes_settings(options, seed);
        s->network.restarts = option_int(options, "restarts", NETWORK_RESTARTS, 0, PG_INT32_MAX);
    }
    return s;
}

static bool is_word_break(const char *name, const char *at)
{
    return at == name || !isalpha((uint8)at[-1]) || !isalpha((uint8)at[0]) ||
           (islower((uint8)at[-1]) && isupper((uint8)at[0]));
}

static void group_by_name(MappedSensor *sensor, const char *name)
{
    for (int i = 0; i < (int)lengthof(CLUES); i++)
        for (const char *const *word = CLUES[i].words; *word != NULL; word++)
            for (const char *at = name; *at != '\0'; at++)
                if (pg_strncasecmp(at, *word, strlen(*word)) == 0 &&
                    (is_word_break(name, at) || is_word_break(name, at + strlen(*word)))) {
                    sensor->group = CLUES[i].group;
                    sensor->grouped_by = GROUPED_BY_NAME;
                    return;
                }
}

static void find_groups(SensorMap *map, Names names, const MapSettings *settings)
{
    double *means = budget_array(double, map->width, WHAT), centroids[CENTROIDS];
    int *clusters = budget_array(int, map->width, WHAT);

    for (int i = 0; i < map->width; i++)
        means[i] = map->sensors[i].mean;
    memcpy(centroids, settings->centroids, sizeof(centroids));
    kmeans(means, map->width, centroids, CENTROIDS, clusters);
    for (int i = 0; i < map->width; i++) {
        map->sensors[i].group = clusters[i];
        if (settings->group_by_name)
            group_by_name(&map->sensors[i], names.items[i]);
    }
}

static MappedSensor *declared(SensorMap *map, const Dictionary *names, const char *name,
                              const char *key)
{
    int sensor = dictionary_find(names, span_of(name));

    if (sensor < 0)
        refuse(ERRCODE_UNDEFINED_COLUMN,
               errmsg("option \"%s\" names \"%s\", which is no sensor here", key, name));
    return &map->sensors[sensor];
}

static void apply_declarations(SensorMap *map, Names names, const MapSettings *settings)
{
    Dictionary *known = dictionary_of(names, "sensors");

    for (int i = 0; i < settings->groups.count; i++) {
        MappedSensor *sensor = declared(map, known, settings->groups.sensors[i], "groups");

        sensor->group = option_choice(settings->groups.items[i], "groups", 0, GROUP_NAMES);
        sensor->grouped_by = GROUPED_BY_DECLARATION;
    }
    for (int i = 0; i < settings->cuts.count; i++) {
        double *cuts = declared(map, known, settings->cuts.sensors[i], "cuts")->cuts;

        read_numbers(settings->cuts.items[i], "cuts", cuts, LEVELS - 1);
        if (cuts[0] > cuts[1] || cuts[1] > cuts[2])
            refuse_value(errmsg("the cuts of \"%s\" must ascend", settings->cuts.sensors[i]));
    }
}

static void summarise(MappedSensor *sensor, Sample *sample, int position)
{
    for (int cut = 0; cut < LEVELS - 1; cut++) {
        int count = sample_readings(sample, position, 0, sample->count);

        for (int i = 0; cut == 0 && i < count; i++)
            sensor->mean += (sample->column[i] - sensor->mean) / (i + 1);
        sensor->cuts[cut] = count > 0 ? sample_quantile(sample, count, (cut + 1.0) / LEVELS) : 0;
    }
}

static int64 pair_count(int sensors)
{
    return (int64)sensors * (sensors - 1) / 2;
}

static void correlate(SensorMap *map, const Sample *sample)
{
    float *pair = map->correlations = budget_array(float, pair_count(map->width), WHAT);
    MemoryContext scratch = scratch_context(), caller = MemoryContextSwitchTo(scratch);
    PairSums *sums = pair_sums_create(map->width);

    for (Size row = 0; row < (Size)sample->count; row++)
        if (!sample->is_faulty[row])
            pair_sums_add(sums, sample->readings + row * map->width);

    const double *matrix = pair_sums_correlations(sums);
    for (Size i = 0; i < (Size)map->width; i++)
        for (Size j = 0; j < i; j++)
            *pair++ = isnan(matrix[i * map->width + j]) ? 0 : (float)matrix[i * map->width + j];
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
}

static void learn_network(SensorMap *map, const Sample *sample, const BayesSettings *settings)
{
    Size width = map->width;
    int most = Min(sample->count, NETWORK_ROWS), count = 0;
    uint8 *rows = budget_array(uint8, most * width, WHAT);
    int *levels = budget_array(int, width, WHAT);

    if (width > BAYES_MAX_NODES)
        refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
               errmsg("a network has at most %d sensors, not %zu", BAYES_MAX_NODES, width));
    for (Size i = 0; i < width; i++)
        levels[i] = LEVELS;
    for (Size i = 0; i < (Size)most; i++) {
        Size row = i * sample->count / most;
        if (!sample->is_faulty[row] || i == 0)
            sensor_levels(map, sample->readings + row * width, rows + count++ * width);
    }
    map->network = bayes_learn(rows, count, levels, map->width, settings);
}

SensorMap sensor_map_fit(Sample *sample, Names names, const MapSettings *settings)
{
    SensorMap map = {.width = names.count,
                     .sensors = budget_array(MappedSensor, names.count, WHAT),
                     .peer_correlation = settings->peer_correlation};

    for (int i = 0; i < map.width; i++)
        summarise(&map.sensors[i], sample, i);
    find_groups(&map, names, settings);
    apply_declarations(&map, names, settings);
    correlate(&map, sample);
    if (settings->wants_network || (settings->allows_network && map.width <= NETWORK_SENSORS))
        learn_network(&map, sample, &settings->network);
    return map;
}

void sensor_map_transfer(Codec *codec, SensorMap *map, int width)
{
    bool has_network = map->network != NULL;

    map->width = width;
    map->sensors = codec_array(codec, map->sensors, width, sizeof(MappedSensor));
    for (MappedSensor *sensor = map->sensors; sensor < map->sensors + width; sensor++) {
        codec_enum(codec, &sensor->group, GROUPS);
        codec_enum(codec, &sensor->grouped_by, GROUP_SOURCES);
        codec_double(codec, &sensor->mean, -DBL_MAX, DBL_MAX);
        for (int i = 0; i < LEVELS - 1; i++)
            codec_double(codec, &sensor->cuts[i], -MAX_READING, MAX_READING);
    }
    codec_double(codec, &map->peer_correlation, 0, 1);
    codec_floats(codec, &map->correlations, pair_count(width));
    codec_bool(codec, &has_network);
    if (!has_network)
        return;
    bayes_transfer(codec, &map->network);
    codec_require(codec, map->network->node_count == width, "its network has other sensors");
    for (int i = 0; i < width; i++)
        codec_require(codec, map->network->nodes[i].levels == LEVELS,
                      "its network has other levels");
}

double sensor_correlation(const SensorMap *map, int one, int other)
{
    return map->correlations[pair_count(Max(one, other)) + Min(one, other)];
}

bool are_peers(const SensorMap *map, int one, int other)
{
    return one != other && fabs(sensor_correlation(map, one, other)) > map->peer_correlation;
}

void sensor_levels(const SensorMap *map, const double *readings, uint8 *levels)
{
    for (int i = 0; i < map->width; i++) {
        levels[i] = isnan(readings[i]) ? BAYES_MISSING : 0;
        for (int cut = 0; cut < LEVELS - 1; cut++)
            levels[i] += readings[i] > map->sensors[i].cuts[cut];
    }
}
