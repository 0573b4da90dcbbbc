/* Collects labelled windows, freezes their encoding, and fits and calibrates the network. */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"

#include "base/job.h"
#include "base/memory.h"
#include "predict/cnn.h"

#define WHAT "training windows"
#define DEFAULT_VOCABULARY 256

/* Of rasfp.memory_limit, for each side. The rest is for the network. */
#define SIDE_SHARE 0.3

CnnSettings cnn_settings(Options *options)
{
    int seed = option_int(options, "seed", 0, PG_INT32_MIN, PG_INT32_MAX);
    CnnSettings settings = {.network = network_settings(NETWORK_CNN, options, (uint64)(int64)seed)};

    settings.width = option_int(options, "width", 0, 1, MAX_WINDOW_WIDTH);
    settings.vocabulary = option_int(options, "vocabulary", DEFAULT_VOCABULARY, 0, MAX_VOCABULARY);
    options_finish(options);
    return settings;
}

/* The value, which the allocator may round up to twice its size, and its row of inputs. */
static double window_bytes(const CnnSettings *settings, const WindowFeatures *features)
{
    int width = settings->width > 0 ? settings->width : features->steps;

    return 2.0 * (double)(VARSIZE(features) + 2 * sizeof(LabelledWindow)) +
           (double)sizeof(float) * (settings->vocabulary + 2 * width);
}

static void thin_out(Side *side, const CnnSettings *settings)
{
    int64 kept = 0;

    side->max_hash -= side->max_hash / 4 + 1;
    for (int64 i = 0; i < side->count; i++) {
        LabelledWindow window = side->windows[i];

        if (window.hash <= side->max_hash) {
            side->windows[kept++] = window;
            continue;
        }
        side->bytes -= window_bytes(settings, window.features);
        pfree(window.features);
    }
    side->count = kept;
}

void training_set_add(TrainingSet *set, const WindowFeatures *features, int lead)
{
    Side *side = &set->sides[lead < set->horizons];
    int size = (int)VARSIZE(features);
    uint64 hash =
        hash_bytes_extended((const unsigned char *)features, size, set->settings.network.seed) | 1;

    if (side->seen++ == 0)
        side->max_hash = PG_UINT64_MAX;
    if (hash > side->max_hash)
        return;
    budget_reserve(side->windows, side->capacity, side->count + 1, WHAT);
    side->windows[side->count++] =
        (LabelledWindow){memcpy(budget_alloc(size, 1, WHAT), features, size), hash, (uint8)lead};
    side->bytes += window_bytes(&set->settings, features);
    while (side->bytes > SIDE_SHARE * 1024 * memory_limit_kb)
        thin_out(side, &set->settings);
}

static int compare_windows(const void *first, const void *second, void *unused)
{
    const LabelledWindow *a = first, *b = second;

    if (a->features->ts != b->features->ts)
        return a->features->ts < b->features->ts ? -1 : 1;
    if (a->hash != b->hash)
        return a->hash < b->hash ? -1 : 1;
    return a->lead - b->lead;
}

static LabelledWindow *in_time_order(const TrainingSet *set, int64 count)
{
    LabelledWindow *windows = budget_array(LabelledWindow, count, WHAT);
    const Side *sides = set->sides;

    memcpy(windows, sides[0].windows, sides[0].count * sizeof(*windows));
    memcpy(windows + sides[0].count, sides[1].windows, sides[1].count * sizeof(*windows));
    qsort_interruptible(windows, count, sizeof(*windows), compare_windows, NULL);
    return windows;
}

static int median_width(const LabelledWindow *windows, int64 count)
{
    int64 *histogram = palloc0((MAX_WINDOW_WIDTH + 1) * sizeof(int64));
    int width = 0;

    for (int64 i = 0; i < count; i++)
        histogram[windows[i].features->steps]++;
    for (int64 below = histogram[0]; below <= count / 2;)
        below += histogram[++width];
    pfree(histogram);
    return Max(width, 1);
}

static int compare_frequencies(const void *first, const void *second, void *frequencies)
{
    int a = *(const int *)first, b = *(const int *)second;
    const int64 *of = frequencies;

    return of[a] != of[b] ? (of[a] > of[b] ? -1 : 1) : a - b;
}

