#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "base/errors.h"
#include "base/memory.h"
#include "events/hostlist.h"

#define MAX_DIGITS 18
#define MAX_RANGE 65536 /* Slurm refuses a longer one */
#define MAX_BRACKETS 16
#define MAX_NAME_LENGTH 1000

typedef struct Host {
    Span prefix;
    int digits; /* 0 if the name does not end with a number */
    int64 number;
} Host;

static bool is_separator(char c)
{
    return c == ',' || (uint8)c <= ' ';
}

bool hostlist_can_hold(Span name)
{
    for (int i = 0; i < name.length; i++)
        if (is_separator(name.data[i]) || name.data[i] == '[' || name.data[i] == ']')
            return false;
    return true;
}

static Host host_of(Span name)
{
    Host host = {.prefix = name};

    for (int64 unit = 1; host.digits < MAX_DIGITS && host.prefix.length > 0 &&
                         isdigit((uint8)name.data[host.prefix.length - 1]);
         unit *= 10) {
        host.number += unit * (name.data[--host.prefix.length] - '0');
        host.digits++;
    }
    return host;
}

static int compare_hosts(const void *left, const void *right, void *unused)
{
    const Host *a = left;
    const Host *b = right;
    int order = span_compare(a->prefix, b->prefix);

    if (order == 0)
        order = a->digits - b->digits;
    return order != 0 ? order : (a->number > b->number) - (a->number < b->number);
}

/* Writes the digits, with zeros before them up to the width, and returns how many there are. */
static int write_number(char *to, int64 number, int width)
{
    return snprintf(to, MAX_DIGITS + 2, "%0*lld", width, (long long)number);
}

static void append_number(StringInfo list, const Host *host)
{
    char digits[MAX_DIGITS + 2];

    if (host->digits > 0)
        appendBinaryStringInfo(list, digits, write_number(digits, host->number, host->digits));
}

/* A range pads its numbers to the width of its first: 9-10 and 09-10, but never 9 with 010. */
static bool extends_range(const Host *first, const Host *next)
{
    char digits[MAX_DIGITS + 2];

    return next->number == next[-1].number + 1 && next - first < MAX_RANGE &&
           (next->digits == first->digits ||
            next->digits == write_number(digits, next->number, first->digits));
}

static void append_ranges(StringInfo list, const Host *first, const Host *end)
{
    char before = '[';

    for (const Host *next; first < end; first = next) {
        for (next = first + 1; next < end && extends_range(first, next);)
            next++;
        appendStringInfoChar(list, before);
        append_number(list, first);
        if (next - first > 1) {
            appendStringInfoChar(list, '-');
            append_number(list, next - 1);
        }
        before = ',';
    }
    appendStringInfoChar(list, ']');
}

char *hostlist_fold(const Span *names, int count)
{
    for (int i = 0; i < count; i++)
        if (!hostlist_can_hold(names[i]))
            return NULL;

    Host *hosts = budget_array(Host, count, "host names");
    Host *end = hosts;
    StringInfoData list;

    for (int i = 0; i < count; i++)
        hosts[i] = host_of(names[i]);
    qsort_interruptible(hosts, count, sizeof(Host), compare_hosts, NULL);
    for (const Host *host = hosts; host < hosts + count; host++)
        if (host->prefix.length + host->digits > 0 &&
            (end == hosts || compare_hosts(end - 1, host, NULL) != 0))
            *end++ = *host;

    initStringInfo(&list);
    for (const Host *first = hosts, *next; first < end; first = next) {
        next = first + 1;
        while (first->digits > 0 && next < end && span_equal(next->prefix, first->prefix))
            next++;
        if (first > hosts)
            appendStringInfoChar(&list, ',');
        appendBinaryStringInfo(&list, first->prefix.data, first->prefix.length);
        if (next - first > 1)
            append_ranges(&list, first, next);
        else
            append_number(&list, first);
    }
    pfree(hosts);
    return list.data;
}

