/*
 * The numbers of one column, as codes that are cheap to store.
 *
 * A column has segments: one, or one for each sensor or place. A segment's codes are its
 * values or, where that is smaller, their ranks among its distinct values. A float becomes a
 * numerator over the segment's divisor, and a correction that restores its very bits.
 */
#ifndef RASFP_RETENTION_NUMBERS_H
#define RASFP_RETENTION_NUMBERS_H

#include "base/codec.h"
#include "retention/cells.h"

typedef struct Segments {
    int count;
    int64 *lengths;
} Segments;

/* Writes all but the codes, which it returns in place of the words. */
void numbers_write(Codec *codec, Storage storage, Segments segments, int64 *words);

/* Turns the codes back into words. */
void numbers_read(Codec *codec, Storage storage, Segments segments, int64 *codes);

#endif
