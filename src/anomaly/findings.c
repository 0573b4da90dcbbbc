#include "postgres.h"

#include <math.h>

#include "anomaly/findings.h"
#include "learn/select.h"

/* A counter keeps its previous reading over a pause this long, however short the method's reach. */
#define MIN_MEMORY (7 * USECS_PER_DAY)

const char *const CAUSE_NAMES[] = {NULL, "history", "peers", "fleet", "stuck", "silent"};

void detector_scan(const Pass *pass)
{
    pass->snapshots->memory = Max(detector_reach(pass->detector), MIN_MEMORY);
    if (pass->detector->settings.method == DETECTOR_AUTO)
        scan_auto(pass);
    else
        scan_each_sensor(pass);
}

int64 detector_reach(const Detector *detector)
{
    const DetectorSettings *settings = &detector->settings;
    double step = (double)settings->snapshots.step;
    double reach = (double)snapshot_reach(&settings->snapshots);

    if (settings->method == DETECTOR_AUTO)
        reach += (double)tracker_reach(settings->snapshots.step);
    if (settings->method == DETECTOR_MOVING_AVERAGE)
        reach += settings->window * step;
    return (int64)Min(reach, (double)MAX_DURATION);
}

/*
 * A float's bits rise with it. The lowest are given to the sensor's number, which makes the keys
 * distinct, and settles a near tie for the earlier sensor.
 */
#define SENSOR_BITS (MAX_DETECTOR_SENSORS - 1)
StaticAssertDecl((SENSOR_BITS & (SENSOR_BITS + 1)) == 0, "the limit is a power of two");

typedef union Key {
    float value;
    int32 bits;
} Key;

int rank_blame(const float *blame, int width, int most, int *sensors)
{
    float keys[MAX_DETECTOR_SENSORS], work[MAX_DETECTOR_SENSORS], spare[MAX_DETECTOR_SENSORS];
    int count = 0;

    for (int i = 0; i < width; i++) {
        Key key = {Max(1e-30f, Min(blame[i], 1e30f))};
        key.bits = (key.bits | SENSOR_BITS) - i;
        keys[count] = key.value;
        count += !isnan(blame[i]);
    }
    if (most == 0)
        return 0;
    if (count > most) {
        float least =
            select_float(memcpy(work, keys, count * sizeof(float)), spare, count, count - most);
        for (int i = 0, kept = 0; kept < most; i++)
            kept += (keys[kept] = keys[i]) >= least;
        count = most;
    }

    /* Counting has no branch to mispredict, and beats a sort for lists of the usual length. */
    for (int i = 0; i < count; i++) {
        int above = 0;

        for (int j = 0; j < count; j++)
            above += keys[j] > keys[i];
        sensors[above] = SENSOR_BITS - ((Key){keys[i]}.bits & SENSOR_BITS);
    }
    return count;
}
