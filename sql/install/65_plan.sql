
-- What a run would do: its cut-off, its sensors' bounds, its batches and the space that it frees.

CREATE FUNCTION rasfp._cutoff(policy rasfp._policy_row, moment timestamptz) RETURNS timestamptz
LANGUAGE sql STABLE SET TimeZone = 'UTC'
RETURN least(moment - (policy).older_than, moment - interval '1 hour');
COMMENT ON FUNCTION rasfp._cutoff IS 'Internal: rows before this time are due';

CREATE FUNCTION rasfp._live_time_column(source regclass) RETURNS name
LANGUAGE sql STABLE
RETURN (SELECT name FROM rasfp._history_parts(source) AS parts,
        rasfp._column_pairs(parts) WHERE role = 'time');
COMMENT ON FUNCTION rasfp._live_time_column IS 'Internal: the present name of a policy''s time column';

-- From a sample of pages: the table's rows, and the times that cut the due ones into about a batch
-- each. Without an index each stretch costs a scan of the table, so there are few of them.
CREATE FUNCTION rasfp._survey_table(source regclass, cutoff timestamptz,
                                    OUT table_rows double precision, OUT edges timestamptz[])
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC'
AS $$
DECLARE
    share double precision := (SELECT least(1, 4e6 / greatest(sum(pg_relation_size(member)), 1))
                               FROM rasfp._with_partitions(source) AS member);
    due timestamptz[];
    stretches integer;
    unit text;
BEGIN
    EXECUTE format('SELECT count(*) / $2, array_agg(%1$I::timestamptz) FILTER (WHERE %1$I < $1 AND isfinite(%1$I)) '
                   'FROM %2$s TABLESAMPLE system (100 * $2) REPEATABLE (0)', rasfp._live_time_column(source), source)
    INTO table_rows, due USING cutoff, share;
    stretches := least(ceil(coalesce(cardinality(due),
                                     0) / share / rasfp._batch_capacity(source) / 0.8), 16);
    IF stretches > 1 THEN
        SELECT percentile_disc(ARRAY(SELECT i::float8 / stretches FROM generate_series(1, stretches - 1) AS i))
                   WITHIN GROUP (ORDER BY t),
               CASE WHEN count(DISTINCT t::date) >= 2 * stretches THEN 'day' ELSE 'minute' END
        INTO edges, unit FROM unnest(due) AS t;
    END IF;
    edges := ARRAY(SELECT date_trunc(unit, edge) FROM unnest(edges) AS edge
                   UNION VALUES ('-infinity'::timestamptz), (cutoff) ORDER BY 1);
END
$$;
COMMENT ON FUNCTION rasfp._survey_table IS 'Internal: estimates a table''s rows, and plans its batches';

-- A sensor keeps the spread that it was first measured to have, so that its bound never grows.
CREATE FUNCTION rasfp._measure_sensors(policy rasfp._policy_row, table_rows double precision,
                                       OUT spreads jsonb, OUT bounds jsonb)
LANGUAGE sql STABLE SET extra_float_digits = 3
BEGIN ATOMIC
    SELECT coalesce(jsonb_object_agg(sensor, kept) FILTER (WHERE kept > 0),
                    '{}') || coalesce((policy).spreads, '{}'),
           coalesce(jsonb_object_agg(sensor, CASE WHEN NOT is_dropped THEN coalesce(
               ((policy).bounds -> sensor)::float8, (policy).tolerance * kept, 0) END), '{}')
    FROM rasfp._sensor_spreads(policy, table_rows),
         coalesce(((policy).spreads -> sensor)::float8, spread) AS kept;
END;
COMMENT ON FUNCTION rasfp._measure_sensors IS 'Internal: each sensor''s spread and bound';