/* The pairs that occur in the most windows; among equals, those that occurred first. */
static Dictionary *commonest_pairs(const LabelledWindow *windows, int64 count, int limit)
{
    Dictionary *all = dictionary_create(WHAT), *chosen = dictionary_create(WHAT);
    int64 *frequencies = NULL;
    int64 capacity = 0;

    for (int64 i = 0; i < count; i++) {
        WindowParts parts = window_parts(windows[i].features);

        CHECK_FOR_INTERRUPTS();
        for (int p = 0; p < windows[i].features->pair_count; p++) {
            int known = all->count;
            int pair = dictionary_add(all, window_pair(&parts, p));

            budget_reserve(frequencies, capacity, pair + 1, WHAT);
            frequencies[pair] = pair < known ? frequencies[pair] + 1 : 1;
        }
    }

    int *order = budget_array(int, all->count, WHAT);
    for (int i = 0; i < all->count; i++)
        order[i] = i;
    qsort_interruptible(order, all->count, sizeof(int), compare_frequencies, frequencies);
    for (int i = 0; i < Min(all->count, limit); i++)
        dictionary_add(chosen, all->words[order[i]]);
    return chosen;
}

/* A sampled window counts for those of its side that were left out. */
static void label_samples(Samples *samples, const TrainingSet *set, const LabelledWindow *windows)
{
    samples->labels = budget_array(uint8, samples->count, WHAT);
    samples->weights = budget_array(float, samples->count, WHAT);
    for (int64 i = 0; i < samples->count; i++) {
        const Side *side = &set->sides[windows[i].lead < set->horizons];

        samples->labels[i] = windows[i].lead;
        samples->weights[i] = (float)((double)side->seen / (double)side->count);
    }
}

static void encode_samples(Samples *samples, const WindowEncoding *encoding,
                           const LabelledWindow *windows)
{
    samples->width = window_input_count(encoding);
    samples->inputs = budget_array(float, samples->count * samples->width, WHAT);
    for (int64 i = 0; i < samples->count; i++) {
        job_progress("encoding windows", (double)i / (double)samples->count);
        window_inputs(encoding, windows[i].features, samples->inputs + i * samples->width);
    }
}

/* A horizon with no failure among the held-out windows keeps the network's own probability. */
static void calibrate(Cnn *cnn, const Samples *samples)
{
    int64 count = cnn->held_out, first = samples->count - count;
    float *classes = budget_array(float, count * samples->classes, WHAT);
    float *scores = budget_array(float, count, WHAT);
    bool *positive = budget_array(bool, count, WHAT);

    job_progress("calibrating", -1);
    network_predict(cnn->network, samples->inputs + first * samples->width, count, classes);
    for (int horizon = 0; horizon < cnn->horizons; horizon++) {
        bool any_positive = false;

        for (int64 i = 0; i < count; i++) {
            float all_scores[MAX_HORIZONS];

            cumulative_log_odds(classes + i * samples->classes, samples->classes, all_scores);
            scores[i] = all_scores[horizon];
            positive[i] = samples->labels[first + i] <= horizon;
            any_positive |= positive[i];
        }
        cnn->calibrations[horizon] =
            calibration_fit(scores, positive, samples->weights + first, any_positive ? count : 0);
    }
}

Cnn *cnn_fit(const TrainingSet *set)
{
    const CnnSettings *settings = &set->settings;
    Samples samples = {.count = set->sides[0].count + set->sides[1].count,
                       .classes = set->horizons + 1};
    LabelledWindow *windows = in_time_order(set, samples.count);
    Cnn *cnn = palloc0(sizeof(Cnn));

    label_samples(&samples, set, windows);

    int64 fitted = network_fitted_count(&samples, &settings->network);
    cnn->settings = *settings;
    cnn->horizons = set->horizons;
    cnn->first_window = windows[0].features->ts;
    cnn->last_window = windows[samples.count - 1].features->ts;
    cnn->windows = set->sides[0].seen + set->sides[1].seen;
    cnn->positives = set->sides[1].seen;
    cnn->sampled = samples.count;
    cnn->held_out = samples.count - fitted;
    cnn->encoding.width = settings->width > 0 ? settings->width : median_width(windows, fitted);
    cnn->encoding.pairs = commonest_pairs(windows, fitted, settings->vocabulary);

    encode_samples(&samples, &cnn->encoding, windows);
    cnn->network = network_train(&samples, cnn->encoding.width, &settings->network);
    calibrate(cnn, &samples);
    pfree(samples.inputs);
    return cnn;
}
