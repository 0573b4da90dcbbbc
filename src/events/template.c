#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "events/template.h"

#define MASK '*'
#define MIN_HEX_WORD 8
#define MAX_CODE_LENGTH 32
#define MAX_NUMBER_LENGTH 6 /* of an error code within a message */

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

static inline bool has_at(Span message, int at, char wanted)
{
    return at >= 0 && at < message.length && message.data[at] == wanted;
}

/* "/var", "./run" or "../run". */
static inline bool starts_path(Span message, int at)
{
    int slash = at + has_at(message, at, '.');

    slash += slash > at && has_at(message, slash, '.');
    return has_at(message, slash, '/') && (at == 0 || !(class_at(message, at - 1) & IN_WORD)) &&
           ((class_at(message, slash + 1) & IN_WORD) || has_at(message, slash + 1, '.'));
}

/* A pair of hex letters in a MAC address, or the name of a day or a month. */
static inline bool is_lettered_number(Span message, int at, int end, int classes)
{
    static const char names[] = "MonTueWedThuFriSatSunJanFebMarAprMayJunJulAugSepOctNovDec";

    if (end - at == 2 && !(classes & NOT_HEX))
        return has_at(message, end, ':')
                   ? has_at(message, end + 3, ':') || has_at(message, at - 1, ':')
                   : has_at(message, at - 1, ':') && has_at(message, at - 4, ':');
    for (const char *name = names; end - at == 3 && message.data[at] <= 'Z' && *name != '\0';
         name += 3)
        if (memcmp(message.data + at, name, 3) == 0)
            return true;
    return false;
}

/* Returns the end of the word or file path that starts here, or "at" if none does. */
static inline int scan_word(Span message, int at, bool *is_variable)
{
    int end = at;
    int classes = 0;

    if (starts_path(message, at)) {
        while (end < message.length && !(class_at(message, end) & IS_SPACE))
            end++;
        *is_variable = true;
        return end;
    }
    for (; class_at(message, end) & IN_WORD; end++)
        classes |= class_at(message, end);
    *is_variable = (classes & IS_DIGIT) || (!(classes & NOT_HEX) && end - at >= MIN_HEX_WORD) ||
                   is_lettered_number(message, at, end, classes);
    return end;
}

static bool announces_code(Span word)
{
    static const char *const words[] = {"xid",     "sxid",       "errno", "code",
                                        "errcode", "error_code", "signal"};

    for (size_t i = 0; i < lengthof(words); i++)
        if ((word.data[0] | 0x20) == words[i][0] && span_spells(word, words[i]))
            return true;
    return false;
}

/* Where the number stands that such a word announces, as in "errno=5" or "Xid (PCI:0:3b): 79". */
static int find_code(Span message, int at)
{
    for (; at < message.length && !(class_at(message, at) & IN_WORD); at++) {
        const char *closing = NULL;
        if (message.data[at] == '(' && !(class_at(message, at + 1) & IS_DIGIT))
            closing = memchr(message.data + at, ')', Min(message.length - at, MAX_CODE_LENGTH));
        if (closing != NULL)
            at = (int)(closing - message.data);
        else if (!(class_at(message, at) & IS_SPACE) && strchr(":=#-(", message.data[at]) == NULL)
            return -1;
    }
    return at;
}

int template_mask(Span message, char *template)
{
    int length = 0;
    int mask_end = -1; /* while only punctuation has followed a mask */
    int code_at = -1;

    message = span_trim(message);
    for (int at = 0, end; at < message.length && length < MAX_TEMPLATE_LENGTH; at = end) {
        bool is_variable;

        CHECK_FOR_INTERRUPTS();
        end = scan_word(message, at, &is_variable);
        /* A message that is one short word is a code, such as a Blue Gene/Q message id. */
        if (at == 0 && end == message.length && end <= MAX_CODE_LENGTH &&
            (class_at(message, 0) & IN_WORD))
            is_variable = false;
        if (at == code_at && end - at <= MAX_NUMBER_LENGTH && (class_at(message, at) & IN_WORD))
            is_variable = false;
        else if (!is_variable && end - at >= 3 && code_at < at &&
                 announces_code((Span){message.data + at, end - at}))
            code_at = find_code(message, end);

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

int template_shape(Span message, char *shape)
{
    char text[MAX_SHAPED_LENGTH + 1];
    int length = 0;

    message = span_trim(message);
    memcpy(text, message.data, message.length);
    text[message.length] = '\0';
    for (int from = 0; from < message.length;) {
        int start = from + (int)strcspn(text + from, "0123456789"), end = start;

        while (CLASSES[(uint8)text[end]] & IN_WORD)
            end++;
        while (start < end && start > from && (CLASSES[(uint8)text[start - 1]] & IN_WORD))
            start--;
        if (start == end || end - start == message.length)
            start = end = message.length;
        memcpy(shape + length, message.data + from, start - from);
        length += start - from;
        if (start < end)
            shape[length++] = '\0';
        from = end;
    }
    return length;
}

/* A code keeps its digits, and a MAC address is told by the lengths of the words in it. */
bool template_follows_shape(Span message)
{
    for (int at = 0, end; at < message.length; at = end + 1) {
        int classes = 0;

        for (end = at; class_at(message, end) & IN_WORD; end++)
            classes |= class_at(message, end);
        if (end > at && announces_code((Span){message.data + at, end - at}))
            return false;
        if (end - at == 2 && classes == IN_WORD &&
            (has_at(message, end, ':') || has_at(message, at - 1, ':')))
            return false;
    }
    return true;
}
