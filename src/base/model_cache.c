#include "postgres.h"

#include "utils/memutils.h"

#include "base/model_cache.h"

/*
 * The key is the datum before detoasting, which for a stored model is its TOAST pointer. A value
 * in memory that is too long to compare on every row is known by its address, its size and its
 * first bytes, which hold its checksum.
 */
#define KEY_SIZE 8192

typedef struct ModelCache {
    MemoryContext context;
    void *model;
    const void *address;
    Size size;
    char *key;
} ModelCache;

static void *cached(FunctionCallInfo fcinfo, int argument, void *(*decode)(const bytea *),
                    Size key_size)
{
    FmgrInfo *function = fcinfo->flinfo;
    ModelCache *cache = function->fn_extra;
    struct varlena *raw = PG_GETARG_RAW_VARLENA_P(argument);
    Size size = VARSIZE_ANY(raw);

    if (cache == NULL) {
        cache = function->fn_extra = MemoryContextAllocZero(function->fn_mcxt, sizeof(*cache));
        cache->context =
            AllocSetContextCreate(function->fn_mcxt, "rasfp model", ALLOCSET_DEFAULT_SIZES);
    }
    if (cache->model != NULL && cache->size == size &&
        (size <= key_size || cache->address == raw) &&
        memcmp(cache->key, raw, Min(size, key_size)) == 0)
        return cache->model;

    cache->model = NULL;
    MemoryContextReset(cache->context);
    bytea *value = PG_GETARG_BYTEA_PP(argument);
    MemoryContext caller = MemoryContextSwitchTo(cache->context);
    cache->model = decode(value);
    MemoryContextSwitchTo(caller);
    PG_FREE_IF_COPY(value, argument);

    cache->address = raw;
    cache->size = size;
    cache->key = MemoryContextAlloc(cache->context, Min(size, key_size));
    memcpy(cache->key, raw, Min(size, key_size));
    return cache->model;
}

void *cached_model(FunctionCallInfo fcinfo, int argument, void *(*decode)(const bytea *))
{
    return cached(fcinfo, argument, decode, KEY_SIZE);
}

void *cached_value(FunctionCallInfo fcinfo, int argument, void *(*decode)(const bytea *))
{
    return cached(fcinfo, argument, decode, MaxAllocSize);
}
