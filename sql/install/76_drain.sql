
-- The nodes to drain or checkpoint, for a scheduler.

CREATE FUNCTION rasfp._drain_list(monitor rasfp._monitor, machine text[], max_share double precision,
                                  drained text, causes text[],
                                  OUT hostlist text, OUT nodes integer, OUT cap integer, OUT left_out integer,
                                  OUT as_of timestamptz)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    m rasfp._monitor_row := monitor.m;
    already jsonb := (SELECT coalesce(jsonb_object_agg(host, true), '{}') FROM rasfp.expand_hostlist(nullif(drained, '')));
    room integer;
    peaks jsonb;
    present timestamptz := rasfp._present(m);
    silences jsonb := rasfp._silences_after(monitor.store, m.name, present);
    chosen text[] := ARRAY[]::text[];
    hosts text[];
BEGIN
    IF (max_share >= 0 AND max_share <= 1) IS NOT TRUE THEN
        RAISE 'max_share must be from 0 to 1' USING ERRCODE = 'invalid_parameter_value';
    ELSIF (causes <@ '{failure,anomaly,stuck,silent}') IS NOT TRUE THEN
        RAISE 'unknown cause in %', quote_nullable(causes)
        USING ERRCODE = 'invalid_parameter_value', HINT = 'Use any of: failure, anomaly, stuck, silent.';
    ELSIF machine IS NULL AND m.settings ->> 'per' NOT IN ('node', 'location') THEN
        RAISE 'monitor "%" scores each %, so it does not know the nodes', m.name, m.settings ->> 'per'
        USING ERRCODE = 'invalid_parameter_value', HINT = 'Pass the locations of all nodes as "machine".';
    END IF;
    machine := coalesce(machine, ARRAY(SELECT DISTINCT scope FROM rasfp._monitor_scores(
        monitor, m.scored_until - m.clear_after - 2 * rasfp._bucket(m), NULL)));
    cap := floor(max_share::numeric * (SELECT count(DISTINCT nullif(rasfp._node_name(location), ''))
                                       FROM unnest(machine) AS location));
    room := cap - (SELECT count(*) FROM jsonb_object_keys(already));
    left_out := 0;
    as_of := m.scored_until;

    -- An alert on a part of a node is the node's. A node that only shares the fleet's anomaly is
    -- sound, but one that shares its risk is still at risk.
    SELECT jsonb_object_agg(scope, peak) INTO peaks
    FROM (SELECT rasfp.scope(a.scope, 'node') AS scope, max(a.peak) AS peak
          FROM rasfp._state_rows(rasfp._beside(monitor.store, 'rasfp_alerts'), NULL::rasfp._alert_row) AS a
          WHERE a.monitor = m.name AND a.closed IS NULL AND a.cause = ANY (causes)
            AND (a.part_of IS NULL OR m.kind = 'predictor') AND NOT rasfp._is_silenced(silences, a.scope, present)
          GROUP BY 1) AS alerted;

    -- Names come from a log and go to a command line, where Slurm takes ALL for every node. A node
    -- goes with the worst of its alerts.
    FOR hosts IN
        SELECT array_agg(host) FROM (
            SELECT DISTINCT ON (host) host, scope, peaks -> scope AS peak
            FROM (SELECT host, unnest(rasfp._covering(location)) AS scope
                  FROM unnest(machine) AS location, rasfp._node_name(location) AS host
                  WHERE host ~ '^[A-Za-z0-9][A-Za-z0-9_.-]*$' AND upper(host) <> 'ALL' AND NOT already ? host
                    AND rasfp.spatial_difference(location, location) = 0
                    AND NOT rasfp._is_silenced(silences, location, present)) AS node
            WHERE peaks ? scope ORDER BY host, peak DESC, scope COLLATE "C") AS members
        GROUP BY scope, peak ORDER BY peak DESC, scope COLLATE "C"
    LOOP
        IF cardinality(chosen) + cardinality(hosts) <= room THEN
            chosen := chosen || hosts;
        ELSE
            left_out := left_out + cardinality(hosts);
        END IF;
    END LOOP;
    hostlist := nullif(rasfp.hostlist(chosen), '');
    nodes := cardinality(chosen);
END
$$;
COMMENT ON FUNCTION rasfp._drain_list IS 'Internal: the work of drain_list';

CREATE FUNCTION rasfp.drain_list(
    monitor text, machine text[] DEFAULT NULL, max_share double precision DEFAULT 0.05,
    drained text DEFAULT NULL, causes text[] DEFAULT '{failure,anomaly}')
RETURNS TABLE (hostlist text, nodes integer, cap integer, left_out integer, as_of timestamptz)
LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
    SELECT * FROM rasfp._drain_list(rasfp._find_monitor(monitor, current_schemas(false), false), machine,
                                    max_share, drained, causes);
END;
COMMENT ON FUNCTION rasfp.drain_list IS
    'The nodes under a monitor''s open alerts, as a Slurm hostlist: the worst that fit in a share of the machine';
