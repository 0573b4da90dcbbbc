SELECT no_plan();
\ir ../include/report_data.sql
SET timezone = 'Asia/Kathmandu';
CREATE INDEX ON log (ts);
CREATE INDEX ON nodes (ts);
ANALYZE log, nodes;
\set range '''2025-01-03 01:10Z'', ''2025-01-05 20:00Z'''

-- Series, against plain SQL.
CREATE VIEW in_range AS
SELECT *, to_timestamp(floor(extract(epoch FROM ts) / 21600) * 21600) AS bucket FROM log
WHERE ts >= '2025-01-03 01:10Z' AND ts < '2025-01-05 20:00Z';
SELECT bag_eq(format($$SELECT * FROM rasfp.event_series('log', %s, '6h', 100, %L) WHERE value > 0$$, :'range', by),
              format('SELECT bucket, %s, count(*) FROM in_range GROUP BY 1, 2', metric), 'events by ' || by)
FROM (VALUES ('severity', 'rasfp.severity_level(severity)'), ('category', $$component || '/' || category$$),
             ('kind', $$concat_ws('|', severity, component, category, rasfp.message_template(message))$$),
             ('machine', $$'events'::text$$), ('rack', 'left(location, 3)'), ('midplane', 'left(location, 6)'),
             ('board', 'left(location, 10)')) AS splits (by, metric);
CREATE TABLE counted (ts timestamp, host text, event_count integer);
INSERT INTO counted VALUES ('2025-01-01 00:00', 'a', 5), ('2025-01-01 02:59', 'b', 2), ('2025-01-01 02:00', NULL, 3),
                           ('2025-01-01 02:30', 'c', 1), ('2025-01-01 03:00', 'c', 9);
SELECT is(string_agg(format('%s %s %s', extract(hour FROM time AT TIME ZONE 'UTC'), metric, value), ', '),
          '0 a 5, 0 (none) 0, 0 (others) 0, 1 a 0, 1 (none) 0, 1 (others) 0, 2 a 0, 2 (none) 3, 2 (others) 3',
          'counts, empty buckets, and the rest together')
FROM rasfp.event_series('counted', '2025-01-01Z', '2025-01-01 03:00Z', '1h', 2, 'node');
SELECT is(count(DISTINCT time), 201::bigint, 'about 200 buckets by default') FROM rasfp.event_series('log', :range);
SELECT is(rasfp._series_step('2025-01-01', '2025-01-01 00:01', every::interval, 1), step::interval, 'Grafana''s ' || every)
FROM (VALUES ('200ms', '0.2 s'), ('30s', '30 s'), ('5m', '5 min'), ('1d', '24 h'), ('1w', '7 days')) AS units (every, step);

SELECT bag_eq(format($$SELECT * FROM rasfp.sensor_series('nodes', 'fan0', %s, '1d', '{node002}')$$, :'range'), $$
    SELECT day, metric, value
    FROM (SELECT date_trunc('day', ts, 'UTC') AS day, array_agg(fan0::float8 ORDER BY fan0) AS fleet,
                 array_agg(fan0::float8 ORDER BY fan0) FILTER (WHERE location = 'node002') AS own
          FROM nodes WHERE ts >= '2025-01-03 01:10Z' AND ts < '2025-01-05 20:00Z' GROUP BY day) AS days,
         LATERAL (VALUES ('(lowest)', fleet[1]), ('(median)', fleet[(cardinality(fleet) + 1) / 2]),
                         ('(highest)', fleet[cardinality(fleet)]), ('node002', own[(cardinality(own) + 1) / 2]))
         AS series (metric, value)$$, 'a sensor');

CREATE VIEW meter AS SELECT ts, extract(epoch FROM ts - '2025-01-01Z') * 3 AS energy FROM nodes WHERE location = 'node001';
SELECT is(max(value), wanted, what)
FROM (VALUES ('1 h'::interval, '{}'::jsonb, 3 * 86400::float8, 'a counter is as stored over a short range'),
             ('1 day', '{}', 3 * 86400, 'and a long one'), ('1 h', '{"counters": ["energy"]}', 3, 'or a rate if named'))
     AS cases (length, options, wanted, what),
     rasfp.sensor_series('meter', 'energy', timestamptz '2025-01-02Z' - length, '2025-01-02 00:01Z', options => options)
GROUP BY wanted, what;

SELECT count(*) AS monitors FROM rasfp.add_monitor('it''s "racks"', 'p', 'log', keep_scores => '1 year'),
                                 rasfp.add_monitor('nodes', 'd', 'nodes', since => '2025-01-03Z') AS second \gset
