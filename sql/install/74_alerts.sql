
-- Alerts. One is a temporal cluster of a scope's high scores, from its first alarm on, so alerts
-- depend on the scores alone and not on how those were split into batches.

-- Any role may listen to any channel, so the payload holds nothing but a random id.
CREATE FUNCTION rasfp._notify(alert uuid, event text) RETURNS void
LANGUAGE sql
RETURN pg_notify('rasfp_alerts', json_build_object('alert', alert, 'event', event)::text);
COMMENT ON FUNCTION rasfp._notify IS 'Internal: tells listeners of a change to an alert';

-- Opens, extends and closes alerts for the scores from "since" on. An open alert stands in for its
-- earlier scores, and a score that an alert has already taken in is passed over.
--
-- In a round in which most scopes alarm, and at least ten, the one that tips it is the fleet's alarm too.
CREATE FUNCTION rasfp._fold_scores(store regclass, m rasfp._monitor_row, since timestamptz) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    round interval := rasfp._round_length(m);
    first_round timestamptz := date_bin(round, since, rasfp._round_origin(m));
BEGIN
    EXECUTE format($sql$
        WITH high AS MATERIALIZED (
            SELECT * FROM ONLY %2$s
            WHERE monitor = ($1).name AND ts >= $5
              AND CASE WHEN alarm OR score >= ($1).clear_below * ($1).threshold
                       THEN NOT rasfp._is_silenced($4, scope, ts) END
        ), crowds AS (
            SELECT round, array_agg(ts ORDER BY ts) AS times, (
                SELECT count(*) FROM ONLY %2$s WHERE monitor = ($1).name AND ts >= round
                  AND ts < round + CASE ($1).kind WHEN 'detector' THEN $6 ELSE '1 us' END) AS scopes
            FROM (SELECT date_bin($6, ts, $5) AS round, min(ts) AS ts FROM high
                  WHERE alarm AND cause IS DISTINCT FROM 'fleet' GROUP BY 1, scope) AS alarming
            GROUP BY round HAVING count(*) >= 10
        ), keyed (scope, cause, ts, version, alarm, score) AS (
            SELECT CASE cause WHEN 'fleet' THEN '' ELSE scope END,
                   CASE WHEN ($1).kind = 'predictor' THEN 'failure'
                        WHEN cause = 'fleet' AND cardinality(sensors) = 0 THEN 'fleet silent'
                        WHEN cause IN ('fleet', 'stuck', 'silent') THEN cause ELSE 'anomaly' END,
                   ts, version, alarm, score
            FROM high WHERE ts >= $2
            UNION ALL
            SELECT '', 'fleet', times[greatest(10, scopes / 2 + 1)], ($1).version, true, NULL FROM crowds WHERE scopes > 0
        ), points AS (
            SELECT NULL::uuid AS id, scope, cause, ts, version, CASE WHEN alarm THEN ts END AS opened,
                   CASE WHEN alarm THEN ts END AS last_alarm, alarm::integer AS alarms,
                   CASE WHEN alarm THEN score END AS peak
            FROM keyed AS s
            WHERE ts IS NOT NULL AND NOT EXISTS (
                SELECT FROM ONLY %1$s AS a
                WHERE (a.monitor, a.scope, a.cause) = (($1).name, s.scope, s.cause) AND a.held >= s.ts
                  AND (a.closed IS NULL OR s.ts >= a.opened - ($1).clear_after) OFFSET 0)
            UNION ALL
            SELECT id, scope, cause, held, version, opened, last_alarm, alarms, peak FROM ONLY %1$s
            WHERE monitor = ($1).name AND closed IS NULL AND cause <> 'no data'
        ), clustered AS (
            SELECT *, rasfp.temporal_cluster(ts, ($1).clear_after + '1 us') OVER by_time AS cluster
            FROM (SELECT *, max(last_alarm) OVER (PARTITION BY scope, cause ORDER BY ts) AS latest
                  FROM points) AS p
            WHERE ts <= latest + 2 * ($1).clear_after OR id IS NOT NULL
            WINDOW by_time AS (PARTITION BY scope, cause ORDER BY ts)
        )
        INSERT INTO %1$s AS a (id, monitor, scope, cause, opened, last_alarm, held, closed, alarms, peak, version)
        SELECT coalesce(min(id::text)::uuid, gen_random_uuid()), ($1).name, scope, cause, min(opened),
               max(last_alarm), max(ts),
               CASE WHEN max(ts) + ($1).clear_after < $3 OR lead(true) OVER later
                    THEN max(ts) + ($1).clear_after END,
               sum(alarms), max(peak), (array_agg(version ORDER BY opened))[1]
        FROM clustered GROUP BY scope, cause, cluster HAVING min(opened) IS NOT NULL
        WINDOW later AS (PARTITION BY scope, cause ORDER BY cluster)
        ON CONFLICT (id) DO UPDATE
        SET (last_alarm, held, closed, alarms, peak) =
            (excluded.last_alarm, excluded.held, excluded.closed, excluded.alarms, excluded.peak)
        WHERE excluded.held > a.held OR excluded.closed IS NOT NULL
        $sql$, rasfp._beside(store, 'rasfp_alerts'), rasfp._beside(store, 'rasfp_scores'))
    USING m, since, m.scored_until - rasfp._bucket(m), rasfp._silences_after(store, m.name, first_round),
          first_round, round;
