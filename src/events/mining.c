/*
 * Messages with the same number of words are split, again and again, by the position that has the
 * fewest different words. A group becomes a pattern when most of its words are constant
 * and every other position has many values.
 */
#include "postgres.h"

#include <limits.h>

#include "miscadmin.h"

#include "base/job.h"
#include "base/memory.h"
#include "events/mining.h"
#include "events/template.h"

#define MIN_VALUES 5
#define MIN_CONSTANT_WORDS 2
#define MAX_PATTERNS 10000
#define FEW_PATTERNS 4 /* quicker to try in turn than to search */
#define WHAT "message templates"

/* A word ends after a space or an "=", so that "user=ann" keeps its key. */
typedef struct Words {
    Span text;
    int count;
    uint8 ends[MAX_TEMPLATE_LENGTH];
} Words;

typedef struct Pattern {
    Words words;
    int number; /* among the texts */
} Pattern;

struct Patterns {
    Dictionary *texts; /* in bytewise order */
    Pattern *sorted;   /* by their number of words, then word by word */
    int first_of_length[MAX_TEMPLATE_LENGTH + 2];
};

typedef struct Line {
    int count;
    int words[FLEXIBLE_ARRAY_MEMBER];
} Line;

typedef struct Miner {
    Dictionary *words;
    int *seen_in; /* by word: the last tally that met it */
    int tallies;
    Dictionary *found;
} Miner;

static void split_words(Span text, Words *words)
{
    words->text = text;
    words->count = 0;
    for (int at = 0; at < text.length; at++)
        if (text.data[at] == ' ' || text.data[at] == '=' || at == text.length - 1)
            words->ends[words->count++] = (uint8)(at + 1);
}

static Span word_at(const Words *words, int position)
{
    int start = position > 0 ? words->ends[position - 1] : 0;

    return (Span){words->text.data + start, words->ends[position] - start};
}

/* Masking leaves a digit only in a code. A key says what its value means. */
static bool must_stay(Span word)
{
    for (int at = 0; at < word.length; at++)
        if (word.data[at] >= '0' && word.data[at] <= '9')
            return true;
    return word.data[word.length - 1] == '=';
}

static bool is_wildcard(Span word)
{
    return span_equal(span_trim(word), span_of("*"));
}

static bool has_mask(Span word)
{
    return memchr(word.data, '*', word.length) != NULL;
}

typedef struct Values {
    int count;
    int masked; /* in whole or in part */
    bool has_wildcard;
    bool must_stay;
} Values;

static Values values_at(Miner *miner, Line **lines, int count, int position)
{
    Values values = {0};

    miner->tallies++;
    for (int i = 0; i < count; i++) {
        int number = lines[i]->words[position];
        Span word = miner->words->words[number];

        if (miner->seen_in[number] == miner->tallies)
            continue;
        miner->seen_in[number] = miner->tallies;
        values.count++;
        values.masked += has_mask(word);
        values.has_wildcard |= is_wildcard(word);
        values.must_stay |= must_stay(word);
    }
    return values;
}

static void add_pattern(Miner *miner, const Line *line, const bool *varies)
{
    char text[2 * MAX_TEMPLATE_LENGTH];
    int length = 0;

    for (int i = 0; i < line->count; i++) {
        Span word = varies[i] ? span_of(i < line->count - 1 ? "* " : "*")
                              : miner->words->words[line->words[i]];
        memcpy(text + length, word.data, word.length);
        length += word.length;
    }
    if (length <= MAX_TEMPLATE_LENGTH)
        dictionary_add(miner->found, (Span){text, length});
}

/* A negative position stands for the number of words. */
static inline int key_of(const Line *line, int position)
{
    return position < 0 ? line->count : line->words[position];
}

static int compare_lines(const void *a, const void *b, void *position)
{
    return key_of(*(Line *const *)a, *(int *)position) -
           key_of(*(Line *const *)b, *(int *)position);
}

static void mine_group(Miner *miner, Line **lines, int count);

static void split_group(Miner *miner, Line **lines, int count, int position)
{
    qsort_interruptible(lines, count, sizeof(Line *), compare_lines, &position);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && key_of(lines[end], position) == key_of(lines[first], position))
            end++;
        if (end - first > 1)
            mine_group(miner, lines + first, end - first);
    }
}

static void mine_group(Miner *miner, Line **lines, int count)
{
    bool varies[MAX_TEMPLATE_LENGTH];
    int varying = 0;
    int constant = 0;
    int fewest = INT_MAX;
    int split_at = 0;
    bool must_split = false;

    CHECK_FOR_INTERRUPTS();
    for (int i = 0; i < lines[0]->count; i++) {
        Values values = values_at(miner, lines, count, i);
        /* "run-*" beside a plain "*" is the same variable, masked only in part. */
        int variety =
            values.has_wildcard && values.masked == values.count ? INT_MAX - 1 : values.count;

        varies[i] = values.count > 1;
        varying += varies[i];
        constant += !varies[i] && values.masked == 0;
        must_split |= varies[i] && (values.must_stay || variety < MIN_VALUES);
        if (varies[i] && variety < fewest) {
            fewest = variety;
            split_at = i;
        }
    }
    if (!must_split && constant >= Max(MIN_CONSTANT_WORDS, varying + 1))
        add_pattern(miner, lines[0], varies);
    else
        split_group(miner, lines, count, split_at);
}

