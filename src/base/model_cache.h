/* Decodes a model argument once a query. */
#ifndef RASFP_BASE_MODEL_CACHE_H
#define RASFP_BASE_MODEL_CACHE_H

#include "fmgr.h"

/*
 * Uses fn_extra. "decode" gets the detoasted value, which is freed afterwards, and runs in a
 * context that lasts until the argument changes.
 */
void *cached_model(FunctionCallInfo fcinfo, int argument, void *(*decode)(const bytea *));

/* The same for a value that has no checksum, all of which is compared on each call. */
void *cached_value(FunctionCallInfo fcinfo, int argument, void *(*decode)(const bytea *));

#endif
