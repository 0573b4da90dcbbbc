/* The state behind each kind of Ranking. */
#ifndef RASFP_FILTER_SCORES_H
#define RASFP_FILTER_SCORES_H

#include "filter/ranking.h"

typedef struct Moments Moments;

Moments *moments_create(int width);
void moments_add(Moments *moments, const double *readings, int width, bool abnormal);
void moments_merge(Moments *moments, const Moments *other, int width);
double r_squared(const Moments *moments, int feature);
void moments_transfer(Codec *codec, Moments *moments, int width, const int64 rows[2]);

typedef struct Sketches Sketches;

Size sketch_bytes(void); /* at most, for one feature */
Sketches *sketches_create(int width);
void sketches_add(Sketches *sketches, const double *readings, bool abnormal, uint64 hash);
void sketches_merge(Sketches *sketches, Sketches *others);
double information_gain(Sketches *sketches, int feature, int bins, int64 rows);
void sketches_transfer(Codec *codec, Sketches *sketches, const int64 rows[2]);

#endif
