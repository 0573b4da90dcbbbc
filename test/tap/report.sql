SELECT no_plan();
\ir ../include/report_data.sql

-- The words of a page, or of one section, and the numbers in its tooltips that match a pattern.
CREATE FUNCTION section(page text, id text) RETURNS text
RETURN split_part(split_part(page, '<section id="' || id || '">', 2), '</section>', 1);
CREATE FUNCTION words(markup text) RETURNS text
RETURN btrim(regexp_replace(markup, '(\s|<[^>]*>)+', ' ', 'g'));
CREATE FUNCTION total(markup text, pattern text) RETURNS bigint
RETURN (SELECT sum(found[1]::integer) FROM regexp_matches(markup, pattern, 'g') AS found);
CREATE FUNCTION sections(page text) RETURNS text
RETURN (SELECT string_agg(id[1], ' ') FROM regexp_matches(page, '<section id="(\w+)"', 'g') AS id);
CREATE FUNCTION score(figure float8) RETURNS text
RETURN CASE WHEN figure > 0 AND figure < 0.005 THEN '&#60;0.01' WHEN figure >= 0.995 AND figure < 1 THEN '&#62;0.99'
            ELSE to_char(figure, 'FM0.00') END;
CREATE FUNCTION says(page text, id text, expected text, description text) RETURNS text
RETURN alike(words(section(page, id)), '%' || expected || '%', description);

-- Every figure is that of the function that it comes from.
CREATE TABLE whole AS SELECT rasfp.report('log', 'nodes', 'p', 'd') AS page;
SELECT is(sections(page), 'findings incidents places backtest leads precursors anomalies traces network space log',
          'everything has a section') FROM whole;
SELECT is(total(section(page, 'incidents'), '<title>(\d+) from'),
          (SELECT count(*) FROM rasfp.incidents('log', per => 'rack')), 'the bars add up to the predictor''s incidents')
FROM whole;
SELECT is(total(section(page, 'places'), ': (\d+) incidents?</title>'),
          (SELECT count(*) FROM rasfp.incidents('log', '1 h', 'board')), 'the map adds up to those of the boards')
FROM whole;
SELECT says(page, 'backtest', format('%s %s %s %s %s', CASE WHEN is_baseline THEN method ELSE 'the model' END,
                                     score(f1), score("precision"), score(recall),
                                     to_char(alarms, 'FM999,999')), 'the scores of ' || method)
FROM whole, rasfp.backtest('p', 'log');
SELECT says(page, 'findings', format('caught %s of %s incidents that it had not seen, with %s alarms: %s', caught,
                                     incidents, alarms, verdict), 'the verdict')
       || E'\n' || is(total(section(page, 'leads'), '<title>(\d+) from'), caught, 'each catch has a lead time')
       || E'\n' || is(total(section(page, 'backtest'), 'class="s1"[^>]*><title>(\d+) from'), incidents - caught,
                      'and each miss a bar')
FROM whole, rasfp.backtest('p', 'log') WHERE NOT is_baseline;
SELECT says(page, 'precursors', format('%s %s%%', split_part(kind, '|', 4), round(100 * support)), 'the first precursor')
FROM whole, (SELECT * FROM rasfp.precursors('log', per => 'rack') LIMIT 1) AS first;
SELECT says(page, 'traces', 'node002 ' || sentence || ' cpu0_temp', 'the fault has a trace')
       || E'\n' || says(page, 'traces', 'Anomalous, ' || to_char(started, 'YYYY-MM-DD HH24:MI'), 'marked from its onset')
FROM whole, (SELECT * FROM rasfp.anomaly_episodes('d', 'nodes') LIMIT 1) AS worst;
SELECT is(regexp_count(page, '<path class="link')::bigint,
          (SELECT count(*) FROM rasfp.bn_edges(rasfp.detector_network(rasfp.model('d')))), 'each edge is drawn')
FROM whole;
SELECT says(page, 'space', round(100 - 100.0 * archive_bytes / bytes) || '%', 'the space saved')
FROM whole, rasfp.retention_log;

