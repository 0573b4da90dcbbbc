#include "postgres.h"

#include "utils/datetime.h"

#include "base/errors.h"
#include "formats/calendar.h"

#define ROUGH_YEAR (12 * 31)
#define STRAGGLER_DAYS 45
#define NEARBY_DAYS 7
#define MAX_ABBREVIATION 6
#define MAX_DISORDER (5 * USECS_PER_MINUTE)

const char NEEDS_YEAR[] = "its time has no year";
const char NEEDS_ZONE[] = "its time names a zone that is not time_zone";

bool take_offset(Span *text, Stamp *stamp)
{
    Span rest = *text;
    int sign = take(&rest, "+") ? 1 : take(&rest, "-") ? -1 : 0;
    int64 hours = take_digits(&rest, 2, 2);

    take(&rest, ":");
    int64 minutes = is_digit(peek(rest)) ? take_digits(&rest, 2, 2) : 0;
    if (sign == 0 || hours < 0 || hours > MAX_TZDISP_HOUR || minutes < 0 || minutes > 59)
        return false;
    stamp->has_offset = true;
    stamp->offset = sign * (int)(hours * SECS_PER_HOUR + minutes * SECS_PER_MINUTE);
    *text = rest;
    return true;
}

Calendar calendar_create(const char *zone, int year)
{
    Calendar calendar = {
        .first_year = year, .year = year, .previous = NO_TIME, .cached_minute = PG_INT64_MIN};
    Span name = span_of(zone != NULL ? zone : "+00");
    Stamp fixed;

    if (take_offset(&name, &fixed) && name.length == 0) {
        calendar.offset = fixed.offset;
        return calendar;
    }
    /* PostgreSQL would read UTC+1 as POSIX does: west of Greenwich. */
    if (zone != NULL && (strchr(zone, '/') != NULL || strpbrk(zone, "+-") == NULL) &&
        is_letter(zone[0]))
        calendar.zone = pg_tzset(zone);
    if (calendar.zone == NULL || !pg_tz_acceptable(calendar.zone))
        refuse_value(errmsg("unknown time zone \"%s\"", zone),
                     errhint("Give a name such as Europe/Berlin, or an offset such as +01:00."));
    return calendar;
}

int64 take_fraction(Span *text)
{
    int64 fraction = 0;

    if (text->length > 1 && is_digit(text->data[1]) && (take(text, ".") || take(text, ",")))
        for (int64 unit = USECS_PER_SEC / 10; is_digit(peek(*text)); unit /= 10)
            fraction += unit * (*take_bytes(text, 1).data - '0');
    return fraction;
}

static bool take_time(Span *text, Stamp *stamp)
{
    int64 hour = take_digits(text, 1, 2);
    int64 minute = take(text, ":") ? take_digits(text, 2, 2) : -1;
    int64 second = take(text, ":") ? take_digits(text, 2, 2) : -1;

    stamp->time = ((hour * 60 + minute) * 60 + second) * USECS_PER_SEC + take_fraction(text);
    return hour >= 0 && hour < 24 && minute >= 0 && minute < 60 && second >= 0 && second <= 60;
}

/* One that touches the time. After a space, it could be the next field. */
static void take_attached_zone(Span *text, Stamp *stamp)
{
    if (!take_offset(text, stamp) && take(text, "Z"))
        stamp->has_offset = true;
}

bool take_time_and_zone(Span *text, Stamp *stamp)
{
    if (!take_time(text, stamp))
        return false;
    take_attached_zone(text, stamp);

    Span rest = *text;
    Span word = take_word(&rest);
    if (span_spells(word, "AM") || span_spells(word, "PM")) {
        if (stamp->time >= 13 * USECS_PER_HOUR)
            return false;
        stamp->time %= 12 * USECS_PER_HOUR;
        stamp->time += span_spells(word, "PM") ? 12 * USECS_PER_HOUR : 0;
        *text = rest;
        word = take_word(&rest);
    }
    if (stamp->has_offset)
        return true;
    if (is_text(word, "UTC") || is_text(word, "GMT"))
        stamp->has_offset = true;
    else if (is_letter(peek(word)) && word.length <= MAX_ABBREVIATION)
        stamp->abbreviation = word;
    else if (!take_offset(&word, stamp) || word.length > 0)
        return !stamp->has_offset;
    *text = rest;
    return true;
}

