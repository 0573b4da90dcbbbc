#include "postgres.h"

#include "access/genam.h"
#include "catalog/pg_am.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "base/tables.h"

static bool may_use_schema(Oid role, Oid schema)
{
    return DatumGetBool(DirectFunctionCall3(has_schema_privilege_id_id, ObjectIdGetDatum(role),
                                            ObjectIdGetDatum(schema),
                                            CStringGetTextDatum("USAGE")));
}

bool may_read_all(Oid role, Oid table)
{
    return pg_class_aclcheck(table, role, ACL_SELECT) == ACLCHECK_OK &&
           may_use_schema(role, get_rel_namespace(table)) &&
           check_enable_rls(table, role, true) != RLS_ENABLED;
}

Oid key_starting_with(Relation table, const AttrNumber *columns, int count)
{
    list_free(RelationGetIndexList(table));

    Oid key = table->rd_pkindex;
    if (!OidIsValid(key))
        return InvalidOid;

    Relation index = index_open(key, AccessShareLock);
    bool fits = index->rd_rel->relam == BTREE_AM_OID && index->rd_index->indisvalid &&
                index->rd_index->indnkeyatts >= count &&
                memcmp(index->rd_index->indkey.values, columns, count * sizeof(AttrNumber)) == 0;
    index_close(index, NoLock);
    return fits ? key : InvalidOid;
}
