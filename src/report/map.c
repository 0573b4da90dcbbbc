/* A cell for each place, in blocks that flow to fill the page. */
#include "postgres.h"

#include <math.h>

#include "report/drawings.h"
#include "report/plot.h"
#include "report/wording.h"

#define SHADES 5
#define NARROWEST_BLOCK 76
#define NAME_COLUMNS 24
#define COLUMN_WIDTH 7

enum {
    CELL_COUNT,
    CELL_NAME
};

typedef struct Map {
    StringInfo out;
    const char *counted;
    double cells;
    double highest;
    double tops[SHADES]; /* the highest count of each shade, rising */
    int shades;
    int biggest_block;
    int longest_name;
    int columns;
    int cell_size;
} Map;

static const char *name_of(Facts *block)
{
    if (text_in(block, "name")[0] != '\0')
        return text_in(block, "name");
    if (length_of(facts_in(block, "cells")) > 1)
        return psprintf("from %s", text_in(block, "first"));
    return text_in(block, "first")[0] != '\0' ? text_in(block, "first") : "(no name)";
}

/* Shades are equally wide, unless a few large counts would leave one shade for all the rest. */
static void choose_shades(Map *map, double mean)
{
    bool is_skewed = map->highest > 2 * SHADES * mean;

    for (double top = 0; map->shades < SHADES && top < map->highest; map->shades++) {
        int number = map->shades + 1;
        double wanted = is_skewed ? round(pow(map->highest, (double)number / SHADES))
                                  : number * ceil(map->highest / SHADES);

        top = map->tops[map->shades] = fmin(fmax(wanted, top + 1), map->highest);
    }
}

static void measure(Map *map, Facts *blocks)
{
    double total = 0;
    double hit = 0;

    for (int i = 0; i < length_of(blocks); i++) {
        Facts *cells = facts_in(facts_at(blocks, i), "cells");

        map->longest_name =
            Max(map->longest_name, (int)strnlen(name_of(facts_at(blocks, i)), NAME_COLUMNS));
        map->cells += length_of(cells);
        map->biggest_block = Max(map->biggest_block, length_of(cells));
        for (int j = 0; j < length_of(cells); j++) {
            double count = number_at(facts_at(cells, j), CELL_COUNT);

            map->highest = fmax(map->highest, count);
            total += count;
            hit += count > 0;
        }
    }
    choose_shades(map, total / hit);
    map->columns = map->biggest_block > 80 ? 16 : Max(Min(map->biggest_block, 8), 1);
    map->cell_size = map->cells <= 150 ? 20 : map->cells <= 800 ? 14 : map->cells <= 3000 ? 10 : 7;
}

/* 0 is for none. Few shades are spread over the whole range. */
static int shade_of(const Map *map, double count)
{
    int number = 1;

    if (!(count > 0) || map->shades == 0)
        return 0;
    while (number < map->shades && count > map->tops[number - 1])
        number++;
    return (number * SHADES + map->shades - 1) / map->shades;
}

/* Cells without a name are square dots of one path a shade, which takes a few bytes each. */
static void put_cells(const Map *map, Facts *cells)
{
    int rows = (length_of(cells) + map->columns - 1) / map->columns;
    StringInfo dots[SHADES + 1] = {0};

    put(map->out, "<svg width=\"%d\" height=\"%d\" viewBox=\"-.5 -.5 %d %d\">",
        map->columns * map->cell_size, rows * map->cell_size, map->columns, rows);
    for (int i = 0; i < length_of(cells); i++) {
        double count = number_at(facts_at(cells, i), CELL_COUNT);
        const char *name = text_at(facts_at(cells, i), CELL_NAME);
        int shade = shade_of(map, count);
        int x = i % map->columns;
        int y = i / map->columns;

        if (name[0] != '\0') {
            put(map->out,
                "<rect class=\"h%d\" x=\"%f\" y=\"%f\" width=\".84\" height=\".84\">"
                "<title>%.*s: %s</title></rect>",
                shade, x - 0.42, y - 0.42, 80, name, say_amount(count, map->counted));
            continue;
        }
        if (dots[shade] == NULL)
            dots[shade] = makeStringInfo();
        put(dots[shade], "M%d %dh0", x, y);
    }
    for (int shade = 0; shade <= SHADES; shade++)
        if (dots[shade] != NULL) {
            put(map->out, "<path class=\"h%d\" d=\"", shade);
            put_markup(map->out, dots[shade]);
            put(map->out, "\"/>");
        }
    put(map->out, "</svg>");
}

static void put_block(const Map *map, Facts *block)
{
    Facts *cells = facts_in(block, "cells");
    const char *name = name_of(block);
    double count = number_at(facts_at(cells, 0), CELL_COUNT);

    put(map->out, "<div><p title=\"%.*s\">%.*s</p>", 80, name, 2 * NAME_COLUMNS, name);
    if (map->biggest_block == 1)
        put(map->out, "<b class=\"h%d\">%s</b>", shade_of(map, count), say_count(count));
    else
        put_cells(map, cells);
    put(map->out, "</div>\n");
}

static void put_shades(const Map *map, const char *place)
{
    put(map->out, "<p class=\"keys\"><span>A cell is a %s, shaded by its %ss:</span>", place,
        map->counted);
    put_key(map->out, "h0", "0");
    for (int i = 0; i < map->shades; i++) {
        double low = i > 0 ? map->tops[i - 1] + 1 : 1;
        double high = map->tops[i];

        put_key(map->out, psprintf("h%d", shade_of(map, low)),
                low < high ? psprintf("%s to %s", say_count(low), say_count(high))
                           : say_count(low));
    }
    put(map->out, "</p>");
}

void draw_map(StringInfo out, Facts *facts, const char *place, const char *counted)
{
    Facts *blocks = facts_in(facts, "blocks");
    Map map = {.out = out, .counted = counted};

    measure(&map, blocks);
    if (map.cells == 0)
        return;
    put_shades(&map, place);
    put(out, "<div class=\"map\" style=\"--block:%dpx\">\n",
        Max(map.columns * map.cell_size, Max(map.longest_name * COLUMN_WIDTH, NARROWEST_BLOCK)));
    for (int i = 0; i < length_of(blocks); i++)
        put_block(&map, facts_at(blocks, i));
    put(out, "</div>");
    if (map.cells < number_in(facts, "places"))
        put(out, "<p class=\"aside\">The map leaves out %s with the fewest %ss.</p>",
            say_amount(number_in(facts, "places") - map.cells, place), counted);
}
