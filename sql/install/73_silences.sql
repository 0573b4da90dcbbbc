
-- Silences, and what people other than a monitor's owner may write.

-- The name that a scheduler knows a location's node by.
CREATE FUNCTION rasfp._node_name(location text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN split_part(rasfp.scope(location, 'node'), '/', -1);
COMMENT ON FUNCTION rasfp._node_name IS 'Internal: a location''s node, without its path';

CREATE FUNCTION rasfp._covering(location text) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY['', rasfp.scope(location, 'rack'), rasfp.scope(location, 'midplane'),
             rasfp.scope(location, 'board'), rasfp.scope(location, 'node'), rasfp._node_name(location),
             location];
COMMENT ON FUNCTION rasfp._covering IS 'Internal: a location and the scopes that it lies in';

-- By scope, the periods of the silences that end after a time.
CREATE FUNCTION rasfp._silences_after(store regclass, name text, moment timestamptz) RETURNS jsonb
LANGUAGE sql STABLE
RETURN (SELECT jsonb_object_agg(scope, periods)
        FROM (SELECT scope, jsonb_agg(jsonb_build_array(since, until)) AS periods
              FROM rasfp._state_rows(rasfp._beside(store, 'rasfp_silences'), NULL::rasfp._silence_row)
              WHERE monitor = name AND until > moment AND scope IS NOT NULL GROUP BY scope) AS by_scope);
COMMENT ON FUNCTION rasfp._silences_after IS 'Internal: a monitor''s silences, in a form that is quick to look up';

CREATE FUNCTION rasfp._is_silenced(silences jsonb, place text, moment timestamptz) RETURNS boolean
LANGUAGE sql STABLE
RETURN silences IS NOT NULL AND EXISTS (
    SELECT FROM unnest(rasfp._covering(place)) AS scope, jsonb_array_elements(silences -> scope) AS period
    WHERE (period ->> 0)::timestamptz <= moment AND moment < (period ->> 1)::timestamptz);
COMMENT ON FUNCTION rasfp._is_silenced IS 'Internal: whether a place is under one of those silences';

-- A write to another role's table would run its triggers, rules and expressions, a parent's partition
-- key among them, with the caller's rights. The lock keeps any from being added after the check. It is
-- taken by name, and the name may have passed to another relation by the time that it is granted.
CREATE FUNCTION rasfp._lock_to_write(relation regclass, family text, layout regclass) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    locked text := relation::text;
BEGIN
    IF rasfp._owner(relation) = current_user THEN
        RETURN relation;
    ELSIF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE 'another role''s % can be changed only at isolation level READ COMMITTED', relation
        USING ERRCODE = 'invalid_transaction_state';
    END IF;
    EXECUTE format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', locked);
    IF locked::regclass <> relation
       OR relation NOT IN (SELECT t.relation FROM rasfp._state_tables(family, layout) AS t)
       OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = relation)
       OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relation)
       OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = relation)
       OR rasfp._column_list(relation) <> rasfp._column_list(layout) THEN
        RAISE 'only its owner may write to %, because it has triggers, rules or other additions', relation
        USING ERRCODE = 'insufficient_privilege';
    END IF;
    RETURN relation;
END
$$;
COMMENT ON FUNCTION rasfp._lock_to_write IS 'Internal: refuses a table that is unsafe for the caller to change';

-- The statement must use the value, as $1. Returns the number of rows changed.
CREATE FUNCTION rasfp._write_to(store regclass, statement text, value anyelement) RETURNS bigint
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'rasfp_write_to';
COMMENT ON FUNCTION rasfp._write_to IS 'Internal: runs a statement, unless it would change another table than the one given';

-- Any role can hear an alert's id, and copy it into a table of its own.
CREATE FUNCTION rasfp._holder_of(wanted uuid, noun text, layout regclass) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    family text := 'rasfp_' || noun || 's';
    holders regclass[];
