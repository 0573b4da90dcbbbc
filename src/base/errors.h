/* Shorthand for errors that the caller can mend. */
#ifndef RASFP_BASE_ERRORS_H
#define RASFP_BASE_ERRORS_H

/* Takes errmsg(), errdetail() and errhint(), as ereport does. */
#define refuse(sqlstate, ...) ereport(ERROR, errcode(sqlstate), __VA_ARGS__)
#define refuse_value(...) refuse(ERRCODE_INVALID_PARAMETER_VALUE, __VA_ARGS__)

/* For what passes between the processes of one query, and so has no envelope. */
static inline void require_intact_state(bool condition, const char *aggregate)
{
    if (!condition)
        refuse(ERRCODE_INVALID_BINARY_REPRESENTATION,
               errmsg("partial state of %s is damaged", aggregate));
}

#endif
