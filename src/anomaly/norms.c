#include "postgres.h"

#include <float.h>
#include <math.h>

#include "anomaly/norms.h"
#include "base/errors.h"
#include "base/job.h"
#include "base/memory.h"
#include "learn/select.h"

#define WHAT "a detector's norms"
#define LACKING (10 * MAX_SCALED)

/* A departure this many times the 95th percentile is a broken reading. */
#define BROKEN 1000
#define WINSOR_QUANTILE 0.998

/* Training leaves out a reading whose departure is this many times that quantile of them. */
#define WILD 10
#define WILD_QUANTILE 0.99

/* The scale of a constant sensor, as a share of its value. */
#define CONSTANT_SCALE 0.01

/* A daily cycle is kept if, learned from half of the days, it explains this much of the others. */
#define MIN_CYCLE_SHARE 0.25
#define OUTLIER 4

/* A place's centre is odd from a scale beyond Tukey's fence on. */
#define FENCE 1.5f

static double scale_from(Sample *sample, const double *departures, int count, double centre)
{
    double squares = 0;
    int kept = 0;

    memcpy(sample->column, departures, count * sizeof(double));
    double broken = BROKEN * sample_quantile(sample, count, 0.95);
    memcpy(sample->column, departures, count * sizeof(double));
    double largest = sample_quantile(sample, count, WINSOR_QUANTILE);

    for (int i = 0; i < count; i++)
        if (broken == 0 || departures[i] <= broken)
            squares += pow(Min(departures[i], largest), 2), kept++;
    if (squares > DBL_MIN)
        return sqrt(squares / kept);
    return CONSTANT_SCALE * (fabs(centre) > FLT_MIN ? fabs(centre) : 1);
}

/* Scaled and winsorised. Means keep the linear relations among sensors, which medians would not. */
static double mean_departure(const Sample *sample, int sensor, int place, double median,
                             double scale)
{
    double sum = 0;
    int count = 0;

    for (int row = sample->first_row[place]; row < sample->first_row[place + 1]; row++) {
        double departure = (sample->readings[(Size)row * sample->width + sensor] - median) / scale;
        if (!isnan(departure) && !sample->is_faulty[row])
            sum += Max(-OUTLIER, Min(departure, OUTLIER)), count++;
    }
    return sum / Max(count, 1);
}

/* Those of the healthy rows, from their places' medians. Returns how many. */
static int list_departures(const Sample *sample, int sensor, const double *medians,
                           double *departures)
{
    int count = 0;

    for (int place = 0; place < sample->places; place++)
        for (Size row = sample->first_row[place]; row < (Size)sample->first_row[place + 1]; row++) {
            departures[count] =
                fabs(sample->readings[row * sample->width + sensor] - medians[place]);
            count += !isnan(departures[count]) && !sample->is_faulty[row];
        }
    return count;
}

/* Makes the sample's wild readings missing, and returns the departure from which they are. */
static double drop_wild(Sample *sample, int sensor, const double *medians)
{
    int count = list_departures(sample, sensor, medians, sample->column);
    double limit = WILD * sample_quantile(sample, count, WILD_QUANTILE);

    for (int place = 0; place < sample->places && limit > 0; place++)
        for (Size row = sample->first_row[place]; row < (Size)sample->first_row[place + 1]; row++) {
            double *reading = &sample->readings[row * sample->width + sensor];

            if (fabs(*reading - medians[place]) > limit) {
                sample->wild_squares[sensor] += pow(*reading - medians[place], 2);
                *reading = NAN;
            }
        }
    return limit > 0 ? limit : INFINITY;
}

static void fit_sensor(Norms *norms, Sample *sample, int sensor, double *medians,
                       double *departures)
{
    Size width = sample->width;
    double centre = sample_quantile(sample, sample_readings(sample, sensor, 0, sample->count), 0.5);

    for (int place = 0; place < sample->places; place++) {
        int from = sample->first_row[place], to = sample->first_row[place + 1];
        medians[place] = sample_quantile(sample, sample_readings(sample, sensor, from, to), 0.5);
    }

    double wild = drop_wild(sample, sensor, medians);
    int count = list_departures(sample, sensor, medians, departures);

    centre = norms->centres[sensor] = isnan(centre) ? 0 : centre;
    norms->scales[sensor] = scale_from(sample, departures, count, centre);
    norms->wild[sensor] = (float)Min(wild / norms->scales[sensor], FLT_MAX);
    for (int place = 0; place < sample->places; place++) {
        double scaled =
            (medians[place] - centre) / norms->scales[sensor] +
            mean_departure(sample, sensor, place, medians[place], norms->scales[sensor]);
        norms->place_centres[place * width + sensor] =
            isnan(scaled) ? LACKING : (float)Max(-MAX_SCALED, Min(scaled, MAX_SCALED));
    }
}