bool take_iso_stamp(Span *text, Stamp *stamp)
{
    Span rest = *text;

    *stamp = (Stamp){.year = (int)take_digits(&rest, 4, 4)};
    if (stamp->year < 1 || !(take(&rest, "-") || take(&rest, "/")))
        return false;
    stamp->month = (int)take_digits(&rest, 2, 2);
    if (!(take(&rest, "-") || take(&rest, "/")))
        return false;
    stamp->day = (int)take_digits(&rest, 2, 2);
    if (!(take(&rest, "T") || take(&rest, " ")) || !take_time(&rest, stamp))
        return false;
    take_attached_zone(&rest, stamp);
    *text = rest;
    return true;
}

bool is_iso_stamp(Span text, Stamp *stamp)
{
    Span rest = text;

    if (!take_iso_stamp(&rest, stamp))
        return false;
    if (rest.length == 0)
        return true;
    take_bytes(&text, (int)strlen("2025-03-14 "));
    return take_time_and_zone(&text, stamp) && text.length == 0;
}

static bool take_month_and_day(Span *text, Stamp *stamp)
{
    *stamp = (Stamp){0};
    for (int month = 0; month < MONTHS_PER_YEAR && text->length > 3 && stamp->month == 0; month++)
        if (memcmp(text->data, &"JanFebMarAprMayJunJulAugSepOctNovDec"[3L * month], 3) == 0)
            stamp->month = month + 1;
    if (stamp->month == 0)
        return false;
    take_bytes(text, 3);
    stamp->day = (int)whole_number(take_word(text), 1, 2);
    take_spaces(text);
    return stamp->day > 0;
}

bool take_month_stamp(Span *text, Stamp *stamp)
{
    Span rest = *text;

    if (!take_month_and_day(&rest, stamp) || !take_time(&rest, stamp))
        return false;
    *text = rest;
    return true;
}

bool take_ctime_stamp(Span *text, Stamp *stamp)
{
    Span rest = *text;

    take_word(&rest);
    if (!take_month_and_day(&rest, stamp) || !take_time_and_zone(&rest, stamp))
        return false;
    take_spaces(&rest);
    if ((stamp->year = (int)take_digits(&rest, 4, 4)) < 1)
        return false;
    *text = rest;
    return true;
}

TimestampTz time_of_epoch(Span seconds)
{
    int64 number = whole_number(seconds, 9, 10);

    return number < 0 ? NO_TIME : time_of_unix(number * USECS_PER_SEC);
}

static int days_apart(int day, int other)
{
    return Min(abs(day - other), ROUGH_YEAR - abs(day - other));
}

/* The year that puts a day nearest to the line before; but not long before the log's first year. */
static int nearest_year(const Calendar *calendar, int day)
{
    int step = calendar->day > 0 ? day - calendar->day : 0;

    /* Back from lines with a wrong clock, the log goes on where it was. */
    if (calendar->jump.year > 0 && days_apart(day, calendar->jump.from_day) <= NEARBY_DAYS)
        return calendar->jump.year + (calendar->jump.from_day - day) / (ROUGH_YEAR / 2 + 1);
    if (step < -ROUGH_YEAR / 2)
        return calendar->year + 1;
    if (step >
        (calendar->year > calendar->first_year ? ROUGH_YEAR / 2 : ROUGH_YEAR - STRAGGLER_DAYS))
        return calendar->year - 1;
    return calendar->year;
}

