/* Parses a relation of lines into events or telemetry. */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/rows.h"
#include "formats/lines.h"

typedef struct Pass {
    Parser parser; /* first, so that a reading finds its way back here */
    const Format *format;
    Record given;
    Rows *rows;
    int64 number;
    int64 lines;
    bool first_has_returns;
    int64 faults;
    int64 first_fault;
    const char *first_reason;
    int64 unmet_line; /* the first that needs an argument */
    const char *unmet_reason;
    char *unmet_text;
} Pass;

static Lines lines_argument(FunctionCallInfo fcinfo)
{
    return lines_open(DatumGetObjectId(required_argument(fcinfo, 0, "lines")));
}

static const Format *format_argument(FunctionCallInfo fcinfo, const Lines *lines, bool is_telemetry)
{
    const char *names[FORMAT_COUNT + 2] = {[FORMAT_COUNT] = "auto"};
    const char *first_line = "";

    for (int i = 0; i < FORMAT_COUNT; i++)
        names[i] = FORMATS[i].name;

    int choice = choice_of(text_argument(fcinfo, 1, "format"), names, "format");
    const Format *format =
        choice < FORMAT_COUNT ? &FORMATS[choice] : lines_format(lines, &first_line);
    if (first_line == NULL)
        return &FORMATS[is_telemetry ? FORMAT_COUNT - 1 : 0];
    if (format == NULL)
        refuse_value(
            errmsg("the first lines of %s have no format that rasfp knows", lines->source->name),
            errdetail("The first is: %s", first_line),
            errhint("Name a format, and column \"skipped\" says what each line lacks. "
                    "Load a plain CSV file with COPY alone."));
    if (format->is_telemetry != is_telemetry)
        refuse_value(
            errmsg("format %s holds %s", format->name, is_telemetry ? "events" : "telemetry"),
            errhint("Call rasfp.parse_%s.", is_telemetry ? "events" : "telemetry"));
    return format;
}

static void put_present(Rows *rows, Span text)
{
    if (text.length > 0)
        put_span(rows, text);
    else
        put_null(rows);
}

static void put_record(const Pass *pass, const Record *record, const char *reason)
{
    Rows *rows = pass->rows;

    put_bigint(rows, pass->number);
    put_datum(rows, TimestampTzGetDatum(record->ts), reason != NULL);
    put_present(rows, record->location);
    if (pass->format->is_telemetry) {
        put_present(rows, record->sensor);
        put_double(rows, record->value);
        put_present(rows, record->unit);
        put_present(rows, record->status);
    } else {
        put_present(rows, record->severity);
        put_present(rows, record->component);
        put_present(rows, record->category);
        put_present(rows, record->message);
        put_datum(rows, Int32GetDatum(record->count), reason != NULL);
        put_present(rows, record->code);
    }
    put_text(rows, reason);
}

static void put_reading(Parser *parser, const Record *reading)
{
    put_record((Pass *)parser, reading, NULL);
}

static void skip_line(Pass *pass, Span line, const char *reason)
{
    if (argument_hint(reason) != NULL) {
        pass->unmet_line = pass->number;
        pass->unmet_reason = reason;
        pass->unmet_text = line_excerpt(line, pass->parser.context);
    }
    if (is_fault(reason) && pass->faults++ == 0) {
        pass->first_fault = pass->number;
        pass->first_reason = reason;
    }
    put_record(pass, &(Record){.message = line, .status = line, .value = NAN}, reason);
}

static void parse_row(const Datum *values, const bool *nulls, void *state)
{
    Pass *pass = state;

    if (pass->unmet_reason != NULL)
        return;
    pass->number = nulls[LINE_NUMBER] ? pass->lines + 1 : DatumGetInt64(values[LINE_NUMBER]);

    Span line = span_of_text(values[LINE_TEXT], nulls[LINE_TEXT]);
    Record record = pass->given;
    if (!nulls[LINE_PLACE])
        record.location = span_trim(span_of_text(values[LINE_PLACE], false));
    if (!nulls[LINE_TIME] && !TIMESTAMP_NOT_FINITE(DatumGetTimestampTz(values[LINE_TIME])))
        record.ts = DatumGetTimestampTz(values[LINE_TIME]);

    const char *reason = parse_line(pass->format, &pass->parser, &line, &record);
    if (pass->lines++ == 0)
        pass->first_has_returns = contains(line, "\r");
    if (reason != NULL)
        skip_line(pass, line, reason);
    else if (!pass->format->is_telemetry)
        put_record(pass, &record, NULL);
}

#define tell(...) ereport(NOTICE, errhidecontext(true), __VA_ARGS__)

