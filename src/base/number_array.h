/* An SQL array of any numeric type, as doubles. */
#ifndef RASFP_BASE_NUMBER_ARRAY_H
#define RASFP_BASE_NUMBER_ARRAY_H

#include "utils/array.h"

/* Refuses an array that has several dimensions or holds no numbers. */
int number_array_length(ArrayType *array);

/* Refuses one of another length too. NULL becomes NaN. */
void number_array_read(ArrayType *array, double *values, int length);

/* What making such an array takes at its peak. */
#define NUMBER_ARRAY_ITEM_BYTES (sizeof(Datum) + sizeof(bool) + sizeof(double))

/* A float8 array with these sizes, in which NaN becomes NULL. */
Datum number_array_of(const double *values, int dimensions, int *sizes);

void refuse_other_length(int length, int other) pg_attribute_noreturn();

#endif
