#include "postgres.h"

#include "catalog/pg_class.h"
#include "lib/pairingheap.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/memory.h"
#include "formats/lines.h"

#define SAMPLED_LINES 1000
#define MAX_HELD_BYTES ((Size)32 * 1024 * 1024)
#define SHOWN_BYTES 200

typedef struct Trial {
    Parser parsers[FORMAT_COUNT];
    int fits[FORMAT_COUNT];
    int lines;
    const char *first_line;
} Trial;

Lines lines_open(Oid relation)
{
    const Source *source = source_open(relation);
    const Column *line = source_require(source, &(Role){COLUMN_TEXT, {"line"}});
    const Column *number = source_find(source, &(Role){COLUMN_NUMBER, {"number", "id"}});
    const Column *time = source_find(source, &(Role){COLUMN_TIME, {"ts"}});
    char kind = get_rel_relkind(source->relation);

    /* A table does not keep its rows in the order of the file. */
    if (number == NULL && kind != RELKIND_FOREIGN_TABLE && kind != RELKIND_VIEW)
        refuse(ERRCODE_UNDEFINED_COLUMN,
               errmsg("relation %s has no column \"number\" to give the order of its lines",
                      source->name),
               errhint("Load them into a table (number bigserial, line text)."));
    return (Lines){source, number,
                   psprintf("%s, %s, %s, %s", column_as(line, "text"), column_as(number, "int8"),
                            column_as(source_find(source, &PLACE_ROLE), "text"),
                            time != NULL ? column_as_time(time) : "NULL")};
}

/* COPY puts short lines in the free space of earlier pages. They wait here for their turn. */
typedef struct Early {
    pairingheap_node node;
    int64 number;
    Datum values[LINE_VALUES];
    bool nulls[LINE_VALUES];
    Size size;
} Early;

typedef struct Queue {
    pairingheap *early;
    Size size;
    Size max_size;
    int64 last; /* the number handed over last */
    int64 handed;
    bool has_failed;
    MemoryContext context;
    MemoryContext line_context;
    RowHandler handler;
    void *state;
} Queue;

static int compare_early(const pairingheap_node *a, const pairingheap_node *b, void *unused)
{
    int64 first = ((const Early *)a)->number;
    int64 second = ((const Early *)b)->number;

    return (first < second) - (first > second);
}

static void hand_over(Queue *queue, int64 number, const Datum *values, const bool *nulls)
{
    queue->has_failed |= queue->handed++ > 0 && number < queue->last;
    queue->last = number;
    if (!queue->has_failed)
        queue->handler(values, nulls, queue->state);
}

static void hold(Queue *queue, int64 number, const Datum *values, const bool *nulls)
{
    MemoryContext caller = MemoryContextSwitchTo(queue->context);
    Early *early = palloc(sizeof(Early));

    *early = (Early){.number = number, .size = sizeof(Early)};
    for (int i = 0; i < LINE_VALUES; i++) {
        bool is_text = !nulls[i] && (i == LINE_TEXT || i == LINE_PLACE);
        early->values[i] = is_text ? datumCopy(values[i], false, -1) : values[i];
        early->nulls[i] = nulls[i];
        early->size += is_text ? datumGetSize(early->values[i], false, -1) : 0;
    }
    queue->size += early->size;
    pairingheap_add(queue->early, &early->node);
    MemoryContextSwitchTo(caller);
}

static bool is_next(const Queue *queue, int64 number)
{
    return (uint64)number - (uint64)queue->last == 1;
}

static void release(Queue *queue)
{
    while (!pairingheap_is_empty(queue->early) &&
           (queue->size > queue->max_size ||
            is_next(queue, ((Early *)pairingheap_first(queue->early))->number))) {
        Early *early = (Early *)pairingheap_remove_first(queue->early);
        MemoryContext caller = MemoryContextSwitchTo(queue->line_context);

        hand_over(queue, early->number, early->values, early->nulls);
        MemoryContextSwitchTo(caller);
        MemoryContextReset(queue->line_context);
        queue->size -= early->size;
        if (!early->nulls[LINE_TEXT])
            pfree(DatumGetPointer(early->values[LINE_TEXT]));
        if (!early->nulls[LINE_PLACE])
            pfree(DatumGetPointer(early->values[LINE_PLACE]));
        pfree(early);
        CHECK_FOR_INTERRUPTS();
    }
}

