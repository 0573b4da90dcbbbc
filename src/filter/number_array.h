/* An SQL array of any numeric type, as doubles. */
#ifndef RASFP_FILTER_NUMBER_ARRAY_H
#define RASFP_FILTER_NUMBER_ARRAY_H

#include "utils/array.h"

/* Refuses an array that has several dimensions or holds no numbers. */
int number_array_length(ArrayType *array);

/* Refuses one of another length too. NULL becomes NaN. */
void number_array_read(ArrayType *array, double *values, int length);

void refuse_other_length(int length, int other) pg_attribute_noreturn();

#endif
