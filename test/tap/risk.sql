SELECT no_plan();
\ir ../include/small_log.sql
CREATE INDEX ON log (ts);
ANALYZE log;

CREATE TABLE models (name text);
INSERT INTO models SELECT method FROM unnest('{recent_failure,event_count,period,logistic,mlp,boosting,blend,cnn,svm}'::text[]) AS method
WHERE train(method, method, CASE method WHEN 'svm' THEN '{"svm_sample": 300}' ELSE '{}' END::jsonb, 'rack') = method;
INSERT INTO models SELECT 'machine' WHERE train('machine', 'blend', '{"horizons": ["15 min", "4 h"]}') = 'blend';
INSERT INTO models SELECT 'isolated' WHERE train('isolated', 'blend', '{"isolated": true}', 'rack') = 'blend';

-- Some moments of each sort.
CREATE TABLE moments AS
SELECT * FROM (SELECT name, p.*, row_number() OVER (PARTITION BY name, alarm, in_storm ORDER BY md5(p::text)) AS n
               FROM models, rasfp.predict(name, 'log', '2025-02-10') AS p) AS numbered WHERE n <= 8;
CREATE TABLE risks AS
SELECT name, m.ts AS as_of, r.* FROM moments AS m, rasfp.risk(name, 'log', m.ts) AS r WHERE r.scope = m.scope;

SELECT bag_eq(format('SELECT ts, scope, probability, alarm, in_storm FROM risks WHERE name = %L AND alarm IS NOT NULL', name),
              format('SELECT ts, scope, probability, alarm, in_storm FROM moments WHERE name = %L', name),
              name || ': equals predict at its moments') FROM models;
SELECT bag_eq($$SELECT ts, array_agg(probability ORDER BY horizon) FROM risks WHERE name = 'machine' GROUP BY ts$$,
              $$SELECT ts, probabilities FROM moments WHERE name = 'machine'$$, 'at every horizon');
SELECT is_empty($$SELECT FROM risks WHERE alarm <> (probability >= threshold AND NOT in_storm)$$, 'an alarm is the threshold, outside a storm');
SELECT ok(bool_and(cardinality(reasons) BETWEEN 1 AND 3 AND (evidence -> -1 ->> 'probability_without')::float8 < probability),
          name || ': every alarm has reasons, without which the risk is lower')
FROM risks WHERE alarm AND name <> 'recent_failure' GROUP BY name;
SELECT is_empty($$SELECT FROM risks WHERE name = 'recent_failure' AND (cardinality(reasons) > 0) <> EXISTS (
                      SELECT FROM log WHERE severity = 'FATAL' AND location LIKE scope || '%' AND ts <= as_of AND ts > as_of - interval '84 h')$$,
                'recent_failure has a reason when there was one, and only then');
SELECT is_empty($$SELECT FROM risks, jsonb_array_elements(evidence) AS e, jsonb_array_elements(e -> 'recent') AS row
                  WHERE NOT EXISTS (SELECT FROM log WHERE ts = (row ->> 'ts')::timestamptz AND ts <= as_of AND location = row ->> 'location'
                                    AND row ->> 'kind' LIKE concat_ws(' ', severity, component, category) || '%')$$,
                'the evidence is rows of the log');