static void queue_line(const Datum *values, const bool *nulls, void *state)
{
    Queue *queue = state;
    int64 number = DatumGetInt64(values[LINE_NUMBER]);

    queue->has_failed |= nulls[LINE_NUMBER];
    if (queue->has_failed)
        return;
    if (queue->handed == 0 || is_next(queue, number))
        hand_over(queue, number, values, nulls);
    else
        hold(queue, number, values, nulls);
    release(queue);
}

static bool scan_in_order(const Lines *lines, SourceScan scan, bool sorted, RowHandler handler,
                          void *state)
{
    scan.select_list = lines->select_list;
    if (sorted || lines->number == NULL) {
        scan.order = lines->number;
        source_scan(lines->source, &scan, handler, state);
        return true;
    }

    Queue queue = {.early = pairingheap_allocate(compare_early, NULL),
                   .max_size = Min(MAX_HELD_BYTES, budget_remaining() / 4),
                   .context = scratch_context(),
                   .line_context = scratch_context(),
                   .handler = handler,
                   .state = state};
    source_scan(lines->source, &scan, queue_line, &queue);
    queue.max_size = 0;
    release(&queue);
    MemoryContextDelete(queue.context);
    MemoryContextDelete(queue.line_context);
    return !queue.has_failed;
}

bool lines_scan(const Lines *lines, bool sorted, RowHandler handler, void *state)
{
    return scan_in_order(lines, (SourceScan){0}, sorted, handler, state);
}

char *line_excerpt(Span line, MemoryContext context)
{
    int length = pg_mbcliplen(line.data, line.length, SHOWN_BYTES);

    return memcpy(MemoryContextAllocZero(context, length + 1), line.data, length);
}

static void ignore_reading(Parser *parser, const Record *reading)
{
}

static void try_line(const Datum *values, const bool *nulls, void *state)
{
    Trial *trial = state;
    Span line = span_of_text(values[LINE_TEXT], nulls[LINE_TEXT]);

    trial->lines++;
    for (int i = 0; i < FORMAT_COUNT; i++) {
        Record record = {.ts = 0, .location = span_of(""), .count = 1};
        const char *reason = parse_line(&FORMATS[i], &trial->parsers[i], &line, &record);
        trial->fits[i] += reason == NULL || argument_hint(reason) != NULL ||
                          (reason == HEADER_LINE && FORMATS[i].parse == parse_alcf);
    }
    if (trial->first_line == NULL && span_trim(line).length > 0)
        trial->first_line = line_excerpt(line, trial->parsers[0].context);
}

static Trial try_formats(const Lines *lines, bool sorted)
{
    Trial trial = {0};
    SourceScan scan = {.max_rows = SAMPLED_LINES};

    for (int i = 0; i < FORMAT_COUNT; i++) {
        trial.parsers[i] = parser_create(NULL, 0);
        trial.parsers[i].add_reading = ignore_reading;
    }
    if (!sorted && lines->number != NULL)
        scan.condition = psprintf("%s OPERATOR(pg_catalog.<=) %d", column_as(lines->number, "int8"),
                                  SAMPLED_LINES);
    if (!scan_in_order(lines, scan, sorted, try_line, &trial))
        trial.lines = 0;
    return trial;
}

const Format *lines_format(const Lines *lines, const char **first_line)
{
    Trial trial = try_formats(lines, false);
    int best = 0;

    /* Where lines count from 1, that found the first ones without reading the rest. */
    if (trial.lines < SAMPLED_LINES && lines->number != NULL)
        trial = try_formats(lines, true);
    for (int i = 0; i < FORMAT_COUNT; i++)
        best = trial.fits[i] > trial.fits[best] ? i : best;
    *first_line = trial.first_line;
    return trial.fits[best] > 0 ? &FORMATS[best] : NULL;
}
