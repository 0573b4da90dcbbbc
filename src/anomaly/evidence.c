#include "postgres.h"

#include <float.h>
#include <math.h>

#include "anomaly/evidence.h"

/* An energy counts by its logarithm from this multiple of its noise on. */
#define KNEE 4

#define LANES 8

const float *view_noise(const AutoModel *model, int width, int place, View view)
{
    if (place < 0 || view >= OWN_VIEWS)
        return model->noise + (Size)view * width;
    return model->place_noise + ((Size)place * OWN_VIEWS + view) * width;
}

/* log(1 + x) for x >= 0, to five digits; libm's can't be vectorised. Finite for any bits. */
static inline float log_one_plus(float x)
{
    union {
        float value;
        int32 bits;
    } number = {1 + x};
    int exponent = (number.bits >> 23) - 127;

    number.bits = (number.bits & 0x7FFFFF) | 0x3F800000;

    float t = (number.value - 1) / (number.value + 1), u = t * t;
    return (float)exponent * 0.693147181f + t * (2 + u * (2 / 3.f + u * (0.4f + u * 0.31f)));
}

/* The length of a vector, so that a few sensors far out count for more than many that stir. */
double view_size(const float *energies, const float *noise, int width)
{
    float sums[LANES] = {0}, sum = 0;
    int first = 0;

    for (; first + LANES <= width; first += LANES)
#pragma GCC unroll 1
        for (int i = 0; i < LANES; i++) {
            float excess = log_one_plus(energies[first + i] / (KNEE * noise[first + i]));
            sums[i] += excess * excess;
        }
    for (int i = 0; i < width - first; i++) {
        float excess = log_one_plus(energies[first + i] / (KNEE * noise[first + i]));
        sums[i] += excess * excess;
    }
    for (int i = 0; i < LANES; i++)
        sum += sums[i];
    return sqrtf(sum);
}

double side_evidence(const AutoModel *model, Side side, const double sizes[VIEWS])
{
    int from = side == SIDE_HISTORY ? 0 : OWN_VIEWS, to = side == SIDE_HISTORY ? OWN_VIEWS : VIEWS;
    double sum = 0;

    for (int view = from; view < to; view++)
        sum += gauge_read(model->views[view], sizes[view]);
    return gauge_read(model->sides[side], sum);
}

double fleet_shift(const AutoModel *model, const float *shift, int width, int *sensor)
{
    float greatest = 0;

    *sensor = 0;
    for (int i = 0; i < width && model->across != NULL; i++)
        if (fabsf(shift[i]) > greatest * model->shift_limits[i]) {
            greatest = fabsf(shift[i]) / model->shift_limits[i];
            *sensor = i;
        }
    return greatest;
}

/* Whether the residuals say more than the side's other views together. */
static bool residuals_lead(const AutoModel *model, Side side, const double sizes[VIEWS])
{
    View residuals = side == SIDE_HISTORY ? VIEW_OTHERS : VIEW_FLEET_OTHERS;
    double lead = gauge_read(model->views[residuals], sizes[residuals]);

    for (View view = side == SIDE_HISTORY ? 0 : OWN_VIEWS; view < residuals; view++)
        lead -= Max(gauge_read(model->views[view], sizes[view]), 0);
    return lead > 0;
}

/*
 * Blame goes to what has moved. A faulty sensor spoils the residuals of those that lean on it, so
 * residuals count only when they are the evidence.
 */
void side_blame(const AutoModel *model, const Observation *observation, int width, Side side,
                const double sizes[VIEWS], float *restrict blame)
{
    const float *energies[VIEWS], *noise[VIEWS], *spikiness = model->spikiness;
    View residuals = side == SIDE_HISTORY ? VIEW_OTHERS : VIEW_FLEET_OTHERS;

    for (int view = 0; view < VIEWS; view++) {
        energies[view] = observation->energies + (Size)view * width;
        noise[view] = view < view_count(model)
                          ? view_noise(model, width, observation->trained_place, view)
                          : NULL;
    }
#define MOVE(view) (energies[view][i] / (KNEE * noise[view][i] + spikiness[i]))
    for (int i = 0; side == SIDE_PEERS && i < width; i++)
        blame[i] = MOVE(VIEW_FLEET);
    for (int i = 0; side == SIDE_HISTORY && i < width; i++) {
        float level = MOVE(VIEW_DAY) + MOVE(VIEW_WEEK) / KNEE, change = MOVE(VIEW_CHANGE);
        blame[i] = level + change + level * change;
    }
    if (residuals_lead(model, side, sizes))
        for (int i = 0; i < width; i++) {
            float residual = energies[residuals][i] / (KNEE * noise[residuals][i]);
            blame[i] += residual + blame[i] * residual;
        }
}

static void transfer_positive(Codec *codec, float **values, int64 count)
{
    bool are_positive = true;

    codec_floats(codec, values, count);
    for (int64 i = 0; i < count; i++)
        are_positive &= (*values)[i] >= 1e-9f;
    codec_require(codec, are_positive, "a scale is not positive");
}

static void gauge_transfer(Codec *codec, Gauge *gauge)
{
    codec_double(codec, &gauge->typical, -1e9, 1e9);
    codec_double(codec, &gauge->range, 1e-9, 1e9);
}

void auto_model_transfer(Codec *codec, AutoModel *model, int places, int width)
{
    bool is_fleet = model->across != NULL;

    codec_bool(codec, &is_fleet);
    if (is_fleet) {
        regression_transfer(codec, &model->across, width);
        transfer_positive(codec, &model->shift_limits, width);
    }
    transfer_positive(codec, &model->noise, (int64)view_count(model) * width);
    transfer_positive(codec, &model->place_noise, (int64)places * OWN_VIEWS * width);
    transfer_positive(codec, &model->spikiness, width);
    transfer_positive(codec, &model->stuck_after, width);
    for (int view = 0; view < view_count(model); view++)
        gauge_transfer(codec, &model->views[view]);
    for (int side = 0; side < 1 + is_fleet; side++) {
        gauge_transfer(codec, &model->sides[side]);
        codec_double(codec, &model->thresholds[side], 1e-9, 1e12);
    }
}