static void find_patterns(const Dictionary *masked, Dictionary *texts)
{
    Miner miner = {.words = dictionary_create(WHAT), .found = dictionary_create(WHAT)};
    Line **lines = budget_array(Line *, masked->count, WHAT);
    Words words;

    for (int i = 0; i < masked->count; i++) {
        split_words(masked->words[i], &words);
        if (i % 1024 == 0)
            budget_check(1024.0 * MAX_TEMPLATE_LENGTH, WHAT);
        lines[i] = palloc(sizeof(Line) + words.count * sizeof(int));
        lines[i]->count = words.count;
        for (int position = 0; position < words.count; position++)
            lines[i]->words[position] = dictionary_add(miner.words, word_at(&words, position));
        CHECK_FOR_INTERRUPTS();
    }
    miner.seen_in = budget_array(int, miner.words->count, WHAT);
    split_group(&miner, lines, masked->count, -1);

    const int *order = dictionary_order(miner.found);
    for (int i = 0; i < Min(miner.found->count, MAX_PATTERNS); i++)
        dictionary_add(texts, miner.found->words[order[i]]);
}

/* What patterns are sorted by. All wildcards sort as one. */
static Span key_at(const Words *words, int position)
{
    Span word = word_at(words, position);

    return has_mask(word) && is_wildcard(word) ? span_of("*") : word;
}

static int compare_patterns(const void *first, const void *second, void *unused)
{
    const Words *a = &((const Pattern *)first)->words, *b = &((const Pattern *)second)->words;
    int order = a->count - b->count;

    for (int i = 0; order == 0 && i < a->count; i++)
        order = span_compare(key_at(a, i), key_at(b, i));
    return order;
}

static void index_patterns(Patterns *patterns)
{
    int count = patterns->texts->count;

    patterns->sorted = budget_array(Pattern, count, WHAT);
    memset(patterns->first_of_length, 0, sizeof(patterns->first_of_length));
    for (int i = 0; i < count; i++) {
        patterns->sorted[i].number = i;
        split_words(patterns->texts->words[i], &patterns->sorted[i].words);
        patterns->first_of_length[patterns->sorted[i].words.count + 1]++;
    }
    for (int length = 0; length <= MAX_TEMPLATE_LENGTH; length++)
        patterns->first_of_length[length + 1] += patterns->first_of_length[length];
    qsort_interruptible(patterns->sorted, count, sizeof(Pattern), compare_patterns, NULL);
}

Patterns *patterns_mine(const Dictionary *masked)
{
    Patterns *patterns = palloc(sizeof(Patterns));

    patterns->texts = dictionary_create(WHAT);
    if (masked != NULL) {
        MemoryContext scratch = scratch_context();
        MemoryContext caller = MemoryContextSwitchTo(scratch);
        find_patterns(masked, patterns->texts);
        MemoryContextSwitchTo(caller);
        MemoryContextDelete(scratch);
    }
    index_patterns(patterns);
    return patterns;
}

static bool fits(const Words *pattern, const Words *message)
{
    for (int i = 0; i < pattern->count; i++) {
        Span wanted = word_at(pattern, i);
        Span word = word_at(message, i);
        if (!span_equal(wanted, word) && (!is_wildcard(wanted) || must_stay(word)))
            return false;
    }
    return true;
}

/* The first pattern whose word at the position is not below the key; with "past", is above it. */
static const Pattern *bisect(const Pattern *first, const Pattern *end, int position, Span key,
                             bool past)
{
    while (first < end) {
        const Pattern *middle = first + (end - first) / 2;

        if (span_compare(key_at(&middle->words, position), key) < past)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

/*
 * Among patterns that agree before the position, the number of the bytewise last that fits, or -1.
 * A word sorts after "*", and says more.
 */
static int best_fit(const Pattern *first, const Pattern *end, int position, const Words *message)
{
    int best = -1;

    while (end - first > FEW_PATTERNS && position < message->count &&
           span_equal(key_at(&first->words, position), key_at(&end[-1].words, position)))
        position++;
    if (end - first <= FEW_PATTERNS || position == message->count) {
        for (; first < end; first++)
            if (first->number > best && fits(&first->words, message))
                best = first->number;
        return best;
    }

    Span keys[] = {span_of("*"), key_at(message, position)};
    for (int i = span_equal(keys[0], keys[1]); i < 2; i++) {
        const Pattern *from = bisect(first, end, position, keys[i], false);
        int found =
            best_fit(from, bisect(from, end, position, keys[i], true), position + 1, message);

        best = Max(best, found);
    }
    return best;
}

Span patterns_apply(const Patterns *patterns, Span masked)
{
    Words message;

    split_words(masked, &message);

    const int *bounds = &patterns->first_of_length[message.count];
    int best = best_fit(patterns->sorted + bounds[0], patterns->sorted + bounds[1], 0, &message);
    return best >= 0 ? patterns->texts->words[best] : masked;
}

void patterns_transfer(Codec *codec, Patterns **stored)
{
    Patterns *patterns = *stored = codec->reading ? palloc(sizeof(Patterns)) : *stored;

    codec_dictionary(codec, &patterns->texts, MAX_PATTERNS);
    for (int i = 0; i < patterns->texts->count; i++)
        codec_require(codec, patterns->texts->words[i].length <= MAX_TEMPLATE_LENGTH,
                      "a template is too long");
    if (codec->reading)
        index_patterns(patterns);
}
