#include "postgres.h"

#include "mb/pg_wchar.h"

#include "events/template.h"

#define MASK '*'
#define MIN_HEX_WORD 8
#define MAX_CODE_LENGTH 32

enum {
    IN_WORD = 1,
    IS_DIGIT = 2,
    NOT_HEX = 4,
    IS_SPACE = 8,
};

static const uint8 CLASSES[256] = {
    ['0' ... '9'] = IN_WORD | IS_DIGIT,
    ['a' ... 'f'] = IN_WORD,
    ['A' ... 'F'] = IN_WORD,
    ['g' ... 'z'] = IN_WORD | NOT_HEX,
    ['G' ... 'Z'] = IN_WORD | NOT_HEX,
    ['_'] = IN_WORD | NOT_HEX,
    [128 ... 255] = IN_WORD | NOT_HEX,
    [1 ... ' '] = IS_SPACE,
};

static inline int class_at(Span message, int at)
{
    return at < message.length ? CLASSES[(uint8)message.data[at]] : 0;
}

/* Returns the end of the word or file path that starts here, or "at" if none does. */
static inline int scan_word(Span message, int at, bool *is_variable)
{
    int end = at;
    int classes = 0;

    if (message.data[at] == '/' && (at == 0 || !(class_at(message, at - 1) & IN_WORD)) &&
        (class_at(message, at + 1) & IN_WORD)) {
        while (end < message.length && !(class_at(message, end) & IS_SPACE))
            end++;
        *is_variable = true;
        return end;
    }
    for (; class_at(message, end) & IN_WORD; end++)
        classes |= class_at(message, end);
    *is_variable = (classes & IS_DIGIT) || (!(classes & NOT_HEX) && end - at >= MIN_HEX_WORD);
    return end;
}

int template_mask(Span message, char *template)
{
    int length = 0;
    int mask_end = -1; /* while only punctuation has followed a mask */

    message = span_trim(message);
    for (int at = 0, end; at < message.length && length < MAX_TEMPLATE_LENGTH; at = end) {
        bool is_variable;
        end = scan_word(message, at, &is_variable);
        /* A message that is one short word is a code, such as a Blue Gene/Q message id. */
        if (at == 0 && end == message.length && end <= MAX_CODE_LENGTH && message.data[0] != '/')
            is_variable = false;

        if (end == at) {
            if (!(class_at(message, at) & IS_SPACE))
                template[length++] = message.data[at];
            else if (template[length - 1] != ' ')
                template[length++] = ' ';
            end++;
        } else if (!is_variable) {
            int fits = end - at;
            if (fits > MAX_TEMPLATE_LENGTH - length)
                fits = pg_mbcliplen(message.data + at, fits, MAX_TEMPLATE_LENGTH - length);
            memcpy(template + length, message.data + at, fits);
            length += fits;
            if (fits < end - at)
                break;
            mask_end = -1;
        } else if (mask_end >= 0) {
            length = mask_end;
        } else {
            template[length++] = MASK;
            mask_end = length;
        }
    }
    return length;
}
