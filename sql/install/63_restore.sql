
-- Puts archived rows back.

-- The statement ends at FROM. Generated columns are computed again, and a
-- column that came after a row was archived takes its default where it may not be NULL.
CREATE FUNCTION rasfp._inserting_sql(parts rasfp._parts) RETURNS text
LANGUAGE sql STABLE
RETURN (SELECT format('INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM ', (parts).source,
                      string_agg(quote_ident(name), ', ' ORDER BY number),
                      string_agg(CASE WHEN role = 'added' AND attnotnull AND fallback IS NOT NULL
                                      THEN format('COALESCE(%I, (%s)::%s)', name, fallback, type)
                                      ELSE quote_ident(name) END, ', ' ORDER BY number))
        FROM rasfp._column_pairs(parts)
        JOIN pg_catalog.pg_attribute ON attrelid = (parts).source AND attnum = number
        LEFT JOIN pg_catalog.pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),
        coalesce(pg_get_expr(adbin, adrelid),
                 'pg_catalog.nextval(' || quote_literal(pg_get_serial_sequence((parts).source::text,
                                                                               name))
                 || ')') AS fallback
        WHERE attgenerated = '');
COMMENT ON FUNCTION rasfp._inserting_sql IS 'Internal: the start of the INSERT that restores rows';

