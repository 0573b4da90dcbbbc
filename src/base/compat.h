/* What differs between PostgreSQL 15 and 18. The Makefile includes this in every file. */
#ifndef RASFP_BASE_COMPAT_H
#define RASFP_BASE_COMPAT_H

#include "postgres.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#if PG_VERSION_NUM >= 180000
#define pg_attribute_noreturn() __attribute__((noreturn))
#endif

#endif
