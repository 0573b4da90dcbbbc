
-- Monitors: adding, pausing, removing and reading them.

CREATE FUNCTION rasfp._check_monitor(m rasfp._monitor_row) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    problem text := CASE
        WHEN octet_length(m.name) > 55 THEN 'a monitor''s name has at most 55 bytes'
        WHEN m.relation IS NULL OR m.paused IS NULL THEN 'relation and paused must not be null'
        WHEN (m.clear_below > 0 AND m.clear_below <= 1) IS NOT TRUE
            THEN 'clear_below is a share of the threshold, above 0 and up to 1'
        WHEN m.since NOT BETWEEN '0001-01-01 00:00+00' AND '9999-01-01 00:00+00'
            THEN 'since must lie between the years 1 and 9999'
        WHEN m.retrain_on IS NOT NULL AND m.retrain_every IS NULL
            THEN 'retrain_on says what to retrain on, but there is no retrain_every'
        WHEN m.kind = 'detector' AND num_nonnulls(m.maintenance, m.telemetry) > 0
            THEN 'maintenance and telemetry are for predictors; for a detector''s maintenance, add silences'
        WHEN m.kind = 'predictor' AND m.telemetry IS NOT NULL AND NOT m.settings ? 'telemetry'
            THEN 'model was trained without telemetry, so it cannot use any'
        ELSE (SELECT format('%s must be between %s and 100 years, not %s', name, least_allowed,
                            coalesce(given::text, 'null'))
              FROM (VALUES ('delay', m.delay, '0'), ('max_wait', m.max_wait, '0'),
                           ('max_silence', m.max_silence, '1 ms'), ('clear_after', m.clear_after, '1 s'),
                           ('keep_scores', m.keep_scores, '1 hour'), ('keep_alerts', m.keep_alerts, '1 hour'),
                           ('retrain_every', coalesce(m.retrain_every, '1 hour'), '1 hour'),
                           ('retrain_on', coalesce(m.retrain_on, '1 hour'), '1 hour'))
                   AS durations (name, given, least_allowed)
              WHERE (given BETWEEN least_allowed::interval AND '36525 days') IS NOT TRUE LIMIT 1)
    END;
BEGIN
    IF problem IS NOT NULL THEN
        RAISE '%', problem USING ERRCODE = 'invalid_parameter_value';
    END IF;
    PERFORM rasfp._check_job_input(relation, 'a monitor cannot read')
    FROM unnest(ARRAY[m.relation, m.failures, m.maintenance, m.telemetry]) AS relation;
END
$$;
COMMENT ON FUNCTION rasfp._check_monitor IS 'Internal: refuses a monitor''s bad arguments';

-- A stored regclass outlives its table. So each monitor has a policy on the table of monitors, never
-- in force, whose only use is that the catalog knows which relations it names.
CREATE FUNCTION rasfp._is_linked(store regclass, m rasfp._monitor_row) RETURNS boolean
LANGUAGE sql STABLE
RETURN (SELECT array_agg(DISTINCT refobjid::regclass) FILTER (WHERE refobjid <> store)
        FROM pg_catalog.pg_policy AS p JOIN pg_catalog.pg_depend AS d ON (d.classid, d.objid) = (p.tableoid, p.oid)
        WHERE polrelid = store AND polname = 'monitor ' || (m).name
          AND refclassid = 'pg_catalog.pg_class'::regclass)
       IS NOT DISTINCT FROM
       (SELECT array_agg(DISTINCT named)
        FROM unnest(ARRAY[(m).models, (m).relation, (m).failures, (m).maintenance, (m).telemetry]) AS named
        WHERE named IS NOT NULL);
COMMENT ON FUNCTION rasfp._is_linked IS 'Internal: whether the catalog agrees on a monitor''s relations';

