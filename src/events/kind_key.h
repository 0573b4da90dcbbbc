/* A kind's key: its name, severity|component|category|template, and how to take that apart. */
#ifndef RASFP_EVENTS_KIND_KEY_H
#define RASFP_EVENTS_KIND_KEY_H

#include "events/event_log.h"

enum {
    KIND_SEVERITY,
    KIND_COMPONENT,
    KIND_CATEGORY,
    KIND_MESSAGE,
    KIND_PARTS,
};

/* The number of a row's key in a dictionary of keys, which gains it if it is new. */
int kind_key_add(Dictionary *keys, const Span *parts, bool is_failure);

/* Whether any bytes could be a key. */
bool kind_key_is_valid(Span key);

/* It points into the key, and has not been seen yet. */
Kind kind_of_key(Span key);

/* Of a kind from kind_of_key. The last part is its template. */
void kind_parts(const Kind *kind, Span *parts);

#endif