static void report(const Pass *pass, const char *name, bool has_zone)
{
    const Calendar *calendar = &pass->parser.calendar;

    if (pass->lines == 1 && pass->first_has_returns)
        refuse_value(errmsg("%s has one line, with carriage returns in it", name),
                     errhint("If they end its lines, change them to newlines before loading."));
    if (pass->unmet_reason != NULL)
        refuse_value(errmsg("cannot read line %lld of %s: %s", (long long)pass->unmet_line, name,
                            pass->unmet_reason),
                     errdetail("The line is: %s", pass->unmet_text),
                     errhint("%s", argument_hint(pass->unmet_reason)));
    if (pass->faults > 0)
        tell(errmsg("could not read %lld %s of %s as %s", (long long)pass->faults,
                    pass->faults == 1 ? "line" : "lines", name, pass->format->name),
             errdetail("The first is line %lld: %s.", (long long)pass->first_fault,
                       pass->first_reason),
             errhint("Each has a row, with its reason in column \"skipped\"."));
    if (calendar->used_zone && !has_zone)
        tell(errmsg("times in %s have no zone, and were read as UTC", name),
             errhint("Give time_zone."));
    if (calendar->year_changes > 0)
        tell(errmsg("lines of %s pass a new year: the first was put in %d, and the last in %d",
                    name, calendar->first_year, calendar->year));
    if (pass->parser.remark != NULL)
        tell(errmsg("in %s, %s", name, pass->parser.remark));
}

static TimestampTz time_argument(FunctionCallInfo fcinfo, int argument, const char *name)
{
    if (PG_ARGISNULL(argument))
        return NO_TIME;
    if (TIMESTAMP_NOT_FINITE(PG_GETARG_TIMESTAMPTZ(argument)))
        refuse_value(errmsg("%s must be finite", name));
    return PG_GETARG_TIMESTAMPTZ(argument);
}

static int year_argument(FunctionCallInfo fcinfo, int argument)
{
    if (PG_ARGISNULL(argument))
        return 0;
    if (PG_GETARG_INT32(argument) < 1970 || PG_GETARG_INT32(argument) > 9999)
        refuse_value(
            errmsg("year must be between 1970 and 9999, not %d", PG_GETARG_INT32(argument)));
    return PG_GETARG_INT32(argument);
}

static Datum parse_lines(FunctionCallInfo fcinfo, bool is_telemetry)
{
    enum {
        TIME_ZONE = 2,
        LOCATION,
        YEAR_OR_TS,
        BOOTED,
        IS_DAY_FIRST
    };
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    Lines lines = lines_argument(fcinfo);
    const char *zone =
        PG_ARGISNULL(TIME_ZONE) ? NULL : text_argument(fcinfo, TIME_ZONE, "time_zone");
    Pass start = {
        .parser = parser_create(zone, is_telemetry ? 0 : year_argument(fcinfo, YEAR_OR_TS)),
        .format = format_argument(fcinfo, &lines, is_telemetry),
        .given = {.ts = is_telemetry ? time_argument(fcinfo, YEAR_OR_TS, "ts") : NO_TIME,
                  .location =
                      span_trim(span_of_text(PG_GETARG_DATUM(LOCATION), PG_ARGISNULL(LOCATION))),
                  .count = 1},
        .rows = rows};

    start.parser.add_reading = put_reading;
    if (!is_telemetry) {
        start.parser.booted = time_argument(fcinfo, BOOTED, "booted");
        if (!PG_ARGISNULL(IS_DAY_FIRST))
            start.parser.day_order = PG_GETARG_BOOL(IS_DAY_FIRST) ? DAY_FIRST : MONTH_FIRST;
    }

    Pass pass = start;
    if (!lines_scan(&lines, false, parse_row, &pass)) {
        tuplestore_clear(rows->set->setResult);
        pass = start;
        lines_scan(&lines, true, parse_row, &pass);
    }
    report(&pass, lines.source->name, zone != NULL);
    job_end(job);
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(rasfp_parse_events);
Datum rasfp_parse_events(PG_FUNCTION_ARGS)
{
    return parse_lines(fcinfo, false);
}

PG_FUNCTION_INFO_V1(rasfp_parse_telemetry);
Datum rasfp_parse_telemetry(PG_FUNCTION_ARGS)
{
    return parse_lines(fcinfo, true);
}

PG_FUNCTION_INFO_V1(rasfp_log_format);
Datum rasfp_log_format(PG_FUNCTION_ARGS)
{
    MemoryContext job = job_begin();
    Lines lines = lines_argument(fcinfo);
    const char *first_line;
    const Format *format = lines_format(&lines, &first_line);

    job_end(job);
    if (format == NULL)
        PG_RETURN_NULL();
    PG_RETURN_TEXT_P(cstring_to_text(format->name));
}
