/* A write to a state table, which may be another role's. */
#include "postgres.h"

#include "executor/spi.h"
#include "nodes/makefuncs.h"
#include "parser/parse_node.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/errors.h"

enum {
    ARG_STORE,
    ARG_STATEMENT,
    ARG_VALUE
};

/* By now the parser has locked the statement's target, and has evaluated nothing of it. */
static Node *value_for_store(ParseState *state, ParamRef *reference)
{
    FunctionCallInfo fcinfo = state->p_ref_hook_state;
    Oid type = get_fn_expr_argtype(fcinfo->flinfo, ARG_VALUE);

    while (state->parentParseState != NULL)
        state = state->parentParseState;
    if (state->p_target_relation == NULL ||
        RelationGetRelid(state->p_target_relation) != PG_GETARG_OID(ARG_STORE))
        refuse(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
               errmsg("the name of the table to be changed has passed to another"));
    return (Node *)makeConst(type, -1, get_typcollation(type), get_typlen(type),
                             PG_GETARG_DATUM(ARG_VALUE), false, get_typbyval(type));
}

static void watch_target(ParseState *state, void *fcinfo)
{
    state->p_paramref_hook = value_for_store;
    state->p_ref_hook_state = fcinfo;
}

/* No lock on a table keeps its schema from being renamed, and its name from going to another. */
PG_FUNCTION_INFO_V1(rasfp_write_to);
Datum rasfp_write_to(PG_FUNCTION_ARGS)
{
    SPIExecuteOptions execution = {.params = makeParamList(0)};

    execution.params->parserSetup = watch_target;
    execution.params->parserSetupArg = fcinfo;
    SPI_connect();
    SPI_execute_extended(text_to_cstring(PG_GETARG_TEXT_PP(ARG_STATEMENT)), &execution);

    int64 rows = (int64)SPI_processed;
    SPI_finish();
    PG_RETURN_INT64(rows);
}
