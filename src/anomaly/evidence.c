#include "postgres.h"

#include <float.h>
#include <math.h>

#include "anomaly/evidence.h"
#include "base/memory.h"
#include "learn/vectors.h"

/* An energy counts by its logarithm from this multiple of its noise on. */
#define KNEE 4
#define FAR_OFF 40

/* Blame: a change from one reading to the next need stand out from only this share of a sensor's
 * spikiness, and a level that comes with such a change gains this much. */
#define CHANGE_SPIKINESS 0.1f
#define AGREEMENT 4

/* With more sensors, what some reach by chance is left out, or their sum would drown one fault. */
#define WIDE 128

/* A size moves this far towards that of the latest snapshot, unless its energies are averages. */
static const float PACE[SIZES] = {[VIEW_WEEK] = 1,
                                  [VIEW_DAY] = 0.5f,
                                  [VIEW_CHANGE] = 1,
                                  [VIEW_OTHERS] = 0.5f,
                                  [VIEW_FLEET] = 1,
                                  [VIEW_FLEET_OTHERS] = 1,
                                  [VIEW_OTHERS_TODAY] = 0.5f,
                                  [VIEW_OTHERS_TRAINED] = 0.5f,
                                  [JOINT_SIZE] = 0.5f};

/* VIEW_CHANGE and VIEW_OTHERS_TRAINED can outlast a fault, and are on neither side. */
static const double WEIGHTS[SIDES][ALL_VIEWS] = {
    [SIDE_HISTORY] =
        {[VIEW_WEEK] = 1, [VIEW_DAY] = 0.5, [VIEW_OTHERS] = 0.7, [VIEW_OTHERS_TODAY] = 0.7},
    [SIDE_PEERS] = {[VIEW_FLEET] = 1, [VIEW_FLEET_OTHERS] = 1}};
#define UNREST_WEIGHT 3
#define TRAINED_WEIGHT 0.5
#define JOINT_WEIGHT 1.5

static View calibrated_as(View view)
{
    return view < VIEWS ? view : VIEW_OTHERS;
}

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

    /* Abramowitz and Stegun, 4.1.43. */
    float f = number.value - 1, u = f * f;
    return (float)exponent * 0.693147181f + f * 0.99949556f +
           u * ((-0.49190896f + f * 0.28947478f) + u * (-0.13606275f + f * 0.03215845f));
}

static inline float squared_excess(float energy, float noise, float chance)
{
    float excess = log_one_plus(energy / (KNEE * noise)) - chance;

    return excess * (excess + fabsf(excess)) / 2; /* 0 if negative, with no branch */
}

/* The last block overlaps the one before, which is quicker than one sensor at a time. */
static pg_attribute_always_inline float sum_blocks(const float *energies, const float *noise,
                                                   int width, float chance, int block)
{
    float sums[AVX512_LANES] = {0};

    for (int done = 0; done < width; done += block) {
        Size first = Min(done, width - block);
        int repeated = done - (int)first;

#pragma GCC unroll 1
        for (int i = 0; i < block; i++)
            sums[i] += (float)(i >= repeated) *
                       squared_excess(energies[first + i], noise[first + i], chance);
    }

    typedef float Four __attribute__((vector_size(4 * sizeof(float)), aligned(4), may_alias));
    Four total = *(Four *)sums;
    for (int i = 4; i < block; i += 4)
        total += *(Four *)(sums + i);
    return (total[0] + total[2]) + (total[1] + total[3]);
}

VECTOR_KERNEL(sum_excesses,
              (const float *energies, const float *noise, int width, float chance, float *sum),
              energies, noise, width, chance, sum)
{
    *sum = width >= lanes            ? sum_blocks(energies, noise, width, chance, lanes)
           : width >= PORTABLE_LANES ? sum_blocks(energies, noise, width, chance, PORTABLE_LANES)
                                     : sum_blocks(energies, noise, width, chance, 1);
}

/* The length of a vector, so that a few sensors far out count for more than many that stir. */
static float view_size(const float *energies, const float *noise, int width)
{
    float sum;

    sum_excesses(energies, noise, width, width > WIDE ? log1pf(logf((float)width / WIDE) / 2) : 0,
                 &sum);
    return sqrtf(sum);
}

/* FLT_EPSILON keeps it from the slow subnormal numbers. */
static void move_size(float sizes[SIZES], int which, float size, bool is_first)
{
    sizes[which] =
        (is_first ? 0 : (1 - PACE[which]) * sizes[which]) + PACE[which] * size + FLT_EPSILON;
}

void prefetch_views(const AutoModel *model, const Observation *observation, int width)
{
    prefetch_floats(observation->scaled, width);
    prefetch_floats(observation->ordinary, width);
    prefetch_floats(observation->repeats, width);
    prefetch_floats(observation->averages, (Size)OWN_VIEWS * width);
    prefetch_floats(observation->present, (Size)ALL_VIEWS * width);
    prefetch_floats(view_noise(model, width, observation->trained_place, 0),
                    (Size)OWN_VIEWS * width);
}

void measure_views(const AutoModel *model, const Observation *observation, int width,
                   float sizes[SIZES])
{
    for (View view = 0; view < ALL_VIEWS; view++) {
        if ((int)calibrated_as(view) >= view_count(model))
            continue;

        float size = view_size(
            observation->present + (Size)view * width,
            view_noise(model, width, observation->trained_place, calibrated_as(view)), width);
        move_size(sizes, view, size, observation->is_first);
    }
    if (model->whitening != NULL)
        move_size(sizes, JOINT_SIZE,
                  log_one_plus(joint_distance(model->whitening, observation->scaled,
                                              observation->ordinary, width)),
                  observation->is_first);
}

