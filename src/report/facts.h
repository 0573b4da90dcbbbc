/*
 * Reads the jsonb that sql/install/8*_report*.sql gather. Any caller can pass any value, so what is
 * absent, null or of another type reads as NULL, NaN, "" or an empty list.
 */
#ifndef RASFP_REPORT_FACTS_H
#define RASFP_REPORT_FACTS_H

#include "utils/jsonb.h"

/* An object or a list. */
typedef JsonbContainer Facts;

Facts *facts_in(Facts *object, const char *key);
const char *text_in(Facts *object, const char *key);
bool flag_in(Facts *object, const char *key);

/* Numbers are held within 1e300, so that their differences are finite. */
double number_in(Facts *object, const char *key);

int length_of(Facts *list);
Facts *facts_at(Facts *list, int index);
const char *text_at(Facts *list, int index);
double number_at(Facts *list, int index);

/* A number as a position among so many, or -1 if it is none. */
static inline int position_among(double number, int count)
{
    return number >= 0 && number < count ? (int)number : -1;
}

#endif
