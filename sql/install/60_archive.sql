
-- Retention: what C provides, and the checks that everything else starts with.
-- src/base/history.h says how a table, its archive and its history are linked.

CREATE FUNCTION rasfp._archive_handler() RETURNS fdw_handler
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'rasfp_archive_handler';
COMMENT ON FUNCTION rasfp._archive_handler IS 'Internal: the handler of the wrapper rasfp_archive';

CREATE FOREIGN DATA WRAPPER rasfp_archive HANDLER rasfp._archive_handler;
COMMENT ON FOREIGN DATA WRAPPER rasfp_archive IS 'Unpacks the archives that retention makes';

-- The wrapper checks each reader's rights itself, whoever made the foreign table.
CREATE SERVER rasfp_archive FOREIGN DATA WRAPPER rasfp_archive;
GRANT USAGE ON FOREIGN SERVER rasfp_archive TO PUBLIC;
COMMENT ON SERVER rasfp_archive IS 'The archives in this database';

CREATE TYPE rasfp._policy_row AS (
    relation regclass, archive regclass, older_than interval, paused boolean,
    tolerance double precision, bounds jsonb, sensors text[], filter bytea,
    events regclass, per text, around_failure interval, around_abnormal interval,
    labelled boolean,        -- the table had the column "abnormal"
    spreads jsonb,           -- by sensor, as first measured
    exact_until timestamptz  -- earlier rows may have been rounded and put back
);
COMMENT ON TYPE rasfp._policy_row IS 'Internal: the layout of the tables named rasfp_policies';

CREATE TYPE rasfp._parts AS (
    source regclass, archive regclass, archived regclass, history regclass,
    guard regclass,  -- the table whose readers may read the archive
    events regclass
);
COMMENT ON TYPE rasfp._parts IS 'Internal: the relations that keep one table''s history';

CREATE FUNCTION rasfp._history_parts(source_or_archive regclass) RETURNS SETOF rasfp._parts
LANGUAGE c STABLE STRICT ROWS 1 AS 'MODULE_PATHNAME', 'rasfp_history_parts';
COMMENT ON FUNCTION rasfp._history_parts IS 'Internal: follows the links between them';

CREATE FUNCTION rasfp._history_columns(source regclass)
RETURNS TABLE (live integer, archived integer, filler text)
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'rasfp_history_columns';
COMMENT ON FUNCTION rasfp._history_columns IS 'Internal: pairs live and archived column numbers';

CREATE FUNCTION rasfp._label_changes(archived regclass) RETURNS TABLE (stale text, wanted text)
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'rasfp_label_changes';
COMMENT ON FUNCTION rasfp._label_changes IS 'Internal: the notes on enums that an archive should change';

CREATE FUNCTION rasfp._time_column(source regclass) RETURNS text
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'rasfp_time_column';
COMMENT ON FUNCTION rasfp._time_column IS 'Internal: the name of a table''s time column';

CREATE FUNCTION rasfp._place_column(source regclass) RETURNS text
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'rasfp_place_column';
COMMENT ON FUNCTION rasfp._place_column IS 'Internal: the name of a table''s place column';

CREATE FUNCTION rasfp._check_policy(policy rasfp._policy_row) RETURNS boolean
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'rasfp_check_policy';
COMMENT ON FUNCTION rasfp._check_policy IS 'Internal: checks a policy; true for a long table';

CREATE FUNCTION rasfp._sensor_spreads(policy rasfp._policy_row, table_rows double precision)
RETURNS TABLE (sensor text, is_dropped boolean, spread double precision)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'rasfp_sensor_spreads';
COMMENT ON FUNCTION rasfp._sensor_spreads IS 'Internal: the sensors of a lossy policy, measured';

CREATE FUNCTION rasfp._batch_capacity(source regclass) RETURNS integer
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'rasfp_batch_capacity';
COMMENT ON FUNCTION rasfp._batch_capacity IS 'Internal: the rows that one batch takes';

CREATE FUNCTION rasfp._pack_batch(policy rasfp._policy_row, since timestamptz, until timestamptz,
                                  moves boolean)
RETURNS TABLE (rows bigint, inexact_rows bigint, dropped_rows bigint, chunks bigint, bytes bigint,
               archive_bytes bigint, is_full boolean)
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'rasfp_pack_batch';
COMMENT ON FUNCTION rasfp._pack_batch IS 'Internal: moves one batch to the archive, or tries it out';