static double gauged(const AutoModel *model, View view, const float sizes[SIZES])
{
    return gauge_read(model->views[calibrated_as(view)], sizes[view]);
}

double side_evidence(const AutoModel *model, Side side, const float sizes[SIZES])
{
    double sum = 0;

    for (View view = 0; view < ALL_VIEWS; view++)
        if (WEIGHTS[side][view] > 0)
            sum += WEIGHTS[side][view] * gauged(model, view, sizes);
    return gauge_read(model->sides[side], sum);
}

double recent_evidence(const AutoModel *model, const float sizes[SIZES])
{
    return side_evidence(model, SIDE_HISTORY, sizes) +
           UNREST_WEIGHT * asinhf((float)gauged(model, VIEW_CHANGE, sizes)) /
               model->sides[SIDE_HISTORY].range;
}

double lasting_evidence(const AutoModel *model, const float sizes[SIZES])
{
    double joint = model->whitening != NULL ? gauge_read(model->joint, sizes[JOINT_SIZE]) : 0;

    return (TRAINED_WEIGHT * gauged(model, VIEW_OTHERS_TRAINED, sizes) + JOINT_WEIGHT * joint) /
           model->sides[SIDE_HISTORY].range;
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
static bool residuals_lead(const AutoModel *model, Side side, const float sizes[SIZES])
{
    View residuals = side == SIDE_HISTORY ? VIEW_OTHERS : VIEW_FLEET_OTHERS;
    double lead = gauged(model, residuals, sizes);

    for (View view = side == SIDE_HISTORY ? 0 : OWN_VIEWS; view < residuals; view++)
        lead -= Max(gauged(model, view, sizes), 0);
    return lead > 0 && gauged(model, residuals, sizes) > 1;
}

/*
 * Blame goes to what has moved. A faulty sensor spoils the residuals of those that lean on it, so
 * residuals count only when they are the evidence.
 */
void side_blame(const AutoModel *model, const Observation *observation, int width, Side side,
                const float sizes[SIZES], float *restrict blame)
{
    const float *energies[VIEWS], *noise[VIEWS], *spikiness = model->spikiness;
    const float *now = observation->present + (Size)VIEW_DAY * width;
    View residuals = side == SIDE_HISTORY ? VIEW_OTHERS : VIEW_FLEET_OTHERS;

    for (int view = 0; view < VIEWS; view++) {
        energies[view] = view_energies(observation, view, width);
        noise[view] = view < view_count(model)
                          ? view_noise(model, width, observation->trained_place, view)
                          : NULL;
    }

    /* The week counts as far as the day's median has followed the fault. */
    double week = gauged(model, VIEW_WEEK, sizes), day = Max(gauged(model, VIEW_DAY, sizes), 0);
    float lasting = (float)(Max(week - day, 0) / (1 + Max(week, 0)) / KNEE);

#define MOVE(view) (energies[view][i] / (KNEE * noise[view][i] + spikiness[i]))
    for (int i = 0; side == SIDE_PEERS && i < width; i++)
        blame[i] = MOVE(VIEW_FLEET);
    for (int i = 0; side == SIDE_HISTORY && i < width; i++) {
        float today = (energies[VIEW_DAY][i] + now[i]) / (KNEE * noise[VIEW_DAY][i] + spikiness[i]);
        float level = today + lasting * MOVE(VIEW_WEEK);
        float change = energies[VIEW_CHANGE][i] /
                       (KNEE * noise[VIEW_CHANGE][i] + CHANGE_SPIKINESS * spikiness[i]);
        blame[i] = level + change + AGREEMENT * level * change;
    }
    if (residuals_lead(model, side, sizes))
        for (int i = 0; i < width; i++) {
            float residual = energies[residuals][i] / (KNEE * noise[residuals][i]);
            blame[i] += residual / AGREEMENT + blame[i] * residual;
        }
}

/* The greatest of a sensor's present energies, in its noise. */
static float present_excess(const AutoModel *model, const Observation *observation, int width,
                            int sensor)
{
    static const View views[] = {VIEW_WEEK, VIEW_DAY, VIEW_OTHERS};
    float greatest = 0;

    for (const View *view = views; view < views + lengthof(views); view++)
        greatest =
            Max(greatest, observation->present[(Size)*view * width + sensor] /
                              view_noise(model, width, observation->trained_place, *view)[sensor]);
    return greatest;
}

void clear_recovered(const AutoModel *model, const Observation *observation, int width,
                     float *blame)
{
    bool is_any_far_off = false;

    for (int i = 0; i < width && !is_any_far_off; i++)
        is_any_far_off = present_excess(model, observation, width, i) > FAR_OFF;
    for (int i = 0; i < width && is_any_far_off; i++)
        if (present_excess(model, observation, width, i) <= KNEE)
            blame[i] /= 1 + blame[i];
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

/* Its threshold was measured on averaged errors, which peak lower. */
static void complete_version_1(AutoModel *model, int width)
{
    model->thresholds[SIDE_HISTORY] *= 1.25;
    model->recent_threshold = 1.5 * model->thresholds[SIDE_HISTORY];
    model->floors = budget_array(float, width, "sensors");
    model->ceilings = budget_array(float, width, "sensors");
    for (int i = 0; i < width; i++)
        model->floors[i] = -INFINITY, model->ceilings[i] = INFINITY;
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
    if (codec->version == 1) {
        complete_version_1(model, width);
        return;
    }
    codec_double(codec, &model->recent_threshold, 1e-9, 1e12);
    codec_floats(codec, &model->floors, width);
    codec_floats(codec, &model->ceilings, width);
    joint_transfer(codec, &model->whitening, width);
    gauge_transfer(codec, &model->joint);
}