BEGIN
    EXECUTE format($sql$
        SELECT array_agg(DISTINCT t.relation)
        FROM rasfp._state_tables($2, $3) AS t, rasfp._state_rows(t.relation, NULL::%s, $1::text) AS r
        WHERE has_table_privilege(t.relation, 'UPDATE') AND r.id = $1
        GROUP BY t.is_own ORDER BY t.is_own DESC LIMIT 1
        $sql$, layout)
    INTO holders USING wanted, family, layout;
    IF holders IS NULL THEN
        RAISE 'there is no % % that you may change', noun, quote_nullable(wanted)
        USING ERRCODE = 'undefined_object', HINT = format('That takes SELECT and UPDATE on table %s.', family);
    ELSIF cardinality(holders) > 1 THEN
        RAISE '% % is in several tables: %', noun, wanted, array_to_string(holders, ', ')
        USING ERRCODE = 'cardinality_violation', HINT = 'Remove the copy, or use SET ROLE to act as the owner.';
    END IF;
    RETURN rasfp._lock_to_write(holders[1], family, layout);
END
$$;
COMMENT ON FUNCTION rasfp._holder_of IS 'Internal: the table in which the caller may change an alert or a silence';

CREATE FUNCTION rasfp._add_silence(monitor rasfp._monitor, scope text, until timestamptz, since timestamptz,
                                   reason text) RETURNS uuid
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    silence rasfp._silence_row := (gen_random_uuid(), (monitor.m).name, scope,
                                   coalesce(since, rasfp._present(monitor.m)), until, reason, current_user::text);
    store regclass;
BEGIN
    IF scope IS NULL OR octet_length(scope) > 1000 THEN
        RAISE 'a silence needs a scope of up to 1000 bytes'
        USING ERRCODE = 'invalid_parameter_value', HINT = 'The scope '''' is the whole machine.';
    ELSIF until IS NULL OR until <= silence.since THEN
        RAISE 'a silence must end after it starts, at %', silence.since
        USING ERRCODE = 'invalid_parameter_value', HINT = 'With until => ''infinity'' it lasts until it is ended.';
    END IF;
    store := rasfp._lock_to_write(rasfp._beside(monitor.store, 'rasfp_silences'), 'rasfp_silences', 'rasfp._silence_row');
    PERFORM rasfp._write_to(store, format('INSERT INTO %s (%s) SELECT ($1).*', store,
                                          rasfp._column_list('rasfp._silence_row')), silence);
    RETURN silence.id;
END
$$;
COMMENT ON FUNCTION rasfp._add_silence IS 'Internal: the work of add_silence';

CREATE FUNCTION rasfp.add_silence(monitor text, scope text, until timestamptz, since timestamptz DEFAULT NULL,
                                  reason text DEFAULT NULL) RETURNS uuid
LANGUAGE sql
RETURN rasfp._add_silence(rasfp._find_monitor(monitor, current_schemas(false), false), scope, until, since, reason);
COMMENT ON FUNCTION rasfp.add_silence IS 'Keeps a scope, and the places under it, from raising alerts for a time';

CREATE FUNCTION rasfp.end_silence(id uuid) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    store regclass := rasfp._holder_of(id, 'silence', 'rasfp._silence_row');
BEGIN
    PERFORM rasfp._write_to(store, format($sql$
        UPDATE ONLY %s AS s SET until = greatest(s.since, least(s.until, rasfp._present(w.m)))
        FROM rasfp.silences AS listed JOIN rasfp._monitors AS w
          ON (w.schema, w.owner, (w.m).name) = (listed.schema, listed.owner, listed.monitor)
        WHERE s.id = $1 AND listed.id = $1
        $sql$, store), id);
END
$$;
COMMENT ON FUNCTION rasfp.end_silence IS 'Ends a silence now, or calls off one that has not begun';

CREATE VIEW rasfp.silences AS
SELECT s.id, t.schema, s.monitor, s.scope, s.since, s.until, s.reason, s.created_by, t.owner
FROM rasfp._state_tables('rasfp_silences', 'rasfp._silence_row') AS t,
     rasfp._state_rows(t.relation, NULL::rasfp._silence_row) AS s;
GRANT SELECT ON rasfp.silences TO PUBLIC;
COMMENT ON VIEW rasfp.silences IS 'The silences and maintenance windows that the caller may read';