CREATE FUNCTION rasfp._repack(archived regclass, query text, most_rows integer, exact boolean,
                              bounds text, dropped_rows integer) RETURNS integer
LANGUAGE c AS 'MODULE_PATHNAME', 'rasfp_repack';
COMMENT ON FUNCTION rasfp._repack IS 'Internal: stores a query''s rows as new chunks';

CREATE FUNCTION rasfp._is_empty_for_all(relation regclass) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'rasfp_is_empty_for_all';
COMMENT ON FUNCTION rasfp._is_empty_for_all IS 'Internal: whether no snapshot can see any row';

-- NULL for a relation that is gone.
CREATE FUNCTION rasfp._owner(relation regclass) RETURNS name
LANGUAGE sql STABLE
RETURN (SELECT pg_get_userbyid(relowner) FROM pg_catalog.pg_class WHERE oid = relation);
COMMENT ON FUNCTION rasfp._owner IS 'Internal: the owner of a relation';

-- Not even a superuser may act on another role's table, whose triggers would run as that user.
CREATE FUNCTION rasfp._require_own(relation regclass) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    owner name := rasfp._owner(relation);
BEGIN
    IF owner IS NULL THEN
        RAISE 'relation % does not exist', quote_nullable(relation) USING ERRCODE = 'undefined_table';
    ELSIF owner <> current_user THEN
        RAISE '% belongs to %, and retention acts only as the owner', relation, quote_ident(owner)
        USING ERRCODE = 'insufficient_privilege',
              HINT = format('Use SET ROLE %I. A table, its archive, its foreign table and its '
                            'history view must have one owner.', owner);
    END IF;
END
$$;
COMMENT ON FUNCTION rasfp._require_own IS 'Internal: refuses a relation that the caller does not own';

-- Whatever changes an archive takes this lock first, and keeps it until the transaction ends.
CREATE FUNCTION rasfp._lock_history(relation regclass, required boolean DEFAULT true)
RETURNS rasfp._parts
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    parts rasfp._parts;
BEGIN
    PERFORM rasfp._require_own(relation);
    -- An older snapshot would miss the chunks that were committed while it waited.
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE 'an archive can be changed only at isolation level READ COMMITTED'
        USING ERRCODE = 'invalid_transaction_state';
    END IF;
    parts := rasfp._history_parts(relation);
    PERFORM pg_advisory_xact_lock(hashtext('rasfp_policies'),
                                  coalesce(parts.source, relation)::oid::integer);
    parts := rasfp._history_parts(relation);
    IF parts.archive IS NULL AND required THEN
        RAISE '% has no archive', relation
        USING ERRCODE = 'undefined_object', HINT = 'rasfp.add_retention_policy makes one.';
    END IF;
    PERFORM rasfp._require_own(part) FROM unnest(ARRAY[parts.source, parts.archive]) AS part
    WHERE part IS NOT NULL;
    RETURN parts;
END
$$;
COMMENT ON FUNCTION rasfp._lock_history IS 'Internal: locks a table''s archive, for its owner';

CREATE FUNCTION rasfp._with_partitions(relation regclass) RETURNS SETOF regclass
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT relation UNION SELECT relid FROM pg_partition_tree(relation);
END;
COMMENT ON FUNCTION rasfp._with_partitions IS 'Internal: a table and all its partitions';

