#include "postgres.h"

#include "base/memory.h"
#include "events/kind_key.h"
#include "events/log_tail.h"

#define WHAT "a stored value"

/* The words of a dictionary that the kept rows use, numbered again. */
typedef struct Used {
    const Dictionary *all;
    Dictionary *words;
    int *numbers; /* from 1, or 0 */
} Used;

typedef struct Kept {
    TimestampTz since;
    TimestampTz last_row;
    TimestampTz last_failure;
    int location; /* any one of the scope's */
} Kept;

static Used used_of(const Dictionary *all)
{
    return (Used){all, dictionary_create(WHAT), budget_array(int, all->count, WHAT)};
}

static inline int use(Used *used, int number)
{
    if (used->numbers[number] == 0)
        used->numbers[number] = dictionary_add(used->words, used->all->words[number]) + 1;
    return used->numbers[number] - 1;
}

static void transfer_period(Codec *codec, Period *period, TimestampTz until)
{
    bool is_empty = period->since == period->until;

    codec_bool(codec, &is_empty);
    if (is_empty)
        return;
    codec_int64(codec, &period->since, MIN_TIMESTAMP, until - 1);
    codec_int64(codec, &period->until, period->since + 1, until);
}

static void transfer_keys(Codec *codec, Dictionary *keys)
{
    int count = keys->count;

    codec_int(codec, &count, 0, PG_INT32_MAX);
    for (int i = 0; i < count; i++) {
        Span key = codec->reading ? (Span){0} : keys->words[i];

        codec_span(codec, &key);
        codec_require(codec, kind_key_is_valid(key) && dictionary_add(keys, key) == i,
                      "a kind is not valid");
    }
}

/* A stored row's varints. */
enum {
    ROW_STEP, /* from the time of the row before, modulo 2^64 */
    ROW_LOCATION,
    ROW_KIND,
    ROW_COUNT,
    ROW_FIELDS,
};

static Kept *kept_by_scope(const EventLog *log, const TimestampTz *keep_since)
{
    Kept *kept = budget_array(Kept, log->scopes->count, "scopes");
    EventCursor cursor = event_cursor(log->store, DT_NOBEGIN);

    for (int scope = 0; scope < log->scopes->count; scope++)
        kept[scope] = (Kept){keep_since[scope], DT_NOBEGIN, DT_NOBEGIN, -1};
    for (const Event *event; (event = event_take(&cursor, DT_NOEND)) != NULL;) {
        Kept *scope = &kept[log->scope_of[event->location]];

        if (scope->location < 0)
            scope->location = event->location;
        scope->last_row = event->ts;
        if (log->kinds[event->kind].is_failure)
            scope->last_failure = event->ts;
    }
    return kept;
}

void log_tail_write(Codec *codec, const EventLog *log, const TimestampTz *keep_since,
                    TimestampTz located_since)
{
    const Kept *kept = kept_by_scope(log, keep_since);
    Used locations = used_of(log->locations), keys = used_of(log->keys);
    EventCursor cursor = event_cursor(log->store, DT_NOBEGIN);
    Codec rows = codec_part(codec, (Span){0});
    TimestampTz previous = 0;

    for (const Event *event; (event = event_take(&cursor, DT_NOEND)) != NULL;) {
        const Kept *scope = &kept[log->scope_of[event->location]];

        if (event->ts < scope->since && event->ts != scope->last_row &&
            event->ts != scope->last_failure)
            continue;
        int64 row[ROW_FIELDS] = {
            [ROW_STEP] = (int64)((uint64)event->ts - (uint64)previous),
            [ROW_LOCATION] =
                use(&locations, event->ts >= located_since ? event->location : scope->location),
            [ROW_KIND] = use(&keys, event->kind),
            [ROW_COUNT] = event->count};
        codec_varints(&rows, row, ROW_FIELDS);
        previous = event->ts;
    }

    Period span = log->span, watched = log->watched;
    transfer_period(codec, &span, END_TIMESTAMP);
    transfer_period(codec, &watched, END_TIMESTAMP);
    codec_dictionary(codec, &locations.words, PG_INT32_MAX);
    transfer_keys(codec, keys.words);
    codec_span(codec, &(Span){rows.bytes.data, rows.bytes.len});
    pfree(rows.bytes.data);
}

EventLog *log_tail_read(Codec *codec, TimestampTz until)
{
    EventLog *log = palloc0(sizeof(EventLog));
    Span packed = {0};
    TimestampTz ts = 0;

    transfer_period(codec, &log->span, until);
    transfer_period(codec, &log->watched, until);
    codec_dictionary(codec, &log->locations, PG_INT32_MAX);
    log->keys = dictionary_create("kinds of event");
    transfer_keys(codec, log->keys);
    log->store = event_store_create(log->locations, log->keys);
    codec_span(codec, &packed);
    for (Codec rows = codec_part(codec, packed); rows.bytes.cursor < packed.length;) {
        int64 row[ROW_FIELDS];

        codec_varints(&rows, row, ROW_FIELDS);
        ts = (TimestampTz)((uint64)ts + (uint64)row[ROW_STEP]);
        codec_require(codec,
                      ts >= MIN_TIMESTAMP && ts < until &&
                          (uint64)row[ROW_LOCATION] < (uint64)log->locations->count &&
                          (uint64)row[ROW_KIND] < (uint64)log->keys->count &&
                          (uint64)row[ROW_COUNT] <= MAX_EVENT_COUNT,
                      "a row is out of range");
        event_store_add(log->store, (Event){ts, (int)row[ROW_LOCATION], (int)row[ROW_KIND],
                                            (uint32)row[ROW_COUNT]});
    }
    return log;
}
