
-- The tables that monitors keep (docs/formats/monitors.md). Those of one owner lie in one schema.

CREATE TYPE rasfp._monitor_row AS (
    name text, kind text, models regclass, model text,
    relation regclass, failures regclass, maintenance regclass, telemetry regclass,
    paused boolean, delay interval, max_wait interval, max_silence interval,
    clear_after interval, clear_below double precision, keep_scores interval, keep_alerts interval,
    retrain_every interval, retrain_on interval,
    -- The version in use
    version integer, trained_until timestamptz,
    threshold double precision, settings jsonb,
    -- Times of the log
    since timestamptz, settled_until timestamptz, scored_until timestamptz, newest_row timestamptz,
    offered timestamptz, target timestamptz,
    -- Times of the clock
    added timestamptz, heard timestamptz, last_run timestamptz, run_gap interval,
    caught_up timestamptz, late_found timestamptz,
    runs bigint, writers jsonb, rows bigint, late_rows bigint, early_rows integer, indexed boolean,
    outcome text, error text
);
COMMENT ON TYPE rasfp._monitor_row IS 'Internal: the layout of the tables named rasfp_monitors';

CREATE TYPE rasfp._monitor_state_row AS (monitor text, state bytea);
COMMENT ON TYPE rasfp._monitor_state_row IS 'Internal: the layout of the tables named rasfp_monitor_states';

CREATE TYPE rasfp._batch_row AS (
    monitor text, run bigint, since timestamptz, until timestamptz, version integer, rows bigint,
    late_rows bigint, finished timestamptz
);
COMMENT ON TYPE rasfp._batch_row IS 'Internal: the layout of the tables named rasfp_monitor_log';

CREATE TYPE rasfp._score_row AS (
    monitor text, ts timestamptz, scope text, score double precision, version integer, alarm boolean,
    cause text, sensors text[]
);
COMMENT ON TYPE rasfp._score_row IS 'Internal: the layout of the tables named rasfp_scores';

CREATE TYPE rasfp._alert_row AS (
    id uuid, monitor text, scope text, cause text, opened timestamptz, last_alarm timestamptz,
    held timestamptz, closed timestamptz, alarms bigint, peak double precision, reasons text[],
    version integer, part_of uuid, announced text, acknowledged timestamptz, acknowledged_by text,
    note text
);
COMMENT ON TYPE rasfp._alert_row IS 'Internal: the layout of the tables named rasfp_alerts';

CREATE TYPE rasfp._silence_row AS (
    id uuid, monitor text, scope text, since timestamptz, until timestamptz, reason text, created_by text
);
COMMENT ON TYPE rasfp._silence_row IS 'Internal: the layout of the tables named rasfp_silences';

CREATE TYPE rasfp._trial_row AS (
    monitor text, started timestamptz, since timestamptz, until timestamptz, outcome text,
    old_version integer, new_version integer, measure text, old_figure double precision,
    new_figure double precision, detail text
);
COMMENT ON TYPE rasfp._trial_row IS 'Internal: the layout of the tables named rasfp_retraining_log';