-- On paper: 100 days, and 10 failures of one node in two.
CREATE TABLE fleet AS
SELECT timestamptz '2025-01-01' + n * interval '10 days' AS ts, 'a' AS location, true AS failure
FROM generate_series(0, 9) AS n
UNION ALL SELECT timestamptz '2025-04-11' - interval '1 us', 'b', false;
SELECT alike(words(page), '%Incidents 10 in 100 days Machine MTBF 10 days 95\%: 5.4 days to 21 days%', 'the headlines')
       || E'\n' || says(page, 'findings', 'a had 10 incidents, against 5 expected', 'a node that stands out')
FROM rasfp.report('fleet') AS page;
SELECT says(rasfp.report('fleet', since => '2025-01-05', until => '2025-02-04'), 'findings', '3 incidents in 30 days',
            'since and until');
SELECT says(rasfp.report('fleet', until => '2025-01-01 02:00'), 'incidents', 'Incidents per minute', 'a short period');
CREATE TABLE strayed AS TABLE log UNION ALL (SELECT 'epoch', location, severity, component, category, message, planted
                                             FROM log WHERE severity = 'FATAL' LIMIT 1);
SELECT is(section(rasfp.report('strayed'), 'incidents'), section(rasfp.report('log'), 'incidents'),
          'a row from 1970 does not stretch the timeline');

CREATE VIEW skewed AS
SELECT timestamptz '2025-01-01' + n * interval '2 h' AS ts, 'n' || greatest(n - 242, 1) AS node, true AS failure
FROM generate_series(1, 342) AS n;
SELECT says(rasfp.report('skewed'), 'places', '0 1 to 3 4 to 9 10 to 27 28 to 81 82 to 243',
            'one bad node does not flatten the map''s shades');

CREATE VIEW steady AS
SELECT timestamptz '2025-01-01' + n * interval '12 h' AS ts, 'n' || n % 10 AS node, true AS failure
FROM generate_series(1, 4000) AS n;
CREATE VIEW with_jobs AS TABLE steady UNION ALL SELECT '2025-01-02', n::text, false FROM generate_series(1, 300) AS n;
SELECT alike(words(page), '%MTBF 12 h 95\%: within 3\%%', 'an interval narrower than the rounding')
       || E'\n' || says(page, 'findings', 'All 10 places in the log failed', 'every place failed')
FROM rasfp.report('steady') AS page;
SELECT says(rasfp.report('with_jobs'), 'findings', '10 of the 310 places in the log failed, none more often',
            'job numbers are no nodes, and make no node stand out');

-- Any subset.
CREATE TABLE nothing (LIKE log);
CREATE TABLE no_readings (LIKE nodes);
CREATE VIEW quiet AS SELECT * FROM log WHERE severity <> 'FATAL';
CREATE VIEW bare AS SELECT ts FROM log;
CREATE VIEW placeless AS SELECT ts, failure FROM fleet;
SELECT is(sections(page), 'findings ' || ids, 'sections for ' || what)
       || E'\n' || says(page, 'findings', finding, 'and its finding')
FROM (VALUES
    ('events', rasfp.report('log'), 'incidents places precursors space log', 'incidents in 60 days'),
    ('no rows', rasfp.report('nothing'), 'incidents space log', 'no rows in the period'),
    ('no incidents', rasfp.report('quiet'), 'incidents space log', 'No incident'),
    ('times alone', rasfp.report('bare'), 'incidents space log', 'no column that marks failures'),
    ('no places', rasfp.report('placeless'), 'incidents precursors space log', '10 incidents'),
    ('a predictor', rasfp.report(predictor => 'p'), 'backtest space', 'no events were given'),
    ('a predictor with no rows', rasfp.report('nothing', predictor => 'p'), 'incidents backtest space log',
     'no backtest: relation nothing has no rows'),
    ('telemetry', rasfp.report(telemetry => 'nodes'), 'traces space', '21 sensors at 4 places'),
    ('no readings', rasfp.report(telemetry => 'no_readings', detector => 'd'), 'traces network space', 'no readings'),
    ('healthy days', rasfp.report(telemetry => 'nodes', detector => 'd', since => '2025-01-05 04:00',
                                  until => '2025-01-05 07:00'), 'anomalies traces network space', 'Nothing was anomalous'),
    ('a detector', rasfp.report(detector => 'd'), 'network space', 'knows 21 sensors'),
    ('no arguments', rasfp.report(), 'space', 'Retention packed')) AS cases (what, page, ids, finding);

