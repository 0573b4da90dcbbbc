
-- The nodes to drain or checkpoint, for a scheduler.

-- Names come from a log and go to a command line, where Slurm takes ALL for every node. A place that
-- holds others is no node, and a name that several nodes share would pick the wrong one.
CREATE FUNCTION rasfp._machine_nodes(machine text[]) RETURNS TABLE (host text, location text)
LANGUAGE sql IMMUTABLE
BEGIN ATOMIC
    WITH places AS MATERIALIZED (
        SELECT DISTINCT rasfp.scope(place, 'node') AS node FROM unnest(machine) AS place
        WHERE rasfp.spatial_difference(place, place) = 0)
    SELECT host, coalesce(min(node) FILTER (WHERE node <> host), host)
    FROM (TABLE places
          EXCEPT
          SELECT parent FROM places, unnest('{rack,midplane,board}'::text[]) AS level, rasfp.scope(node, level) AS parent
          WHERE parent <> node) AS leaves, rasfp._node_name(node) AS host
    WHERE host ~ '^[A-Za-z0-9][A-Za-z0-9_.-]*$' AND upper(host) <> 'ALL'
    GROUP BY host HAVING count(*) FILTER (WHERE node <> host) <= 1;
END;
COMMENT ON FUNCTION rasfp._machine_nodes IS 'Internal: the nodes among some locations that a scheduler can be told of';

CREATE FUNCTION rasfp._drain_list(monitor rasfp._monitor, machine text[], max_share double precision,
                                  drained text, causes text[], min_peak double precision,
                                  OUT hostlist text, OUT nodes integer, OUT cap integer, OUT left_out integer,
                                  OUT as_of timestamptz)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off
AS $$
DECLARE
    m rasfp._monitor_row := monitor.m;
    already jsonb := (SELECT coalesce(jsonb_object_agg(host, true), '{}') FROM rasfp.expand_hostlist(nullif(drained, '')));
    present timestamptz := rasfp._present(m);
    silences jsonb := rasfp._silences_after(monitor.store, m.name, present);
    room integer;
    hosts text[];
    locations text[];
    is_chosen boolean[];  -- by position in hosts; NULL under no alert
    members integer[];
    member integer;
BEGIN
    IF (max_share >= 0 AND max_share <= 1) IS NOT TRUE THEN
        RAISE 'max_share must be from 0 to 1' USING ERRCODE = 'invalid_parameter_value';
    ELSIF min_peak IS NULL OR min_peak = 'NaN' THEN
        RAISE 'min_peak must be a number' USING ERRCODE = 'invalid_parameter_value';
    ELSIF (causes <@ '{failure,anomaly,stuck,silent}') IS NOT TRUE THEN
        RAISE 'unknown cause in %', quote_nullable(causes)
        USING ERRCODE = 'invalid_parameter_value', HINT = 'Use any of: failure, anomaly, stuck, silent.';
    ELSIF machine IS NULL AND m.settings ->> 'per' NOT IN ('node', 'location') THEN
        RAISE 'monitor "%" scores each %, so it does not know the nodes', m.name, m.settings ->> 'per'
        USING ERRCODE = 'invalid_parameter_value', HINT = 'Pass the locations of all nodes as "machine".';
    END IF;
    SELECT coalesce(array_agg(host), '{}'), array_agg(location) INTO hosts, locations
    FROM rasfp._machine_nodes(coalesce(machine, ARRAY(SELECT DISTINCT scope FROM rasfp._monitor_scores(
        monitor, m.scored_until - m.clear_after - 2 * rasfp._round_length(m), NULL))));
    is_chosen := array_fill(NULL::boolean, ARRAY[cardinality(hosts)]);
    cap := floor(max_share::numeric * cardinality(hosts));
    as_of := m.scored_until;
    nodes := 0;
    -- Of a monitor that has stopped or is catching up, the open alerts may be long over.
    room := CASE WHEN present - as_of <= m.delay + m.max_wait + m.clear_after
                 THEN cap - (SELECT count(*) FROM jsonb_object_keys(already)) ELSE 0 END;

    -- An alert on a part of a node is the node's. A node that only shares the fleet's anomaly is
    -- sound, but one that shares its risk is still at risk. Rows without a place point at no node.
    FOR members IN
        WITH alerted AS MATERIALIZED (
            SELECT rasfp.scope(a.scope, 'node') AS scope, max(a.peak) AS peak
            FROM rasfp._unclosed_rows(rasfp._beside(monitor.store, 'rasfp_alerts'), NULL::rasfp._alert_row, m.name,
                                      'infinity') AS a
            WHERE a.monitor = m.name AND a.closed IS NULL AND a.cause = ANY (causes)
              AND (a.cause <> 'anomaly' OR a.peak >= min_peak) AND (a.part_of IS NULL OR m.kind = 'predictor')
              AND (a.scope <> '' OR m.settings ->> 'per' = 'machine') AND NOT rasfp._is_silenced(silences, a.scope, present)
            GROUP BY 1
        ), free AS MATERIALIZED (
            SELECT * FROM unnest(hosts, locations) WITH ORDINALITY AS node (host, location, n)
            WHERE NOT already ? host AND NOT rasfp._is_silenced(silences, location, present))
        SELECT array_agg(n)
        FROM (SELECT scope, peak, n FROM alerted
              JOIN (SELECT n, unnest(rasfp._covering(location)) AS scope FROM free) AS placed USING (scope)
              UNION
              SELECT scope, peak, n FROM alerted JOIN free ON location = rasfp._node_name(scope)) AS covered
        GROUP BY scope, peak ORDER BY peak DESC, scope COLLATE "C"
    LOOP
        members := ARRAY(SELECT n FROM unnest(members) AS n WHERE is_chosen[n] IS NOT TRUE);
        FOREACH member IN ARRAY members LOOP
            is_chosen[member] := nodes + cardinality(members) <= room;
        END LOOP;
        IF is_chosen[members[1]] THEN
            nodes := nodes + cardinality(members);
        END IF;
    END LOOP;
    SELECT nullif(rasfp.hostlist(array_agg(host) FILTER (WHERE chosen)), ''), count(*) FILTER (WHERE NOT chosen)
    INTO hostlist, left_out FROM unnest(hosts, is_chosen) AS node (host, chosen);
END
$$;
COMMENT ON FUNCTION rasfp._drain_list IS 'Internal: the work of drain_list';

CREATE FUNCTION rasfp.drain_list(
    monitor text, machine text[] DEFAULT NULL, max_share double precision DEFAULT 0.05,
    drained text DEFAULT NULL, causes text[] DEFAULT '{failure,anomaly}', min_peak double precision DEFAULT 2)
RETURNS TABLE (hostlist text, nodes integer, cap integer, left_out integer, as_of timestamptz)
LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
    SELECT * FROM rasfp._drain_list(rasfp._find_monitor(monitor, current_schemas(false), false), machine,
                                    max_share, drained, causes, min_peak);
END;
COMMENT ON FUNCTION rasfp.drain_list IS
    'The nodes under a monitor''s open alerts, as a Slurm hostlist: the worst that fit in a share of the machine';
