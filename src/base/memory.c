#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/memory.h"

/* The first touch of a gigabyte can take seconds. */
#define ZEROED_AT_ONCE ((Size)8 * 1024 * 1024)

int memory_limit_kb = 1024 * 1024;

Size budget_remaining(void)
{
    MemoryContext job = job_context();
    Size used =
        job != NULL ? job_bytes(job) : MemoryContextMemAllocated(CurrentMemoryContext, true);
    Size limit = (Size)memory_limit_kb * 1024;

    return used < limit ? limit - used : 0;
}

void budget_check(double bytes, const char *what)
{
    Size remaining = budget_remaining();

    if (bytes > (double)remaining)
        refuse(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED,
               errmsg("not enough memory for %s within rasfp.memory_limit (%d kB)", what,
                      memory_limit_kb),
               errdetail("%.0f kB more are needed, and %zu kB remain.", bytes / 1024,
                         remaining / 1024),
               errhint("Raise rasfp.memory_limit, or give the call less to do."));
}

void *budget_alloc(Size count, Size size, const char *what)
{
    budget_check((double)count * (double)size, what);

    Size bytes = count * size;
    char *items = palloc_extended(bytes, MCXT_ALLOC_HUGE);
    for (Size done = 0; done < bytes; done += ZEROED_AT_ONCE) {
        if (done > 0)
            CHECK_FOR_INTERRUPTS();
        memset(items + done, 0, Min(bytes - done, ZEROED_AT_ONCE));
    }
    return items;
}

void *budget_grow(void *items, int64 *capacity, int64 needed, Size size, const char *what)
{
    int64 grown = Max(needed, *capacity + *capacity / 2 + 4);

    /* Measuring walks the contexts: too slow for the many small arrays of a scope each. */
    if ((double)grown * (double)size > 1024)
        budget_check((double)(grown - *capacity) * (double)size, what);
    *capacity = grown;
    if (items == NULL)
        return palloc_extended(grown * size, MCXT_ALLOC_HUGE);
    return repalloc_huge(items, grown * size);
}
