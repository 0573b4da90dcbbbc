/*
 * palloc cuts small allocations from large blocks, where AddressSanitizer can't see an overrun or a
 * use after a reset. The linker sends rasfp's calls here, and each gets a malloc() of its own.
 */
#include "postgres.h"

#include <sanitizer/asan_interface.h>

#include "fmgr.h"
#include "utils/memutils.h"

#include "wrap.h"

/* A context with blocks of this size gives each chunk of over an eighth of it a block to itself. */
#define BLOCK_SIZE 1024
#define LONE_CHUNK_SIZE (BLOCK_SIZE / 8 + 8)
#define CHUNK_HEADER_SIZE 8

static const char GUARDED[] = "rasfp red zones";

static MemoryContext guarded_child(MemoryContext parent)
{
    if (parent->name == GUARDED)
        return parent;
    parent->isReset = false;
    for (MemoryContext child = parent->firstchild; child != NULL; child = child->nextchild)
        if (child->name == GUARDED)
            return child;
    /* With no minimum size, it could be a recycled context, which keeps its old chunk limit. */
    return AllocSetContextCreateInternal(parent, GUARDED, BLOCK_SIZE, BLOCK_SIZE, BLOCK_SIZE);
}

static void *fenced(char *chunk, Size size)
{
    ASAN_POISON_MEMORY_REGION(chunk - CHUNK_HEADER_SIZE, CHUNK_HEADER_SIZE);
    ASAN_POISON_MEMORY_REGION(chunk + size, MAXALIGN(Max(size, LONE_CHUNK_SIZE)) - size);
    return chunk;
}

static void *allocate(MemoryContext context, Size size, int flags)
{
    return fenced(
        MemoryContextAllocExtended(guarded_child(context), Max(size, LONE_CHUNK_SIZE), flags),
        size);
}

WRAP(void *, palloc, Size size)
{
    return allocate(CurrentMemoryContext, size, 0);
}

WRAP(void *, palloc0, Size size)
{
    return allocate(CurrentMemoryContext, size, MCXT_ALLOC_ZERO);
}

WRAP(void *, palloc_extended, Size size, int flags)
{
    return allocate(CurrentMemoryContext, size, flags);
}

WRAP(void *, MemoryContextAlloc, MemoryContext context, Size size)
{
    return allocate(context, size, 0);
}

WRAP(void *, MemoryContextAllocZero, MemoryContext context, Size size)
{
    return allocate(context, size, MCXT_ALLOC_ZERO);
}

static void *resize(void *chunk, Size size, void *(*reallocate)(void *, Size))
{
    if (GetMemoryChunkContext(chunk)->name != GUARDED)
        return reallocate(chunk, size);
    return fenced(reallocate(chunk, Max(size, LONE_CHUNK_SIZE)), size);
}

WRAP(void *, repalloc, void *chunk, Size size)
{
    return resize(chunk, size, __real_repalloc);
}

WRAP(void *, repalloc_huge, void *chunk, Size size)
{
    return resize(chunk, size, __real_repalloc_huge);
}

/* A context's children go before its callbacks run. */
WRAP(void, MemoryContextRegisterResetCallback, MemoryContext context,
     MemoryContextCallback *callback)
{
    MemoryContextCallback *lasting = MemoryContextAllocExtended(context, sizeof(*lasting), 0);

    *lasting = *callback;
    __real_MemoryContextRegisterResetCallback(context, lasting);
}

/* Every argument comes as a copy, as if it had been compressed, so that its end is guarded too. */
static struct varlena *guarded_copy(struct varlena *given, struct varlena *plain)
{
    void *copy = memcpy(__wrap_palloc(VARSIZE_ANY(plain)), plain, VARSIZE_ANY(plain));

    if (plain != given)
        pfree(plain);
    return copy;
}

WRAP(struct varlena *, pg_detoast_datum, struct varlena *given)
{
    return guarded_copy(given, __real_pg_detoast_datum(given));
}

WRAP(struct varlena *, pg_detoast_datum_packed, struct varlena *given)
{
    return guarded_copy(given, __real_pg_detoast_datum_packed(given));
}