CREATE FUNCTION rasfp._space_note(source regclass) RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT 'New rows reuse the space after VACUUM. ' || CASE relkind
                   WHEN 'p' THEN 'It returns to the disk when a partition is empty: a later run truncates that.'
                   ELSE 'It returns to the disk only from the table''s end, or with VACUUM FULL.' END
        FROM pg_catalog.pg_class WHERE oid = source);
COMMENT ON FUNCTION rasfp._space_note IS 'Internal: what becomes of the space that old rows took';

CREATE FUNCTION rasfp.retention_preview(relation regclass)
RETURNS TABLE (cutoff timestamptz, rows bigint, inexact_rows bigint, dropped_rows bigint, bytes bigint,
               archive_bytes bigint, bounds jsonb, space text)
LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC'
AS $$
DECLARE
    policy rasfp._policy_row := rasfp._required_policy(relation);
    measured record;
    trial record;
    scale double precision;
BEGIN
    PERFORM rasfp._confirm_policy(policy);
    cutoff := rasfp._cutoff(policy, statement_timestamp());
    measured := rasfp._measure_sensors(policy,
                                       (rasfp._survey_table(policy.relation, cutoff)).table_rows);
    policy.spreads := measured.spreads;
    SELECT * INTO trial FROM rasfp._pack_batch(policy, NULL, cutoff, false);
    rows := trial.rows;
    IF trial.is_full THEN
        EXECUTE format('SELECT count(*) FROM %s WHERE %I < $1', policy.relation,
                       rasfp._live_time_column(policy.relation))
        INTO rows USING cutoff;
    END IF;
    scale := rows / greatest(trial.rows, 1)::float8;
    RETURN QUERY SELECT cutoff, rows, (trial.inexact_rows * scale)::bigint, (trial.dropped_rows * scale)::bigint,
                        (trial.bytes * scale)::bigint, (trial.archive_bytes * scale)::bigint, measured.bounds,
                        rasfp._space_note(policy.relation);
END
$$;
COMMENT ON FUNCTION rasfp.retention_preview IS
    'What the next run would archive from a table; changes nothing';

-- Partitions with no row left, but pages that a truncation would return. A huge one waits for
-- VACUUM, since it is read once more under the lock.
CREATE FUNCTION rasfp._spent_partitions(source regclass) RETURNS regclass[]
LANGUAGE sql
RETURN ARRAY(SELECT relid FROM pg_partition_tree(source)
             WHERE CASE WHEN isleaf AND level > 0 AND rasfp._owner(relid) = current_user
                             AND pg_relation_size(relid) < 1e9
                             AND (pg_relation_size(relid) > 0 OR pg_indexes_size(relid) > 1e6)
                        THEN rasfp._is_empty_for_all(relid) END);
COMMENT ON FUNCTION rasfp._spent_partitions IS 'Internal: the partitions that may be worth truncating';

-- Returns the bytes freed. TRUNCATE would hide rows from an older snapshot, so none may see any.
CREATE FUNCTION rasfp._release_partition(source regclass, partition regclass) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '100ms'
AS $$
DECLARE
    before bigint := pg_total_relation_size(partition);
BEGIN
    IF pg_partition_root(partition) IS DISTINCT FROM source THEN
        RETURN 0;
    END IF;
    EXECUTE format('LOCK TABLE %s IN ACCESS EXCLUSIVE MODE', partition);
    IF NOT rasfp._is_empty_for_all(partition)
       OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = partition AND tgtype & 32 <> 0)
       OR EXISTS (SELECT FROM pg_publication, pg_get_publication_tables(pubname::text)
                  WHERE pubtruncate AND relid = partition) THEN
        RETURN 0;
    END IF;
    EXECUTE format('TRUNCATE %s', partition);
    RETURN greatest(before - pg_total_relation_size(partition), 0);
EXCEPTION WHEN lock_not_available THEN
    RETURN 0;
END
$$;
COMMENT ON FUNCTION rasfp._release_partition IS
    'Internal: truncates a partition that is empty for everyone';