CALL rasfp.run_monitors();
SELECT bag_eq(format($$SELECT * FROM rasfp.score_series('nodes', %s, '1h', 1)$$, :'range'), format($$
    SELECT date_trunc('hour', ts, 'UTC'), CASE scope WHEN 'node002' THEN scope ELSE '(others)' END, max(score)
    FROM rasfp.monitor_scores('nodes', %s) GROUP BY 1, 2$$, :'range'), 'a monitor''s scores');
SELECT results_eq('SELECT metric, value FROM rasfp.retention_series',
                  'SELECT relation, bytes - archive_bytes FROM rasfp.retention_log', 'space saved');

SELECT throws_like(format('SELECT rasfp.%s, %s)', call, arguments), message, format('%s, %s)', call, arguments))
FROM unnest(ARRAY[$$event_series('log'$$, $$sensor_series('nodes', 'fan0'$$, $$score_series('nodes'$$]) AS call,
     (VALUES ('NULL, now()', '%finite since and until'), ($$'2025-01-02', '2025-01-01'$$, '%must be before%'),
             (:'range' || $$, '1 s'$$, '%buckets, but the limit is 100000'), (:'range' || $$, '0'$$, 'every must be%'))
     AS faults (arguments, message);
SELECT throws_like(format($$SELECT rasfp.event_series('log', %s, top => 101)$$, :'range'), 'top must be%');
SELECT throws_like(format($$SELECT rasfp.sensor_series('nodes', 'fun0', %s)$$, :'range'), '%fun0%');

-- Annotations.
CREATE TABLE storms AS
SELECT timestamptz '2025-01-01Z' + n * interval '30 s' AS ts, 'a,b' AS node, true AS failure, '<img src=x> & co' AS message
FROM generate_series(0, 6000) AS n WHERE n NOT BETWEEN 20 AND 39;
SELECT results_eq($$SELECT * FROM rasfp.incident_annotations('storms', '2025-01-01 00:05Z', '2025-01-01 00:30Z')$$,
                  $$VALUES (timestamptz '2025-01-01 00:20Z', timestamptz '2025-01-03 02:00Z',
                            '&#60;img src=x&#62; &#38; co (5961 events)', 'incident,a;b')$$,
                  'an incident ends long after the range, one that began before it is none, and text stays text');
CREATE TABLE all_incidents AS SELECT * FROM rasfp.incidents('log', '3 h', 'rack');
SELECT is_empty($$
    SELECT n FROM generate_series(0, 59) AS n, LATERAL (SELECT timestamptz '2025-01-01Z' + n * interval '23 h') AS p (since)
    WHERE ARRAY(SELECT i::text FROM rasfp.incidents('log', '3 h', 'rack', since, since + '9 h') AS i)
          <> ARRAY(SELECT i::text FROM all_incidents AS i WHERE started >= since AND started < since + '9 h')$$,
    'a period''s incidents are those of the whole log');
SELECT results_eq($$SELECT text FROM rasfp.incident_annotations('storms', NULL, NULL, top => 1)$$,
                  ARRAY['&#60;img src=x&#62; &#38; co (5961 events)'], 'the largest are kept');
CREATE VIEW wordless AS SELECT ts, 'fatal' AS severity, 'disk' AS category FROM storms;
SELECT results_eq($$SELECT text FROM rasfp.incident_annotations('wordless', NULL, NULL, top => 1)$$,
                  ARRAY['FATAL disk (5961 events)'], 'without a message, the kind in words');
SELECT results_eq($$SELECT time, timeend, tags FROM rasfp.alert_annotations('nodes', NULL, NULL) WHERE scope = 'node002'$$,
                  $$SELECT opened, closed, 'alert,nodes,anomaly,closed,node002' FROM rasfp.alerts
                    WHERE monitor = 'nodes' AND scope = 'node002' ORDER BY opened$$, 'alerts');
INSERT INTO rasfp_alerts (id, monitor, scope, cause, opened, closed, part_of)
SELECT gen_random_uuid(), 'nodes', 'old' || n, 'anomaly', opened, CASE WHEN n % 500 > 0 THEN opened + '20 h' END,
       CASE WHEN n % 7 = 0 THEN gen_random_uuid() END
FROM generate_series(1, 2000) AS n, LATERAL (SELECT timestamptz '2025-01-05Z' - n * interval '5 h') AS a (opened);
CREATE FUNCTION has_alerts_of_range(description text) RETURNS text
RETURN bag_eq($$SELECT time, scope FROM rasfp.alert_annotations('nodes', '2025-01-02Z', '2025-01-04Z')$$,
              $$SELECT opened, scope FROM rasfp.alerts WHERE monitor = 'nodes' AND state <> 'merged'
                  AND opened < '2025-01-04Z' AND coalesce(closed, 'infinity') >= '2025-01-02Z'$$, description);
SELECT has_alerts_of_range('those that were on in a range');
DROP INDEX rasfp_alerts_monitor_closed_idx;
SELECT has_alerts_of_range('even without the index');
CREATE INDEX ON rasfp_alerts (monitor, closed);
SELECT results_eq($$SELECT scope FROM rasfp.alert_annotations('nodes', '2024-12-01Z', '2025-01-01Z', 2)$$,
                  ARRAY['old22', 'old20'], 'the latest are kept');

-- A short range reads a small share of the rows.
CREATE FUNCTION rows_read(relation regclass, call text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    counter text := 'SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relid = $1';
    before bigint;
    after bigint;
BEGIN
    EXECUTE counter INTO before USING relation;
    EXECUTE 'SELECT count(*) FROM rasfp.' || call;
    EXECUTE counter INTO after USING relation;
    RETURN after - before;
END $$;
ANALYZE rasfp_scores, rasfp_alerts;
SELECT ok(rows_read(relation, call || $$, '2025-01-04 08:00Z', '2025-01-04 09:00Z')$$)
          BETWEEN 1 AND (SELECT reltuples / 20 FROM pg_class WHERE oid = relation), call || ') reaches the index')
FROM (VALUES ('log'::regclass, $$event_series('log'$$), ('log', $$incident_annotations('log'$$),
             ('nodes', $$sensor_series('nodes', 'fan0'$$), ('rasfp_scores', $$score_series('nodes'$$),
             ('rasfp_alerts', $$alert_annotations('nodes'$$)) AS calls (relation, call);
SELECT throws_ok(format('SELECT rasfp.%s, NULL, NULL, top => -1)', call), '22023', 'top must be 0 or more, not -1', call || ') checks top')
FROM unnest(ARRAY[$$incident_annotations('log'$$, $$alert_annotations('nodes'$$]) AS call;
SELECT ok(rows_read('rasfp_alerts', 'open_alerts') < count(*) / 20, 'open alerts are found without the past ones') FROM rasfp_alerts;

-- The dashboard. Grafana fills in variables, then macros. Its format sqlstring doubles single quotes
-- and puts a backslash before double ones.
\set dashboard `cat docs/grafana.json`
CREATE TABLE dashboard AS SELECT :'dashboard'::jsonb AS json;
CREATE TABLE queries AS
SELECT panel ->> 'title' AS title, target ->> 'format' AS format, target ->> 'rawSql' AS query
FROM dashboard, jsonb_array_elements(json -> 'panels') AS panel, jsonb_array_elements(panel -> 'targets') AS target
UNION ALL
SELECT item ->> 'name', 'annotation', item #>> '{target,rawSql}'
FROM dashboard, jsonb_array_elements(json #> '{annotations,list}') AS item
UNION ALL
SELECT item ->> 'name', 'variable', item ->> 'query'
FROM dashboard, jsonb_path_query(json, '$.templating.list[*] ? (@.type == "query")') AS item;
SELECT is((SELECT count(*) FROM queries WHERE format <> 'variable'), regexp_count(json::text, '"rawSql"')::bigint,
          'every query is found') FROM dashboard;
SELECT is_empty($$SELECT uid FROM dashboard, jsonb_path_query(json, 'strict $.**.datasource.uid', silent => true) AS uid
                  WHERE uid <> '"${datasource}"'$$, 'the data source is a variable');

CREATE FUNCTION expand(query text, variables jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    variable record;
BEGIN
    FOR variable IN SELECT * FROM jsonb_each_text(variables) LOOP
        query := replace(query, '${' || variable.key || ':sqlstring}',
                         '''' || replace(replace(variable.value, '''', ''''''), '"', '\"') || '''');
    END LOOP;
    query := regexp_replace(query, '\$__timeFilter\(([^)]*)\)', '\1 BETWEEN $__timeFrom() AND $__timeTo()', 'g');
    query := replace(replace(query, '$__timeFrom()', quote_literal(variables ->> 'from')),
                     '$__timeTo()', quote_literal(variables ->> 'to'));
    RETURN replace(query, '$__interval', '1d');
END $$;

CREATE ROLE viewer;
CREATE FUNCTION answer(query text, variables jsonb) RETURNS json LANGUAGE plpgsql
SET role = viewer SET search_path = '' AS $$
DECLARE
    answer json;
BEGIN
    EXECUTE format('SELECT coalesce(json_agg(q), ''[]'') FROM (%s) AS q', public.expand(query, variables)) INTO answer;
    RETURN answer;
END $$;

-- The names have quotes. The log's last alerts are still on, and the archive was made just now.
ALTER TABLE log RENAME TO "the ""log's"" rows";
ALTER TABLE nodes RENAME fan0 TO "fan ""0'";
UPDATE rasfp_alerts SET closed = NULL WHERE monitor = 'nodes';
UPDATE rasfp_retention_log SET started = '2025-01-04';
SELECT bag_eq('TABLE rasfp.open_alerts', 'SELECT * FROM rasfp.alerts WHERE closed IS NULL', 'open alerts are those that have not closed');
GRANT SELECT ON ALL TABLES IN SCHEMA public TO viewer;
CREATE TABLE private (ts timestamptz, severity text);
CREATE TABLE choices AS
SELECT name, jsonb_build_object('from', '2025-01-01T00:00:00Z', 'to', until, 'by', 'rack', 'predictor', 'public.p',
                                'monitor', 'public.' || name, 'sensor', 'fan "0''',
                                'events', '"the ""log''s"" rows"'::regclass::oid, 'telemetry', 'nodes'::regclass::oid) AS variables
FROM (VALUES ('it''s "racks"', '2025-03-01T00:00:00Z'), ('nodes', '2025-01-05T12:00:00.5Z')) AS monitors (name, until);
INSERT INTO choices
SELECT 'none', variables || '{"monitor": "0", "predictor": "0", "events": "0", "telemetry": "0", "sensor": "(none)"}'
FROM choices LIMIT 1;

BEGIN READ ONLY;
SELECT json_agg(json_build_object('name', name, 'title', title, 'format', format, 'query', query,
                                  'rows', answer(query, variables))) AS answers
FROM queries, choices \gset
COMMIT;
CREATE TABLE answers AS
SELECT * FROM json_to_recordset(:'answers') AS a (name text, title text, format text, query text, rows jsonb);

SELECT ok(max(jsonb_array_length(rows)) > 0, format('%s "%s" has rows', format, title))
FROM answers GROUP BY format, title, query;
SELECT is_empty($$SELECT title, row FROM answers, jsonb_array_elements(rows) WITH ORDINALITY AS r (row, number)
                  WHERE format = 'time_series'
                    AND ((row ->> 'time')::timestamptz >= (rows -> greatest(number - 2, 0)::integer ->> 'time')::timestamptz
                         AND row - 'time' - 'metric' @? '$.* ? (@.type() == "number")') IS NOT TRUE$$,
                'series are numbers in time order');
SELECT is_empty($$SELECT title, row FROM answers, jsonb_array_elements(rows) AS row
                  WHERE format = 'annotation' AND (row ?& '{text,tags}'
                        AND (row ->> 'time')::timestamptz <= (row ->> 'timeend')::timestamptz) IS NOT TRUE$$,
                'annotations have their columns');
SELECT ok(rows @? format('$[*].* ? (@ == %s)', to_jsonb(variables ->> title))::jsonpath, 'the menu offers the ' || title)
FROM answers JOIN choices USING (name) WHERE format = 'variable' AND name = 'nodes';
SELECT is(rows -> 0 ->> '__text', 'public."the ""log''s"" rows"', 'a monitored relation comes first')
       || E'\n' || ok(rows::text !~ 'private', 'and one that the role may not read is absent')
FROM answers WHERE title = 'events' AND name = 'none';

CREATE ROLE stranger;
CREATE VIEW a_lure AS SELECT now() AS ts, 'INFO' AS severity;
GRANT SELECT ON a_lure TO viewer;
ALTER VIEW a_lure OWNER TO stranger;
SELECT is(jsonb_path_query_array(answer(query, '{"from": "", "to": ""}')::jsonb, '$[last - 1, last].__text'), '["(none)", "public.a_lure"]',
          'no menu starts on just any role''s relation')
FROM queries WHERE title = 'events';

SELECT bag_eq($$SELECT relation::text FROM rasfp.sources WHERE relation::text ~ '^old'$$, ARRAY['old', 'old_history'],
              'an archive is no source');

SELECT * FROM finish();
