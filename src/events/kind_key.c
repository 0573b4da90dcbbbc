#include "postgres.h"

#include "mb/pg_wchar.h"

#include "events/kind_key.h"
#include "events/template.h"
#include "events/window_features.h"

#define MAX_FIELD_LENGTH 200

/* What follows the name. */
typedef struct KeyTail {
    uint8 lengths[KIND_MESSAGE];
    uint8 is_failure;
} KeyTail;

int kind_key_add(Dictionary *keys, const Span *parts, bool is_failure)
{
    char key[KIND_MESSAGE * (MAX_FIELD_LENGTH + 1) + MAX_TEMPLATE_LENGTH + sizeof(KeyTail)];
    KeyTail tail = {.is_failure = is_failure};
    int length = 0;

    for (int i = 0; i < KIND_MESSAGE; i++) {
        Span field = span_trim(parts[i]);
        if (field.length > MAX_FIELD_LENGTH)
            field.length = pg_mbcliplen(field.data, field.length, MAX_FIELD_LENGTH);
        memcpy(key + length, field.data, field.length);
        tail.lengths[i] = field.length;
        length += field.length;
        key[length++] = '|';
    }
    for (int i = 0; i < tail.lengths[KIND_SEVERITY]; i++)
        key[i] = (char)pg_ascii_toupper(key[i]);
    length += template_mask(parts[KIND_MESSAGE], key + length);
    memcpy(key + length, &tail, sizeof(tail));
    return dictionary_add(keys, (Span){key, length + (int)sizeof(tail)});
}

static Span name_in(Span key)
{
    return (Span){key.data, key.length - (int)sizeof(KeyTail)};
}

static KeyTail tail_after(Span name)
{
    KeyTail tail;

    memcpy(&tail, name.data + name.length, sizeof(tail));
    return tail;
}

bool kind_key_is_valid(Span key)
{
    Span name = name_in(key);

    if (name.length < 0 || !pg_verifymbstr(name.data, name.length, true))
        return false;

    KeyTail tail = tail_after(name);
    int template_length = name.length;
    for (int i = 0; i < KIND_MESSAGE; i++)
        template_length -= tail.lengths[i] + 1;
    return tail.is_failure <= 1 && template_length >= 0 && template_length <= MAX_TEMPLATE_LENGTH;
}

void kind_parts(const Kind *kind, Span *parts)
{
    KeyTail tail = tail_after(kind->name);
    int at = 0;

    for (int i = 0; i < KIND_MESSAGE; i++) {
        parts[i] = (Span){kind->name.data + at, tail.lengths[i]};
        at += tail.lengths[i] + 1;
    }
    parts[KIND_MESSAGE] = (Span){kind->name.data + at, kind->name.length - at};
}

Kind kind_of_key(Span key)
{
    Kind kind = {.name = name_in(key), .first_seen = DT_NOEND};
    Span parts[KIND_PARTS];

    kind_parts(&kind, parts);
    kind.severity = severity_parse(parts[KIND_SEVERITY]);
    kind.template = parts[KIND_MESSAGE];
    kind.pair = pair_name(parts[KIND_COMPONENT], parts[KIND_CATEGORY]);
    kind.is_failure = tail_after(kind.name).is_failure;
    return kind;
}
