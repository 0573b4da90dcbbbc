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

#endif
