
-- What a monitor asks of the relations that feed it. Each question is a range of the time column.

CREATE FUNCTION rasfp._feeds(m rasfp._monitor_row) RETURNS regclass[]
LANGUAGE sql IMMUTABLE
RETURN ARRAY(SELECT DISTINCT feed
             FROM unnest(ARRAY[(m).relation, (m).telemetry,
                               CASE (m).kind WHEN 'predictor' THEN (m).failures END]) AS feed
             WHERE feed IS NOT NULL);
COMMENT ON FUNCTION rasfp._feeds IS 'Internal: the relations whose rows a monitor scores';

-- A subquery for the times of the rows from $1 to before $2. "tail" ends each relation's part, and
-- takes its time column as %1$I.
CREATE FUNCTION rasfp._times_sql(m rasfp._monitor_row, tail text DEFAULT '') RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
RETURN (SELECT '(' || string_agg(
                   format('(SELECT %1$I%3$s AS ts FROM %2$s WHERE %1$I >= ($1%4$s) AND %1$I < ($2%4$s) ' || tail || ')',
                          time_column, relation, '::timestamp' || zone, zone), ' UNION ALL ') || ') AS times'
        FROM unnest(rasfp._feeds(m)) AS feed,
             coalesce((SELECT history FROM rasfp._history_parts(feed) WHERE source = feed), feed) AS relation,
             rasfp._time_column(relation) AS time_column,
             LATERAL (SELECT CASE WHEN 'timestamptz'::regtype NOT IN (t.oid, t.typbasetype)
                                  THEN ' AT TIME ZONE ''UTC''' END
                      FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type AS t ON t.oid = atttypid
                      WHERE attrelid = relation AND attname = time_column) AS utc (zone));
COMMENT ON FUNCTION rasfp._times_sql IS 'Internal: SQL for the times of a monitor''s rows in a period';

CREATE FUNCTION rasfp._count_rows(m rasfp._monitor_row, since timestamptz, until timestamptz) RETURNS bigint
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    counted bigint;
BEGIN
    EXECUTE 'SELECT count(*) FROM ' || rasfp._times_sql(m) INTO counted USING since, until;
    RETURN counted;
END
$$;
COMMENT ON FUNCTION rasfp._count_rows IS 'Internal: how many of a monitor''s rows lie in a period';

-- The newest row that can be believed, and how many lie beyond it. None from the future can. In an
-- old log, where the clock is no guide, nor can a few rows that follow a long gap.
CREATE FUNCTION rasfp._newest_row(m rasfp._monitor_row, moment timestamptz,
                                  OUT newest timestamptz, OUT early_rows integer)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    unseen timestamptz := coalesce(m.newest_row + '1 us', m.settled_until);
BEGIN
    EXECUTE format($sql$
        SELECT nullif(coalesce(min(ts) FILTER (
                   WHERE ts < $3 AND (gap > '24 h' AND beyond < 20 OR gap > '168 h' AND ts + gap < $3)),
                   max(ts)), $1 - interval '1 us')
        FROM (SELECT ts, lag(ts) OVER back - ts AS gap, row_number() OVER back - 1 AS beyond
              FROM (SELECT ts FROM %s UNION ALL SELECT $1 - interval '1 us' ORDER BY 1 DESC LIMIT 1000) AS latest
              WINDOW back AS (ORDER BY ts DESC)) AS gaps
        $sql$, rasfp._times_sql(m, 'ORDER BY %1$I DESC LIMIT 1000'))
    INTO newest USING unseen, moment, moment - interval '720 h';
    EXECUTE 'SELECT least(count(*), 1000) FROM ' || rasfp._times_sql(m, 'LIMIT 1000')
    INTO early_rows USING coalesce(newest + '1 us', unseen), timestamptz 'infinity';
END
$$;
COMMENT ON FUNCTION rasfp._newest_row IS 'Internal: the time of a monitor''s newest row, if it has a new one';