END
$$;
COMMENT ON FUNCTION rasfp._fold_scores IS 'Internal: brings a monitor''s alerts up to its scores';

-- The first nodes to feel a fault of the fleet alarm a little before it is recognised. A node's alert
-- is part of the fleet's unless it began earlier than that, or goes on afterwards. A shift of the
-- fleet can last for days, and must not hide the faults that begin meanwhile, a few at a time. A detector
-- that names the fleet, so that its alert has a peak, tells those apart; a mere crowd of alarms does not.
CREATE FUNCTION rasfp._merge_into_fleet(store regclass, m rasfp._monitor_row, since timestamptz) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    EXECUTE format($sql$
        WITH judged AS MATERIALIZED (
            SELECT id, part_of AS was, (
                SELECT fleet.id FROM ONLY %1$s AS fleet
                WHERE (fleet.monitor, fleet.scope) = (a.monitor, '')
                  AND (fleet.cause = 'fleet' OR (fleet.cause, a.cause) = ('fleet silent', 'silent'))
                  AND fleet.held >= a.last_alarm - ($1).clear_after AND fleet.opened <= a.opened + $3
                  AND (fleet.peak IS NULL OR a.opened <= fleet.opened + ($1).clear_after
                       OR a.together >= 10 OR a.part_of = fleet.id)
                ORDER BY fleet.opened, fleet.cause LIMIT 1) AS part_of
            FROM (SELECT *, count(*) OVER (PARTITION BY date_bin($3 / 3, opened, $4)) AS together FROM ONLY %1$s
                  WHERE monitor = ($1).name AND (closed IS NULL OR closed >= $2 - $3)
                    AND cause NOT IN ('fleet', 'fleet silent', 'no data')) AS a)
        UPDATE ONLY %1$s AS a SET part_of = judged.part_of FROM judged
        WHERE a.id = judged.id AND judged.part_of IS DISTINCT FROM judged.was
        $sql$, rasfp._beside(store, 'rasfp_alerts'))
    USING m, since, 3 * rasfp._round_length(m), rasfp._round_origin(m);
END
$$;
COMMENT ON FUNCTION rasfp._merge_into_fleet IS 'Internal: marks the alerts that a fault of the fleet explains';

CREATE FUNCTION rasfp._detector_reasons(cause text, sensors text[]) RETURNS text[]
LANGUAGE sql IMMUTABLE
RETURN array_remove(ARRAY[
    CASE cause WHEN 'history' THEN 'unlike its own past' WHEN 'peers' THEN 'unlike the other nodes'
               WHEN 'stuck' THEN 'a reading has stopped changing' WHEN 'silent' THEN 'it sends no readings'
               WHEN 'fleet' THEN 'most nodes have moved together' END,
    'most to blame: ' || nullif(array_to_string(sensors[:3], ', '), '')], NULL);
COMMENT ON FUNCTION rasfp._detector_reasons IS 'Internal: a detector''s score, in words';

