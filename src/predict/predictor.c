#include "postgres.h"

#include <float.h>

#include "base/json.h"
#include "predict/predictor.h"

#define FORMAT_VERSION 2

static void transfer_period(Codec *codec, Period *period, TimestampTz min, TimestampTz max)
{
    codec_int64(codec, &period->since, min, max - 1);
    codec_int64(codec, &period->until, period->since + 1, max);
}

static void transfer_trial(Codec *codec, Trial *trial)
{
    Tally *tally = &trial->tally;

    codec_double(codec, &trial->threshold, -FLT_MAX, FLT_MAX);
    codec_double(codec, &tally->incidents, 0, PG_INT32_MAX);
    codec_double(codec, &tally->caught, 0, tally->incidents);
    codec_double(codec, &tally->alarms, 0, DBL_MAX);
    codec_double(codec, &tally->true_alarms, 0, tally->alarms);
}

static void transfer(Codec *codec, void *value)
{
    Predictor *predictor = value;
    Settings *settings = &predictor->settings;

    settings_transfer(codec, settings);
    codec_int(codec, &predictor->columns, 0, (1 << EVENT_COLUMNS) - 1);
    transfer_period(codec, &predictor->asked, DT_NOBEGIN, DT_NOEND);
    transfer_period(codec, &predictor->seen, MIN_TIMESTAMP, END_TIMESTAMP);
    codec_int(codec, &predictor->incidents, 0, PG_INT32_MAX);
    codec_int64(codec, &predictor->clock.tick, MIN_STEP, MAX_DURATION);
    codec_int(codec, &predictor->clock.patience, SHORT_PATIENCE, PG_INT32_MAX);

    transfer_period(codec, &predictor->validation, MIN_TIMESTAMP, END_TIMESTAMP);
    codec_int(codec, &predictor->tried, 0, ALL_METHODS);
    for_each_method (method, predictor->tried)
        transfer_trial(codec, &predictor->trials[method]);
    codec_enum(codec, &predictor->chosen, METHOD_AUTO);
    int needed = BASELINE_METHODS | method_bit(predictor->chosen);
    codec_require(codec, (predictor->tried & needed) == needed, "a threshold is missing");
    for (int horizon = 0; horizon < settings->horizon_count; horizon++)
        calibration_transfer(codec, &predictor->calibrations[horizon]);
    fit_transfer(codec, &predictor->fit, settings, method_bit(predictor->chosen));
}

bytea *predictor_encode(Predictor *predictor)
{
    return codec_encode(STORED_PREDICTOR, FORMAT_VERSION, transfer, predictor);
}

Predictor *predictor_decode(const bytea *value)
{
    return codec_decode(value, STORED_PREDICTOR, FORMAT_VERSION, transfer, sizeof(Predictor));
}

void predictor_probabilities(const Predictor *predictor, const Scores *scores,
                             double *probabilities)
{
    int primary = predictor->settings.primary;

    for (int i = 0; i < predictor->settings.horizon_count; i++)
        probabilities[i] = calibrated(predictor->calibrations[i], scores->of[predictor->chosen][i]);
    /* The others give way to the primary horizon, whose probability decides the alarm. */
    for (int i = primary + 1; i < predictor->settings.horizon_count; i++)
        probabilities[i] = Max(probabilities[i], probabilities[i - 1]);
    for (int i = primary - 1; i >= 0; i--)
        probabilities[i] = Min(probabilities[i], probabilities[i + 1]);
}

static void describe_tally(StringInfo json, const Tally *tally)
{
    json_put_int(json, "alarms", (int64)Min(tally->alarms, PG_INT32_MAX));
    json_put_real(json, "precision", tally_precision(tally));
    json_put_real(json, "recall", tally_recall(tally));
    json_put_real(json, "f1", tally_f1(tally));
}

static void describe_validation(StringInfo json, const Predictor *predictor)
{
    const Tally *chosen = &predictor->trials[predictor->chosen].tally;

    json_put_time(json, "since", predictor->validation.since);
    json_put_time(json, "until", predictor->validation.until);
    json_put_int(json, "incidents", (int64)chosen->incidents);
    describe_tally(json, chosen);
    json_open(json, "methods", '{');
    for_each_method (method, predictor->tried) {
        json_open(json, METHOD_NAMES[method], '{');
        describe_tally(json, &predictor->trials[method].tally);
        json_close(json, '}');
    }
    json_close(json, '}');
}

Datum predictor_describe(const Predictor *predictor)
{
    const Settings *settings = &predictor->settings;
    const Dictionary *kinds = predictor->fit.encoding.kinds.words;
    StringInfo json = makeStringInfo();

    json_open(json, NULL, '{');
    json_put_text(json, "method", METHOD_NAMES[settings->method]);
    json_put_text(json, "chosen", METHOD_NAMES[predictor->chosen]);
    json_put_time(json, "since", predictor->seen.since);
    json_put_time(json, "until", predictor->seen.until);
    json_put_int(json, "incidents", predictor->incidents);
    json_put_real(json, "threshold", predictor_threshold(predictor));
    json_open(json, "settings", '{');
    settings_describe(json, settings);
    json_put_duration(json, "clock", predictor->clock.tick);
    json_close(json, '}');
    json_open(json, "validation", '{');
    describe_validation(json, predictor);
    json_close(json, '}');
    json_open(json, "kinds", '[');
    for (int i = 0; i < kinds->count; i++)
        json_put_text(json, NULL, kinds->words[i].data);
    json_close(json, ']');
    json_close(json, '}');
    return json_finish(json);
}