-- Deleting from the table must remove its rows, all of them, and do nothing else.
CREATE FUNCTION rasfp._check_source(source regclass) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    fault record;
BEGIN
    PERFORM rasfp._require_own(source);
    SELECT t.oid::regclass AS relation, found.problem, found.hint INTO fault
    FROM rasfp._with_partitions(source) AS member JOIN pg_class AS t ON t.oid = member, LATERAL (
        SELECT 'is not a permanent table' AS problem,
               'Add the policy to the table that holds the rows, on the server that has it.' AS hint
        WHERE t.relkind NOT IN ('r', 'p') OR t.relpersistence = 't'
        UNION ALL
        SELECT 'is a partition', 'Add the policy to the table at the top.'
        WHERE t.oid = source AND t.relispartition
        UNION ALL
        SELECT 'takes part in inheritance', 'Declarative partitions work.' FROM pg_inherits
        WHERE t.oid IN (inhrelid, inhparent) AND t.relkind = 'r' AND NOT t.relispartition
        UNION ALL
        SELECT 'has another owner', 'Give every partition to the table''s owner.'
        WHERE NOT pg_has_role(t.relowner, current_user, 'USAGE')
        UNION ALL
        SELECT format('is referred to by foreign key %I of %s', conname, conrelid::regclass),
               'Deleting old rows would fail, or change the rows that refer to them.'
        FROM pg_constraint WHERE confrelid = t.oid AND contype = 'f'
        UNION ALL
        SELECT format('has delete trigger %I', tgname), 'It would take archived rows for deleted.'
        FROM pg_trigger
        WHERE tgrelid = t.oid AND tgtype & 8 <> 0 AND tgenabled <> 'D' AND NOT tgisinternal
        UNION ALL
        SELECT format('has delete rule %I', rulename), 'It would take archived rows for deleted.'
        FROM pg_rewrite WHERE ev_class = t.oid AND ev_type = '4' AND ev_enabled <> 'D'
        UNION ALL
        SELECT 'has row security that applies to its owner', 'The job must see every row.'
        WHERE t.oid = source AND row_security_active(source)
        UNION ALL
        SELECT format('has its deletes published by %I', pubname),
               'Subscribers would lose the rows. Publish only inserts and updates.'
        FROM pg_publication
        WHERE pubdelete AND t.oid IN (SELECT relid FROM pg_get_publication_tables(pubname::text))
    ) AS found
    LIMIT 1;
    IF FOUND THEN
        RAISE 'cannot archive rows of %: % %', source,
              CASE WHEN fault.relation = source THEN 'it' ELSE 'its partition ' || fault.relation END,
              fault.problem
        USING ERRCODE = 'object_not_in_prerequisite_state', HINT = fault.hint;
    END IF;
END
$$;
COMMENT ON FUNCTION rasfp._check_source IS 'Internal: refuses a table that is unsafe to archive';

-- The caller's policies, in every schema.
CREATE FUNCTION rasfp._own_policies() RETURNS TABLE (store regclass, policy rasfp._policy_row)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    FOR store IN
        SELECT t.relation FROM rasfp._state_tables('rasfp_policies', 'rasfp._policy_row') AS t
        WHERE t.is_own
    LOOP
        RETURN QUERY SELECT store, p FROM rasfp._state_rows(store, NULL::rasfp._policy_row) AS p;
    END LOOP;
END
$$;
COMMENT ON FUNCTION rasfp._own_policies IS 'Internal: the policies that the caller owns';

-- NULLs if the archive has no policy.
CREATE FUNCTION rasfp._policy_of(archive regclass, OUT store regclass, OUT policy rasfp._policy_row)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT own.store, own.policy FROM (SELECT) AS one_row
    LEFT JOIN rasfp._own_policies() AS own ON (own.policy).archive = _policy_of.archive;
END;
COMMENT ON FUNCTION rasfp._policy_of IS 'Internal: the caller''s policy for an archive';

-- Replaces an archive's policy. With no policy, only removes it.
CREATE FUNCTION rasfp._store_policy(store regclass, archive regclass, policy rasfp._policy_row)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF store IS NOT NULL THEN
        EXECUTE format('DELETE FROM ONLY %s WHERE archive = $1', store) USING archive;
        EXECUTE format('INSERT INTO %s (%s) SELECT ($1).* WHERE ($1).archive IS NOT NULL',
                       store, rasfp._column_list('rasfp._policy_row'))
        USING policy;
    END IF;
END
$$;
COMMENT ON FUNCTION rasfp._store_policy IS 'Internal: writes or removes a policy';

-- For statements that reach the caller's own expressions or triggers. Returns the row count.
CREATE FUNCTION rasfp._execute_on_path(statement text, path text) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    done pg_catalog.int8;
BEGIN
    PERFORM pg_catalog.set_config('search_path', path, true);
    EXECUTE statement;
    GET DIAGNOSTICS done = ROW_COUNT;
    RETURN done;
END
$$;
COMMENT ON FUNCTION rasfp._execute_on_path IS 'Internal: runs a statement under a search_path';
