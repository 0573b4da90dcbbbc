/*
 * Sensors on a ring, a group together, with their links across it. The ring's two sides have evenly
 * spaced rows and the names lie outside, so no name can meet another, or a link.
 */
#include "postgres.h"

#include <math.h>

#include "report/drawings.h"
#include "report/plot.h"
#include "report/wording.h"

#define MAX_NODES 40
#define MAX_LINKS 160
#define RING_RADIUS 170
#define NODE_RADIUS 6
#define NAME_COLUMNS 32
#define COLUMN_WIDTH 8.5
#define MOST_PASSES 20

/* A link bends this far towards the ring's centre. */
#define BEND 0.3

static const char *const GROUPS[] = {"fan", "temperature", "voltage", "power"};

typedef struct Link {
    int from, to;
    double correlation;
} Link;

typedef struct Spot {
    double x, y;
} Spot;

typedef struct Ring {
    int count;
    int groups[MAX_NODES];
    int seats[MAX_NODES]; /* by node, clockwise from the top */
    int link_count;
    Link links[MAX_LINKS];
    int rows;
    double row_height;
    int longest_name;
} Ring;

static int group_of(Facts *node)
{
    for (int i = 0; i < (int)lengthof(GROUPS); i++)
        if (strcmp(text_in(node, "sensor_group"), GROUPS[i]) == 0)
            return i;
    return SERIES_COLOURS - 1;
}

static void read_ring(Ring *ring, Facts *nodes, Facts *links)
{
    ring->count = Min(length_of(nodes), MAX_NODES);
    ring->rows = (ring->count + 1) / 2;
    ring->row_height = ring->rows > 12 ? 26 : 40;
    for (int i = 0; i < ring->count; i++) {
        ring->groups[i] = group_of(facts_at(nodes, i));
        ring->seats[i] = i;
        ring->longest_name = Max(ring->longest_name,
                                 (int)strnlen(text_in(facts_at(nodes, i), "label"), NAME_COLUMNS));
    }
    for (int i = 0; i < length_of(links) && ring->link_count < MAX_LINKS; i++) {
        Facts *facts = facts_at(links, i);
        Link link = {position_among(number_at(facts, 0), ring->count),
                     position_among(number_at(facts, 1), ring->count), number_at(facts, 2)};

        if (link.from >= 0 && link.to >= 0)
            ring->links[ring->link_count++] = link;
    }
}

static int total_length(const Ring *ring)
{
    int total = 0;

    for (const Link *link = ring->links; link < ring->links + ring->link_count; link++) {
        int apart = abs(ring->seats[link->from] - ring->seats[link->to]);
        total += Min(apart, ring->count - apart);
    }
    return total;
}

static void swap_seats(Ring *ring, int one, int other)
{
    int seat = ring->seats[one];

    ring->seats[one] = ring->seats[other];
    ring->seats[other] = seat;
}

/* Swaps sensors within their groups while that shortens the links, since short ones cross less. */
static void untangle(Ring *ring)
{
    int best = total_length(ring);

    for (int pass = 0, before = best + 1; pass < MOST_PASSES && best < before; pass++) {
        before = best;
        for (int one = 0; one < ring->count; one++)
            for (int other = 0; other < one; other++) {
                if (ring->groups[one] != ring->groups[other])
                    continue;
                swap_seats(ring, one, other);
                int length = total_length(ring);
                if (length < best)
                    best = length;
                else
                    swap_seats(ring, one, other);
            }
    }
}

/* From the ring's centre. */
static Spot spot_of(const Ring *ring, int node)
{
    bool is_right = ring->seats[node] < ring->rows;
    int rows = is_right ? ring->rows : ring->count - ring->rows;
    int row = is_right ? ring->seats[node] : ring->count - 1 - ring->seats[node];
    double down = row - (rows - 1) / 2.0;
    double across = RING_RADIUS * sqrt(1 - pow(2 * down / ring->rows, 2));

    return (Spot){is_right ? across : -across, down * ring->row_height};
}