-- Gives each new alert the reasons for its first alarm. Merged ones may be thousands, so they get none.
CREATE FUNCTION rasfp._explain_alerts(store regclass, m rasfp._monitor_row, model bytea, since timestamptz)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    EXECUTE format($sql$
        WITH fresh AS MATERIALIZED (
            SELECT id, scope, cause, opened FROM ONLY %1$s
            WHERE monitor = ($1).name AND (closed IS NULL OR closed >= $2) AND reasons IS NULL AND part_of IS NULL
        ), explained (id, reasons) AS MATERIALIZED (
            SELECT id, coalesce((SELECT rasfp._detector_reasons(s.cause, s.sensors) FROM ONLY %2$s AS s
                                 WHERE s.monitor = ($1).name AND s.ts = fresh.opened AND s.cause = 'fleet'
                                   AND cardinality(s.sensors) > 0
                                 ORDER BY s.score DESC, s.scope COLLATE "C" LIMIT 1), '{most scopes alarm together}')
            FROM fresh WHERE cause = 'fleet'
            UNION ALL
            SELECT id, '{most nodes send no readings}' FROM fresh WHERE cause = 'fleet silent'
            UNION ALL
            SELECT id, (SELECT rasfp._detector_reasons(s.cause, s.sensors) FROM ONLY %2$s AS s
                        WHERE s.monitor = ($1).name AND s.ts = fresh.opened AND s.scope = fresh.scope)
            FROM fresh WHERE cause IN ('anomaly', 'stuck', 'silent')
            UNION ALL
            SELECT alert.id, risk.reasons
            FROM (SELECT opened, array_agg(id) AS ids, array_agg(scope) AS scopes FROM fresh
                  WHERE cause = 'failure' GROUP BY opened) AS moment, LATERAL (
                SELECT jsonb_object_agg(scope, reasons)
                FROM rasfp._risk($3, ($1).relation, opened, scopes, cardinality(scopes), ($1).failures,
                                 ($1).maintenance, ($1).telemetry)
                WHERE threshold IS NOT NULL AND reasons IS NOT NULL) AS found (by_scope),
                 unnest(ids, scopes) AS alert (id, scope),
                 LATERAL (SELECT ARRAY(SELECT jsonb_array_elements_text(by_scope -> alert.scope))) AS risk (reasons))
        UPDATE ONLY %1$s AS a SET reasons = coalesce(explained.reasons, '{}') FROM explained WHERE a.id = explained.id
        $sql$, rasfp._beside(store, 'rasfp_alerts'), rasfp._beside(store, 'rasfp_scores'))
    USING m, since, model;
END
$$;
COMMENT ON FUNCTION rasfp._explain_alerts IS 'Internal: fills in the reasons of new alerts';

-- NOTIFY is sent when the transaction commits, with the mark that it was sent, or not at all.
CREATE FUNCTION rasfp._announce(store regclass, m rasfp._monitor_row, since timestamptz) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    EXECUTE format($sql$
        WITH due AS MATERIALIZED (
            SELECT id, opened, closed, announced FROM ONLY %1$s
            WHERE monitor = ($1).name AND (closed IS NULL OR closed >= $2)
              AND (announced IS NULL AND part_of IS NULL OR announced = 'opened' AND closed IS NOT NULL)
        ), marked AS (
            UPDATE ONLY %1$s SET announced = CASE WHEN closed IS NULL THEN 'opened' ELSE 'closed' END
            WHERE id = ANY (ARRAY(SELECT id FROM due)))
        SELECT rasfp._notify(id, event)
        FROM (SELECT id, opened, 'opened' FROM due WHERE announced IS NULL
              UNION ALL SELECT id, closed, 'closed' FROM due WHERE closed IS NOT NULL
              ORDER BY 2, 3 DESC) AS events (id, ts, event)
        $sql$, rasfp._beside(store, 'rasfp_alerts'))
    USING m, since;
END
$$;
COMMENT ON FUNCTION rasfp._announce IS 'Internal: notifies of the alerts that have opened or closed';

