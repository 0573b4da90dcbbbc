/* Trains a predictor: validates its candidates on later periods, chooses, and fits the choice. */
#ifndef RASFP_PREDICT_TRAIN_H
#define RASFP_PREDICT_TRAIN_H

#include "predict/predictor.h"

#define MIN_INCIDENTS 10

/* Uses no row at or after asked.until, and chooses its own clock. */
Predictor *train_predictor(const Task *unclocked, Period asked);

/* Of a period with incidents, moved if need be so that each side has a quarter of them. */
Period later_half(const Task *task, Period period);

#endif
