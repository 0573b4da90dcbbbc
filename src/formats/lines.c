#include "postgres.h"

#include "catalog/pg_class.h"
#include "mb/pg_wchar.h"
#include "utils/lsyscache.h"

#include "base/errors.h"
#include "formats/lines.h"

#define SAMPLED_LINES 1000
#define SHOWN_BYTES 200

typedef struct Trial {
    Parser parsers[FORMAT_COUNT];
    int fits[FORMAT_COUNT];
    int lines;
    bool is_from_start;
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

void lines_scan(const Lines *lines, bool sorted, uint64 max_rows, RowHandler handler, void *state)
{
    SourceScan scan = {.select_list = lines->select_list,
                       .max_rows = max_rows,
                       .order = sorted ? lines->number : NULL};

    source_scan(lines->source, &scan, handler, state);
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
    trial->is_from_start &=
        nulls[LINE_NUMBER] || DatumGetInt64(values[LINE_NUMBER]) == trial->lines;
    for (int i = 0; i < FORMAT_COUNT; i++) {
        Record record = {.ts = 0, .count = 1};
        const char *reason = parse_line(&FORMATS[i], &trial->parsers[i], &line, &record);
        trial->fits[i] += reason == NULL || argument_hint(reason) != NULL ||
                          (reason == HEADER_LINE && FORMATS[i].parse == parse_alcf);
    }
    if (trial->first_line == NULL && span_trim(line).length > 0)
        trial->first_line = line_excerpt(line, trial->parsers[0].context);
}

static Trial try_formats(const Lines *lines, bool sorted)
{
    Trial trial = {.is_from_start = true};

    for (int i = 0; i < FORMAT_COUNT; i++) {
        trial.parsers[i] = parser_create(NULL, 0);
        trial.parsers[i].add_reading = ignore_reading;
    }
    lines_scan(lines, sorted, SAMPLED_LINES, try_line, &trial);
    return trial;
}

const Format *lines_format(const Lines *lines, const char **first_line)
{
    Trial trial = try_formats(lines, false);
    int best = 0;

    if (!trial.is_from_start)
        trial = try_formats(lines, true);
    for (int i = 0; i < FORMAT_COUNT; i++)
        best = trial.fits[i] > trial.fits[best] ? i : best;
    *first_line = trial.first_line;
    return trial.fits[best] > 0 ? &FORMATS[best] : NULL;
}