CREATE FUNCTION rasfp._link_monitor(store regclass, name text, relations regclass[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning
AS $$
BEGIN
    EXECUTE format('DROP POLICY IF EXISTS %I ON %s', 'monitor ' || name, store);
    IF relations IS NOT NULL THEN
        EXECUTE format('CREATE POLICY %I ON %s USING (%s)', 'monitor ' || name, store,
                       (SELECT string_agg(format('%L::regclass IS NOT NULL', relation), ' AND ')
                        FROM unnest(array_remove(relations, NULL)) AS relation));
    END IF;
END
$$;
COMMENT ON FUNCTION rasfp._link_monitor IS 'Internal: ties a monitor to its relations, or unties it';

CREATE FUNCTION rasfp._require_link(store regclass, m rasfp._monitor_row) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT rasfp._is_linked(store, m) THEN
        RAISE 'monitor "%" has lost the link to a relation that it reads', m.name
        USING ERRCODE = 'object_not_in_prerequisite_state',
              HINT = 'Call rasfp.add_monitor again, or rasfp.remove_monitor.';
    END IF;
END
$$;
COMMENT ON FUNCTION rasfp._require_link IS 'Internal: refuses a monitor whose relations may be others now';

CREATE FUNCTION rasfp._current_version(m rasfp._monitor_row) RETURNS rasfp._model_row
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    used rasfp._model_row;
BEGIN
    IF m.models IN (SELECT relation FROM rasfp._state_tables('rasfp_models', 'rasfp._model_row')) THEN
        SELECT * INTO used FROM rasfp._state_rows(m.models, NULL::rasfp._model_row, m.model)
        ORDER BY is_current DESC, version DESC LIMIT 1;
    END IF;
    IF used.version IS NULL THEN
        RAISE 'there is no model "%" in % that you may read', m.model, m.models
        USING ERRCODE = 'undefined_object';
    ELSIF used.kind <> m.kind OR used.kind NOT IN ('predictor', 'detector') THEN
        RAISE 'model "%" is a %, not a %', m.model, used.kind, coalesce(m.kind, 'predictor or a detector')
        USING ERRCODE = 'wrong_object_type';
    END IF;
    RETURN used;
END
$$;
COMMENT ON FUNCTION rasfp._current_version IS 'Internal: the current version of a monitor''s model';

CREATE FUNCTION rasfp._with_version(INOUT m rasfp._monitor_row, used rasfp._model_row)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    changed text := (
        SELECT role
        FROM (VALUES ('failures', m.failures), ('maintenance', m.maintenance), ('telemetry', m.telemetry))
             AS companion (role, bound), LATERAL (SELECT used.info -> 'settings' ->> role) AS now (named)
        WHERE m.settings IS NOT NULL AND named IS DISTINCT FROM m.settings ->> role
          AND (named IS NULL OR bound IS NULL OR to_regclass(named) <> bound) LIMIT 1);
BEGIN
    IF changed IS NOT NULL THEN
        RAISE 'version % of model "%" was trained with other % than the monitor reads', used.version, m.model,
              changed
        USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Call rasfp.add_monitor again.';
    END IF;
    m.kind := used.kind;
    m.version := used.version;
    m.trained_until := (used.info ->> 'until')::timestamptz;
    m.threshold := CASE used.kind WHEN 'detector' THEN 1 ELSE (used.info ->> 'threshold')::float8 END;
    m.settings := used.info -> 'settings';
END
$$;
COMMENT ON FUNCTION rasfp._with_version IS 'Internal: notes in a monitor the version that it uses';

-- Reading a relation can run its owner's code. So one that a model or a monitor names is read only if
-- the caller owns it, or the owner of a relation that the caller named does.
CREATE FUNCTION rasfp._is_vouched_for(relation regclass, named_by_caller regclass) RETURNS boolean
LANGUAGE sql STABLE
RETURN rasfp._owner(relation) IN (current_user, rasfp._owner(named_by_caller)) IS TRUE;
COMMENT ON FUNCTION rasfp._is_vouched_for IS 'Internal: whether a relation that someone else chose may be read';

-- A relation that the model was trained with. If it has been renamed since, the monitor knows it.
CREATE FUNCTION rasfp._companion(m rasfp._monitor_row, role text, given regclass, known regclass)
RETURNS regclass
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    named text := m.settings ->> role;
    relation regclass := coalesce(given, CASE WHEN rasfp._is_vouched_for(to_regclass(named), m.relation)
                                              THEN to_regclass(named) WHEN named IS NOT NULL THEN known END);
BEGIN
    IF named IS NOT NULL AND relation IS NULL THEN
        RAISE 'model was trained with % from %, which %', role, named,
              CASE WHEN to_regclass(named) IS NULL THEN 'does not exist' ELSE 'belongs to another role' END
        USING ERRCODE = 'undefined_table', HINT = format('Pass the relation to read as argument "%s".', role);
    END IF;
    RETURN relation;
END
$$;
COMMENT ON FUNCTION rasfp._companion IS 'Internal: finds a monitor''s failures, maintenance or telemetry';

-- Makes the monitor score from "since", having forgotten its later scores. Its alerts stay.
CREATE FUNCTION rasfp._start_monitor(store regclass, INOUT m rasfp._monitor_row, since timestamptz)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    EXECUTE format('DELETE FROM ONLY %s WHERE monitor = $1', rasfp._beside(store, 'rasfp_monitor_states'))
    USING m.name;
    EXECUTE format('DELETE FROM ONLY %s WHERE monitor = $1 AND ts >= $2', rasfp._beside(store, 'rasfp_scores'))
    USING m.name, since;
    EXECUTE format('DELETE FROM ONLY %s WHERE monitor = $1 AND until > $2',
                   rasfp._beside(store, 'rasfp_monitor_log'))
    USING m.name, since;
    m.settled_until := since;
    m.scored_until := since;
    m.offered := since;
    m.target := since;
    m.newest_row := NULL;
    m.heard := clock_timestamp();
    m.writers := '{}';
END
$$;
COMMENT ON FUNCTION rasfp._start_monitor IS 'Internal: sets the time from which a monitor scores';

-- Changes to monitors take turns, since each may lock the whole table to link one.
CREATE FUNCTION rasfp._take_turn() RETURNS void
LANGUAGE sql
RETURN pg_advisory_xact_lock(hashtext('rasfp_monitors'), hashtext(current_user));
COMMENT ON FUNCTION rasfp._take_turn IS 'Internal: the lock for changing the caller''s monitors';

CREATE FUNCTION rasfp._monitor_home(full_name text, path name[], OUT bare_name text, OUT store regclass)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    place record;
BEGIN
    PERFORM rasfp._take_turn();
    place := rasfp._locate('monitor', 'rasfp._monitor_row', full_name, path, true, false);
    bare_name := place.bare_name;
    store := coalesce(place.store, rasfp._own_state_table('rasfp_monitors', 'rasfp._monitor_row', 'name', place.path));
    PERFORM rasfp._own_state_table(family, layout, primary_key, ARRAY[nspname], setup)
    FROM rasfp._monitor_tables(), pg_class AS t JOIN pg_namespace AS n ON n.oid = relnamespace WHERE t.oid = store;
END
$$;
COMMENT ON FUNCTION rasfp._monitor_home IS 'Internal: the caller''s table for a named monitor, and those beside it';

-- "asked" holds the arguments, by the names of the row's columns.
CREATE FUNCTION rasfp._add_monitor(asked rasfp._monitor_row, path name[]) RETURNS timestamptz
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    home record := rasfp._monitor_home(asked.name, path);
    model record := rasfp._locate_model(asked.model, path, asked.retrain_every IS NOT NULL, true);
    known rasfp._monitor_row := rasfp._lock_monitor(home.store, home.bare_name, true);
    m rasfp._monitor_row := known;
BEGIN
    m.name := home.bare_name;
    m.models := model.store;
    m.model := model.bare_name;
    m.settings := NULL;
    m := rasfp._with_version(m, rasfp._current_version(m));
    m.relation := asked.relation;
    m.failures := rasfp._companion(m, 'failures', asked.failures, known.failures);
    m.maintenance := rasfp._companion(m, 'maintenance', asked.maintenance, known.maintenance);
    m.telemetry := rasfp._companion(m, 'telemetry', asked.telemetry, known.telemetry);
    m.paused := asked.paused;
    m.delay := rasfp._fixed(asked.delay);
    m.max_wait := rasfp._fixed(asked.max_wait);
    m.max_silence := rasfp._fixed(coalesce(asked.max_silence, CASE m.kind
        WHEN 'detector' THEN greatest(10 * rasfp._bucket(m), '10 min') ELSE '6 h' END));
    m.clear_after := rasfp._fixed(coalesce(asked.clear_after, (m.settings ->> 'horizon')::interval,
                                           greatest(10 * rasfp._bucket(m), '1 min')));
    m.clear_below := asked.clear_below;
    m.keep_scores := rasfp._fixed(asked.keep_scores);
    m.keep_alerts := rasfp._fixed(asked.keep_alerts);
    m.retrain_every := rasfp._fixed(asked.retrain_every);
    m.retrain_on := rasfp._fixed(asked.retrain_on);
    m.since := coalesce(asked.since, known.since, m.trained_until);
    PERFORM rasfp._check_monitor(m);

    IF known.name IS NULL THEN
        m.added := clock_timestamp();
        m.runs := 0;
        m.rows := 0;
        m.late_rows := 0;
    END IF;
    IF known.name IS NULL OR asked.since IS NOT NULL OR NOT rasfp._is_linked(home.store, m) THEN
        m.since := least(m.since, known.since);
        m := rasfp._start_monitor(home.store, m, coalesce(asked.since, known.settled_until, m.since));
    END IF;
    IF NOT rasfp._is_linked(home.store, m) THEN
        PERFORM rasfp._link_monitor(home.store, m.name,
                                    ARRAY[m.models, m.relation, m.failures, m.maintenance, m.telemetry]);
    END IF;
    m.indexed := rasfp._is_indexed(m);
    IF NOT m.indexed THEN
        RAISE NOTICE 'no index finds the new rows of %, so each run reads all of it',
                     array_to_string(rasfp._feeds(m), ' or ')
        USING HINT = 'Create an index on the time column.';
    END IF;
    PERFORM rasfp._store_monitor(home.store, m);
    RETURN m.settled_until;
END
$$;
COMMENT ON FUNCTION rasfp._add_monitor IS 'Internal: the work of add_monitor';

CREATE FUNCTION rasfp.add_monitor(
    name text, model text, relation regclass, since timestamptz DEFAULT NULL,
    delay interval DEFAULT '1 min', max_wait interval DEFAULT '15 min', max_silence interval DEFAULT NULL,
    clear_after interval DEFAULT NULL, clear_below double precision DEFAULT 0.8,
    keep_scores interval DEFAULT '7 days', keep_alerts interval DEFAULT '1 year',
    retrain_every interval DEFAULT NULL, retrain_on interval DEFAULT NULL,
    failures regclass DEFAULT NULL, maintenance regclass DEFAULT NULL, telemetry regclass DEFAULT NULL,
    paused boolean DEFAULT false)
RETURNS timestamptz
LANGUAGE sql
RETURN (SELECT rasfp._add_monitor(jsonb_populate_record(NULL::rasfp._monitor_row, to_jsonb(asked)),
                                  current_schemas(false))
        FROM (SELECT name, model, relation::oid, since, delay, max_wait, max_silence, clear_after, clear_below,
                     keep_scores, keep_alerts, retrain_every, retrain_on, failures::oid, maintenance::oid,
                     telemetry::oid, paused) AS asked);
COMMENT ON FUNCTION rasfp.add_monitor IS
    'Attaches a model to a relation, or changes a monitor; returns the time from which it will score';

CREATE FUNCTION rasfp._pause_monitor(monitor rasfp._monitor, paused boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF paused IS NULL THEN
        RAISE 'paused must not be null' USING ERRCODE = 'null_value_not_allowed';
    END IF;
    EXECUTE format('UPDATE ONLY %s SET paused = $2 WHERE name = $1', monitor.store)
    USING (monitor.m).name, paused;
END
$$;
COMMENT ON FUNCTION rasfp._pause_monitor IS 'Internal: the work of pause_monitor';

CREATE FUNCTION rasfp.pause_monitor(monitor text, paused boolean DEFAULT true) RETURNS void
LANGUAGE sql
RETURN rasfp._pause_monitor(rasfp._find_monitor(monitor, current_schemas(false), true), paused);
COMMENT ON FUNCTION rasfp.pause_monitor IS 'Makes runs skip a monitor, or with false, take it again';

CREATE FUNCTION rasfp._remove_monitor(full_name text, path name[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    monitor rasfp._monitor;
    part text;
BEGIN
    PERFORM rasfp._take_turn();
    monitor := rasfp._find_monitor(full_name, path, true);
    EXECUTE format('DELETE FROM ONLY %s WHERE name = $1', monitor.store) USING (monitor.m).name;
    EXECUTE format('SELECT rasfp._notify(id, ''closed'') FROM ONLY %s WHERE monitor = $1 AND announced = ''opened''',
                   rasfp._beside(monitor.store, 'rasfp_alerts'))
    USING (monitor.m).name;
    FOR part IN SELECT family FROM rasfp._monitor_tables() LOOP
        EXECUTE format('DELETE FROM ONLY %s WHERE monitor = $1', rasfp._beside(monitor.store, part))
        USING (monitor.m).name;
    END LOOP;
    PERFORM rasfp._link_monitor(monitor.store, (monitor.m).name, NULL);
END
$$;
COMMENT ON FUNCTION rasfp._remove_monitor IS 'Internal: the work of remove_monitor';

CREATE FUNCTION rasfp.remove_monitor(monitor text) RETURNS void
LANGUAGE sql
RETURN rasfp._remove_monitor(monitor, current_schemas(false));
COMMENT ON FUNCTION rasfp.remove_monitor IS 'Removes a monitor with its scores, alerts and silences';

CREATE VIEW rasfp._monitors AS
SELECT t.schema, t.owner, t.is_own, t.relation AS store, m
FROM rasfp._state_tables('rasfp_monitors', 'rasfp._monitor_row') AS t,
     rasfp._state_rows(t.relation, NULL::rasfp._monitor_row) AS m;
GRANT SELECT ON rasfp._monitors TO PUBLIC;
COMMENT ON VIEW rasfp._monitors IS 'Internal: the whole rows of the monitors that the caller may read';

CREATE VIEW rasfp.monitors AS
SELECT schema, (m).name, (m).kind, (m).model, (m).version, (m).relation, (m).threshold, (m).since,
       (m).scored_until, (m).settled_until, (m).newest_row, (m).last_run, (m).rows, (m).late_rows,
       (m).early_rows, (m).indexed, (m).paused, (m).error, (m).delay, (m).max_wait, (m).max_silence,
       (m).clear_after, (m).clear_below, justify_hours((m).keep_scores) AS keep_scores,
       justify_hours((m).keep_alerts) AS keep_alerts, justify_hours((m).retrain_every) AS retrain_every,
       justify_hours((m).retrain_on) AS retrain_on, (m).failures, (m).maintenance, (m).telemetry, owner,
       store AS stored_in
FROM rasfp._monitors;
GRANT SELECT ON rasfp.monitors TO PUBLIC;
COMMENT ON VIEW rasfp.monitors IS 'The monitors that the caller may read';

CREATE VIEW rasfp.monitor_log AS
SELECT t.schema, b.monitor, b.since, b.until, b.version, b.rows, b.late_rows, b.finished, t.owner
FROM rasfp._state_tables('rasfp_monitor_log', 'rasfp._batch_row') AS t,
     rasfp._state_rows(t.relation, NULL::rasfp._batch_row) AS b;
GRANT SELECT ON rasfp.monitor_log TO PUBLIC;
COMMENT ON VIEW rasfp.monitor_log IS 'Each period that a monitor has scored, with its rows and late rows';

CREATE FUNCTION rasfp._monitor_scores(monitor rasfp._monitor, since timestamptz, until timestamptz)
RETURNS SETOF rasfp._score_row
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM rasfp._state_rows(rasfp._beside(($1).store, 'rasfp_scores'), NULL::rasfp._score_row,
                                    (($1).m).name, since, until);
END;
COMMENT ON FUNCTION rasfp._monitor_scores IS 'Internal: the work of monitor_scores';

CREATE FUNCTION rasfp.monitor_scores(monitor text, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL)
RETURNS TABLE (ts timestamptz, scope text, score double precision, alarm boolean, cause text, sensors text[],
               version integer)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT ts, scope, score, alarm, cause, sensors, version
    FROM rasfp._monitor_scores(rasfp._find_monitor(monitor_scores.monitor, current_schemas(false), false),
                               since, until)
    ORDER BY ts, scope COLLATE "C";
END;
COMMENT ON FUNCTION rasfp.monitor_scores IS 'The scores that a monitor has stored, in time order';