INSERT INTO strayed SELECT '2025-02-28', 'R00-M0-N00', 'WARN', 'MC', 'Door', 'door open';
SELECT says(rasfp.report('strayed'), 'news', 'WARN MC Door: door open 1 new', 'a new kind');
SELECT count(*) AS trained FROM rasfp.train_predictor('all', 'log', 'event_count') \gset
SELECT says(rasfp.report('log', predictor => 'all'), 'backtest', 'trained again on 3 splits%at other thresholds',
            'retraining is owned up to, and has a curve');
CREATE TABLE replay AS SELECT * FROM rasfp._backtest_views(rasfp.model('all'), 'log', NULL, NULL, NULL, NULL, NULL, NULL);
SELECT results_eq(format('SELECT (%1$s).* FROM replay WHERE num_nonnulls(%1$s) = 1', part),
                  format($$SELECT * FROM rasfp.%s('all', 'log')$$, call), 'one replay gives the rows of ' || call)
FROM (VALUES ('score', 'backtest'), ('incident', 'backtest_incidents'), ('point', 'backtest_curves')) AS views (part, call);

CREATE VIEW coolant AS SELECT * FROM log WHERE severity = 'FATAL' AND category = 'Coolant_Monitor';
SELECT count(*) AS trained FROM rasfp.train_predictor('apart', 'quiet', 'event_count', gap => '1 h',
                                                      failures => 'coolant', until => '2025-02-10') \gset
SELECT says(rasfp.report('quiet', predictor => 'apart'), 'findings', count(*) || ' incidents in',
            'the predictor''s failures and gap apply')
FROM rasfp.incidents('coolant', '1 h');

-- Other shapes of telemetry.
CREATE VIEW tall AS
SELECT ts, location, sensor, value FROM nodes, LATERAL (VALUES ('cpu0_temp', cpu0_temp::float8), ('cpu1_temp', cpu1_temp),
    ('cpu0_power', cpu0_power), ('energy', extract(epoch FROM ts) * 3)) AS readings (sensor, value);
SELECT says(rasfp.report(telemetry => 'tall'), 'traces', 'energy, rise per second 2.96 2.98 3 ', 'a counter is a rate');
SELECT count(*) AS trained FROM rasfp.train_detector('one', 'tall', until => '2025-01-05',
                                                     options => '{"per": "machine", "network": false}') \gset
CREATE VIEW fewer AS SELECT * FROM tall WHERE sensor <> 'energy';
SELECT says(page, 'traces', 'node002/cpu0_temp', 'the whole machine''s sensors')
       || E'\n' || says(page, 'network', 'closest peers', 'peers stand in for a network')
FROM rasfp.report(telemetry => 'tall', detector => 'one') AS page;
SELECT says(rasfp.report(telemetry => 'fewer', detector => 'one'), 'traces', 'node002/cpu0_temp', 'a counter that has gone');
CREATE TABLE spiked AS
SELECT timestamptz '2025-01-01' + n * interval '1 min' AS ts, CASE n WHEN 7777 THEN 950 ELSE n % 7 END AS load
FROM generate_series(1, 20000) AS n UNION ALL SELECT 'epoch', 1;
SELECT says(rasfp.report(telemetry => 'spiked'), 'traces', '800 1000 Jan % 2025-01-01 to 2025-01-14',
            'a trace keeps one spike, and drops a stray time');

CREATE VIEW endless AS SELECT ts, 1.5 AS load FROM unnest('{2025-01-01,294276-12-31}'::timestamptz[]) AS ts;
SELECT says(rasfp.report(telemetry => 'endless'), 'findings', '1 sensor at 1 place', 'a row at the end of time');