-- Whether most of a live log is dated ahead, as local time east of UTC is by up to 14 hours. One wrong
-- clock or a few strays are not that: the time to come must hold over half the rows of as long a time just past.
CREATE FUNCTION rasfp._is_dated_ahead(m rasfp._monitor_row) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    reach timestamptz;
BEGIN
    IF m.early_rows >= 10 AND rasfp._is_live(m) THEN
        EXECUTE format('SELECT ts FROM %s ORDER BY ts OFFSET 9 LIMIT 1', rasfp._times_sql(m, 'ORDER BY %1$I LIMIT 10'))
        INTO reach USING moment + greatest(m.delay, '10 min'), moment + '15 h';
    END IF;
    RETURN reach IS NOT NULL AND 2 * rasfp._count_rows(m, moment, reach + '1 us')
                                 > rasfp._count_rows(m, moment - rasfp._fixed(reach - moment), moment);
END
$$;
COMMENT ON FUNCTION rasfp._is_dated_ahead IS 'Internal: whether a monitor''s rows are scored late because of their dates';

-- Why a monitor that has caught up has nothing to go on, if so. Rows may keep coming that a detector
-- can't use, or in only some of a predictor's relations; of those, failures may well be rare.
CREATE FUNCTION rasfp._lack_of_data(store regclass, m rasfp._monitor_row) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET IntervalStyle = postgres
AS $$
DECLARE
    lately timestamptz := m.settled_until - m.max_silence - 2 * rasfp._bucket(m);
    alone rasfp._monitor_row;
    feed regclass;
    is_there boolean;
BEGIN
    IF m.last_run - m.heard > m.max_silence THEN
        RETURN format('%s has had no new row for over %s', m.relation, m.max_silence);
    ELSIF m.kind = 'detector' AND lately >= m.since THEN
        EXECUTE format('SELECT true FROM ONLY %s WHERE monitor = $1 AND ts >= $2 AND (alarm OR sensors IS NULL)
                        ORDER BY ts DESC LIMIT 1', rasfp._beside(store, 'rasfp_scores'))
        INTO is_there USING m.name, lately;
        IF is_there IS NULL THEN
            RETURN format('%s has had no reading of the model''s sensors for over %s', m.relation, m.max_silence);
        END IF;
    ELSIF cardinality(rasfp._feeds(m)) > 1 AND m.newest_row IS NOT NULL THEN
        FOREACH feed IN ARRAY array_remove(ARRAY[m.relation, m.telemetry], NULL) LOOP
            alone.relation := feed;
            EXECUTE 'SELECT true FROM ' || rasfp._times_sql(alone, 'ORDER BY %1$I LIMIT 1')
            INTO is_there USING m.newest_row - m.max_silence, m.newest_row + '1 us';
            IF is_there IS NULL THEN
                RETURN format('%s has had no new row for over %s', feed, m.max_silence);
            END IF;
        END LOOP;
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION rasfp._lack_of_data IS 'Internal: in words, the data that has stopped coming to a monitor';

-- A batch takes about 100,000 rows, and at most a week from its first. A predictor also scores on a
-- clock, whatever the rows, so it takes no more rounds than give a million scores. A first round tells how many.
CREATE FUNCTION rasfp._batch_end(store regclass, m rasfp._monitor_row, goal timestamptz) RETURNS timestamptz
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    query text := format('SELECT ts FROM %s ORDER BY ts OFFSET $3 LIMIT 1',
                         rasfp._times_sql(m, 'ORDER BY %1$I LIMIT $3 + 1'));
    week constant interval := interval '168 h';
    until timestamptz := least(goal, m.settled_until + week);
    round interval := rasfp._round_length(m);
    scopes bigint;
    edge timestamptz;
BEGIN
    IF m.kind = 'predictor' AND goal > m.settled_until + round THEN
        EXECUTE format('SELECT count(DISTINCT scope) FROM ONLY %s WHERE monitor = $1 AND ts >= $2 AND ts < $3',
                       rasfp._beside(store, 'rasfp_scores'))
        INTO scopes USING m.name, m.settled_until - round, m.settled_until;
        IF scopes > 0 THEN
            goal := least(until, m.settled_until + round * least(ceil(1e6 / scopes), 1e4));
        ELSIF m.settled_until = m.since THEN
            goal := least(until, m.settled_until + round);
        END IF;
        until := least(until, goal);
    END IF;
    IF until < goal THEN
        EXECUTE query INTO edge USING m.settled_until, until, 0;
        IF edge IS NULL THEN
            EXECUTE query INTO edge USING until, goal, 0;
        END IF;
        until := least(goal, edge + week);
    END IF;
    EXECUTE query INTO edge USING m.settled_until, until, 100000;
    RETURN least(until, edge + '1 us');
END
$$;
COMMENT ON FUNCTION rasfp._batch_end IS 'Internal: where a monitor''s next batch ends';

CREATE FUNCTION rasfp._is_indexed(m rasfp._monitor_row) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) SELECT FROM ' || rasfp._times_sql(m)
    INTO plan USING m.settled_until, m.settled_until + '1 min';
    RETURN NOT plan @? 'strict $.** ? (@."Node Type" like_regex "^(Seq|Index|Index Only) Scan$"
                                       && !exists(@."Index Cond"))';
