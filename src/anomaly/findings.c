#include "postgres.h"

#include <math.h>

#include "anomaly/findings.h"
#include "learn/select.h"
#include "learn/vectors.h"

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

/*
 * Counting has no branch to mispredict, and beats a sort for lists of the usual length. The keys
 * are followed by a vector of zeros.
 */
VECTOR_KERNEL(order_keys, (const float *keys, Size count, int *sensors), keys, count, sensors)
{
    for (Size first = 0; first < count; first += lanes) {
        int above[AVX512_LANES] = {0};

        for (Size other = 0; other < count; other++)
#pragma GCC unroll 1
            for (Size i = 0; i < (Size)lanes; i++)
                above[i] += keys[other] > keys[first + i];
        for (Size i = 0; i < Min(count - first, (Size)lanes); i++)
            sensors[above[i]] = SENSOR_BITS - (int)(float_bits(keys[first + i]) & SENSOR_BITS);
    }
}

int rank_blame(const float *blame, int width, int most, int *sensors)
{
    float keys[MAX_DETECTOR_SENSORS + AVX512_LANES];
    float work[MAX_DETECTOR_SENSORS], spare[MAX_DETECTOR_SENSORS];
    int count = 0;

    for (int i = 0; i < width; i++)
        work[i] = bits_float((float_bits(Max(1e-30f, Min(blame[i], 1e30f))) | SENSOR_BITS) - i);
    for (int i = 0; i < width; i++) {
        keys[count] = work[i];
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
    memset(keys + count, 0, AVX512_LANES * sizeof(float));
    order_keys(keys, count, sensors);
    return count;
}
