#include "postgres.h"

#include "miscadmin.h"

#include "base/errors.h"
#include "base/memory.h"
#include "base/number_array.h"
#include "filter/row_sample.h"
#include "filter/scores.h"

#define RANKING_VERSION 1
#define MAX_RANKED_ROWS (PG_INT64_MAX >> 16)

const char *const FEATURE_METHOD_NAMES[] = {"info_gain", "pearson", "random",
                                            "varying",   "none",    NULL};

#define ST_SORT sort_by_score
#define ST_ELEMENT_TYPE int
#define ST_COMPARE_ARG_TYPE const double
#define ST_COMPARE(a, b, scores)                                                                   \
    (scores[*(a)] != scores[*(b)] ? (scores[*(a)] > scores[*(b)] ? -1 : 1) : *(a) - *(b))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

Ranking *ranking_create(FeatureMethod method, int width, int bins)
{
    Ranking *ranking = palloc(sizeof(Ranking));

    if (width > MAX_FEATURES)
        refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
               errmsg("at most %d features can be ranked, not %d", MAX_FEATURES, width));
    *ranking = (Ranking){.method = method, .width = width, .bins = bins};
    if (method == FEATURES_PEARSON)
        ranking->moments = moments_create(width);
    else
        ranking->sketches = sketches_create(width);
    return ranking;
}

/* Of one label. */
static int64 most_rows(const Ranking *ranking)
{
    return ranking->method == FEATURES_PEARSON ? MAX_RANKED_ROWS : PG_UINT32_MAX;
}

static void count_rows(Ranking *ranking, int label, int64 rows)
{
    ranking->rows[label] += rows;
    if (ranking->rows[label] > most_rows(ranking))
        refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
               errmsg("a ranking by %s takes at most %lld rows of one label",
                      FEATURE_METHOD_NAMES[ranking->method], (long long)most_rows(ranking)));
}

int affordable_features(FeatureMethod method)
{
    Size features =
        method == FEATURES_PEARSON ? MAX_FEATURES : budget_remaining() / 2 / sketch_bytes();

    return (int)Min(Max(features, 1), MAX_FEATURES);
}

void ranking_add(Ranking *ranking, const double *readings, bool abnormal)
{
    ranking_add_part(ranking, readings, ranking->width, 0, abnormal);
}

void ranking_add_part(Ranking *ranking, const double *readings, int width, int first, bool abnormal)
{
    count_rows(ranking, abnormal, 1);
    if (ranking->moments != NULL)
        moments_add(ranking->moments, readings + first, ranking->width, abnormal);
    else
        sketches_add(ranking->sketches, readings + first, abnormal, row_hash(readings, width));
}

void ranking_require_bins(const Ranking *ranking, int bins)
{
    if (ranking->bins != bins)
        refuse_value(
            errmsg("bins must be the same in every row, not both %d and %d", ranking->bins, bins));
}

void ranking_merge(Ranking *ranking, const Ranking *other)
{
    if (ranking->method != other->method)
        refuse_value(errmsg("cannot merge a ranking by %s with one by %s",
                            FEATURE_METHOD_NAMES[ranking->method],
                            FEATURE_METHOD_NAMES[other->method]));
    if (ranking->width != other->width)
        refuse_other_length(ranking->width, other->width);
    ranking_require_bins(ranking, other->bins);
    for (int label = 0; label < 2; label++)
        count_rows(ranking, label, other->rows[label]);
    if (ranking->moments != NULL)
        moments_merge(ranking->moments, other->moments, ranking->width);
    else
        sketches_merge(ranking->sketches, other->sketches);
}

double *ranking_scores(const Ranking *ranking)
{
    double *scores = budget_array(double, ranking->width, "a ranking");
    int64 rows = Max(ranking->rows[0] + ranking->rows[1], 1);

    for (int i = 0; i < ranking->width; i++) {
        scores[i] = ranking->moments != NULL
                        ? r_squared(ranking->moments, i)
                        : information_gain(ranking->sketches, i, ranking->bins, rows);
        CHECK_FOR_INTERRUPTS();
    }
    return scores;
}

static Ranking *ranking_transfer(Codec *codec, Ranking *ranking)
{
    codec_enum(codec, &ranking->method, FEATURES_RANDOM);
    codec_int(codec, &ranking->width, 0, MAX_FEATURES);
    codec_int(codec, &ranking->bins, 2, MAX_BINS);
    if (codec->reading) {
        codec_require_room(codec, ranking->width);
        ranking = ranking_create(ranking->method, ranking->width, ranking->bins);
    }
    for (int label = 0; label < 2; label++)
        codec_int64(codec, &ranking->rows[label], 0, most_rows(ranking));
    if (ranking->moments != NULL)
        moments_transfer(codec, ranking->moments, ranking->width, ranking->rows);
    else
        sketches_transfer(codec, ranking->sketches, ranking->rows);
    return ranking;
}

bytea *ranking_encode(Ranking *ranking)
{
    Codec codec = codec_writer(STORED_RANKING, RANKING_VERSION);

    ranking_transfer(&codec, ranking);
    return codec_seal(&codec);
}

Ranking *ranking_decode(const bytea *value)
{
    Codec codec = codec_reader(value, STORED_RANKING, RANKING_VERSION);
    Ranking *ranking = ranking_transfer(&codec, palloc0(sizeof(Ranking)));

    codec_expect_end(&codec);
    return ranking;
}

int *best_first(const double *scores, int count)
{
    int *order = budget_array(int, count, "a ranking");

    for (int i = 0; i < count; i++)
        order[i] = i;
    sort_by_score(order, count, scores);
    return order;
}

/* Largest remainder. What the smallest components get beyond their quota comes off the others. */
static int *share_among(const int *sizes, int components, int count, int wanted)
{
    int *shares = budget_array(int, components, "components");
    double *owed = budget_array(double, components, "components");
    int spare = wanted = Min(wanted, count);

    for (int i = 0; i < components; i++) {
        int64 quota = (int64)wanted * sizes[i]; /* times count */
        shares[i] = (int)Max(quota / count, 1);
        owed[i] = (double)(quota - (int64)shares[i] * count);
        spare -= shares[i];
    }

    int *order = best_first(owed, components);
    for (int i = 0; spare > 0; i++, spare--)
        shares[order[i]]++;
    for (int left = components; spare < 0 && left > 0;) {
        int still = 0;
        for (int i = left - 1; i >= 0 && spare < 0; i--)
            if (shares[order[i]] > 1)
                shares[order[i]]--, spare++;
        for (int i = 0; i < left; i++)
            if (shares[order[i]] > 1)
                order[still++] = order[i];
        left = still;
    }
    return shares;
}

bool *select_by_component(const double *scores, const int *component_of, int count, int wanted)
{
    bool *selected = budget_array(bool, count, "a ranking");
    int *sizes = budget_array(int, count, "components");
    int components = 0;

    for (int i = 0; i < count; i++)
        components += sizes[component_of[i]]++ == 0;

    int *shares = share_among(sizes, components, count, wanted);
    int *order = best_first(scores, count);
    for (int i = 0; i < count; i++)
        selected[order[i]] = shares[component_of[order[i]]]-- > 0;
    return selected;
}
