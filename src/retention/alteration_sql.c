/* Follows ALTER TABLE as the table's owner, whoever ran it. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/guc.h"

#include "base/history.h"

/*
 * The owner's table of policies may have triggers, which must not run as the superuser who altered
 * the table. So this gives up rights as VACUUM does, and never gains any. An abort restores them.
 */
PG_FUNCTION_INFO_V1(rasfp_follow_as_owner);
Datum rasfp_follow_as_owner(PG_FUNCTION_ARGS)
{
    Oid owner = PG_ARGISNULL(0) ? InvalidOid : relation_owner(PG_GETARG_OID(0));
    Oid types[] = {REGCLASSOID, NAMEOID, INT4OID}, caller;
    Datum values[lengthof(types)];
    char nulls[lengthof(types)];
    int context;

    GetUserIdAndSecContext(&caller, &context);
    if (!OidIsValid(owner) || !has_privs_of_role(caller, owner))
        PG_RETURN_VOID();
    for (size_t i = 0; i < lengthof(types); i++) {
        values[i] = PG_GETARG_DATUM(i);
        nulls[i] = PG_ARGISNULL(i) ? 'n' : ' ';
    }

    int level = NewGUCNestLevel();
    SetUserIdAndSecContext(owner, context | SECURITY_RESTRICTED_OPERATION);
    SPI_connect();
    SPI_execute_with_args("SELECT rasfp._follow_alteration($1, $2, $3)", lengthof(types), types,
                          values, nulls, false, 0);
    SPI_finish();
    AtEOXact_GUC(false, level);
    SetUserIdAndSecContext(caller, context);
    PG_RETURN_VOID();
}
