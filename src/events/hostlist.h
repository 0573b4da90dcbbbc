/* Slurm hostlists, such as cn[001-004,009],login1. */
#ifndef RASFP_EVENTS_HOSTLIST_H
#define RASFP_EVENTS_HOSTLIST_H

#include "base/dictionary.h"

/* False for a name with a comma, a bracket or a space in it. */
bool hostlist_can_hold(Span name);

/*
 * Folds a set of names. Their order, repeats and empty names make no difference.
 * Returns NULL if a hostlist can't hold one of them.
 */
char *hostlist_fold(const Span *names, int count);

/* The name is valid only during the call. */
typedef void (*HostHandler)(Span name, void *state);

/* Hands over the names as they are written. Refuses a bad or too long list before the first. */
void hostlist_expand(Span hostlist, int max_hosts, HostHandler handler, void *state);

#endif
