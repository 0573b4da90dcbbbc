/* The k-th smallest of some values, from 0, none of them NaN. Both arrays are overwritten. */
#ifndef RASFP_LEARN_SELECT_H
#define RASFP_LEARN_SELECT_H

float select_float(float *values, float *spare, int count, int k);
double select_double(double *values, double *spare, int count, int k);

#endif
