/* The times that logs print. PostgreSQL's own parser is slower, and raises errors. */
#ifndef RASFP_FORMATS_CALENDAR_H
#define RASFP_FORMATS_CALENDAR_H

#include "datatype/timestamp.h"
#include "pgtime.h"

#include "formats/scan.h"

#include "base/arguments.h"

#define NO_TIME DT_NOBEGIN

/* A time as it is printed. */
typedef struct Stamp {
    int year; /* 0 if it has none */
    int month;
    int day;
    int64 time; /* since midnight */
    bool has_offset;
    int offset;        /* seconds east of UTC */
    Span abbreviation; /* of its zone, such as CEST */
} Stamp;

/* What a log leaves unsaid about its times, and what its earlier lines tell. */
typedef struct Calendar {
    pg_tz *zone;    /* or NULL, and then the offset applies */
    int offset;     /* seconds east of UTC */
    bool used_zone; /* a time had no zone of its own */
    int first_year; /* 0 if unknown */
    int year;       /* of the last time that had none */
    int day;        /* and its rough day of the year */
    int year_changes;
    struct {
        int year; /* 0 once the log has moved on */
        int from_day;
        int to_day;
    } jump; /* the last one by more than some weeks */
    TimestampTz previous;
    int64 cached_minute;
    int64 cached_offset;
    int64 cached_overlap; /* how far clocks were put back, if this minute came twice */
} Calendar;

/* The zone may be NULL, for UTC, and the year 0. */
Calendar calendar_create(const char *zone, int year);

/* 2025-03-14 09:26:53.589+01:00; also with slashes or a T, or without the fraction or zone. */
bool take_iso_stamp(Span *text, Stamp *stamp);

/* The same as a whole field, in which the zone may follow a space. */
bool is_iso_stamp(Span text, Stamp *stamp);

/* Mar 14 09:26:53, with any fraction. */
bool take_month_stamp(Span *text, Stamp *stamp);

/* Fri Mar 14 09:26:53 2025, as ctime prints it or, with a zone, date. */
bool take_ctime_stamp(Span *text, Stamp *stamp);

/* 09:26:53, with any fraction, AM or PM, and zone. */
bool take_time_and_zone(Span *text, Stamp *stamp);

/* +01, +0100 or +01:00. */
bool take_offset(Span *text, Stamp *stamp);

/* Microseconds, from a point and its digits; 0 if there is no point. */
int64 take_fraction(Span *text);

/* From 9 or 10 digits; otherwise NO_TIME. */
TimestampTz time_of_epoch(Span seconds);

static inline TimestampTz time_of_unix(int64 microseconds)
{
    return microseconds + UNIX_EPOCH;
}

extern const char NEEDS_YEAR[];
extern const char NEEDS_ZONE[];

/* Returns NULL, or why there is no such time. */
const char *calendar_time(Calendar *calendar, Stamp stamp, TimestampTz *ts);

#endif