static void put_link(StringInfo out, const Ring *ring, const Link *link, Facts *nodes,
                     bool has_arrow)
{
    Spot from = spot_of(ring, link->from);
    Spot to = spot_of(ring, link->to);
    Spot middle = {(from.x + to.x) / 2, (from.y + to.y) / 2};
    double pull = fmin(BEND * (hypot(to.x - from.x, to.y - from.y) + 60) / RING_RADIUS, 0.5);
    Spot bend = {middle.x * (1 - pull), middle.y * (1 - pull)};
    double short_by = (NODE_RADIUS + (has_arrow ? 8 : 0)) / hypot(to.x - bend.x, to.y - bend.y);
    double strength = fmin(link->correlation * link->correlation, 1);
    Facts *one = facts_at(nodes, link->from);
    Facts *other = facts_at(nodes, link->to);

    put(out,
        "<path class=\"link %s%s%s\" stroke-width=\"%f\" opacity=\"%f\" d=\"M%f %fQ%f %f %f %f\">"
        "<title>%.*s and %.*s: r = %s</title></path>\n",
        series_style(ring->groups[link->from]), has_arrow ? " arrow" : "",
        link->correlation < 0 ? " opposed" : "", 0.8 + 1.6 * strength, 0.5 + 0.35 * strength,
        from.x, from.y, bend.x, bend.y, to.x + (bend.x - to.x) * short_by,
        to.y + (bend.y - to.y) * short_by, 80, text_in(one, "sensor"), 80, text_in(other, "sensor"),
        say_score(link->correlation));
}

static void put_node(StringInfo out, const Ring *ring, int number, Facts *node)
{
    Spot spot = spot_of(ring, number);
    const char *name = text_in(node, "sensor");

    put(out,
        "<g class=\"%s%s\"><title>%.*s (%s)</title><circle class=\"%s\" cx=\"%f\" cy=\"%f\" "
        "r=\"%d\"/><text x=\"%f\" y=\"%f\">%.*s</text></g>\n",
        spot.x > 0 ? "right" : "left", flag_in(node, "is_blamed") ? " blamed" : "", 200, name,
        text_in(node, "sensor_group"), series_style(ring->groups[number]), spot.x, spot.y,
        NODE_RADIUS, spot.x + copysign(NODE_RADIUS + 7, spot.x), spot.y + 4, NAME_COLUMNS,
        text_in(node, "label"));
}

static void put_groups(StringInfo out, const Ring *ring)
{
    put(out, "<p class=\"keys\">");
    for (int i = 0; i < ring->count; i++)
        if (i == 0 || ring->groups[i] != ring->groups[i - 1])
            put_key(out, psprintf("%s round", series_style(ring->groups[i])),
                    ring->groups[i] < (int)lengthof(GROUPS) ? GROUPS[ring->groups[i]] : "other");
    put(out, "</p>");
}

void draw_network(StringInfo out, Facts *network)
{
    Facts *nodes = facts_in(network, "nodes");
    Ring *ring = palloc0(sizeof(Ring));

    read_ring(ring, nodes, facts_in(network, "links"));
    untangle(ring);
    put_groups(out, ring);

    double width = 2 * (RING_RADIUS + 3 * NODE_RADIUS + ring->longest_name * COLUMN_WIDTH);
    double height = ring->rows * ring->row_height;
    put(out,
        "<div class=\"scroll\"><svg class=\"network\" style=\"--width:%fpx\" viewBox=\"%f %f %f "
        "%f\" role=\"img\" "
        "aria-label=\"Links between sensors\"><marker id=\"arrow\" viewBox=\"0 -4 8 8\" "
        "markerUnits=\"userSpaceOnUse\" markerWidth=\"8\" markerHeight=\"8\" refX=\"0.5\" "
        "orient=\"auto\"><path d=\"M0-3.5 8 0 0 3.5z\"/></marker>\n",
        width, -width / 2, -height / 2, width, height);
    for (int i = 0; i < ring->link_count; i++)
        put_link(out, ring, &ring->links[i], nodes, flag_in(network, "is_bayesian"));
    for (int i = 0; i < ring->count; i++)
        put_node(out, ring, i, facts_at(nodes, i));
    put(out, "</svg></div>");
    if (ring->link_count < length_of(facts_in(network, "links")))
        put(out, "<p class=\"aside\">Only the %d strongest links are drawn.</p>", MAX_LINKS);
}
