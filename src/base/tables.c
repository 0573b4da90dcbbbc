#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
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

static bool starts_with(Oid candidate, const AttrNumber *columns, int count)
{
    Relation index = index_open(candidate, AccessShareLock);
    bool fits = index->rd_rel->relam == BTREE_AM_OID && index->rd_index->indisvalid &&
                index->rd_index->indnkeyatts >= count &&
                memcmp(index->rd_index->indkey.values, columns, count * sizeof(AttrNumber)) == 0 &&
                heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL) &&
                heap_attisnull(index->rd_indextuple, Anum_pg_index_indexprs, NULL);

    index_close(index, NoLock);
    return fits;
}

Oid key_starting_with(Relation table, const AttrNumber *columns, int count)
{
    list_free(RelationGetIndexList(table));

    Oid key = table->rd_pkindex;
    return OidIsValid(key) && starts_with(key, columns, count) ? key : InvalidOid;
}

Oid index_starting_with(Relation table, const AttrNumber *columns, int count)
{
    List *indexes = RelationGetIndexList(table);

    for (int i = 0; i < list_length(indexes); i++)
        if (starts_with(list_nth_oid(indexes, i), columns, count))
            return list_nth_oid(indexes, i);
    return InvalidOid;
}
