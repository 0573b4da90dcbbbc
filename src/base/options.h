/*
 * The "options" argument: a jsonb object. Ask for each option that applies, then call
 * options_finish, which refuses the keys that nobody asked for.
 */
#ifndef RASFP_BASE_OPTIONS_H
#define RASFP_BASE_OPTIONS_H

#include "fmgr.h"

typedef struct Options Options;

/* A missing or NULL argument gives no options. */
Options *options_argument(FunctionCallInfo fcinfo, int argument);
Options *options_none(void);
void options_finish(Options *options);

bool option_bool(Options *options, const char *key, bool fallback);
int option_int(Options *options, const char *key, int fallback, int min, int max);
double option_real(Options *options, const char *key, double fallback, double min, double max);
int64 option_duration(Options *options, const char *key, int64 fallback, int64 min);
const char *option_text(Options *options, const char *key, const char *fallback);
int option_choice(Options *options, const char *key, int fallback, const char *const *choices);

/*
 * An array's items, each as options that hold it alone under the same key. Returns how many,
 * or -1 if the key is absent.
 */
int option_list(Options *options, const char *key, int max_items, Options ***items);

#endif
