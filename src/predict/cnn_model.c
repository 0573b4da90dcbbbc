/* A trained CNN: its stored form (docs/formats/cnn.md), its description and its answers. */
#include "postgres.h"

#include "base/json.h"
#include "base/memory.h"
#include "predict/cnn.h"

#define FORMAT_VERSION 1

static void cnn_transfer(Codec *codec, void *value)
{
    Cnn *cnn = value;

    network_settings_transfer(codec, &cnn->settings.network);
    codec_int(codec, &cnn->settings.vocabulary, 0, MAX_VOCABULARY);
    window_encoding_transfer(codec, &cnn->encoding);
    codec_int64(codec, &cnn->first_window, MIN_TIMESTAMP, END_TIMESTAMP - 1);
    codec_int64(codec, &cnn->last_window, cnn->first_window, END_TIMESTAMP - 1);
    codec_int64(codec, &cnn->windows, 2, PG_INT64_MAX);
    codec_int64(codec, &cnn->positives, 1, cnn->windows - 1);
    codec_int64(codec, &cnn->sampled, 2, cnn->windows);
    codec_int64(codec, &cnn->held_out, 0, cnn->sampled);
    codec_int(codec, &cnn->horizons, 1, MAX_HORIZONS);
    for (int i = 0; i < cnn->horizons; i++)
        calibration_transfer(codec, &cnn->calibrations[i]);
    network_transfer(codec, &cnn->network, window_input_count(&cnn->encoding), cnn->encoding.width,
                     cnn->horizons + 1);
}

bytea *cnn_encode(Cnn *cnn)
{
    return codec_encode(STORED_CNN, FORMAT_VERSION, cnn_transfer, cnn);
}

Cnn *cnn_decode(const bytea *value)
{
    Cnn *cnn = codec_decode(value, STORED_CNN, FORMAT_VERSION, cnn_transfer, sizeof(Cnn));

    cnn->inputs = budget_array(float, window_input_count(&cnn->encoding), "a model");
    return cnn;
}

void cnn_describe(StringInfo json, const Cnn *cnn)
{
    json_open(json, NULL, '{');
    json_put_text(json, "method", "cnn");
    json_put_time(json, "since", cnn->first_window);
    json_put_time(json, "until", cnn->last_window + 1);
    json_put_int(json, "horizons", cnn->horizons);
    json_put_int(json, "windows", cnn->windows);
    json_put_int(json, "positives", cnn->positives);
    json_put_int(json, "sampled", cnn->sampled);
    json_put_int(json, "held_out", cnn->held_out);
    network_describe(json, cnn->network);

    json_open(json, "settings", '{');
    network_settings_describe(json, &cnn->settings.network);
    json_put_int(json, "seed", (int64)cnn->settings.network.seed);
    json_put_int(json, "width", cnn->encoding.width);
    json_put_int(json, "vocabulary", cnn->settings.vocabulary);
    json_close(json, '}');

    json_open(json, "pairs", '[');
    for (int i = 0; i < cnn->encoding.pairs->count; i++)
        json_put_text(json, NULL, cnn->encoding.pairs->words[i].data);
    json_close(json, ']');

    json_open(json, "calibration", '[');
    for (int i = 0; i < cnn->horizons; i++) {
        json_open(json, NULL, '{');
        json_put_real(json, "slope", cnn->calibrations[i].slope);
        json_put_real(json, "intercept", cnn->calibrations[i].intercept);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

void cnn_probabilities(Cnn *cnn, const WindowFeatures *features, double *probabilities)
{
    float classes[MAX_CLASSES], scores[MAX_HORIZONS];
    double highest = 0;

    window_inputs(&cnn->encoding, features, cnn->inputs);
    network_predict(cnn->network, cnn->inputs, 1, classes);
    cumulative_log_odds(classes, cnn->horizons + 1, scores);
    for (int i = 0; i < cnn->horizons; i++) {
        double probability = calibrated(cnn->calibrations[i], scores[i]);

        probabilities[i] = highest = Max(highest, probability);
    }
}
