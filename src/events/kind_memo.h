/* Finds a row's kind without masking its message, once a message of the same shape has been seen.
 */
#ifndef RASFP_EVENTS_KIND_MEMO_H
#define RASFP_EVENTS_KIND_MEMO_H

#include "events/kind_key.h"

typedef struct KindMemo KindMemo;

KindMemo *kind_memo_create(Dictionary *keys);

/* As kind_key_add. */
int kind_memo_add(KindMemo *memo, const Span *parts, bool is_failure);

#endif
