/* A message's template: the message with its variable parts masked. */
#ifndef RASFP_EVENTS_TEMPLATE_H
#define RASFP_EVENTS_TEMPLATE_H

#include "base/dictionary.h"

#define MAX_TEMPLATE_LENGTH 200

/*
 * Writes at most MAX_TEMPLATE_LENGTH bytes and returns how many. Stored models name kinds by their
 * templates, so a change to these rules needs a new format version.
 */
int template_mask(Span message, char *template);

/*
 * A message's shape is quicker to find than its template: each word with a digit becomes a zero
 * byte, unless it is the whole message. Writes no more bytes than the message has, which are at
 * most MAX_SHAPED_LENGTH, and returns how many.
 */
#define MAX_SHAPED_LENGTH 1024
int template_shape(Span message, char *shape);

/* Whether all messages with this one's shape are sure to have its template. */
bool template_follows_shape(Span message);

#endif
