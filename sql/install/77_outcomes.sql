
-- Past alerts, scored against the incidents that then happened.

CREATE TYPE rasfp.alert_outcome AS (
    outcome text, scope text, alert uuid, opened timestamptz, incident timestamptz, incident_scope text,
    lead interval
);
COMMENT ON TYPE rasfp.alert_outcome IS 'A row of rasfp.alert_outcomes';

-- The monitor's owner chose its relations, and their code would run with the caller's rights. That is
-- no gain for an owner who has those rights anyway.
CREATE FUNCTION rasfp._require_consent(monitor rasfp._monitor, relation regclass) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    m rasfp._monitor_row := monitor.m;
    unasked regclass := (
        SELECT source FROM unnest(ARRAY[CASE m.kind WHEN 'predictor' THEN m.relation END, m.failures, m.maintenance]) AS source
        WHERE source IS NOT NULL AND NOT rasfp._is_vouched_for(source, relation) LIMIT 1);
BEGIN
    IF unasked IS NOT NULL AND pg_has_role(rasfp._owner(monitor.store), current_user, 'USAGE') IS NOT TRUE THEN
        RAISE 'monitor "%" reads %, whose owner''s code could run with your rights', m.name, unasked
        USING ERRCODE = 'insufficient_privilege',
              HINT = format('If you would query it yourself, pass relation => %L. Or use SET ROLE %I.',
                            unasked, rasfp._owner(monitor.store));
    END IF;
END
$$;
COMMENT ON FUNCTION rasfp._require_consent IS 'Internal: refuses to read relations that only another role has chosen';

-- An alert vouches for a period, and an incident can be caught during one. They match if those meet.
-- A predictor must warn in time, and in the very scope. A detector may notice afterwards, and at a
-- part of the place or at something that holds it.
CREATE FUNCTION rasfp._alert_outcomes(monitor rasfp._monitor, since timestamptz, until timestamptz, relation regclass)
RETURNS SETOF rasfp.alert_outcome
-- The planner can't know how many alerts there are, and would compare each with every incident.
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off
AS $$
DECLARE
    m rasfp._monitor_row := monitor.m;
    predicts boolean := m.kind = 'predictor';
    earliest timestamptz := greatest(m.since, m.settled_until - m.keep_alerts);
    silences jsonb := rasfp._silences_after(monitor.store, m.name, earliest);
    -- A detector's incident counts while it lasts, so one may have begun long before.
    first_onset timestamptz := CASE WHEN predicts THEN least(greatest(since, m.since), m.settled_until - '1 us'::interval) END;
