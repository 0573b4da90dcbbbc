/* A seeded event log, made row by row in time order (docs/simulation.md). */
#ifndef RASFP_SIMULATE_RAS_LOG_H
#define RASFP_SIMULATE_RAS_LOG_H

#include "datatype/timestamp.h"

#include "simulate/messages.h"

/* Why a row is in the log. */
typedef enum Planted {
    PLANTED_BACKGROUND,
    PLANTED_STORM,
    PLANTED_SCATTERED_DECOY,
    PLANTED_SLOW_DECOY,
    PLANTED_PRECURSOR,
    PLANTED_WARNED_FAILURE,
    PLANTED_UNWARNED_FAILURE,
} Planted;

extern const char *const PLANTED_NAMES[];

typedef struct LogSettings {
    int64 events;
    int64 seed;
    int64 duration; /* a day or more */
    int racks;
    int64 incidents;
    int64 decoys;
    double warned; /* the share of incidents that have precursors */
} LogSettings;

typedef struct SimulatedEvent {
    int64 time; /* from the log's start */
    Planted planted;
    const Message *kind;
    int location_length;
    int message_length;
    char location[MAX_SIMULATED_TEXT];
    char message[MAX_SIMULATED_TEXT];
} SimulatedEvent;

typedef struct SimulatedLog SimulatedLog;

/* Two a day, or fewer in a log too small to hold them. */
int64 usual_incidents(int64 events, int64 duration);

/* Lives in the current context. Refuses settings that plant more rows than "events". */
SimulatedLog *simulated_log_create(const LogSettings *settings);
bool simulated_log_next(SimulatedLog *log, SimulatedEvent *event);

#endif
