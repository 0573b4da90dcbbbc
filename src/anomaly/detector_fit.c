#include "postgres.h"

#include "anomaly/calibrate.h"
#include "anomaly/detector.h"
#include "base/errors.h"
#include "base/job.h"
#include "base/memory.h"

static void check_size(const Snapshots *snapshots)
{
    if (snapshots->span.since >= snapshots->span.until)
        refuse(ERRCODE_NO_DATA_FOUND, errmsg("too few rows to train a detector: there are none"),
               errhint("Check \"since\" and \"until\"."));
    if (snapshots->sensors.count == 0)
        refuse(ERRCODE_NO_DATA_FOUND, errmsg("no sensor has a reading to train a detector on"));
    if (snapshots->settings.step == STEP_EXACT)
        refuse(ERRCODE_NO_DATA_FOUND,
               errmsg("too few rows to train a detector: no sensor was read twice"));
    if (snapshots->sensors.count > MAX_DETECTOR_SENSORS)
        refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
               errmsg("a detector has at most %d sensors, not %d", MAX_DETECTOR_SENSORS,
                      snapshots->sensors.count),
               errhint("List those to watch in the option \"sensors\", or train several."));
    if (snapshots->places.count > MAX_PLACES)
        refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED, errmsg("a detector has at most %d places, not %d",
                                                      MAX_PLACES, snapshots->places.count));
}

/* A first fit finds the faults in training. If there are any, a second is made without them. */
static void fit_auto(Detector *detector, Sample *sample, Snapshots *snapshots)
{
    for (int round = 0;; round++) {
        MemoryContext fitted = scratch_context(), caller = MemoryContextSwitchTo(fitted);

        detector->norms = norms_fit(sample, snapshots->places, snapshots->settings.step);
        detector->model = calibrate(&detector->norms, sample, snapshots,
                                    detector->settings.false_alarms, &detector->faulty_share);
        MemoryContextSwitchTo(caller);
        if (round == 1 || memchr(sample->is_faulty, true, sample->count) == NULL)
            return;
        MemoryContextDelete(fitted);
    }
}

static OneClass *fit_svms(Sample *sample, const DetectorSettings *settings)
{
    OneClass *accepted = budget_array(OneClass, sample->width, "sensors");

    for (int i = 0; i < sample->width; i++) {
        job_progress("training an SVM for each sensor", (double)i / sample->width);
        accepted[i] = one_class_fit(sample->column, sample_readings(sample, i, 0, sample->count),
                                    settings->nu, settings->gamma);
    }
    return accepted;
}

Detector *detector_fit(Snapshots *snapshots, const DetectorSettings *settings,
                       const MapSettings *map_settings)
{
    check_size(snapshots);

    Detector *detector = palloc0(sizeof(Detector));
    Sample *sample = sample_draw(snapshots, settings->seed);

    detector->settings = *settings;
    detector->settings.snapshots = snapshots->settings;
    detector->trained = snapshots->span;
    detector->snapshots = sample->eligible;
    detector->width = sample->width;
    if (settings->method == DETECTOR_AUTO)
        fit_auto(detector, sample, snapshots);
    else
        detector->norms = norms_fit(sample, snapshots->places, snapshots->settings.step);
    if (settings->method == DETECTOR_SVM)
        detector->accepted = fit_svms(sample, settings);
    detector->map = sensor_map_fit(sample, snapshots->sensors, map_settings);
    return detector;
}
