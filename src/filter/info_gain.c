/*
 * Information gain over bins of equal frequency, in one pass.
 *
 * A feature's sketch counts each distinct reading. When there are too many it forgets their last
 * bits, as few as it must. That choice depends only on the set of readings, so the result is the
 * same in any order and however partial sketches are merged. Cells are sparse, so neither an
 * offset nor an outlier wastes them.
 */
#include "postgres.h"

#include <math.h>

#include "port/pg_bitutils.h"

#include "base/memory.h"
#include "filter/scores.h"

#define MAX_CELLS 512
#define FIRST_TABLE_BITS 4
#define LAST_TABLE_BITS 10
#define BATCH 64

typedef struct Cell {
    uint64 key;
    uint32 count[2]; /* both 0 in an empty slot */
} Cell;

struct Sketch {
    Cell *table; /* open addressing, at most three quarters full */
    int table_bits;
    int used;
    int forgotten; /* bits */
};

#define ST_SORT sort_cells
#define ST_ELEMENT_TYPE Cell
#define ST_COMPARE(a, b) (((a)->key > (b)->key) - ((a)->key < (b)->key))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

Sketch *sketches_create(int width)
{
    Sketch *sketches = budget_array(Sketch, width, "a ranking");

    /* Asked for once, since the tables are too many and too small to check one by one. */
    budget_check((double)width * (sizeof(Cell) << LAST_TABLE_BITS), "a ranking");
    for (int i = 0; i < width; i++)
        sketches[i] = (Sketch){palloc0(sizeof(Cell) << FIRST_TABLE_BITS), FIRST_TABLE_BITS, 0, 0};
    return sketches;
}

/* Orders as the readings do. */
static inline uint64 key_of(double reading)
{
    uint64 bits;

    reading += 0.0; /* -0 is 0 */
    memcpy(&bits, &reading, sizeof(bits));
    return bits ^ ((uint64)((int64)bits >> 63) | UINT64CONST(1) << 63);
}

static inline bool is_empty(const Cell *cell)
{
    return (cell->count[0] | cell->count[1]) == 0;
}

static inline Cell *home_of(const Sketch *sketch, uint64 key)
{
    return &sketch->table[key * UINT64CONST(0x9E3779B97F4A7C15) >> (64 - sketch->table_bits)];
}

static void put_cell(Sketch *sketch, Cell added)
{
    Cell *cell = home_of(sketch, added.key);

    while (cell->key != added.key && !is_empty(cell))
        if (++cell == sketch->table + (1 << sketch->table_bits))
            cell = sketch->table;
    sketch->used += is_empty(cell);
    *cell = (Cell){added.key, {cell->count[0] + added.count[0], cell->count[1] + added.count[1]}};
}

static int list_cells(const Sketch *sketch, Cell *cells)
{
    int count = 0;

    for (int i = 0; i < 1 << sketch->table_bits; i++) {
        cells[count] = sketch->table[i];
        count += !is_empty(&sketch->table[i]);
    }
    return count;
}

/* The fewest further bits to forget, so that at most MAX_CELLS remain. Sorts the cells. */
static int excess_bits(Cell *cells, int count)
{
    int joined_by[64] = {0};
    int bits = 0;

    sort_cells(cells, count);
    for (int i = 1; i < count; i++)
        joined_by[pg_leftmost_one_pos64(cells[i].key ^ cells[i - 1].key)]++;
    while (count > MAX_CELLS)
        count -= joined_by[bits++];
    return bits;
}

/* Forgets at least this many more bits, and leaves room for new cells. */
static void rebuild(Sketch *sketch, int bits)
{
    Cell cells[1 << LAST_TABLE_BITS];
    int count = list_cells(sketch, cells);

    if (count > MAX_CELLS)
        bits = Max(bits, excess_bits(cells, count));
    if (2 * count > 1 << sketch->table_bits && sketch->table_bits < LAST_TABLE_BITS) {
        sketch->table_bits += 2;
        sketch->table = repalloc(sketch->table, sizeof(Cell) << sketch->table_bits);
    }
    memset(sketch->table, 0, sizeof(Cell) << sketch->table_bits);
    sketch->used = 0;
    sketch->forgotten += bits;
    for (int i = 0; i < count; i++)
        put_cell(sketch, (Cell){cells[i].key >> bits, {cells[i].count[0], cells[i].count[1]}});
}

