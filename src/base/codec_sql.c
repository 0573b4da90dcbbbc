#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"

#include "base/codec.h"

PG_FUNCTION_INFO_V1(rasfp_stored_kind);
Datum rasfp_stored_kind(PG_FUNCTION_ARGS)
{
    PG_RETURN_TEXT_P(cstring_to_text(stored_kind_name(PG_GETARG_BYTEA_PP(0))));
}
