#include "postgres.h"

#include "common/hashfn.h"

#include "events/location.h"

const char *const LEVEL_NAMES[] = {"machine", "rack",     "midplane", "board",
                                   "node",    "location", NULL};

static const char *const UNKNOWN_SPELLINGS[] = {"", "-", "NULL", "UNKNOWN", "UNKNOWN_LOCATION"};

/*
 * Each form matches the start of a location. "?" is one of 0-9 and A-V, "#" a run of digits, "%" a
 * run of hex digits, and a digit ends the part at that level. A form must have matched its rack;
 * the levels after a mismatch are absent. The form that reaches furthest wins.
 */
static const char *const BLUE_GENE_FORMS[] = {
    "R??1-M#2-N%3-J#4", "R??1-M#2-N%3-C:J#4", "R??1-M#2-N%3-I:J#4",
    "R??1-M#2-L#3",     "R??1-I?3-J#4",       "Q??1-I?3-J#4",
};
static const char *const CRAY_FORMS[] = {
    "c#-#1c#2s#3n#4",
    "x#1c#2s#3b#n#4",
    "x#1c#2r#3",
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool in_class(char c, char class)
{
    if (class == '?')
        return is_digit(c) || (c >= 'A' && c <= 'V');
    if (class == '%')
        return is_digit(c) || (c >= 'A' && c <= 'F') || (c >= 'a' && c <= 'f');
    return class == '#' ? is_digit(c) : c == class;
}

/* Blue Gene parts end at a dash. Cray parts end at the next part's letter, which a digit follows.
 */
static bool ends_part(Span location, int at, bool dashed)
{
    if (at == location.length)
        return true;
    if (dashed)
        return location.data[at] == '-';
    return at + 1 < location.length && location.data[at] >= 'a' && location.data[at] <= 'z' &&
           is_digit(location.data[at + 1]);
}

/* Returns where the last matched part ends. */
static int match_form(Span location, const char *form, bool dashed, LocationPath *path)
{
    int at = 0;
    int reached = 0;

    for (; *form != '\0'; form++) {
        if (is_digit(*form)) {
            if (!ends_part(location, at, dashed))
                break;
            path->length[*form - '0'] = reached = at;
            continue;
        }
        if (at == location.length || !in_class(location.data[at], *form))
            break;
        at++;
        while ((*form == '#' || *form == '%') && at < location.length &&
               in_class(location.data[at], *form))
            at++;
    }
    return reached;
}

static bool match_forms(Span location, const char *const *forms, int count, bool dashed,
                        LocationPath *best)
{
    int furthest = 0;

    for (int i = 0; i < count && furthest < location.length; i++) {
        LocationPath path = {0};
        int reached = match_form(location, forms[i], dashed, &path);
        if (reached > furthest) {
            furthest = reached;
            *best = path;
        }
    }
    return furthest > 0;
}

/* A Blue Gene/Q cable is named after its direction and the part that it leaves: A_R00-M0. */
static int cable_prefix(Span location)
{
    bool is_cable = location.length > 2 && location.data[1] == '_' && location.data[2] == 'R' &&
                    strchr("ABCDI", location.data[0]) != NULL;

    return is_cable ? 2 : 0;
}

/* An empty part is a level that the location lacks. */
static bool match_slashes(Span location, LocationPath *path)
{
    int level = LEVEL_RACK;

    if (memchr(location.data, '/', location.length) == NULL)
        return false;
    for (int at = 1; at <= location.length && level <= LEVEL_NODE; at++)
        if (at == location.length || location.data[at] == '/')
            path->length[level++] = location.data[at - 1] != '/' ? at : 0;
    return true;
}

static bool is_unknown(Span location)
{
    for (size_t i = 0; i < lengthof(UNKNOWN_SPELLINGS); i++)
        if (span_spells(location, UNKNOWN_SPELLINGS[i]))
            return true;
    return false;
}

LocationPath location_parse(Span location)
{
    LocationPath path = {0};

    if (is_unknown(location))
        return path;

    int start = cable_prefix(location);
    Span rest = {location.data + start, location.length - start};
    if (!match_slashes(location, &path)) {
        if (match_forms(rest, BLUE_GENE_FORMS, lengthof(BLUE_GENE_FORMS), true, &path))
            path.start = start;
        else if (!match_forms(location, CRAY_FORMS, lengthof(CRAY_FORMS), false, &path))
            path.length[LEVEL_NODE] = location.length;
    }
    path.length[LEVEL_LOCATION] = location.length - path.start;
    return path;
}

Span path_scope(Span location, const LocationPath *path, Level per)
{
    return path->length[per] > 0 ? (Span){location.data + path->start, path->length[per]}
                                 : location;
}

Span location_scope(Span location, Level per)
{
    if (per == LEVEL_MACHINE)
        return (Span){"", 0};
    if (per == LEVEL_LOCATION)
        return location;

    LocationPath path = location_parse(location);
    return path_scope(location, &path, per);
}

Span node_name(Span location)
{
    Span node = location_scope(location, LEVEL_NODE);
    int start = node.length;

    while (start > 0 && node.data[start - 1] != '/')
        start--;
    return (Span){node.data + start, node.length - start};
}

Span common_ancestor(Span a, Span b)
{
    LocationPath of_a = location_parse(a);
    LocationPath of_b = location_parse(b);

    for (Level level = LEVEL_LOCATION; level >= LEVEL_RACK; level--) {
        Span part = {a.data + of_a.start, of_a.length[level]};
        if (part.length > 0 && span_equal(part, (Span){b.data + of_b.start, of_b.length[level]}))
            return part;
    }
    return span_of("");
}

Place place_of(Span location)
{
    LocationPath path = location_parse(location);
    const unsigned char *start = (const unsigned char *)location.data + path.start;
    Place place = {0};

    for (int level = LEVEL_RACK; level < LEVEL_COUNT; level++)
        if (path.length[level] > 0)
            place.part[level] = hash_bytes_extended(start, path.length[level], 0) | 1;
    return place;
}

int spatial_difference(const Place *a, const Place *b)
{
    for (int level = LEVEL_LOCATION; level >= LEVEL_RACK; level--)
        if (a->part[level] != 0 && a->part[level] == b->part[level])
            return Max(LEVEL_NODE - level, 0);
    return 4;
}
