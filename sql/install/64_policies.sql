
-- Retention policies: adding, previewing and removing them.

CREATE FUNCTION rasfp._check_settings(policy rasfp._policy_row) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    problem text := CASE
        WHEN num_nulls(policy.older_than, policy.tolerance, policy.paused) > 0
            THEN 'older_than, tolerance and paused must not be null'
        WHEN policy.older_than NOT BETWEEN '1 hour' AND '1000 years'
            THEN format('older_than must be between 1 hour and 1000 years, not %s', policy.older_than)
        WHEN NOT (policy.tolerance >= 0 AND policy.tolerance < 1)
            THEN format('tolerance is a share of the spread, from 0 to below 1, not %s',
                        policy.tolerance)
        WHEN jsonb_typeof(policy.bounds) <> 'object'
             OR policy.bounds @? 'strict $.* ? (@.type() != "number" || @ < 0 || @ > 1e300)'
            THEN 'bounds must be an object with a number of 0 or more for each sensor'
        WHEN policy.sensors IS NOT NULL AND policy.tolerance = 0
            THEN 'sensors names what the tolerance applies to, but there is no tolerance'
        WHEN policy.older_than < policy.around_abnormal
             OR policy.older_than < policy.around_failure AND policy.events IS NOT NULL
            THEN 'around_failure and around_abnormal must not be longer than older_than'
    END;
BEGIN
    IF problem IS NOT NULL THEN
        RAISE '%', problem USING ERRCODE = 'invalid_parameter_value';
    END IF;
END
$$;
COMMENT ON FUNCTION rasfp._check_settings IS 'Internal: refuses a policy''s bad arguments';

-- A stored regclass outlives its table, so the catalog's links must agree with it.
CREATE FUNCTION rasfp._confirm_policy(policy rasfp._policy_row) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    parts rasfp._parts := rasfp._history_parts(policy.relation);
BEGIN
    IF parts.archive IS DISTINCT FROM policy.archive OR parts.source IS DISTINCT FROM policy.relation
       OR parts.events IS DISTINCT FROM nullif(policy.events, policy.relation) THEN
        RAISE 'the policy of % has lost the link to its archive or its events', policy.relation
        USING ERRCODE = 'object_not_in_prerequisite_state',
              HINT = 'Call rasfp.add_retention_policy again.';
    END IF;
    PERFORM rasfp._check_settings(policy), rasfp._check_source(policy.relation),
            rasfp._check_job_input(policy.events, 'a policy cannot take its failures from');
END
$$;
COMMENT ON FUNCTION rasfp._confirm_policy IS 'Internal: the checks before each batch';

CREATE FUNCTION rasfp._has_column(relation regclass, VARIADIC names text[]) RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM pg_catalog.pg_attribute
               WHERE attrelid = relation AND NOT attisdropped AND lower(attname) = ANY (names));
COMMENT ON FUNCTION rasfp._has_column IS
    'Internal: whether a column has one of these names, in any case';

CREATE FUNCTION rasfp._new_archive(source regclass, stem text, time_column text, place_column text)
RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    missing text := (SELECT min(c) FROM unnest(ARRAY[time_column, place_column]) AS c WHERE NOT EXISTS (
                         SELECT FROM pg_attribute WHERE attrelid = source AND attname = c AND attnum > 0));
BEGIN
    IF missing IS NOT NULL THEN
        RAISE 'column "%" of % does not exist', missing, source USING ERRCODE = 'undefined_column';
    END IF;
    BEGIN
        time_column := coalesce(time_column, rasfp._time_column(source));
    EXCEPTION WHEN undefined_column OR ambiguous_column OR datatype_mismatch THEN
        RAISE '%', SQLERRM USING ERRCODE = SQLSTATE,
              HINT = 'Name a timestamp or date column as time_column => ''...''.';
    END;
    RETURN rasfp._make_archive(source, coalesce(stem, (SELECT relname FROM pg_class WHERE oid = source)::text),
                               time_column, coalesce(place_column, rasfp._place_column(source)));
END
$$;
COMMENT ON FUNCTION rasfp._new_archive IS
    'Internal: finds a table''s time and place, and makes its archive';

-- The table's archive: the one it has, the one given, or a new one.
CREATE FUNCTION rasfp._ensure_history(source regclass, archive regclass, stem text, time_column text,
                                      place_column text) RETURNS rasfp._parts
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    parts rasfp._parts := rasfp._lock_history(source, false);
BEGIN
    PERFORM rasfp._check_source(source);
    IF parts.archive = source OR parts.archive <> archive
       OR (SELECT given.source FROM rasfp._history_parts(archive) AS given) NOT IN (source,
                                                                                    archive) THEN
        RAISE 'a table has one archive, and an archive has one table' USING ERRCODE = 'duplicate_object';
    ELSIF parts.archive IS NULL THEN
        archive := coalesce(archive, rasfp._new_archive(source, stem, time_column, place_column));
        PERFORM rasfp._require_own(archive);
        PERFORM rasfp._link_archive(source, archive);
    END IF;
    parts := rasfp._sync_history(source);
    IF EXISTS (VALUES ('time', time_column), ('place', place_column)
               EXCEPT SELECT role, unnest(ARRAY[name::text,
                                                NULL]) FROM rasfp._archived_columns(parts.archived)
               EXCEPT VALUES ('place', NULL)) THEN
        RAISE 'the archive of % has another time or place column', source
        USING ERRCODE = 'invalid_parameter_value',
              HINT = 'To change them, remove the policy with archived_rows => ''restore'' first.';
    END IF;
    RETURN parts;
