#include "postgres.h"

#include "anomaly/detector.h"
#include "base/errors.h"
#include "base/json.h"

#define FORMAT_VERSION 2

/* Each is the range of an option. */
#define FALSE_ALARMS 1e-9, 0.1
#define NU MIN_NU, MAX_NU
#define GAMMA 0.01, 100
#define WINDOW 2, 1000
#define SIGMAS 0.1, 1000

const char *const DETECTOR_METHOD_NAMES[] = {"auto", "svm", "moving_average", NULL};

DetectorSettings detector_settings(DetectorMethod method, uint64 seed, Options *options)
{
    DetectorSettings s = {.method = method, .seed = seed, .snapshots = snapshot_settings(options)};

    if (s.snapshots.step == STEP_EXACT)
        refuse_value(errmsg("a detector needs a \"step\" above 0"));
    if (method == DETECTOR_AUTO)
        s.false_alarms = option_real(options, "false_alarms", 0.001, FALSE_ALARMS);
    if (method == DETECTOR_SVM) {
        s.nu = option_real(options, "nu", 0.002, NU);
        s.gamma = option_real(options, "gamma", 1, GAMMA);
    }
    if (method == DETECTOR_MOVING_AVERAGE) {
        s.window = option_int(options, "average_over", 60, WINDOW);
        s.sigmas = option_real(options, "sigmas", 4, SIGMAS);
    }
    return s;
}

static void detector_transfer(Codec *codec, void *value)
{
    Detector *detector = value;
    DetectorSettings *s = &detector->settings;

    codec_enum(codec, &s->method, DETECTOR_METHODS);
    snapshot_settings_transfer(codec, &s->snapshots);

    int width = detector->width = s->snapshots.sensors.count;
    codec_require(codec, s->snapshots.step > 0, "it has no step");
    codec_require(codec, width >= 1 && width <= MAX_DETECTOR_SENSORS,
                  "its number of sensors is out of range");
    codec_hash(codec, &s->seed);
    codec_int64(codec, &detector->trained.since, MIN_TIMESTAMP, END_TIMESTAMP);
    codec_int64(codec, &detector->trained.until, MIN_TIMESTAMP, END_TIMESTAMP);
    codec_int64(codec, &detector->snapshots, 0, PG_INT64_MAX);
    codec_double(codec, &detector->faulty_share, 0, 1);
    norms_transfer(codec, &detector->norms, width);
    sensor_map_transfer(codec, &detector->map, width);

    if (s->method == DETECTOR_AUTO) {
        codec_double(codec, &s->false_alarms, FALSE_ALARMS);
        auto_model_transfer(codec, &detector->model, detector->norms.places->count, width);
    } else if (s->method == DETECTOR_SVM) {
        codec_double(codec, &s->nu, NU);
        codec_double(codec, &s->gamma, GAMMA);
        detector->accepted = codec_array(codec, detector->accepted, width, sizeof(OneClass));
        for (int i = 0; i < width; i++)
            one_class_transfer(codec, &detector->accepted[i]);
    } else {
        codec_int(codec, &s->window, WINDOW);
        codec_double(codec, &s->sigmas, SIGMAS);
    }
}

bytea *detector_encode(Detector *detector)
{
    return codec_encode(STORED_DETECTOR, FORMAT_VERSION, detector_transfer, detector);
}

Detector *detector_decode(const bytea *value)
{
    return codec_decode(value, STORED_DETECTOR, FORMAT_VERSION, detector_transfer,
                        sizeof(Detector));
}

void detector_describe(StringInfo json, const Detector *detector)
{
    const DetectorSettings *s = &detector->settings;

    json_put_text(json, "method", DETECTOR_METHOD_NAMES[s->method]);
    json_put_time(json, "since", detector->trained.since);
    json_put_time(json, "until", detector->trained.until);
    json_put_int(json, "snapshots", detector->snapshots);
    json_put_int(json, "places", detector->norms.places->count);
    json_put_int(json, "sensors", detector->width);
    json_put_real(json, "set_aside", detector->faulty_share);
    json_open(json, "settings", '{');
    snapshot_settings_describe(json, &s->snapshots);
    json_put_int(json, "seed", (int64)s->seed);
    if (s->method == DETECTOR_AUTO)
        json_put_real(json, "false_alarms", s->false_alarms);
    else if (s->method == DETECTOR_SVM) {
        json_put_real(json, "nu", s->nu);
        json_put_real(json, "gamma", s->gamma);
    } else {
        json_put_int(json, "average_over", s->window);
        json_put_real(json, "sigmas", s->sigmas);
    }
    json_put_real(json, "peer_correlation", detector->map.peer_correlation);
    json_put_bool(json, "network", detector->map.network != NULL);
    if (detector->map.network != NULL)
        bayes_settings_describe(json, &detector->map.network->settings);
    json_close(json, '}');
}