static int64 time_of_day(TimestampTz time)
{
    return time - bucket_start(time, USECS_PER_DAY);
}

/* Even and odd days are kept apart. */
typedef struct Cycle {
    double sums[2][HOURS_PER_DAY], counts[2][HOURS_PER_DAY];
    double squares;
} Cycle;

static void keep_if_it_repeats(const Cycle *cycle, float *daily, Size stride)
{
    double means[HOURS_PER_DAY], mean = 0, rows = 0, explained = 0;

    for (int hour = 0; hour < HOURS_PER_DAY; hour++) {
        if (cycle->counts[0][hour] == 0 || cycle->counts[1][hour] == 0)
            return;
        double count = cycle->counts[0][hour] + cycle->counts[1][hour];
        means[hour] = (cycle->sums[0][hour] + cycle->sums[1][hour]) / count;
        mean += means[hour] * count;
        rows += count;
    }
    mean /= rows;
    for (int hour = 0; hour < HOURS_PER_DAY; hour++)
        for (int half = 0; half < 2; half++) {
            double learned = cycle->sums[half][hour] / cycle->counts[half][hour] - mean;
            double other = cycle->sums[!half][hour] / cycle->counts[!half][hour] - mean;
            explained += cycle->counts[!half][hour] * learned * (2 * other - learned);
        }
    if (explained > MIN_CYCLE_SHARE * (cycle->squares - rows * mean * mean))
        for (int hour = 0; hour < HOURS_PER_DAY; hour++)
            daily[hour * stride] = (float)(means[hour] - mean);
}

/* Winsorised, so that no few rows decide a fit. */
static void sample_row(const Norms *norms, const Sample *sample, int place, Size row, float *scaled,
                       double *values)
{
    const float *centres = norms->place_centres + (Size)place * norms->width;

    norms_scale(norms, sample->readings + row * norms->width, scaled);
    for (int i = 0; i < norms->width; i++) {
        float departure = scaled[i] - centres[i];
        departure = departure > OUTLIER ? OUTLIER : departure < -OUTLIER ? -OUTLIER : departure;
        values[i] = departure;
    }
}

static void fit_daily(Norms *norms, const Sample *sample)
{
    Cycle *cycles = budget_array(Cycle, norms->width, WHAT);
    float *scaled = budget_array(float, norms->width, WHAT);
    double *values = budget_array(double, norms->width, WHAT);

    for (int place = 0; place < sample->places; place++)
        for (int row = sample->first_row[place]; row < sample->first_row[place + 1]; row++) {
            int hour = (int)(time_of_day(sample->buckets[row]) / USECS_PER_HOUR);
            int half = bucket_start(sample->buckets[row], USECS_PER_DAY) / USECS_PER_DAY % 2 != 0;

            sample_row(norms, sample, place, row, scaled, values);
            for (int i = 0; i < norms->width && !sample->is_faulty[row]; i++)
                if (!isnan(values[i])) {
                    cycles[i].sums[half][hour] += values[i];
                    cycles[i].counts[half][hour]++;
                    cycles[i].squares += values[i] * values[i];
                }
        }
    for (int i = 0; i < norms->width; i++)
        keep_if_it_repeats(&cycles[i], norms->daily + i, norms->width);
    pfree(cycles);
}

FleetRange norms_fleet_range(const Norms *norms)
{
    Size width = norms->width, places = norms->places->count;
    FleetRange range = {budget_array(float, width, WHAT), budget_array(float, width, WHAT),
                        budget_array(float, width, WHAT)};
    float *centres = budget_array(float, 3 * places, WHAT), *column = centres + places;

    for (Size sensor = 0; sensor < width; sensor++) {
        float quartiles[3] = {0};
        int count = 0;

        for (Size place = 0; place < places; place++)
            count += (centres[count] = norms->place_centres[place * width + sensor]) <= MAX_SCALED;
        for (int i = 0; i < 3 && count > 0; i++)
            quartiles[i] = select_float(memcpy(column, centres, count * sizeof(float)),
                                        column + places, count, ((i + 1) * (count - 1) + 2) / 4);

        float reach = 1 + FENCE * (quartiles[2] - quartiles[0]);
        range.low[sensor] = quartiles[0] - reach;
        range.middle[sensor] = quartiles[1];
        range.high[sensor] = quartiles[2] + reach;
    }
    pfree(centres);
    return range;
}