BEGIN
    IF NOT predicts AND m.failures IS NULL THEN
        RAISE 'monitor "%" has no failures to score its alerts against', m.name
        USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Pass "failures" to rasfp.add_monitor.';
    END IF;
    PERFORM rasfp._require_link(monitor.store, m), rasfp._require_consent(monitor, relation);
    RETURN QUERY
    WITH alerts AS MATERIALIZED (
        SELECT id, scope, opened, closed,
               CASE WHEN predicts THEN opened + (m.settings ->> 'min_lead')::interval + '1 us' ELSE opened END AS begins,
               CASE WHEN predicts THEN last_alarm + rasfp._fixed((m.settings ->> 'horizon')::interval)
                    ELSE held + m.clear_after END AS ends
        FROM rasfp._state_rows(rasfp._beside(monitor.store, 'rasfp_alerts'), NULL::rasfp._alert_row) AS a
        WHERE a.monitor = m.name AND CASE WHEN predicts THEN cause = 'failure' ELSE cause <> 'no data' AND part_of IS NULL END
    ), incidents AS MATERIALIZED (
        SELECT scope, started, CASE WHEN predicts THEN started ELSE ended + m.clear_after END AS ends
        FROM rasfp.incidents(CASE WHEN predicts THEN m.relation ELSE m.failures END,
                             coalesce((m.settings ->> 'gap')::interval, m.clear_after), m.settings ->> 'per',
                             first_onset, m.settled_until, m.settings ->> 'failure_kind', m.failures, m.maintenance)
    ), matches AS MATERIALIZED (
        SELECT a.id, i.scope, i.started FROM alerts AS a
        JOIN (SELECT *, unnest(CASE WHEN predicts THEN ARRAY[scope] ELSE rasfp._covering(scope) END) AS place
              FROM incidents) AS i ON a.scope = i.place
        WHERE i.started <= a.ends AND a.begins <= i.ends
        UNION
        SELECT a.id, i.scope, i.started FROM incidents AS i
        JOIN (SELECT *, unnest(rasfp._covering(scope)) AS place FROM alerts WHERE NOT predicts) AS a ON i.scope = a.place
        WHERE i.started <= a.ends AND a.begins <= i.ends
    ), outcomes AS (
        SELECT CASE WHEN hit.id IS NOT NULL THEN 'true'
                    WHEN a.closed IS NULL OR a.ends >= m.settled_until THEN 'pending' ELSE 'false' END,
               a.scope, a.id, a.opened, hit.started, hit.scope AS incident_scope, hit.started - a.opened
        FROM alerts AS a LEFT JOIN matches AS hit USING (id)
        UNION ALL
        SELECT 'missed', scope, NULL, NULL, started, scope, NULL FROM incidents AS i
        WHERE NOT EXISTS (SELECT FROM matches WHERE (scope, started) = (i.scope, i.started))
          AND started >= earliest AND ends < m.settled_until AND NOT rasfp._is_silenced(silences, scope, started))
    SELECT * FROM outcomes
    WHERE coalesce(opened, started) >= coalesce(since, '-infinity') AND coalesce(opened, started) < coalesce(until, 'infinity')
    ORDER BY coalesce(opened, started), scope COLLATE "C", started;
END
$$;
COMMENT ON FUNCTION rasfp._alert_outcomes IS 'Internal: the work of alert_outcomes';

CREATE FUNCTION rasfp.alert_outcomes(monitor text, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
                                     relation regclass DEFAULT NULL)
RETURNS SETOF rasfp.alert_outcome
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM rasfp._alert_outcomes(rasfp._find_monitor(monitor, current_schemas(false), false), since, until, relation);
END;
COMMENT ON FUNCTION rasfp.alert_outcomes IS
    'Each of a monitor''s alerts as true, false or pending, and each incident that it missed';

CREATE FUNCTION rasfp.alert_accuracy(monitor text, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
                                     relation regclass DEFAULT NULL)
RETURNS TABLE (alerts bigint, true_alerts bigint, false_alerts bigint, pending bigint, incidents bigint,
               missed bigint, "precision" double precision, recall double precision, lead_median interval)
LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
    SELECT alerts, true_alerts, false_alerts, pending, incidents, missed,
           true_alerts::float8 / nullif(true_alerts + false_alerts, 0), 1 - missed::float8 / nullif(incidents, 0),
           lead_median
    FROM (SELECT count(DISTINCT alert) AS alerts,
                 count(DISTINCT alert) FILTER (WHERE outcome = 'true') AS true_alerts,
                 count(*) FILTER (WHERE outcome = 'false') AS false_alerts,
                 count(*) FILTER (WHERE outcome = 'pending') AS pending,
                 count(DISTINCT (incident, incident_scope)) FILTER (WHERE incident IS NOT NULL) AS incidents,
                 count(*) FILTER (WHERE outcome = 'missed') AS missed,
                 percentile_cont(0.5) WITHIN GROUP (ORDER BY lead) AS lead_median
          FROM rasfp.alert_outcomes(monitor, since, until, relation)) AS counts;
END;
COMMENT ON FUNCTION rasfp.alert_accuracy IS 'The precision, recall and lead time of a monitor''s past alerts';