-- No score can tell that the whole source has fallen silent.
CREATE FUNCTION rasfp._watch_for_silence(store regclass, m rasfp._monitor_row, lack text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    last_row timestamptz := coalesce(m.newest_row, m.settled_until);
BEGIN
    IF lack IS NULL THEN
        EXECUTE format($sql$
            UPDATE ONLY %s SET closed = greatest($2, opened)
            WHERE monitor = ($1).name AND closed IS NULL AND (scope, cause) = ('', 'no data')
            $sql$, rasfp._beside(store, 'rasfp_alerts'))
        USING m, last_row;
    ELSIF NOT rasfp._is_silenced(rasfp._silences_after(store, m.name, last_row), '', rasfp._present(m)) THEN
        EXECUTE format($sql$
            INSERT INTO %1$s (id, monitor, scope, cause, opened, last_alarm, held, alarms, reasons, version)
            SELECT gen_random_uuid(), ($1).name, '', 'no data', $2, $2, $2, 1, ARRAY[$3], ($1).version
            WHERE NOT EXISTS (SELECT FROM ONLY %1$s
                              WHERE monitor = ($1).name AND closed IS NULL AND (scope, cause) = ('', 'no data'))
            $sql$, rasfp._beside(store, 'rasfp_alerts'))
        USING m, last_row, lack;
    END IF;
    PERFORM rasfp._announce(store, m, last_row);
END
$$;
COMMENT ON FUNCTION rasfp._watch_for_silence IS 'Internal: opens or closes a monitor''s alert for no data';

CREATE FUNCTION rasfp._alerts(only_unclosed boolean)
RETURNS TABLE (id uuid, schema name, monitor text, scope text, cause text, state text, opened timestamptz,
               last_alarm timestamptz, closed timestamptz, alarms bigint, peak double precision, reasons text[],
               version integer, part_of uuid, acknowledged timestamptz, acknowledged_by text, note text, owner name)
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH hushed AS MATERIALIZED (
        SELECT s.schema, s.owner, s.monitor, jsonb_object_agg(s.scope, true) AS scopes
        FROM rasfp.silences AS s JOIN rasfp._monitors AS w ON (w.schema, w.owner, (w.m).name) = (s.schema, s.owner, s.monitor)
        WHERE s.since <= rasfp._present(w.m) AND rasfp._present(w.m) < s.until AND s.scope IS NOT NULL
        GROUP BY s.schema, s.owner, s.monitor)
    SELECT a.id, t.schema, a.monitor, a.scope, a.cause,
           CASE WHEN a.part_of IS NOT NULL THEN 'merged'
                WHEN a.closed IS NOT NULL THEN 'closed'
                WHEN EXISTS (SELECT FROM hushed AS h WHERE (h.schema, h.owner, h.monitor) = (t.schema, t.owner, a.monitor)
                                                       AND h.scopes ?| rasfp._covering(a.scope))
                    THEN 'silenced'
                WHEN a.acknowledged IS NOT NULL THEN 'acknowledged'
                ELSE 'open' END AS state,
           a.opened, a.last_alarm, a.closed, a.alarms, a.peak, a.reasons, a.version, a.part_of, a.acknowledged,
           a.acknowledged_by, a.note, t.owner
    FROM rasfp._state_tables('rasfp_alerts', 'rasfp._alert_row') AS t,
         LATERAL (SELECT * FROM rasfp._state_rows(t.relation, NULL::rasfp._alert_row) WHERE NOT only_unclosed
                  UNION ALL
                  SELECT unclosed.*
                  FROM (SELECT (m).name FROM rasfp._monitors AS w WHERE (w.schema, w.owner) = (t.schema, t.owner) OFFSET 0) AS own,
                       rasfp._unclosed_rows(t.relation, NULL::rasfp._alert_row, own.name, 'infinity') AS unclosed
                  WHERE only_unclosed AND unclosed.closed IS NULL) AS a;
END;
COMMENT ON FUNCTION rasfp._alerts IS 'Internal: the rows of alerts or of open_alerts';

CREATE VIEW rasfp.alerts AS SELECT * FROM rasfp._alerts(false);
GRANT SELECT ON rasfp.alerts TO PUBLIC;
COMMENT ON VIEW rasfp.alerts IS 'The alerts, open and past, that the caller may read';

CREATE VIEW rasfp.open_alerts AS SELECT * FROM rasfp._alerts(true);
GRANT SELECT ON rasfp.open_alerts TO PUBLIC;
COMMENT ON VIEW rasfp.open_alerts IS 'The alerts that have not closed, found without reading the past ones';

CREATE FUNCTION rasfp.acknowledge_alert(id uuid, note text DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    store regclass := rasfp._holder_of(id, 'alert', 'rasfp._alert_row');
    is_first boolean := 0 < rasfp._write_to(store, format($sql$
        UPDATE ONLY %s SET (acknowledged, acknowledged_by, note) = (clock_timestamp(), current_user, $1[2])
        WHERE id = $1[1]::uuid AND acknowledged IS NULL
        $sql$, store), ARRAY[id::text, note]);
BEGIN
    PERFORM rasfp._notify(id, 'acknowledged') WHERE is_first;
    RETURN is_first;
END
$$;
COMMENT ON FUNCTION rasfp.acknowledge_alert IS 'Records that the caller has seen to an alert; false if someone already had';
