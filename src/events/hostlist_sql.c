/* The SQL face of hostlists, and the mapping from host names to places. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"

#include "base/errors.h"
#include "base/memory.h"
#include "base/model_cache.h"
#include "base/rows.h"
#include "events/hostlist.h"

#define MAX_MAPPED_HOSTS 1000000
#define MAX_HOST_LENGTH 1000
#define MAX_PLACE_PARTS 3

PG_FUNCTION_INFO_V1(rasfp_hostlist);
Datum rasfp_hostlist(PG_FUNCTION_ARGS)
{
    Datum *values;
    bool *nulls;
    int count;

    deconstruct_array(PG_GETARG_ARRAYTYPE_P(0), TEXTOID, -1, false, TYPALIGN_INT, &values, &nulls,
                      &count);
    Span *names = budget_array(Span, count, "host names");
    for (int i = 0; i < count; i++) {
        names[i] = span_trim(span_of_text(values[i], nulls[i]));
        if (!hostlist_can_hold(names[i]))
            refuse_value(
                errmsg("a hostlist cannot hold the name \"%.*s\"", names[i].length, names[i].data),
                errdetail("It has a comma, a bracket or a space."));
    }
    PG_RETURN_TEXT_P(cstring_to_text(hostlist_fold(names, count)));
}

static void put_host(Span name, void *rows)
{
    put_span(rows, name);
}

PG_FUNCTION_INFO_V1(rasfp_expand_hostlist);
Datum rasfp_expand_hostlist(PG_FUNCTION_ARGS)
{
    hostlist_expand(span_of_text(PG_GETARG_DATUM(0), false), PG_GETARG_INT32(1), put_host,
                    rows_begin(fcinfo));
    return (Datum)0;
}

typedef struct HostMap {
    Dictionary *hosts; /* in lower case */
    char **locations;  /* by host */
    int64 capacity;
    const char *place; /* while its hosts are added */
    int added;
} HostMap;

static Span lower_case(Span name, char *buffer)
{
    for (int i = 0; i < name.length; i++)
        buffer[i] = (char)pg_ascii_tolower(name.data[i]);
    return (Span){buffer, name.length};
}

static void add_host(Span name, void *state)
{
    HostMap *map = state;
    char buffer[MAX_HOST_LENGTH];
    int known = map->hosts->count;
    int host = dictionary_add(map->hosts, lower_case(name, buffer));
    char *location = psprintf("%s/%.*s", map->place, name.length, name.data);

    if (host < known && pg_strcasecmp(location, map->locations[host]) != 0)
        refuse_value(
            errmsg("a host is in two places: \"%s\" and \"%s\"", map->locations[host], location));
    budget_reserve(map->locations, map->capacity, host + 1, "host names");
    map->locations[host] = location;
    map->added++;
}

static char *checked_place(const JsonbValue *key)
{
    char *place = pnstrdup(key->val.string.val, key->val.string.len);
    bool is_valid = place[0] != '\0' && place[0] != '/' && key->val.string.len <= MAX_HOST_LENGTH;
    int parts = 1;

    for (const char *slash = place; (slash = strchr(slash, '/')) != NULL; slash++, parts++)
        is_valid = is_valid && slash[1] != '/' && slash[1] != '\0';
    if (!is_valid || parts > MAX_PLACE_PARTS)
        refuse_value(errmsg("invalid place \"%s\"", place),
                     errhint("Write rack, rack/chassis or rack/chassis/board."));
    /* Empty parts keep the host at the level of a node. */
    return psprintf("%s%.*s", place, MAX_PLACE_PARTS - parts, "//");
}

static void *read_host_map(const bytea *value)
{
    Jsonb *places = DatumGetJsonbP(PointerGetDatum(value));
    JsonbIterator *iterator = JsonbIteratorInit(&places->root);
    HostMap *map = palloc0(sizeof(HostMap));
    JsonbIteratorToken token;
    JsonbValue item;

    map->hosts = dictionary_create("host names");
    while ((token = JsonbIteratorNext(&iterator, &item, true)) != WJB_DONE) {
        if (token == WJB_BEGIN_ARRAY || (token == WJB_VALUE && item.type != jbvString))
            refuse_value(errmsg("places must be an object with a hostlist for each place"),
                         errhint("Write {\"r1/c1\": \"cn[01-16]\", \"r1/c2\": \"cn[17-32]\"}."));
        if (token == WJB_KEY)
            map->place = checked_place(&item);
        else if (token == WJB_VALUE)
            hostlist_expand((Span){item.val.string.val, item.val.string.len},
                            MAX_MAPPED_HOSTS - map->added, add_host, map);
    }
    return map;
}

PG_FUNCTION_INFO_V1(rasfp_host_location);
Datum rasfp_host_location(PG_FUNCTION_ARGS)
{
    const HostMap *map = cached_value(fcinfo, 1, read_host_map);
    Span name = span_trim(span_of_text(PG_GETARG_DATUM(0), false));
    char buffer[MAX_HOST_LENGTH];

    if (name.length > MAX_HOST_LENGTH)
        PG_RETURN_DATUM(PG_GETARG_DATUM(0));
    name = lower_case(name, buffer);

    int host = dictionary_find(map->hosts, name);
    const char *domain = memchr(name.data, '.', name.length);
    if (host < 0 && domain != NULL)
        host = dictionary_find(map->hosts, (Span){name.data, (int)(domain - name.data)});
    PG_RETURN_DATUM(host < 0 ? PG_GETARG_DATUM(0) : CStringGetTextDatum(map->locations[host]));
}
