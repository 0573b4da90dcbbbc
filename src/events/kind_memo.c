#include "postgres.h"

#include "events/kind_memo.h"
#include "events/template.h"

#define MAX_SHAPES 8192
#define VARIES (-1)

struct KindMemo {
    Dictionary *keys;
    Dictionary *shapes;    /* a row's fields as they came, and its message's shape */
    int kinds[MAX_SHAPES]; /* by shape, or VARIES */
};

KindMemo *kind_memo_create(Dictionary *keys)
{
    KindMemo *memo = palloc(sizeof(KindMemo));

    memo->keys = keys;
    memo->shapes = dictionary_create(keys->what);
    return memo;
}

int kind_memo_add(KindMemo *memo, const Span *parts, bool is_failure)
{
    char bytes[1 + KIND_MESSAGE * (PG_UINT8_MAX + 1) + MAX_SHAPED_LENGTH];
    Span shape = {bytes, 1};

    if ((parts[KIND_SEVERITY].length | parts[KIND_COMPONENT].length | parts[KIND_CATEGORY].length) >
            PG_UINT8_MAX ||
        parts[KIND_MESSAGE].length > MAX_SHAPED_LENGTH)
        return kind_key_add(memo->keys, parts, is_failure);

    bytes[0] = (char)is_failure;
    for (int i = 0; i < KIND_MESSAGE; i++) {
        bytes[shape.length++] = (char)parts[i].length;
        memcpy(bytes + shape.length, parts[i].data, parts[i].length);
        shape.length += parts[i].length;
    }
    shape.length += template_shape(parts[KIND_MESSAGE], bytes + shape.length);

    int number = dictionary_find(memo->shapes, shape);
    if (number >= 0 && memo->kinds[number] != VARIES)
        return memo->kinds[number];

    int kind = kind_key_add(memo->keys, parts, is_failure);
    if (number < 0 && memo->shapes->count < MAX_SHAPES)
        memo->kinds[dictionary_add(memo->shapes, shape)] =
            template_follows_shape(parts[KIND_MESSAGE]) ? kind : VARIES;
    return kind;
}
