/* An anomaly detector: its settings, its training and its stored form (docs/formats/detector.md).
 */
#ifndef RASFP_ANOMALY_DETECTOR_H
#define RASFP_ANOMALY_DETECTOR_H

#include "anomaly/evidence.h"
#include "anomaly/sensor_map.h"
#include "learn/one_class.h"

#define MAX_DETECTOR_SENSORS MAX_CORRELATED

/* These numbers are stored. */
typedef enum DetectorMethod {
    DETECTOR_AUTO,
    DETECTOR_SVM,
    DETECTOR_MOVING_AVERAGE,
    DETECTOR_METHODS
} DetectorMethod;

extern const char *const DETECTOR_METHOD_NAMES[];

typedef struct DetectorSettings {
    DetectorMethod method;
    SnapshotSettings snapshots;
    uint64 seed;

    double false_alarms; /* auto */
    double nu, gamma;    /* svm */
    int window;          /* moving_average */
    double sigmas;
} DetectorSettings;

typedef struct Detector {
    DetectorSettings settings;
    Period trained;
    int64 snapshots;
    double faulty_share; /* of those, set aside as faults */

    int width;
    Norms norms;
    SensorMap map;
    AutoModel model;    /* auto */
    OneClass *accepted; /* svm, by sensor */
} Detector;

DetectorSettings detector_settings(DetectorMethod method, uint64 seed, Options *options);

/* The snapshots were opened with the settings' own. */
Detector *detector_fit(Snapshots *snapshots, const DetectorSettings *settings,
                       const MapSettings *map_settings);

static inline const char *sensor_name(const Detector *detector, int sensor)
{
    return detector->settings.snapshots.sensors.items[sensor];
}

/* How far back a snapshot looks: for a held reading, and for a counter's previous one. */
static inline int64 snapshot_reach(const SnapshotSettings *settings)
{
    return settings->hold + 2 * settings->step;
}

bytea *detector_encode(Detector *detector);
Detector *detector_decode(const bytea *value);
void detector_describe(StringInfo json, const Detector *detector);

#endif
