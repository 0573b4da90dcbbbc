#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"

#include "base/job.h"
#include "base/memory.h"
#include "learn/bayes_families.h"
#include "learn/bayes_graph.h"

#define MAX_REMEMBERED_BYTES (128 * 1024 * 1024)

typedef struct Key {
    uint16 child;
    Parents parents;
} Key;

typedef struct Entry {
    Key key;
    char status;
    Family *family; /* its gains are NULL until they are asked for */
} Entry;

#define SH_PREFIX known
#define SH_ELEMENT_TYPE Entry
#define SH_KEY_TYPE Key
#define SH_KEY key
#define SH_HASH_KEY(table, key) hash_bytes((const unsigned char *)&(key), sizeof(Key))
#define SH_EQUAL(table, a, b) (memcmp(&(a), &(b), sizeof(Key)) == 0)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

struct Families {
    Scorer *scorer;
    const int *levels;
    int nodes;
    int max_parents;
    double edge_cost;
    MemoryContext context;
    Size max_bytes;
    known_hash *known;
};

Families *families_create(Scorer *scorer, const int *levels, int nodes, int max_parents,
                          double edge_cost)
{
    Families *families = palloc(sizeof(Families));
    /* One graph's families, with palloc's rounding and the table's entries. */
    Size graph_bytes = nodes * (2 * nodes * (sizeof(double) + sizeof(uint16)) + 1024);

    /* The context's blocks double, and a whole graph may be added between two trims. */
    budget_check(6.0 * (double)graph_bytes, "a network's search");
    *families = (Families){.scorer = scorer,
                           .levels = levels,
                           .nodes = nodes,
                           .max_parents = max_parents,
                           .edge_cost = edge_cost,
                           .context = scratch_context()};
    families->max_bytes = Max(2 * graph_bytes, Min(budget_remaining() / 4, MAX_REMEMBERED_BYTES));
    families->known = known_create(families->context, nodes, NULL);
    return families;
}

bool families_trim(Families *families)
{
    if (MemoryContextMemAllocated(families->context, false) <= families->max_bytes)
        return false;
    MemoryContextReset(families->context);
    families->known = known_create(families->context, families->nodes, NULL);
    return true;
}

static Family *scored_family(Families *families, int child, const Parents *parents)
{
    bool found;
    Entry *entry = known_insert(families->known, (Key){child, *parents}, &found);

    if (!found) {
        entry->family = MemoryContextAllocZero(families->context, sizeof(Family));
        entry->family->score =
            family_score(families->scorer, child, parents) - families->edge_cost * parents->count;
    }
    return entry->family;
}

static int compare_gains(const void *a, const void *b, void *gains)
{
    int first = *(const uint16 *)a, second = *(const uint16 *)b;
    double x = ((double *)gains)[first], y = ((double *)gains)[second];

    return x > y ? -1 : x < y ? 1 : first - second;
}

const Family *family_of(Families *families, int child, const Parents *parents)
{
    Family *family = scored_family(families, child, parents);
    if (family->gains != NULL)
        return family;

    double *gains = MemoryContextAlloc(families->context, families->nodes * sizeof(double));
    int cells = family_cells(families->levels, child, parents);
    bool has_room = parents->count < families->max_parents;

    family->gains = gains;
    family->ranked = MemoryContextAlloc(families->context, families->nodes * sizeof(uint16));
    if (has_room)
        family_extensions(families->scorer, child, parents, gains);
    for (int node = 0; node < families->nodes; node++) {
        family->ranked[node] = node;
        if (has_parent(parents, node)) {
            Parents fewer = *parents;

            toggle_parent(&fewer, node);
            gains[node] = scored_family(families, child, &fewer)->score - family->score;
        } else if (has_room && node != child && cells * families->levels[node] <= BAYES_MAX_CELLS) {
            gains[node] -= families->edge_cost * (parents->count + 1) + family->score;
        } else {
            gains[node] = -INFINITY;
        }
    }
    qsort_arg(family->ranked, families->nodes, sizeof(uint16), compare_gains, gains);
    return family;
}