END
$$;
COMMENT ON FUNCTION rasfp._is_indexed IS 'Internal: whether indexes can find a monitor''s new rows';

-- The other transactions that are writing to a table under the monitor's relations. Any role may
-- read pg_locks, but not when another role's transaction began.
CREATE FUNCTION rasfp._writers(m rasfp._monitor_row) RETURNS TABLE (writer text, is_prepared boolean)
LANGUAGE sql
BEGIN ATOMIC
    WITH RECURSIVE under (relation) AS (
        SELECT unnest(rasfp._feeds(m))::oid
        UNION
        SELECT part FROM under, LATERAL (
            SELECT inhrelid FROM pg_catalog.pg_inherits WHERE inhparent = under.relation
            UNION ALL
            SELECT d.refobjid
            FROM pg_catalog.pg_rewrite AS r
            JOIN pg_catalog.pg_depend AS d ON (d.classid, d.objid) = (r.tableoid, r.oid)
            WHERE r.ev_class = under.relation AND r.ev_type = '1'
              AND d.refclassid = 'pg_catalog.pg_class'::regclass) AS parts (part))
    SELECT DISTINCT concat_ws(' ', pid, virtualtransaction), pid IS NULL
    FROM pg_catalog.pg_locks
    WHERE mode = 'RowExclusiveLock' AND pid IS DISTINCT FROM pg_backend_pid()
      AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())
      AND relation IN (TABLE under);
END;
COMMENT ON FUNCTION rasfp._writers IS 'Internal: the open transactions that may hold rows for a monitor';

-- Sets the run's target: the time offered, unless an open transaction may hold earlier rows. One
-- that the last run did not see began to write after it, so it holds nothing before that run's offer.
CREATE FUNCTION rasfp._await_writers(INOUT m rasfp._monitor_row, offered timestamptz)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    writers jsonb := (
        SELECT coalesce(jsonb_object_agg(writer, coalesce(m.writers -> writer, jsonb_build_object(
                   'seen', m.last_run, 'holds', CASE WHEN is_prepared THEN m.settled_until ELSE m.offered END))),
                   '{}')
        FROM rasfp._writers(m));
BEGIN
    -- Most end in a moment, and to wait for them saves being a whole run behind.
    FOR attempt IN 1..10 LOOP
        EXIT WHEN NOT EXISTS (SELECT FROM jsonb_object_keys(writers) AS writer WHERE NOT m.writers ? writer);
        PERFORM pg_sleep(0.01 * attempt);
        writers := (SELECT coalesce(jsonb_object_agg(writer, writers -> writer), '{}')
                    FROM rasfp._writers(m) WHERE writers ? writer);
    END LOOP;
    m.target := least(offered, (SELECT min((value ->> 'holds')::timestamptz) FROM jsonb_each(writers)
                                WHERE m.last_run - (value ->> 'seen')::timestamptz < m.max_wait));
    m.offered := offered;
    m.writers := writers;
END
$$;
COMMENT ON FUNCTION rasfp._await_writers IS 'Internal: holds a monitor back for open transactions';
