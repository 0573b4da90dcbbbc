/*
 * Information gain over bins of equal frequency, in one pass.
 *
 * A feature's sketch counts each distinct reading. When there are too many it forgets their last
 * bits, as few as it must. That choice depends only on the set of readings, so the result is the
 * same in any order and however partial sketches are merged. Cells are sparse, so neither an
 * offset nor an outlier wastes them. Many scattered outliers do, and then most readings crowd into
 * a few cells. Those are divided as a sample of each label's rows is.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "base/memory.h"
#include "filter/row_sample.h"
#include "filter/scores.h"

#define MAX_CELLS 512
#define FIRST_TABLE_BITS 4
#define LAST_TABLE_BITS 10
#define COUNTING_BITS 14

/* A cell is crowded if it holds more than this share of a bin. */
#define CROWDED 0.25

/* The tables of many features outgrow the cache, so rows wait to be counted feature by feature. */
#define WAITING_ROWS 504

typedef struct Cell {
    uint64 key;
    uint32 count[2]; /* both 0 in an empty slot */
} Cell;

typedef struct Sketch {
    Cell *table; /* open addressing, at most three quarters full */
    int table_bits;
    int used;
    int forgotten; /* bits */
} Sketch;

struct Sketches {
    int width;
    Sketch *of;
    RowSample samples[2]; /* normal, abnormal */
    int waiting;
    double (*readings)[WAITING_ROWS]; /* by feature */
    bool abnormal[WAITING_ROWS];
};

#define ST_SORT sort_cells
#define ST_ELEMENT_TYPE Cell
#define ST_COMPARE(a, b) (((a)->key > (b)->key) - ((a)->key < (b)->key))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

Size sketch_bytes(void)
{
    return (sizeof(Cell) << LAST_TABLE_BITS) + (WAITING_ROWS + 2 * SAMPLED_ROWS) * sizeof(double);
}