-- The session's settings and rights.
CREATE ROLE reader;
GRANT SELECT ON log, nodes, rasfp_models, rasfp_retention_log TO reader;
BEGIN READ ONLY;
SET LOCAL ROLE reader;
SET LOCAL timezone = 'Pacific/Chatham';
SET LOCAL DateStyle = 'SQL, DMY';
SET LOCAL IntervalStyle = sql_standard;
SET LOCAL extra_float_digits = -14;
SELECT md5(rasfp.report('log', 'nodes', 'p', 'd')) AS as_reader \gset
COMMIT;
SELECT is(:'as_reader', md5(page), 'a read-only role in another zone gets the same page') FROM whole;
CREATE ROLE stranger;
SET ROLE stranger;
SELECT rasfp.report() AS as_stranger \gset
RESET ROLE;
SELECT says(:'as_stranger', 'findings', 'nothing to report', 'others'' archives stay private');
SELECT throws_like($$SET LOCAL ROLE stranger; SELECT rasfp.report('log')$$, 'permission denied%', 'and so do their tables');
CREATE FUNCTION own_rows() RETURNS SETOF fleet LANGUAGE plpgsql STABLE AS 'BEGIN RETURN QUERY TABLE fleet; END';
CREATE VIEW on_path AS SELECT * FROM own_rows();
SELECT says(rasfp.report('on_path'), 'findings', '10 incidents', 'a view may rely on search_path');
SET search_path = '';
SELECT rasfp.report('public.log', predictor => 'public.p') AS pathless \gset
RESET search_path;
SELECT is(section(:'pathless', 'backtest'), section(page, 'backtest'), 'and the report does not') FROM whole;

SELECT throws_ok($$SELECT rasfp.report('log', predictor => 'd')$$, '42809', 'model "d" is a detector, not a predictor');
SELECT throws_like($$SELECT rasfp.report(detector => 'none')$$, 'there is no model "none"%');
SELECT throws_like($$SELECT rasfp.report('log', per => 'shelf')$$, '%shelf%');

-- Text.
SELECT is(substring(rasfp.report(title => E'<a b="c" d=''e''>&\u00e9\U0001F525\u202E\x1b\n%s') FROM '<h1>(.*)</h1>'),
          '&#60;a b=&#34;c&#34; d=&#39;e&#39;&#62;&#38;&#233;&#128293;&#65533;&#65533; %s', 'text is escaped');
SELECT is(substring(rasfp.report(title => repeat('x', 1000000)) FROM '<h1>(.*)</h1>'), repeat('x', 199) || '&hellip;',
          'and cut');

-- Anyone can hand the drawing any facts. Each value in turn is replaced by one of the wrong sort.
CREATE TABLE facts AS SELECT rasfp._report_facts('log', 'nodes', 'p', 'd', NULL, NULL, NULL, NULL, NULL, NULL, NULL) AS facts;
CREATE TABLE paths AS
WITH RECURSIVE walk (path, value) AS (
    SELECT '{}'::text[], facts FROM facts
    UNION ALL
    SELECT path || key, child FROM walk, LATERAL (
        SELECT * FROM jsonb_each(CASE jsonb_typeof(value) WHEN 'object' THEN value END)
        UNION ALL
        SELECT n::text, value -> n FROM generate_series(0, 4) AS n
        WHERE jsonb_typeof(value) = 'array' AND (n = 0 OR jsonb_typeof(value -> n) = 'number')) AS c (key, child))
SELECT path FROM walk WHERE cardinality(path) > 0;
SELECT ok(count(*) > 1000 AND bool_and(right(rasfp._report_page(
              jsonb_build_object(path[1], jsonb_set(facts, path, wrong) -> path[1]), NULL, NULL), 7) = '</html>'),
          'wrong facts still give a page')
FROM facts, paths, jsonb_array_elements('[null, -1e300, 1e300, 0, [[], {}]]') AS wrong;

SELECT * FROM finish();
