
CREATE TYPE rasfp._report_log AS (
    events regclass, gap interval, per text, since timestamptz, until timestamptz,
    failure_kind text, failures regclass, maintenance regclass
);
COMMENT ON TYPE rasfp._report_log IS 'Internal: how a report reads its events';

-- The backtest of a predictor, or without one the news. Either may find too few rows in the period,
-- which costs the report that section alone.
CREATE FUNCTION rasfp._report_try(path text, log rasfp._report_log, predictor text DEFAULT NULL,
                                  telemetry regclass DEFAULT NULL, horizon interval DEFAULT NULL)
RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM set_config('search_path', path, true);
    RETURN CASE WHEN predictor IS NULL THEN rasfp._report_news(log)
                ELSE rasfp._report_backtest(predictor, log, telemetry, horizon) END;
EXCEPTION WHEN no_data_found THEN
    RETURN pg_catalog.jsonb_build_object('refusal', SQLERRM);
END
$$;
COMMENT ON FUNCTION rasfp._report_try IS 'Internal: a section of a report, or why there is none';

CREATE FUNCTION rasfp._report_reliability(log rasfp._report_log, per text, gap interval)
RETURNS TABLE (scope text, started timestamptz, ended timestamptz, incidents integer, hours double precision,
               mtbf interval, mtbf_low interval, mtbf_high interval, last_failed timestamptz)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT scope, started, ended, incidents, hours, mtbf, mtbf_low, mtbf_high, last_failed
    FROM rasfp.reliability((log).events, per, gap => gap, since => (log).since, until => (log).until,
                           failure_kind => (log).failure_kind, failures => (log).failures,
                           maintenance => (log).maintenance);
END;
COMMENT ON FUNCTION rasfp._report_reliability IS 'Internal: reliability, for a report''s events';