typedef struct Expansion {
    Span list;
    HostHandler handler;
    void *state;
    char name[MAX_NAME_LENGTH + MAX_DIGITS + 2];
} Expansion;

typedef struct Range {
    int64 low;
    int64 high;
    int width;
} Range;

static void require(bool condition, Span list, const char *fault)
{
    if (!condition)
        refuse(ERRCODE_INVALID_TEXT_REPRESENTATION,
               errmsg("invalid hostlist \"%.*s\"", pg_mbcliplen(list.data, list.length, 100),
                      list.data),
               errdetail_internal("%s", fault));
}

static bool take(Span list, int *at, char c)
{
    bool found = *at < list.length && list.data[*at] == c;

    *at += found;
    return found;
}

static int64 read_number(Span list, int *at)
{
    int start = *at;
    int64 number = 0;

    for (; *at < list.length && isdigit((uint8)list.data[*at]); (*at)++) {
        require(*at - start < MAX_DIGITS, list, "A number has more than 18 digits.");
        number = number * 10 + (list.data[*at] - '0');
    }
    require(*at > start, list, "Brackets hold numbers and ranges, as in [1-4,7].");
    return number;
}

static Range read_range(Span list, int *at)
{
    int start = *at;
    Range range = {.low = read_number(list, at)};

    CHECK_FOR_INTERRUPTS();
    range.width = *at - start;
    range.high = take(list, at, '-') ? read_number(list, at) : range.low;
    require(range.low <= range.high, list, "A range runs backwards.");
    return range;
}

/* Checks one item of the list, moves past it, and returns how many names it stands for. */
static double count_item(Span list, int *at)
{
    double names = 1;
    int brackets = 0;
    int length = 0;

    CHECK_FOR_INTERRUPTS();
    while (*at < list.length && !is_separator(list.data[*at])) {
        if (take(list, at, '[')) {
            double numbers = 0;
            require(++brackets <= MAX_BRACKETS, list, "A name has more than 16 brackets.");
            do {
                Range range = read_range(list, at);
                numbers += (double)(range.high - range.low + 1);
            } while (take(list, at, ','));
            require(take(list, at, ']'), list, "A bracket is not closed.");
            names *= numbers;
            length += MAX_DIGITS;
        } else {
            require(list.data[(*at)++] != ']', list, "A bracket is not opened.");
            length++;
        }
        require(length <= MAX_NAME_LENGTH, list, "A name is too long.");
    }
    return length > 0 ? names : 0;
}

/* The name has "length" bytes so far. Returns where the item ends. */
static int expand_item(Expansion *expansion, int at, int length)
{
    Span list = expansion->list;

    while (at < list.length && !is_separator(list.data[at]) && list.data[at] != '[')
        expansion->name[length++] = list.data[at++];
    if (!take(list, &at, '[')) {
        CHECK_FOR_INTERRUPTS();
        if (length > 0)
            expansion->handler((Span){expansion->name, length}, expansion->state);
        return at;
    }

    int rest = (int)((const char *)memchr(list.data + at, ']', list.length - at) - list.data) + 1;
    int end = rest;
    do {
        Range range = read_range(list, &at);
        for (int64 number = range.low; number <= range.high; number++)
            end = expand_item(expansion, rest,
                              length + write_number(expansion->name + length, number, range.width));
    } while (take(list, &at, ','));
    return end;
}

void hostlist_expand(Span hostlist, int max_hosts, HostHandler handler, void *state)
{
    Expansion expansion = {.list = hostlist, .handler = handler, .state = state};
    double names = 0;

    for (int at = 0; at < hostlist.length; at++)
        names += count_item(hostlist, &at);
    if (names > max_hosts)
        refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
               errmsg("hostlist \"%.*s\" has %.15g names, more than the limit of %d",
                      pg_mbcliplen(hostlist.data, hostlist.length, 100), hostlist.data, names,
                      max_hosts));
    for (int at = 0; at < hostlist.length; at++)
        at = expand_item(&expansion, at, 0);
}