static void add_cell(Sketch *sketch, Cell cell)
{
    put_cell(sketch, cell);
    if (4 * sketch->used > 3 << sketch->table_bits)
        rebuild(sketch, 0);
}

/* The tables of many features outgrow the cache, so a batch of slots is fetched ahead. */
void sketches_add(Sketch *sketches, const double *readings, int width, bool abnormal)
{
    for (int first = 0; first < width; first += BATCH) {
        int count = Min(BATCH, width - first);
        uint64 keys[BATCH];
        Cell *homes[BATCH];

        for (int i = 0; i < count; i++) {
            keys[i] = key_of(readings[first + i]) >> sketches[first + i].forgotten;
            homes[i] = home_of(&sketches[first + i], keys[i]);
            __builtin_prefetch(homes[i], 1);
        }
        /* No finite reading has the key of an empty slot, which is 0, until nearly all is
         * forgotten. */
        for (int i = 0; i < count; i++) {
            if (!isfinite(readings[first + i]))
                continue;
            if (homes[i]->key == keys[i] && keys[i] != 0)
                homes[i]->count[abnormal]++;
            else
                add_cell(&sketches[first + i], (Cell){keys[i], {!abnormal, abnormal}});
        }
    }
}

void sketches_merge(Sketch *sketches, const Sketch *others, int width)
{
    Cell cells[1 << LAST_TABLE_BITS];

    for (int feature = 0; feature < width; feature++) {
        Sketch *sketch = &sketches[feature];
        int forgotten = others[feature].forgotten;
        int count = list_cells(&others[feature], cells);

        if (forgotten > sketch->forgotten)
            rebuild(sketch, forgotten - sketch->forgotten);
        for (int i = 0; i < count; i++) {
            cells[i].key >>= sketch->forgotten - forgotten;
            add_cell(sketch, cells[i]);
        }
    }
}

/* In bits, times the number of rows. */
static double total_entropy(const double count[2])
{
    double all = count[0] + count[1];

    return count[0] == 0 || count[1] == 0
               ? 0
               : count[0] * log2(all / count[0]) + count[1] * log2(all / count[1]);
}

/*
 * Equal readings stay together, in the bin of their middle rank. Dividing by all rows, and not by
 * those with a reading, keeps a feature that is nearly always missing from coming first by chance.
 */
double information_gain(Sketch *sketches, int feature, int bins, int64 rows)
{
    Cell cells[1 << LAST_TABLE_BITS];
    double total[2] = {0, 0}, binned[MAX_BINS][2] = {{0}}, below = 0;

    if (sketches[feature].used > MAX_CELLS)
        rebuild(&sketches[feature], 0);

    int count = list_cells(&sketches[feature], cells);
    sort_cells(cells, count);
    for (int i = 0; i < count; i++) {
        total[0] += cells[i].count[0];
        total[1] += cells[i].count[1];
    }
    for (int i = 0; i < count; i++) {
        double size = (double)cells[i].count[0] + cells[i].count[1];
        int bin = Min((int)((below + size / 2) * bins / (total[0] + total[1])), bins - 1);

        binned[bin][0] += cells[i].count[0];
        binned[bin][1] += cells[i].count[1];
        below += size;
    }

    double gain = total_entropy(total);
    for (int bin = 0; bin < bins; bin++)
        gain -= total_entropy(binned[bin]);
    return gain > 0 ? gain / (double)rows : 0;
}

void sketches_transfer(Codec *codec, Sketch *sketches, int width)
{
    Cell cells[1 << LAST_TABLE_BITS];

    for (Sketch *sketch = sketches; sketch < sketches + width; sketch++) {
        int count = list_cells(sketch, cells);

        /* With nine bits left there are at most MAX_CELLS keys, so no more are ever forgotten. */
        codec_int(codec, &sketch->forgotten, 0, 64 - pg_leftmost_one_pos32(MAX_CELLS));
        codec_int(codec, &count, 0, lengthof(cells));

        int forgotten = sketch->forgotten;
        for (int i = 0; i < count; i++) {
            uint64 key = codec->reading ? 0 : cells[i].key << forgotten;
            uint64 counts =
                codec->reading ? 0 : (uint64)cells[i].count[1] << 32 | cells[i].count[0];

            codec_hash(codec, &key);
            codec_hash(codec, &counts);
            codec_require(codec, counts != 0, "a cell is empty");
            if (codec->reading)
                add_cell(sketch, (Cell){key >> sketch->forgotten, {(uint32)counts, counts >> 32}});
        }
    }
}