-- What incidents are told apart by: component and category, or if all share those, the whole kind.
CREATE FUNCTION rasfp._report_kinds(kinds text[])
RETURNS TABLE (item bigint, kind text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT item, CASE WHEN min(pair) OVER () < max(pair) OVER () THEN pair ELSE whole END
    FROM unnest(kinds) WITH ORDINALITY AS given (whole, item),
         concat('|', split_part(whole, '|', 2), '|', split_part(whole, '|', 3), '|') AS pair;
END;
COMMENT ON FUNCTION rasfp._report_kinds IS 'Internal: the kinds that a report counts incidents by';

-- The period is the one that reliability watched, so a stray row does not stretch the timeline.
CREATE FUNCTION rasfp._report_incidents(log rasfp._report_log) RETURNS jsonb
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH machine AS MATERIALIZED (
        SELECT * FROM rasfp._report_reliability(log, 'machine', (log).gap)
    ), found AS MATERIALIZED (
        SELECT i.started, i.ended, i.events, i.first_location, i.first_kind, i.ancestor,
               left(i.first_message, 400) AS message, cardinality(i.places) AS places, i.ordinality AS item
        FROM machine, rasfp.incidents((log).events, (log).gap, (log).per, machine.started, machine.ended,
                                      (log).failure_kind, (log).failures, (log).maintenance)
                      WITH ORDINALITY AS i
    ), labelled AS MATERIALIZED (
        SELECT started, kind
        FROM found JOIN rasfp._report_kinds(ARRAY(SELECT first_kind FROM found ORDER BY item)) USING (item)
    ), kinds AS (
        SELECT kind, count(*), least(row_number() OVER (ORDER BY count(*) DESC, kind COLLATE "C"), 6) - 1 AS series
        FROM labelled GROUP BY kind
    )
    SELECT jsonb_build_object(
        'count', (SELECT count(*) FROM found), 'of_machine', incidents, 'mtbf', rasfp._seconds(mtbf),
        'mtbf_low', rasfp._seconds(mtbf_low), 'mtbf_high', rasfp._seconds(mtbf_high),
        'timeline', (SELECT rasfp._report_timeline(array_agg(l.started), array_agg(series), machine.started,
                                                   machine.ended)
                     FROM labelled AS l JOIN kinds USING (kind)),
        'kinds', (SELECT jsonb_agg(s ORDER BY series)
                  FROM (SELECT series, min(kind COLLATE "C") AS kind, count(*) AS kinds, sum(count) AS count
                        FROM kinds GROUP BY series) AS s),
        'largest', (SELECT jsonb_agg(l ORDER BY events DESC, item)
                    FROM (SELECT item, rasfp._seconds(f.started) AS started, events, places,
                                 rasfp._seconds(f.ended) - rasfp._seconds(f.started) AS length,
                                 coalesce(nullif(ancestor, ''), first_location) AS place,
                                 ancestor = '' AS is_spread, first_kind AS kind, message
                          FROM found AS f ORDER BY events DESC, item LIMIT 5) AS l))
    FROM machine;
END;
COMMENT ON FUNCTION rasfp._report_incidents IS 'Internal: a report''s incidents and MTBF';

-- The map is of the finest level that has at most 2,500 parts, or else of nodes. Its gap is at
-- least that of repeat_offenders, whose test takes incidents to be independent.
CREATE FUNCTION rasfp._report_places(log rasfp._report_log) RETURNS jsonb
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH nodes AS MATERIALIZED (
        SELECT * FROM rasfp._report_reliability(log, 'node', greatest((log).gap, '1 h'))
    ), chosen AS MATERIALIZED (
        SELECT level, greatest((log).gap, '1 h') AS gap
        FROM unnest('{node,board,midplane,rack}'::text[]) WITH ORDINALITY AS levels (level, height)
        ORDER BY (SELECT count(DISTINCT rasfp.scope(scope, level) COLLATE "C") FROM nodes) > 2500, height
        LIMIT 1
    ), parts AS MATERIALIZED (
        SELECT nodes.* FROM chosen, nodes WHERE level = 'node'
        UNION ALL
        SELECT r.*
        FROM (SELECT * FROM chosen WHERE level <> 'node') AS coarser, rasfp._report_reliability(log, level, gap) AS r
    ), offenders AS MATERIALIZED (
        SELECT scope, incidents, expected, rasfp._seconds(last_failed) AS last_failed, stands_out,
               row_number() OVER (ORDER BY stands_out DESC, incidents DESC, scope COLLATE "C") AS rank
        FROM (SELECT array_agg(scope), array_agg(incidents), array_agg(hours) FROM parts) AS p (scopes, counts, spans)
        CROSS JOIN rasfp._offenders(scopes, counts, spans) JOIN parts USING (scope)
    )
    SELECT jsonb_build_object(
        'level', level, 'gap', rasfp._seconds(gap),
        'map', (SELECT rasfp._report_map(array_agg(scope), array_agg(incidents))
                FROM parts WHERE rasfp.spatial_difference(scope, scope) < 4),
        'standing_out', (SELECT count(*) FROM offenders WHERE stands_out),
        'offenders', (SELECT jsonb_agg(offenders ORDER BY rank) FROM offenders WHERE rank <= 5))
    FROM chosen;
END;
COMMENT ON FUNCTION rasfp._report_places IS 'Internal: a report''s map of incidents, and repeat offenders';

CREATE FUNCTION rasfp._report_precursors(log rasfp._report_log, horizon interval, min_lead interval)
RETURNS jsonb
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT jsonb_build_object('horizon', rasfp._seconds(horizon), 'count', count(*),
                              'kinds', jsonb_agg(p ORDER BY ordinality) FILTER (WHERE ordinality <= 8))
    FROM (SELECT kind, incidents, support, lift, rasfp._seconds(median_lead) AS lead, ordinality
          FROM rasfp.precursors((log).events, horizon, min_lead, (log).gap, (log).per, (log).since, (log).until,
                                (log).failure_kind, (log).failures, (log).maintenance) WITH ORDINALITY) AS p;
END;
COMMENT ON FUNCTION rasfp._report_precursors IS 'Internal: a report''s precursors';

CREATE FUNCTION rasfp._report_news(log rasfp._report_log) RETURNS jsonb
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT jsonb_build_object('count', count(*), 'is_last_week', (log).since IS NULL,
                              'kinds', jsonb_agg(n ORDER BY ordinality) FILTER (WHERE ordinality <= 8))
    FROM (SELECT kind, is_new, events, expected, places, rasfp._seconds(first_seen) AS first_seen, ordinality
          FROM rasfp.whats_new((log).events, (log).since, (log).until, maintenance => (log).maintenance)
               WITH ORDINALITY) AS n;
END;
COMMENT ON FUNCTION rasfp._report_news IS 'Internal: a report''s new and unusually frequent kinds';

-- check_events goes first, and says which of the other questions the log can answer.
CREATE FUNCTION rasfp._report_events(log rasfp._report_log, horizon interval, min_lead interval) RETURNS jsonb
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT jsonb_build_object(
        'name', (log).events::text, 'per', lower((log).per), 'gap', rasfp._seconds((log).gap), 'checks', checks,
        'rows', rows, 'marks_failures', NOT starts_with(failure_rule, 'no column'),
        'incidents', CASE WHEN incidents > 0 THEN rasfp._report_incidents(log) END,
        'places', CASE WHEN incidents > 0 AND locations > 1 THEN rasfp._report_places(log) END,
        'precursors', CASE WHEN incidents > 0 THEN rasfp._report_precursors(log, horizon, min_lead) END,
        'news', CASE WHEN rows > 0 THEN rasfp._report_try(current_setting('search_path'), log) END)
    FROM (SELECT jsonb_agg(c ORDER BY ordinality) AS checks, max(number) FILTER (WHERE item = 'rows') AS rows,
                 max(number) FILTER (WHERE item = 'incidents') AS incidents,
                 max(number) FILTER (WHERE item = 'locations') AS locations,
                 max(detail) FILTER (WHERE item = 'failure rows') AS failure_rule
          FROM rasfp.check_events((log).events, (log).gap, (log).per, (log).since, (log).until,
                                  (log).failure_kind, (log).failures, (log).maintenance)
               WITH ORDINALITY AS c) AS checked;
END;
COMMENT ON FUNCTION rasfp._report_events IS 'Internal: what a report says of its events';
