/*
 * A step scores one period, with a state in place of the rows before it. Its arguments start with
 * the model, a relation, the state, since and until. Its last row holds only the next state.
 */
#ifndef RASFP_BASE_STEP_H
#define RASFP_BASE_STEP_H

#include "base/arguments.h"
#include "base/codec.h"
#include "base/rows.h"

typedef struct Step {
    Period period;           /* "until" is finite */
    TimestampTz first_since; /* that of the step that had no state */
    bool has_state;
    Codec reader; /* of that state, past its head */
    Codec writer; /* of the next one, likewise */
} Step;

/* Refuses a state of another model, or one that ends elsewhere than at "since". */
Step step_begin(FunctionCallInfo fcinfo, StoredKind kind, int version, const char *model_noun);
void step_end(Step *step, Rows *rows);

#endif