END
$$;
COMMENT ON FUNCTION rasfp._ensure_history IS 'Internal: makes what a policy needs';

-- As a constraint, so that the catalog knows which relation is meant. It is on the archive, which
-- outlives the extension.
CREATE FUNCTION rasfp._link_events(parts rasfp._parts, events regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF parts.events IS NOT NULL THEN
        EXECUTE format('ALTER TABLE %s DROP CONSTRAINT rasfp_events', parts.archive);
    END IF;
    IF events <> parts.source THEN
        EXECUTE format('ALTER TABLE %s ADD CONSTRAINT rasfp_events CHECK (%L::regclass IS NOT NULL) NOT VALID',
                       parts.archive, events);
    END IF;
END
$$;
COMMENT ON FUNCTION rasfp._link_events IS 'Internal: ties a policy to its events relation';

-- By the table too, since a policy may name an archive that is gone.
CREATE FUNCTION rasfp._forget_policies(parts rasfp._parts) RETURNS bigint
LANGUAGE sql
RETURN (SELECT count(rasfp._store_policy(store, (policy).archive, NULL)) FROM rasfp._own_policies()
        WHERE (policy).archive = (parts).archive OR (policy).relation = (parts).source);
COMMENT ON FUNCTION rasfp._forget_policies IS 'Internal: removes the caller''s policies for a table';

CREATE FUNCTION rasfp._add_retention_policy(policy rasfp._policy_row, stem text, time_column text,
                                            place_column text, path name[]) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    is_lossy boolean := policy.tolerance > 0 OR num_nonnulls(policy.bounds, policy.filter) > 0;
    parts rasfp._parts;
    own record;
    unknown text;
BEGIN
    IF is_lossy AND rasfp._has_column(policy.relation, 'failure', 'severity') THEN
        policy.events := coalesce(policy.events, policy.relation);
    END IF;
    policy.labelled := is_lossy AND rasfp._has_column(policy.relation, 'abnormal');
    PERFORM rasfp._check_settings(policy),
            rasfp._check_job_input(policy.events, 'a policy cannot take its failures from');
    parts := rasfp._ensure_history(policy.relation, policy.archive, stem, time_column, place_column);
    PERFORM rasfp._link_events(parts, policy.events);
    policy.archive := parts.archive;

    -- A long table's sensors may be yet to come.
    IF NOT rasfp._check_policy(policy) THEN
        SELECT named INTO unknown FROM (SELECT unnest(policy.sensors) UNION SELECT jsonb_object_keys(policy.bounds)
                                        EXCEPT SELECT sensor FROM rasfp._sensor_spreads(policy, -1)) AS s (named);
        IF FOUND THEN
            RAISE '% has no sensor %', policy.relation, quote_nullable(unknown)
            USING ERRCODE = 'undefined_column', HINT = 'Keys, times and places are never rounded.';
        END IF;
    END IF;
    own := rasfp._policy_of(parts.archive);
    PERFORM rasfp._forget_policies(parts);
    policy.exact_until := (own.policy).exact_until;
    PERFORM rasfp._store_policy(
        coalesce(own.store,
                 rasfp._own_state_table('rasfp_policies', 'rasfp._policy_row', 'archive', path)),
        parts.archive, policy);
    PERFORM rasfp._log_beside((rasfp._policy_of(parts.archive)).store);
    RETURN parts.history;
END
$$;
COMMENT ON FUNCTION rasfp._add_retention_policy IS 'Internal: the work of add_retention_policy';

CREATE FUNCTION rasfp.add_retention_policy(
    relation regclass, older_than interval, tolerance double precision DEFAULT 0,
    bounds jsonb DEFAULT NULL, sensors text[] DEFAULT NULL, filter bytea DEFAULT NULL,
    events regclass DEFAULT NULL, per text DEFAULT 'node', around_failure interval DEFAULT '1 hour',
    around_abnormal interval DEFAULT '0', paused boolean DEFAULT false,
    time_column text DEFAULT NULL, place_column text DEFAULT NULL, name text DEFAULT NULL,
    archive regclass DEFAULT NULL)
RETURNS regclass
LANGUAGE sql
RETURN rasfp._add_retention_policy(
    (relation, archive, older_than, paused, tolerance, bounds, sensors, filter, events, per,
     around_failure, around_abnormal, NULL, NULL, NULL),
    name, time_column, place_column, current_schemas(false));
COMMENT ON FUNCTION rasfp.add_retention_policy IS
    'Sets or replaces a table''s retention policy, and returns its history view';

CREATE FUNCTION rasfp.pause_retention(relation regclass, paused boolean DEFAULT true) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    policy rasfp._policy_row := rasfp._required_policy((rasfp._lock_history(relation)).archive);
BEGIN
    policy.paused := paused;
    PERFORM rasfp._check_settings(policy);
    PERFORM rasfp._store_policy((rasfp._policy_of(policy.archive)).store, policy.archive, policy);
END
$$;
COMMENT ON FUNCTION rasfp.pause_retention IS 'Makes runs skip a table, or with false, take it again';

CREATE FUNCTION rasfp._required_policy(relation regclass) RETURNS rasfp._policy_row
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    own record;
BEGIN
    SELECT * INTO own FROM rasfp._own_policies() AS p
    WHERE _required_policy.relation IN ((p.policy).relation, (p.policy).archive);
    IF NOT FOUND THEN
        PERFORM rasfp._require_own(relation);
        RAISE '% has no retention policy', relation
        USING ERRCODE = 'undefined_object', HINT = 'rasfp.add_retention_policy adds one.';
    END IF;
    RETURN own.policy;
END
$$;
COMMENT ON FUNCTION rasfp._required_policy IS 'Internal: the caller''s policy for a table or archive';

CREATE FUNCTION rasfp._remove_retention_policy(relation regclass, archived_rows text, inexact boolean,
                                               path text)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    parts rasfp._parts := rasfp._lock_history(relation, false);
    kept bigint;
BEGIN
    IF archived_rows IS NULL OR archived_rows NOT IN ('keep', 'restore', 'drop') THEN
        RAISE 'unknown archived_rows %', quote_nullable(archived_rows)
        USING ERRCODE = 'invalid_parameter_value', HINT = 'Use one of: keep, restore, drop.';
    END IF;
    IF parts.archive IS NULL THEN
        PERFORM rasfp._required_policy(relation), rasfp._forget_policies(parts);
        RAISE WARNING 'the policy of % had lost its archive, so only the policy was removed', relation;
        RETURN;
    ELSIF archived_rows = 'restore' THEN
        PERFORM rasfp._restore_rows(relation, '-infinity', 'infinity', inexact, path);
        parts := rasfp._history_parts(relation);
    END IF;
    EXECUTE format('SELECT coalesce(sum(rows), 0) FROM %s', parts.archive) INTO kept;
    IF archived_rows = 'restore' AND kept > 0 THEN
        RAISE '% rows cannot go back into %, so nothing was changed', kept, parts.source
        USING ERRCODE = 'integrity_constraint_violation';
    END IF;
    PERFORM rasfp._forget_policies(parts);
    IF archived_rows = 'keep' THEN
        PERFORM rasfp._link_events(parts, NULL);
        RAISE NOTICE '% rows stay in %, and % still shows them', kept, parts.archive,
                     coalesce(parts.history, parts.archived)
        USING HINT = 'Call again with archived_rows => ''restore'' or ''drop'' to remove the archive.';
    ELSE
        EXECUTE concat_ws('; ', 'DROP VIEW ' || parts.history, 'DROP FOREIGN TABLE ' || parts.archived,
                          'DROP POLICY rasfp_archive ON ' || parts.source, 'DROP TABLE ' || parts.archive);
    END IF;
END
$$;
COMMENT ON FUNCTION rasfp._remove_retention_policy IS 'Internal: the work of remove_retention_policy';

CREATE FUNCTION rasfp.remove_retention_policy(relation regclass, archived_rows text DEFAULT 'keep',
                                              inexact boolean DEFAULT false) RETURNS void
LANGUAGE sql
RETURN rasfp._remove_retention_policy(relation, archived_rows, inexact, current_setting('search_path'));
COMMENT ON FUNCTION rasfp.remove_retention_policy IS
    'Removes a policy; archived rows are kept readable, restored or dropped';

CREATE VIEW rasfp.retention_policies AS
SELECT p.relation, p.older_than, p.paused, p.tolerance, p.bounds, p.sensors, p.filter IS NOT NULL AS filtered,
       p.events, p.per, p.around_failure, p.around_abnormal, p.spreads, p.archive, parts.history,
       t.owner, t.relation AS stored_in
FROM rasfp._state_tables('rasfp_policies', 'rasfp._policy_row') AS t,
     rasfp._state_rows(t.relation, NULL::rasfp._policy_row) AS p
LEFT JOIN LATERAL rasfp._history_parts(p.archive) AS parts ON true;
GRANT SELECT ON rasfp.retention_policies TO PUBLIC;
COMMENT ON VIEW rasfp.retention_policies IS 'The retention policies that the caller may read';
