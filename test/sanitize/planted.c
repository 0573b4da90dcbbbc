/* Faults that the sanitizers must report. */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"

#include "base/job.h"

PG_FUNCTION_INFO_V1(planted_fault);
Datum planted_fault(PG_FUNCTION_ARGS)
{
    text *argument = PG_GETARG_TEXT_PP(0);
    char *fault = text_to_cstring(argument);
    MemoryContext job = job_begin();
    volatile char *bytes = palloc(3);
    volatile double huge = 1e30;

    if (strcmp(fault, "overrun") == 0)
        bytes[3] = 0;
    if (strcmp(fault, "underrun") == 0)
        bytes[-1] = 0;
    if (strcmp(fault, "past an argument") == 0)
        bytes[0] = VARDATA_ANY(argument)[VARSIZE_ANY_EXHDR(argument)];
    job_end(job);
    if (strcmp(fault, "use after free") == 0)
        bytes[0] = 0;
    PG_RETURN_INT32(strcmp(fault, "cast") == 0 ? (int32)huge : 0);
}
