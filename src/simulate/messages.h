/* What a simulated Blue Gene/Q says, and where. */
#ifndef RASFP_SIMULATE_MESSAGES_H
#define RASFP_SIMULATE_MESSAGES_H

#include "common/pg_prng.h"

#define BOARDS_PER_MIDPLANE 16
#define BOARDS_PER_RACK (2 * BOARDS_PER_MIDPLANE)
#define MAX_RACKS 256

/* Room for any location or message. */
#define MAX_SIMULATED_TEXT 128

/* The part of a node board that reports an event. */
typedef enum Reporter {
    REPORTER_BOARD,
    REPORTER_NODE,
    REPORTER_LINK_CHIP,
    REPORTER_POWER_MODULE,
} Reporter;

typedef struct Message {
    Reporter reporter;
    const char *severity;
    const char *component;
    const char *category;
    const char *pattern; /* "#" stands for a number and "@" for an address */
} Message;

/* A way to fail, and the warnings that may come before it. */
typedef struct Fault {
    Message failure;
    Message warnings[2];
} Fault;

/* The commonest come first. */
extern const Message ROUTINE_MESSAGES[];
extern const int ROUTINE_MESSAGE_COUNT;
extern const Fault FAULTS[];
extern const int FAULT_COUNT;

/* A whole number from 0 to count - 1. */
static inline int draw_below(pg_prng_state *random, int count)
{
    return (int)(pg_prng_double(random) * count);
}

/* Each fills in the variable parts and returns the length, with no terminator. */
int write_location(char *text, int board, Reporter reporter, pg_prng_state *random);
int write_message(char *text, const Message *message, pg_prng_state *random);

#endif
