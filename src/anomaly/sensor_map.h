/* How a server's sensors hang together: their groups, levels, correlations and Bayesian network. */
#ifndef RASFP_ANOMALY_SENSOR_MAP_H
#define RASFP_ANOMALY_SENSOR_MAP_H

#include "anomaly/sample.h"
#include "learn/bayes.h"

#define LEVELS 4

/* The numbers of both are stored. k-means knows the first four groups. */
typedef enum SensorGroup {
    GROUP_FAN,
    GROUP_TEMPERATURE,
    GROUP_VOLTAGE,
    GROUP_POWER,
    GROUP_OTHER,
    GROUPS
} SensorGroup;

typedef enum GroupSource {
    GROUPED_BY_KMEANS,
    GROUPED_BY_NAME,
    GROUPED_BY_DECLARATION,
    GROUP_SOURCES
} GroupSource;

extern const char *const GROUP_NAMES[];
extern const char *const GROUP_SOURCE_NAMES[];

typedef struct MappedSensor {
    SensorGroup group;
    GroupSource grouped_by;
    double mean;
    double cuts[LEVELS - 1];
} MappedSensor;

typedef struct SensorMap {
    int width;
    MappedSensor *sensors;
    double peer_correlation;
    float *correlations; /* below the diagonal, row by row; 0 where there is none */
    BayesNet *network;   /* or NULL */
} SensorMap;

typedef struct MapSettings MapSettings;

MapSettings *map_settings(Options *options, uint64 seed);
SensorMap sensor_map_fit(Sample *sample, Names names, const MapSettings *settings);
void sensor_map_transfer(Codec *codec, SensorMap *map, int width);

/* Of two different sensors. */
double sensor_correlation(const SensorMap *map, int one, int other);
bool are_peers(const SensorMap *map, int one, int other);

/* From 0, or BAYES_MISSING. A reading on a cut has the lower level. */
void sensor_levels(const SensorMap *map, const double *readings, uint8 *levels);

#endif