-- No index has a condition or an expression, since other roles would then pass the table over.
CREATE FUNCTION rasfp._monitor_tables()
RETURNS TABLE (family text, layout regclass, primary_key text, setup text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    VALUES ('rasfp_monitor_states', 'rasfp._monitor_state_row'::regclass, 'monitor',
            'ALTER TABLE %1$s ALTER state SET STORAGE EXTERNAL'),
           ('rasfp_monitor_log', 'rasfp._batch_row', 'monitor, run, since',
            'CREATE INDEX ON %1$s (monitor, until)'),
           ('rasfp_scores', 'rasfp._score_row', 'monitor, ts, scope', ''),
           ('rasfp_alerts', 'rasfp._alert_row', 'id',
            'CREATE INDEX ON %1$s (monitor, closed); CREATE INDEX ON %1$s (monitor, scope, held)'),
           ('rasfp_silences', 'rasfp._silence_row', 'id', ''),
           ('rasfp_retraining_log', 'rasfp._trial_row', 'monitor, started', '');
END;
COMMENT ON FUNCTION rasfp._monitor_tables IS 'Internal: the tables that go with a table of monitors';

CREATE FUNCTION rasfp._beside(store regclass, wanted text) RETURNS regclass
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    sibling regclass;
BEGIN
    SELECT t.relation INTO sibling
    FROM rasfp._monitor_tables() AS part, rasfp._state_tables(wanted, part.layout) AS t, pg_class AS c
    WHERE part.family = wanted AND c.oid = store AND t.owner = pg_get_userbyid(c.relowner)
      AND t.schema = (SELECT nspname FROM pg_namespace WHERE oid = c.relnamespace)
    ORDER BY t.relation::text LIMIT 1;
    IF NOT FOUND THEN
        RAISE 'there is no table % beside % that you may read', wanted, store
        USING ERRCODE = 'insufficient_privilege',
              HINT = 'Its owner can grant SELECT on it. If it was dropped, rasfp.add_monitor makes it again.';
    END IF;
    RETURN sibling;
END
$$;
COMMENT ON FUNCTION rasfp._beside IS 'Internal: one of the tables that go with a table of monitors';

-- A table of monitors, and one of its rows.
CREATE TYPE rasfp._monitor AS (store regclass, m rasfp._monitor_row);
COMMENT ON TYPE rasfp._monitor IS 'Internal: a monitor, and where it is kept';

-- Null if there is no such monitor or, unless the caller waits, if another session has it.
CREATE FUNCTION rasfp._lock_monitor(store regclass, name text, waits boolean) RETURNS rasfp._monitor_row
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    is_locked boolean;
BEGIN
    EXECUTE format('SELECT true FROM ONLY %s WHERE name = $1 FOR UPDATE %s', store,
                   CASE WHEN NOT waits THEN 'SKIP LOCKED' END)
    INTO is_locked USING name;
    RETURN (SELECT m FROM rasfp._state_rows(store, NULL::rasfp._monitor_row, _lock_monitor.name) AS m WHERE is_locked);
END
$$;
COMMENT ON FUNCTION rasfp._lock_monitor IS 'Internal: locks one of the caller''s monitors, and returns its row';

CREATE FUNCTION rasfp._find_monitor(full_name text, path name[], own_only boolean) RETURNS rasfp._monitor
LANGUAGE sql STABLE
RETURN (SELECT (place.store, m)::rasfp._monitor
        FROM rasfp._locate('monitor', 'rasfp._monitor_row', full_name, path, own_only, true) AS place,
             rasfp._state_rows(place.store, NULL::rasfp._monitor_row) AS m
        WHERE m.name = place.bare_name);
COMMENT ON FUNCTION rasfp._find_monitor IS 'Internal: the monitor of a name';

CREATE FUNCTION rasfp._store_monitor(store regclass, m rasfp._monitor_row) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    EXECUTE format('INSERT INTO %1$s (%2$s) SELECT ($1).* ON CONFLICT (name) DO UPDATE SET (%2$s) = ROW(($1).*)',
                   store, rasfp._column_list('rasfp._monitor_row'))
    USING m;
END
$$;
COMMENT ON FUNCTION rasfp._store_monitor IS 'Internal: writes a monitor''s row';

-- Whether its newest row was recent when it came. If not, the log is an old one, being replayed.
CREATE FUNCTION rasfp._is_live(m rasfp._monitor_row) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN (m).heard - coalesce((m).newest_row, (m).since) <= (m).max_silence;
COMMENT ON FUNCTION rasfp._is_live IS 'Internal: whether a monitor''s log keeps up with the clock';

CREATE FUNCTION rasfp._present(m rasfp._monitor_row) RETURNS timestamptz
LANGUAGE sql STABLE
RETURN CASE WHEN rasfp._is_live(m) THEN statement_timestamp() ELSE (m).scored_until END;
COMMENT ON FUNCTION rasfp._present IS 'Internal: what time it is, for a monitor';

-- Without days or months, so that no time zone has a say in sums.
CREATE FUNCTION rasfp._fixed(duration interval) RETURNS interval
LANGUAGE sql IMMUTABLE
RETURN make_interval(secs => extract(epoch FROM duration));
COMMENT ON FUNCTION rasfp._fixed IS 'Internal: a duration in hours and less';

CREATE FUNCTION rasfp._bucket(m rasfp._monitor_row) RETURNS interval
LANGUAGE sql STABLE
RETURN CASE (m).kind WHEN 'detector' THEN rasfp._fixed(((m).settings ->> 'step')::interval) ELSE '0' END;
COMMENT ON FUNCTION rasfp._bucket IS 'Internal: how long after its time a score may come out';

-- A round starts on a tick of a predictor's clock, or with a detector's bucket.
CREATE FUNCTION rasfp._round_length(m rasfp._monitor_row) RETURNS interval
LANGUAGE sql STABLE
RETURN rasfp._fixed(((m).settings ->> CASE (m).kind WHEN 'detector' THEN 'step' ELSE 'clock' END)::interval);
COMMENT ON FUNCTION rasfp._round_length IS 'Internal: the time in which every scope gets a score';

CREATE FUNCTION rasfp._round_origin(m rasfp._monitor_row) RETURNS timestamptz
LANGUAGE sql STABLE
RETURN timestamptz 'epoch' - CASE WHEN (m).settings @> '{"centred": true}' THEN rasfp._round_length(m) / 2 ELSE '0' END;
COMMENT ON FUNCTION rasfp._round_origin IS 'Internal: a time at which a round starts';
