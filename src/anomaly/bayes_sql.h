/* Rows of levels, as SQL passes them. */
#ifndef RASFP_ANOMALY_BAYES_SQL_H
#define RASFP_ANOMALY_BAYES_SQL_H

#include "utils/array.h"

#include "anomaly/bayes_model.h"

/* Refuses an array that can't be a row. */
int level_array_length(ArrayType *array);

/* If "learns", new values join "levels"; if not, they are BAYES_UNSEEN. */
void level_array_read(ArrayType *array, Levels *levels, bool learns, uint8 *row);

#endif