Sketches *sketches_create(int width)
{
    Sketches *sketches = palloc0(sizeof(Sketches));

    /* Asked for once, since the tables are too many and too small to check one by one. */
    budget_check((double)width * (double)sketch_bytes(), "a ranking");
    for (int label = 0; label < 2; label++)
        sketches->samples[label] = row_sample_create(width);
    sketches->width = width;
    sketches->of = palloc(width * sizeof(Sketch));
    sketches->readings = palloc_extended(width * sizeof(*sketches->readings), MCXT_ALLOC_HUGE);
    for (int i = 0; i < width; i++)
        sketches->of[i] = (Sketch){.table = palloc0(sizeof(Cell) << FIRST_TABLE_BITS),
                                   .table_bits = FIRST_TABLE_BITS};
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

static inline uint64 hash_of(uint64 key, int bits)
{
    return key * UINT64CONST(0x9E3779B97F4A7C15) >> (64 - bits);
}

static inline Cell *home_of(const Sketch *sketch, uint64 key)
{
    return &sketch->table[hash_of(key, sketch->table_bits)];
}

static void put_cell(Sketch *sketch, Cell added)
{
    Cell *home = home_of(sketch, added.key), *cell = home;

    while (cell->key != added.key && !is_empty(cell))
        if (++cell == sketch->table + (1 << sketch->table_bits))
            cell = sketch->table;
    sketch->used += is_empty(cell);
    *cell = (Cell){added.key, {cell->count[0] + added.count[0], cell->count[1] + added.count[1]}};

    /* The commoner of two keys takes the slot that is tried first. The other is still found. */
    if (cell->count[0] > home->count[0]) {
        Cell rarer = *home;
        *home = *cell;
        *cell = rarer;
    }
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

/* Forgetting this many leaves over MAX_CELLS: counting hashes is quick, and never counts too many.
 */
static int too_few_bits(const Cell *cells, int count)
{
    int bits = 0;

    for (int more = 32; more > 0; more /= 2) {
        bool seen[1 << COUNTING_BITS] = {0};
        int distinct = 0;

        for (int i = 0; i < count; i++) {
            bool *slot = &seen[hash_of(cells[i].key >> (bits + more), COUNTING_BITS)];
            distinct += !*slot;
            *slot = true;
        }
        bits += distinct > MAX_CELLS ? more : 0;
    }
    return bits;
}

/* Forgets this many more bits, and then as few as leave at most MAX_CELLS. */
static void rebuild(Sketch *sketch, int bits)
{
    Cell cells[1 << LAST_TABLE_BITS];

    do {
        int count = list_cells(sketch, cells);

        if (count > MAX_CELLS)
            bits = Max(bits, too_few_bits(cells, count) + 1);
        if (2 * count > 1 << sketch->table_bits && sketch->table_bits < LAST_TABLE_BITS) {
            sketch->table_bits += 2;
            sketch->table = repalloc(sketch->table, sizeof(Cell) << sketch->table_bits);
        }
        memset(sketch->table, 0, sizeof(Cell) << sketch->table_bits);
        sketch->used = 0;
        sketch->forgotten += bits;
        for (int i = 0; i < count; i++)
            put_cell(sketch, (Cell){cells[i].key >> bits, {cells[i].count[0], cells[i].count[1]}});
        bits = 0;
    } while (sketch->used > MAX_CELLS);
}

static void add_cell(Sketch *sketch, Cell cell)
{
    put_cell(sketch, cell);
    if (4 * sketch->used > 3 << sketch->table_bits)
        rebuild(sketch, 0);
}

static void count_readings(Sketch *sketch, const double *readings, const bool *abnormal, int count)
{
    for (int i = 0; i < count; i++) {
        /* A copy, which stays in registers while the counts change. */
        const Sketch now = *sketch;

        for (; i < count; i++) {
            uint64 key = key_of(readings[i]) >> now.forgotten;
            Cell *home = home_of(&now, key);

            if (!isfinite(readings[i]))
                continue;
            if (home->key != key || key == 0) { /* an empty slot has that key too */
                add_cell(sketch, (Cell){key, {!abnormal[i], abnormal[i]}});
                break;
            }
            home->count[abnormal[i]]++;
        }
    }
}

static void count_waiting(Sketches *sketches)
{
    for (int i = 0; sketches->waiting > 0 && i < sketches->width; i++) {
        const Sketch *sketch = &sketches->of[i];

        for (int slot = 0; slot < 1 << sketch->table_bits; slot += 64 / sizeof(Cell))
            __builtin_prefetch(&sketch->table[slot], 1);
        count_readings(&sketches->of[i], sketches->readings[i], sketches->abnormal,
                       sketches->waiting);
        CHECK_FOR_INTERRUPTS();
    }
    sketches->waiting = 0;
}

void sketches_add(Sketches *sketches, const double *readings, bool abnormal, uint64 hash)
{
    int width = sketches->width, row = sketches->waiting++;

    row_sample_add(&sketches->samples[abnormal], hash, readings, 1);
    for (int i = 0; i < width; i++)
        sketches->readings[i][row] = readings[i];
    sketches->abnormal[row] = abnormal;
    if (sketches->waiting == WAITING_ROWS)
        count_waiting(sketches);
}

/* Cells that come in the order of a larger table would all fall at one end of a small one. */
static void expect_cells(Sketch *sketch, int count)
{
    int bits = sketch->table_bits;

    while (4 * count > 3 << bits && bits < LAST_TABLE_BITS)
        bits += 2;
    if (sketch->used == 0 && bits > sketch->table_bits) {
        sketch->table =
            memset(repalloc(sketch->table, sizeof(Cell) << bits), 0, sizeof(Cell) << bits);
        sketch->table_bits = bits;
    }
}

void sketches_merge(Sketches *sketches, Sketches *others)
{
    Cell cells[1 << LAST_TABLE_BITS];

    count_waiting(others);
    for (int label = 0; label < 2; label++)
        row_sample_merge(&sketches->samples[label], &others->samples[label]);
    for (int feature = 0; feature < sketches->width; feature++) {
        Sketch *sketch = &sketches->of[feature];
        int forgotten = others->of[feature].forgotten;
        int count = list_cells(&others->of[feature], cells);

        if (forgotten > sketch->forgotten)
            rebuild(sketch, forgotten - sketch->forgotten);
        expect_cells(sketch, count);
        for (int i = 0; i < count; i++) {
            cells[i].key >>= sketch->forgotten - forgotten;
            add_cell(sketch, cells[i]);
        }
        CHECK_FOR_INTERRUPTS();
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

typedef struct Binning {
    int bins;
    double all, below;
    double counts[MAX_BINS][2];
} Binning;

/* Takes readings in ascending order. Equal ones stay together, in the bin of their middle rank. */
static void put_in_bin(Binning *binning, double normal, double abnormal)
{
    double middle = binning->below + (normal + abnormal) / 2;
    int bin = Min((int)(middle * binning->bins / binning->all), binning->bins - 1);

    binning->counts[bin][0] += normal;
    binning->counts[bin][1] += abnormal;
    binning->below += normal + abnormal;
}

/* The distinct sampled readings that lie in a cell, ascending. Returns how many. */
static int sampled_within(const Sketches *sketches, int feature, uint64 key, Cell *parts)
{
    int count = 0, distinct = 0;

    for (int label = 0; label < 2; label++)
        for (int i = 0; i < sketches->samples[label].count; i++) {
            const SampledRow *row = &sketches->samples[label].rows[i];
            double reading = row->readings[feature];

            if (isfinite(reading) && key_of(reading) >> sketches->of[feature].forgotten == key) {
                parts[count] = (Cell){.key = key_of(reading)};
                parts[count++].count[label] = (uint32)row->copies;
            }
        }
    sort_cells(parts, count);
    for (int i = 0; i < count; i++)
        if (distinct > 0 && parts[distinct - 1].key == parts[i].key)
            for (int label = 0; label < 2; label++)
                parts[distinct - 1].count[label] += parts[i].count[label];
        else
            parts[distinct++] = parts[i];
    return distinct;
}

/* A label with no sampled row in the cell is spread as the other is, which tells nothing. */
static void put_crowded(Binning *binning, const Sketches *sketches, int feature, const Cell *cell)
{
    Cell parts[2 * SAMPLED_ROWS];
    int count = sampled_within(sketches, feature, cell->key, parts);
    double sampled[2] = {0, 0};

    for (int i = 0; i < count; i++)
        for (int label = 0; label < 2; label++)
            sampled[label] += parts[i].count[label];
    if (sampled[0] + sampled[1] == 0) {
        put_in_bin(binning, cell->count[0], cell->count[1]);
        return;
    }

    int normal = sampled[0] > 0 ? 0 : 1, abnormal = sampled[1] > 0 ? 1 : 0;
    for (int i = 0; i < count; i++)
        put_in_bin(binning, cell->count[0] * (parts[i].count[normal] / sampled[normal]),
                   cell->count[1] * (parts[i].count[abnormal] / sampled[abnormal]));
}

/*
 * Dividing by all rows, and not by those with a reading, keeps a feature that is nearly always
 * missing from coming first by chance.
 */
double information_gain(Sketches *sketches, int feature, int bins, int64 rows)
{
    Sketch *sketch = &sketches->of[feature];
    Cell cells[1 << LAST_TABLE_BITS];
    double total[2] = {0, 0};

    count_waiting(sketches);
    if (sketch->used > MAX_CELLS)
        rebuild(sketch, 0);

    int count = list_cells(sketch, cells);
    sort_cells(cells, count);
    for (int i = 0; i < count; i++) {
        total[0] += cells[i].count[0];
        total[1] += cells[i].count[1];
    }

    Binning binning = {.bins = bins, .all = total[0] + total[1]};
    for (const Cell *cell = cells; cell < cells + count; cell++)
        if (sketch->forgotten > 0 &&
            (double)cell->count[0] + cell->count[1] > CROWDED * binning.all / bins)
            put_crowded(&binning, sketches, feature, cell);
        else
            put_in_bin(&binning, cell->count[0], cell->count[1]);

    double gain = total_entropy(total);
    for (int bin = 0; bin < bins; bin++)
        gain -= total_entropy(binning.counts[bin]);
    return gain > 0 ? gain / (double)rows : 0;
}

typedef struct StoredCell {
    uint64 key; /* with its forgotten bits as zeros */
    uint64 counts;
} StoredCell;

static void load_cells(const Codec *codec, Sketch *sketch, const StoredCell *stored, int count,
                       const int64 rows[2])
{
    int64 counted[2] = {0, 0};

    expect_cells(sketch, count);
    for (int i = 0; i < count; i++) {
        Cell cell = {stored[i].key >> sketch->forgotten,
                     {(uint32)stored[i].counts, stored[i].counts >> 32}};

        counted[0] += cell.count[0];
        counted[1] += cell.count[1];
        codec_require(codec, !is_empty(&cell) && counted[0] <= rows[0] && counted[1] <= rows[1],
                      "a count is out of range");
        add_cell(sketch, cell);
    }
}

void sketches_transfer(Codec *codec, Sketches *sketches, const int64 rows[2])
{
    StoredCell stored[1 << LAST_TABLE_BITS];
    Cell cells[1 << LAST_TABLE_BITS] = {0};

    count_waiting(sketches);
    for (int label = 0; label < 2; label++)
        row_sample_transfer(codec, &sketches->samples[label]);
    for (Sketch *sketch = sketches->of; sketch < sketches->of + sketches->width; sketch++) {
        int count = list_cells(sketch, cells);

        /* With nine bits left there are at most MAX_CELLS keys, so no more are ever forgotten. */
        codec_int(codec, &sketch->forgotten, 0, 64 - pg_leftmost_one_pos32(MAX_CELLS));
        codec_int(codec, &count, 0, lengthof(cells));

        for (int i = 0; i < count && !codec->reading; i++) {
            stored[i].key = cells[i].key << sketch->forgotten;
            stored[i].counts = (uint64)cells[i].count[1] << 32 | cells[i].count[0];
        }
        codec_words(codec, stored, 2 * count);
        if (codec->reading)
            load_cells(codec, sketch, stored, count, rows);
    }
}
