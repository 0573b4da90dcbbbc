/* Locations as paths: Blue Gene, Cray cnames and xnames, and rack/chassis/board/node. */
#ifndef RASFP_EVENTS_LOCATION_H
#define RASFP_EVENTS_LOCATION_H

#include "base/dictionary.h"

/* These numbers are stored. */
typedef enum Level {
    LEVEL_MACHINE,
    LEVEL_RACK,
    LEVEL_MIDPLANE,
    LEVEL_BOARD,
    LEVEL_NODE,
    LEVEL_LOCATION,
    LEVEL_COUNT,
} Level;

extern const char *const LEVEL_NAMES[];

typedef struct LocationPath {
    int start; /* past a cable's direction */
    /*
     * How many bytes from there name the part at each level; 0 where there is none. A plain host
     * name has a node alone, and an unknown location has nothing, not even LEVEL_LOCATION.
     */
    int length[LEVEL_COUNT];
} LocationPath;

LocationPath location_parse(Span location);

/* The location cut to a level: empty for the machine, and whole where it has no such level. */
Span location_scope(Span location, Level per);

/* The same for a parsed location, and a level from rack to node. */
Span path_scope(Span location, const LocationPath *path, Level per);

/* The node that a location lies in, by the name that a scheduler knows: without its path. */
Span node_name(Span location);

/* The lowest part that holds both, or the empty span. It points into "a". */
Span common_ancestor(Span a, Span b);

/* A location reduced to numbers that are equal for the same part, and 0 for no part. */
typedef struct Place {
    uint64 part[LEVEL_COUNT];
} Place;

Place place_of(Span location);

/* 0 for the same node, 1 the same board, 2 the same midplane, 3 the same rack, otherwise 4. */
int spatial_difference(const Place *a, const Place *b);

#endif