Regression *norms_regression(const Norms *norms, const Sample *sample, bool within_places)
{
    MemoryContext scratch = scratch_context(), caller = MemoryContextSwitchTo(scratch);
    PairSums *sums = pair_sums_create(norms->width);
    float *scaled = budget_array(float, norms->width, WHAT);
    double *values = budget_array(double, norms->width, WHAT);
    FleetRange range = within_places ? (FleetRange){0} : norms_fleet_range(norms);
    int rows = 0;

    for (int place = 0; place < sample->places; place++)
        for (int row = sample->first_row[place]; row < sample->first_row[place + 1]; row++)
            if (!sample->is_faulty[row]) {
                sample_row(norms, sample, place, row, scaled, values);
                for (int i = 0; i < norms->width && !within_places; i++)
                    values[i] += ordinary_centre(
                        range, i, norms->place_centres[(Size)place * norms->width + i]);
                pair_sums_add(sums, values);
                rows++;
            }
    MemoryContextSwitchTo(caller);

    Regression *regression = regression_fit(sums, rows);
    MemoryContextDelete(scratch);
    return regression;
}

Norms norms_fit(Sample *sample, Names places, int64 step)
{
    Size width = sample->width;
    Norms norms = {.width = sample->width,
                   .centres = budget_array(double, width, WHAT),
                   .scales = budget_array(double, width, WHAT),
                   .wild = budget_array(float, width, WHAT),
                   .places = dictionary_of(places, "places"),
                   .place_centres = budget_alloc(places.count * width, sizeof(float), WHAT),
                   .daily = budget_alloc(HOURS_PER_DAY * width, sizeof(float), WHAT)};
    double *work = budget_array(double, (Size)places.count + sample->count, WHAT);

    for (int i = 0; i < norms.width; i++) {
        job_progress("measuring sensors", (double)i / norms.width);
        fit_sensor(&norms, sample, i, work, work + places.count);
    }
    pfree(work);
    if (step <= USECS_PER_HOUR)
        fit_daily(&norms, sample);
    norms.within = norms_regression(&norms, sample, true);
    return norms;
}

void norms_transfer(Codec *codec, Norms *norms, int width)
{
    norms->width = width;
    norms->centres = codec_array(codec, norms->centres, width, sizeof(double));
    norms->scales = codec_array(codec, norms->scales, width, sizeof(double));
    for (int i = 0; i < width; i++) {
        codec_double(codec, &norms->centres[i], -MAX_READING, MAX_READING);
        codec_double(codec, &norms->scales[i], DBL_MIN, DBL_MAX);
    }
    codec_dictionary(codec, &norms->places, MAX_PLACES);
    codec_floats(codec, &norms->place_centres, (int64)norms->places->count * width);
    codec_floats(codec, &norms->daily, (int64)HOURS_PER_DAY * width);
    regression_transfer(codec, &norms->within, width);
}

void norms_scale(const Norms *norms, const double *readings, float *restrict scaled)
{
    for (int i = 0; i < norms->width; i++) {
        double value = (readings[i] - norms->centres[i]) / norms->scales[i];
        value = value > MAX_SCALED ? MAX_SCALED : value;
        scaled[i] = (float)(value < -MAX_SCALED ? -MAX_SCALED : value);
    }
}

void norms_daily(const Norms *norms, TimestampTz time, float *offsets)
{
    /* An hour's offset belongs to its middle. */
    double hours = (double)time_of_day(time) / USECS_PER_HOUR + HOURS_PER_DAY - 0.5;
    Size hour = (Size)hours;
    float along = (float)(hours - (double)hour);
    const float *before = norms->daily + hour % HOURS_PER_DAY * norms->width;
    const float *after = norms->daily + (hour + 1) % HOURS_PER_DAY * norms->width;

    for (int i = 0, width = norms->width; i < width; i++)
        offsets[i] = before[i] + along * (after[i] - before[i]);
}

void norms_place(const Norms *norms, int place, float unknown, float *centres)
{
    for (int i = 0; i < norms->width; i++) {
        centres[i] = place < 0 ? unknown : norms->place_centres[(Size)place * norms->width + i];
        centres[i] = centres[i] > MAX_SCALED ? NAN : centres[i];
    }
}