SELECT cmp_ok(avg((planted ~ 'precursor|decoy')::int), '>=', 0.7, name || ': the first reason for an alarm is mostly a planted warning sign')
FROM risks JOIN log ON log.ts = (evidence #>> '{0,recent,0,ts}')::timestamptz
WHERE alarm AND name IN ('blend', 'boosting', 'logistic', 'machine') GROUP BY name;

-- A burst of a kind that warns, on a board of its own, against the same log without it.
CREATE TABLE sign AS SELECT severity, component, category, min(message) AS message FROM log WHERE planted = 'precursor'
GROUP BY 1, 2, 3 ORDER BY count(*) DESC LIMIT 1;
CREATE TABLE calm AS SELECT ts, location, severity, component, category, message FROM log
WHERE (severity, component, category) NOT IN (SELECT severity, component, category FROM sign) AND planted IS DISTINCT FROM 'precursor'
  AND location NOT LIKE 'R01-M1-N07%' AND severity <> 'FATAL';
CREATE VIEW burst AS TABLE calm UNION ALL
SELECT timestamptz '2025-02-20 11:59' - i * interval '2 min', 'R01-M1-N07-J03', sign.* FROM sign, generate_series(0, 13) AS i;
CREATE TABLE explained AS SELECT name, r.* FROM unnest('{logistic,mlp,boosting,blend,isolated}'::text[]) AS name,
                                                rasfp.risk(name, 'burst', '2025-02-20 12:00', '{R01}') AS r;
SELECT alike(reasons[1], format('14 x %s %s %s: %% in the last 30 min', severity, component, category), name || ' names the burst')
FROM explained, sign;
SELECT is((e.evidence #>> '{0,probability_without}')::float8, r.probability, name || ': probability_without is the risk once those rows are deleted')
FROM explained AS e, rasfp.risk(name, 'calm', '2025-02-20 12:00', '{R01}') AS r;
SELECT is(jsonb_path_query_array(evidence, '$[0].recent[*].ts') ->> 4, '2025-02-20T11:51:00+00:00', 'the last five of them are listed, latest first')
FROM explained WHERE name = 'blend';

CREATE TABLE twins (LIKE calm);
INSERT INTO twins SELECT '2025-02-20 11:30', 'R00', severity, 'a', 'b', 'down' FROM unnest('{FATAL,EMERG}'::text[]) AS severity;
INSERT INTO twins VALUES ('2025-02-20 11:40', 'R00', 'INFO', 'a', 'b', 'fine');
SELECT is(reasons, '{"2 x FATAL a b: down, or other kinds counted with it, in the last 30 min"}'::text[], 'a rule names only what it looks at')
FROM rasfp.risk('recent_failure', 'twins', '2025-02-20 11:45', '{R00}');

-- Any time, and no later row.
CREATE TABLE past AS SELECT * FROM log WHERE ts <= '2025-02-20 10:07:01.5' ORDER BY md5(log::text);
SELECT results_eq(format($$SELECT * FROM rasfp.risk(%L, 'log', '2025-02-20 10:07:01.5')$$, name),
                  format($$SELECT * FROM rasfp.risk(%L, 'past', '2025-02-20 10:07:01.5')$$, name), name || ': no later row, in any order') FROM models;
SELECT results_eq($$SELECT scope, last_event, staleness FROM rasfp.risk('blend', 'log', '2025-02-20 10:07:01.5') WHERE scope IS NOT NULL ORDER BY 1$$,
                  $$SELECT left(location, 3), max(ts), '2025-02-20 10:07:01.5' - (SELECT max(ts) FROM past) FROM past GROUP BY 1 ORDER BY 1$$,
                  'last_event and staleness');

-- Quiet scopes.
CREATE VIEW one_quiet AS SELECT * FROM log WHERE location NOT LIKE 'R01%' OR ts < '2025-02-10';
SELECT bag_eq($$SELECT scope FROM rasfp.risk('blend', 'one_quiet', '2025-02-20')$$, $$VALUES ('R00'), ('R02'), (NULL)$$, 'one row stands for the quiet scopes');
SELECT is(r.probability, p.probability, 'with the probability that predict gives them')
FROM rasfp.risk('blend', 'one_quiet', '2025-02-20') AS r, rasfp.predict('blend', 'one_quiet', '2025-02-20', '2025-02-20 00:00:01') AS p
WHERE r.scope IS NULL AND p.scope = 'R01';
SELECT bag_eq($$SELECT scope, last_event IS NULL, probability FROM rasfp.risk('blend', 'one_quiet', '2025-02-20', '{R01,R77,R00-M0-N01,R00}')$$,
              $$SELECT unnest(CASE WHEN scope IS NULL THEN '{R01,R77}' ELSE ARRAY[scope] END), scope IS NULL, probability
                FROM rasfp.risk('blend', 'one_quiet', '2025-02-20') WHERE scope IS DISTINCT FROM 'R02'$$, 'named scopes get a row each');
SELECT results_eq($$SELECT scope, last_event, staleness FROM rasfp.risk('machine', 'log', '2046-01-01') WHERE alarm IS NOT NULL$$,
                  $$SELECT '', NULL::timestamptz, '2046-01-01' - max(ts) FROM log$$, 'long after the last row, staleness still says how long');
SELECT is_empty($$SELECT FROM models, rasfp.risk(name, 'log', '2020-01-01') WHERE staleness IS NOT NULL OR probability IS NULL$$, 'before the first, it is NULL');
SELECT is_empty($$SELECT FROM rasfp.risk('blend', 'log', '2025-02-20', '{}')$$, 'no scopes, no rows');
SELECT results_eq($$SELECT reasons IS NOT NULL FROM rasfp.risk('blend', 'log', '2025-02-20', explain => 2)$$,
                  'VALUES (true), (true), (false), (false)', 'explain limits the reasons');

CREATE VIEW one_rack AS SELECT * FROM log WHERE location LIKE 'R01%';
SELECT results_eq($$SELECT * FROM rasfp.predict('isolated', 'one_rack', '2025-02-10', '2025-02-20')$$,
                  $$SELECT * FROM rasfp.predict('isolated', 'log', '2025-02-10', '2025-02-20') WHERE scope = 'R01'$$,
                  'an isolated model needs no rows of other scopes');

CREATE TABLE outages AS SELECT ts AS started, ts + '1 h' AS ended, scope AS location FROM moments WHERE name = 'blend' AND alarm AND n = 1;
SELECT results_eq($$SELECT in_maintenance, alarm FROM outages, rasfp.risk('blend', 'log', started, ARRAY[location], maintenance => 'outages')$$,
                  'VALUES (true, false)', 'maintenance holds an alarm back');

-- Sensors.
CREATE TABLE fleet AS SELECT * FROM rasfp.simulate_telemetry(4, duration => '10 days', step => '2 min', faults => 48);
CREATE INDEX ON fleet (ts);
ANALYZE fleet;
CREATE TABLE faults AS SELECT ts, location, 'FATAL' AS severity FROM fleet WHERE abnormal;
SELECT chosen FROM rasfp.train_predictor('sensors', 'faults', 'logistic', '20 min', gap => '5 min', per => 'node',
                                         options => '{"telemetry_alone": true, "max_samples": 4000}', telemetry => 'fleet') \gset
CREATE TABLE sensed AS SELECT p.probability AS predicted, r.* FROM rasfp.predict('sensors', 'faults') AS p, rasfp.risk('sensors', 'faults', p.ts, ARRAY[p.scope]) AS r
WHERE p.raised AND p.ts > '2025-01-07';
SELECT ok(count(*) > 5 AND bool_and(predicted = probability), 'with telemetry, it equals predict') FROM sensed;
SELECT is_empty($$SELECT FROM sensed WHERE (reasons[1] ~ ('^\w+ at ' || scope || ' is .*, (above|below) its usual ')) IS NOT TRUE$$, 'and names a sensor');
SELECT ok(bool_and((to_jsonb(fleet) ->> (e ->> 'sensor'))::real = (e ->> 'value')::real), 'with its reading')
FROM (SELECT evidence -> 0 AS e FROM sensed) AS first JOIN fleet ON ts = (e ->> 'ts')::timestamptz AND location = e ->> 'location';
SELECT is(telemetry_staleness, '2025-02-01' - (SELECT max(ts) FROM fleet), 'and says how stale the telemetry is') FROM rasfp.risk('sensors', 'faults', '2025-02-01');

-- How many rows a call reads. The planner looks at a few itself.
CREATE FUNCTION rows_read(relation regclass, query text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    counted CONSTANT text := 'SELECT seq_tup_read + coalesce(idx_tup_fetch, 0) FROM pg_stat_xact_user_tables WHERE relid = $1';
    before bigint;
    after bigint;
BEGIN
    EXECUTE counted INTO before USING relation;
    EXECUTE query;
    EXECUTE counted INTO after USING relation;
    RETURN after - before;
END $$;
CREATE FUNCTION rows_within(since timestamptz, until timestamptz) RETURNS bigint RETURN (SELECT count(*) + 10 FROM log WHERE ts BETWEEN since AND until);
SELECT cmp_ok(rows_read('log', format($$SELECT count(*) FROM rasfp.risk(%L, 'log', '2025-02-20')$$, name)), '<=',
              rows_within(timestamptz '2025-02-20' - history, '2025-02-20'), format('%s: risk reads %s of rows', name, history))
FROM (VALUES ('blend', interval '85 h'), ('machine', '85 h'), ('period', '6 h')) AS t (name, history);
SELECT cmp_ok(rows_read('log', $$SELECT count(*) FROM rasfp.risk('blend', 'log', '2026-01-01')$$), '<=', 10::bigint, 'and next to none after the log');
SELECT cmp_ok(rows_read('log', $$SELECT count(*) FROM rasfp.predict('machine', 'log', '2025-02-20', '2025-02-21')$$), '<=',
              rows_within('2025-02-16 11:00', '2025-02-21'), 'predict, for the machine, reads as little before since');
SELECT cmp_ok(rows_read('fleet', $$SELECT count(*) FROM rasfp.risk('sensors', 'faults', '2025-01-09')$$), '<=', 4 * 30 * 25::bigint, 'and of telemetry, 73 horizons at most');
CREATE TABLE saved AS SELECT state FROM rasfp._predict_step(rasfp.model('blend'), 'log', NULL, '2025-02-19', '2025-02-20') WHERE state IS NOT NULL;
SELECT cmp_ok(rows_read('log', $$SELECT count(*) FROM saved, rasfp._predict_step(rasfp.model('blend'), 'log', state, '2025-02-20', '2025-02-20 06:00')$$), '<=',
              rows_within('2025-02-20', '2025-02-20 06:00'), 'a step reads the new rows alone');

SELECT throws_ok($$SELECT rasfp.risk('blend', 'log', NULL)$$, '22004', NULL, 'a null time');
SELECT throws_ok($$SELECT rasfp.risk('blend', 'log', 'infinity')$$, '22023', 'as_of must be a finite time', 'an infinite one');
SELECT throws_ok($$SELECT rasfp.risk('blend', 'log', explain => -1)$$, '22023', 'explain must be 0 or more, not -1', 'a negative explain');
SELECT is(count(*), 22::bigint, 'the first and the last time of all')
FROM models, unnest('{4714-11-24 00:00 BC,294276-12-31 23:59:59.999999}'::timestamptz[]) AS t, rasfp.risk(name, 'twins', t, '{R00}') WHERE alarm IS NOT NULL;

SELECT * FROM finish();