static void move_to(Calendar *calendar, int year, int day)
{
    if (calendar->day > 0 && days_apart(day, calendar->day) > STRAGGLER_DAYS) {
        calendar->jump.year = calendar->year;
        calendar->jump.from_day = calendar->day;
        calendar->jump.to_day = day;
    } else if (days_apart(day, calendar->jump.to_day) > NEARBY_DAYS) {
        calendar->jump.year = 0;
    }
    calendar->year_changes += year != calendar->year;
    calendar->year = year;
    calendar->day = day;
}

static pg_time_t unix_seconds(TimestampTz ts)
{
    return (ts - time_of_unix(0)) / USECS_PER_SEC;
}

static TimestampTz time_in_zone(Calendar *calendar, const Stamp *stamp, Timestamp local)
{
    int minute = (int)(stamp->time / USECS_PER_MINUTE);
    int64 key = local - stamp->time + minute;

    if (key != calendar->cached_minute) {
        struct pg_tm tm = {.tm_year = stamp->year,
                           .tm_mon = stamp->month,
                           .tm_mday = stamp->day,
                           .tm_hour = minute / 60,
                           .tm_min = minute % 60};
        int64 offset = -DetermineTimeZoneOffset(&tm, calendar->zone) * USECS_PER_SEC;
        pg_time_t earlier = unix_seconds(local - offset) - 2L * SECS_PER_HOUR;
        pg_time_t boundary;
        long before, after;
        int before_is_dst, after_is_dst;

        calendar->cached_minute = key;
        calendar->cached_offset = offset;
        calendar->cached_overlap = 0;
        if (pg_next_dst_boundary(&earlier, &before, &before_is_dst, &boundary, &after,
                                 &after_is_dst, calendar->zone) == 1 &&
            after * USECS_PER_SEC == offset && unix_seconds(local) - before < boundary)
            calendar->cached_overlap = Max(before - after, 0) * USECS_PER_SEC;
    }

    /* In the hour that comes twice, the second pass starts when the log's times step back. */
    TimestampTz second = local - calendar->cached_offset;
    TimestampTz first = second - calendar->cached_overlap;
    bool is_second = calendar->previous > first + MAX_DISORDER &&
                     calendar->previous < second + calendar->cached_overlap;
    return is_second ? second : first;
}

static bool offset_of_abbreviation(const Calendar *calendar, Stamp *stamp, Timestamp local)
{
    char name[MAX_ABBREVIATION + 1] = {0};
    pg_time_t seconds = unix_seconds(local);
    long offset;
    int is_dst;

    memcpy(name, stamp->abbreviation.data, stamp->abbreviation.length);
    if (calendar->zone == NULL ||
        !pg_interpret_timezone_abbrev(name, &seconds, &offset, &is_dst, calendar->zone))
        return false;
    stamp->has_offset = true;
    stamp->offset = (int)offset;
    return true;
}

const char *calendar_time(Calendar *calendar, Stamp stamp, TimestampTz *ts)
{
    bool lacks_year = stamp.year == 0;
    int day = stamp.month * 31 + stamp.day;

    if (lacks_year && calendar->first_year == 0)
        return NEEDS_YEAR;
    if (lacks_year)
        stamp.year = nearest_year(calendar, day);
    if (stamp.year < 1 || stamp.year > 9999 || stamp.month < 1 || stamp.month > MONTHS_PER_YEAR ||
        stamp.day < 1 || stamp.day > day_tab[isleap(stamp.year)][stamp.month - 1])
        return "no such date";
    if (lacks_year)
        move_to(calendar, stamp.year, day);

    Timestamp local =
        (date2j(stamp.year, stamp.month, stamp.day) - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY +
        stamp.time;
    if (stamp.abbreviation.length > 0 && !offset_of_abbreviation(calendar, &stamp, local))
        return NEEDS_ZONE;
    calendar->used_zone |= !stamp.has_offset;
    if (stamp.has_offset || calendar->zone == NULL)
        *ts = local - (stamp.has_offset ? stamp.offset : calendar->offset) * USECS_PER_SEC;
    else
        *ts = time_in_zone(calendar, &stamp, local);
    calendar->previous = *ts;
    return NULL;
}