-- All at once if the table takes them, and otherwise one by one. "refused" has row numbers.
CREATE FUNCTION rasfp._insert_rows(parts rasfp._parts, condition text, path text,
                                   OUT restored bigint, OUT refused integer[], OUT reason text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    inserting text := rasfp._inserting_sql(parts);
    stage text;
    number integer;
BEGIN
    refused := '{}';
    restored := rasfp._execute_on_path(format('%s %s WHERE %s', inserting, parts.archived, condition),
                                       path);
EXCEPTION WHEN integrity_constraint_violation THEN
    restored := 0;
    stage := rasfp._free_name(parts.archive, 'rasfp_stage_', pg_backend_pid()::text);
    EXECUTE format('CREATE UNLOGGED TABLE %1$s AS SELECT * FROM %2$s WHERE %3$s; '
                   'CREATE INDEX ON %1$s (archive_row)', stage, parts.archived, condition);
    FOR number IN EXECUTE format('SELECT archive_row FROM %s', stage) LOOP
        BEGIN
            restored := restored + rasfp._execute_on_path(
                format('%s %s WHERE archive_row OPERATOR(pg_catalog.=) %s', inserting, stage,
                       number), path);
        EXCEPTION WHEN integrity_constraint_violation THEN
            refused := refused || number;
            reason := coalesce(reason, SQLERRM);
        END;
    END LOOP;
    EXECUTE format('DROP TABLE %s', stage);
END
$$;
COMMENT ON FUNCTION rasfp._insert_rows IS 'Internal: inserts the archived rows that the table takes';

CREATE FUNCTION rasfp._check_restoring(parts rasfp._parts, since timestamptz, until timestamptz,
                                       inexact boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    own record := rasfp._policy_of(parts.archive);
    policy rasfp._policy_row := own.policy;
    meddler text;
    last_inexact timestamptz;
BEGIN
    SELECT format('trigger %I', tgname) INTO meddler FROM pg_trigger
    WHERE tgrelid IN (SELECT rasfp._with_partitions(parts.source)) AND tgtype & 7 = 7 AND tgenabled <> 'D'
    UNION ALL
    SELECT format('rule %I', rulename) FROM pg_rewrite
    WHERE ev_class = parts.source AND ev_type = '3' AND ev_enabled <> 'D';
    IF FOUND THEN
        RAISE 'cannot put rows back into %: % could change or skip them', parts.source, meddler
        USING ERRCODE = 'object_not_in_prerequisite_state',
              HINT = 'Disable it, put the rows back and enable it again, all in one transaction.';
    END IF;

    SELECT max(last_time) INTO last_inexact FROM rasfp._chunks(parts, since, until) WHERE NOT exact;
    IF last_inexact IS NOT NULL AND inexact IS NOT TRUE THEN
        RAISE 'some archived rows of % in that period are inexact', parts.source
        USING ERRCODE = 'object_not_in_prerequisite_state',
              DETAIL = 'Once they are back in the table, nothing tells them from exact rows.',
              HINT = 'Pass inexact => true to put them back all the same.';
    ELSIF last_inexact IS NOT NULL THEN
        policy.exact_until := greatest(policy.exact_until,
                                       least(last_inexact + interval '1 us', until));
        PERFORM rasfp._store_policy(own.store, parts.archive, policy);
    END IF;
END
$$;
COMMENT ON FUNCTION rasfp._check_restoring IS 'Internal: refuses a restore that would mislead or lose';

-- A literal takes the column's type, and one without a zone ignores the literal's.
CREATE FUNCTION rasfp._period_condition(archived regclass, since timestamptz, until timestamptz)
RETURNS text
LANGUAGE sql STABLE SET TimeZone = 'UTC' SET DateStyle = 'ISO'
RETURN (SELECT format('(%1$I OPERATOR(pg_catalog.>=) %2$L%4$s AND (%1$I OPERATOR(pg_catalog.<) %3$L%4$s OR %5$s))',
                      name, since, until,
                      CASE WHEN coalesce(nullif(typbasetype, 0), type) = 'date'::regtype
                           THEN '::pg_catalog.timestamp' END, (until = 'infinity')::text)
        FROM rasfp._archived_columns(archived) JOIN pg_catalog.pg_type ON oid = type WHERE role = 'time');
COMMENT ON FUNCTION rasfp._period_condition IS 'Internal: the condition for a period, in any zone';

CREATE FUNCTION rasfp._restore_rows(relation regclass, since timestamptz, until timestamptz,
                                    inexact boolean, path text, OUT restored bigint, OUT conflicts bigint)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    parts rasfp._parts := rasfp._sync_history((rasfp._lock_source(relation)).source);
    period text := rasfp._period_condition(parts.archived, since, until);
    chunk record;
    inserted record;
    reason text;
BEGIN
    IF since >= until THEN
        RAISE 'since (%) must be before until (%)', since, until USING ERRCODE = 'invalid_parameter_value';
    END IF;
    PERFORM rasfp._check_restoring(parts, since, until, inexact);
    restored := 0;
    conflicts := 0;
    FOR chunk IN SELECT * FROM rasfp._chunks(parts, since, until) LOOP
        inserted := rasfp._insert_rows(parts, chunk.condition || ' AND ' || period, path);
        restored := restored + inserted.restored;
        conflicts := conflicts + cardinality(inserted.refused);
        reason := coalesce(reason, inserted.reason);
        CONTINUE WHEN inserted.restored = 0;
        PERFORM rasfp._remove_chunk(parts.archive, chunk.id, chunk.last_time, inserted.restored + CASE
            WHEN inserted.restored = chunk.rows THEN 0
            ELSE rasfp._repack(parts.archived,
                               format('SELECT %s FROM %s WHERE %s AND (NOT %s OR archive_row = ANY (%L))',
                                      rasfp._column_list(parts.source), parts.archived, chunk.condition, period,
                                      inserted.refused),
                               chunk.rows, chunk.exact, chunk.bounds::text, chunk.dropped_rows) END);
    END LOOP;
    IF conflicts > 0 THEN
        RAISE WARNING '% refused % of its rows, which stay in the archive', parts.source, conflicts
        USING DETAIL = format('The first reason was: %s.', reason);
    END IF;
END
$$;
COMMENT ON FUNCTION rasfp._restore_rows IS 'Internal: the work of restore_rows';

CREATE FUNCTION rasfp.restore_rows(relation regclass, since timestamptz DEFAULT NULL,
                                   until timestamptz DEFAULT NULL, inexact boolean DEFAULT false,
                                   OUT restored bigint, OUT conflicts bigint)
LANGUAGE sql
BEGIN ATOMIC
    SELECT * FROM rasfp._restore_rows(relation, coalesce(since, '-infinity'),
                                      coalesce(until, 'infinity'),
                                      inexact, current_setting('search_path'));
END;
COMMENT ON FUNCTION rasfp.restore_rows IS
    'Moves archived rows with since <= time < until back into their table';
