/* The building-block CNN: from labelled windows to a stored model, and on to probabilities. */
#ifndef RASFP_PREDICT_CNN_H
#define RASFP_PREDICT_CNN_H

#include "events/window_layout.h"
#include "learn/calibration.h"
#include "learn/network.h"

#define MAX_HORIZONS (MAX_CLASSES - 1)

typedef struct CnnSettings {
    NetworkSettings network;
    int width;      /* 0 for the windows' median */
    int vocabulary; /* at most this many pairs */
} CnnSettings;

typedef struct LabelledWindow {
    WindowFeatures *features;
    uint64 hash;
    uint8 lead; /* the earliest horizon with a failure; the number of horizons if none has one */
} LabelledWindow;

/* The positive or the negative windows: those whose hash is at most "max_hash". */
typedef struct Side {
    LabelledWindow *windows;
    int64 count;
    int64 capacity;
    int64 seen;
    uint64 max_hash;
    double bytes;
} Side;

typedef struct TrainingSet {
    CnnSettings settings;
    int horizons;
    Side sides[2]; /* negative, positive */
} TrainingSet;

typedef struct Cnn {
    CnnSettings settings;
    WindowEncoding encoding;
    int horizons;
    TimestampTz first_window;
    TimestampTz last_window;
    int64 windows;
    int64 positives;
    int64 sampled;
    int64 held_out;
    Calibration calibrations[MAX_HORIZONS];
    Network *network;
    float *inputs; /* room for one row, once decoded */
} Cnn;

CnnSettings cnn_settings(Options *options);

/*
 * Copies the window into the current context. Past the memory budget the set keeps a sample,
 * which does not depend on the order of arrival.
 */
void training_set_add(TrainingSet *set, const WindowFeatures *features, int lead);

/* Needs windows on both sides. */
Cnn *cnn_fit(const TrainingSet *set);

bytea *cnn_encode(Cnn *cnn);
Cnn *cnn_decode(const bytea *value);
void cnn_describe(StringInfo json, const Cnn *cnn);

/* One for each horizon, never lower than the one before. */
void cnn_probabilities(Cnn *cnn, const WindowFeatures *features, double *probabilities);

#endif
