/* The features of one window of events: the SQL type rasfp.window_features. */
#ifndef RASFP_EVENTS_WINDOW_FEATURES_H
#define RASFP_EVENTS_WINDOW_FEATURES_H

#include "base/arguments.h"
#include "base/codec.h"
#include "events/location.h"

#define MAX_WINDOW_WIDTH 10000
#define MAX_VOCABULARY 100000

typedef struct WindowEvent {
    TimestampTz ts;
    const Place *place;
    Span pair; /* from pair_name */
    uint32 count;
} WindowEvent;

/* A varlena. */
typedef struct WindowFeatures WindowFeatures;

/* Component and category as one name, in the current context. */
Span pair_name(Span component, Span category);

/*
 * Events are in order, and there may be none. "closed" is the window's time; "last_failure" is
 * DT_NOBEGIN if there has been none. Type 2 features keep the latest "width" events.
 */
WindowFeatures *window_features_build(const WindowEvent *events, int count, int width,
                                      TimestampTz closed, TimestampTz last_failure);

/* What a model freezes so that features become the network's inputs. */
typedef struct WindowEncoding {
    int width;
    Dictionary *pairs; /* any other pair counts as "other" */
} WindowEncoding;

int window_input_count(const WindowEncoding *encoding);

/* Type 1 inputs, then the 2 x width matrix, as learn/network.h lays them out. */
void window_inputs(const WindowEncoding *encoding, const WindowFeatures *features, float *inputs);

void window_encoding_transfer(Codec *codec, WindowEncoding *encoding);

#endif
