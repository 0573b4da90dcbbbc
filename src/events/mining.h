/*
 * Mined templates. Masking (template.h) finds the variable parts that look variable; mining finds
 * those that merely vary, such as user names.
 */
#ifndef RASFP_EVENTS_MINING_H
#define RASFP_EVENTS_MINING_H

#include "base/codec.h"

/* Templates in which a word "*" stands for any word but an error code. */
typedef struct Patterns Patterns;

/* From distinct masked messages, whatever their order. NULL gives no patterns. */
Patterns *patterns_mine(const Dictionary *masked);

/* The pattern that a masked message fits, or else the message itself. */
Span patterns_apply(const Patterns *patterns, Span masked);

void patterns_transfer(Codec *codec, Patterns **stored);

#endif
