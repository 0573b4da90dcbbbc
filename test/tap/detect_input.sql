-- Detectors on bad and on large input.
SELECT no_plan();
SET client_min_messages = warning;
SELECT FROM setseed(0.2);
\i test/include/resealed.sql

CREATE TABLE plain AS
SELECT timestamptz '2025-01-01Z' + i * interval '1 min' AS ts, 'n' || n AS node, x + random() AS a, 2 * x + random() AS b, random() AS c
FROM generate_series(0, 299) AS i, generate_series(1, 3) AS n, LATERAL (SELECT 5 * sin(i / 7.0 + n)) AS s (x);
CREATE TABLE methods AS SELECT unnest('{auto,svm,moving_average}'::text[]) AS method;
SELECT FROM methods AS m, rasfp.train_detector(m.method, 'plain', m.method);

CREATE VIEW few AS SELECT * FROM plain WHERE ts < '2025-01-01 00:09Z';
CREATE VIEW once AS SELECT ts, node || g AS node, a FROM few, generate_series(1, 20) AS g WHERE ts = '2025-01-01Z';
CREATE VIEW wordy AS SELECT ts, node FROM plain;
CREATE VIEW blank AS SELECT ts, 'NaN'::float8 AS a FROM plain;
CREATE VIEW renamed AS SELECT ts, a AS z FROM plain;
SELECT throws_like(query, message, message) FROM (VALUES
    ($$SELECT rasfp.train_detector('x', 'few')$$, 'too few rows%27 snapshots%'),
    ($$SELECT rasfp.train_detector('x', 'once')$$, 'too few rows%read twice'),
    ($$SELECT rasfp.train_detector('x', 'plain', since => '2030-01-01')$$, 'too few rows%none'),
    ($$SELECT rasfp.train_detector('x', 'wordy')$$, '%sensor%'),
    ($$SELECT rasfp.train_detector('x', 'blank')$$, 'no sensor has a reading%'),
    ($$SELECT rasfp.train_detector('x', NULL)$$, 'telemetry must not be null'),
    ($$SELECT rasfp.train_detector('x', 'plain', 'magic')$$, '%method%magic%'),
    ($$SELECT rasfp.train_detector('x', 'plain', options => '{"nu": 0.1}')$$, 'unknown option "nu"'),
    ($$SELECT rasfp.train_detector('x', 'plain', options => '{"false_alarms": 2}')$$, '%false_alarms%'),
    ($$SELECT rasfp.train_detector('x', 'plain', options => '{"step": "0"}')$$, '%"step" above 0'),
    ($$SELECT rasfp.train_detector('x', 'plain', options => '{"groups": {"q": "fan"}}')$$, '%"q", which is no sensor%'),
    ($$SELECT rasfp.train_detector('x', 'plain', options => '{"groups": ["a"]}')$$, '%must be an object%'),
    ($$SELECT rasfp.train_detector('x', 'plain', options => '{"cuts": {"a": [3, 2, 1]}}')$$, '%must ascend'),
    ($$SELECT rasfp.train_detector('x', 'plain', options => '{"cuts": {"a": [3]}}')$$, '%needs 3 numbers%'),
    ($$SELECT rasfp.detect('auto', 'renamed')$$, '3 of the detector''s 3 sensors have no reading here%'),
    ($$SELECT rasfp.detect('auto', 'plain', max_sensors => -1)$$, 'max_sensors must not be negative%'),
    ($$SELECT rasfp.detect('nothing', 'plain')$$, 'there is no model%'),
    ($$SELECT rasfp.compare_detectors('plain')$$, 'there are no labelled rows%')) AS t (query, message);
SELECT is_empty($$SELECT * FROM rasfp.detect('auto', 'plain', since => '2030-01-01')$$, 'an empty period gives no rows');

CREATE VIEW more AS SELECT *, random() AS newcomer FROM plain;
SELECT results_eq($$SELECT * FROM rasfp.detect('auto', 'more')$$, $$SELECT * FROM rasfp.detect('auto', 'plain')$$,
                  'a sensor that appears is ignored');
CREATE VIEW less AS SELECT ts, node, a, c FROM plain;
CREATE VIEW nulled AS SELECT *, NULL::float8 AS b FROM less;
SELECT results_eq($$SELECT * FROM rasfp.detect('auto', 'less')$$, $$SELECT * FROM rasfp.detect('auto', 'nulled')$$,
                  'one that vanishes is missing');

CREATE FUNCTION wild(value float8, share float8) RETURNS float8 VOLATILE
RETURN CASE WHEN random() < share THEN ('{NaN,Infinity,-Infinity,1e308,-1e308,5e-324,0,NULL}'::float8[])[1 + floor(random() * 8)] ELSE value END;
CREATE TABLE wild AS SELECT ts, node, wild(a, 0.02) AS a, wild(b, 0.5) AS b, wild(c, 1) AS c, 1e308 AS d, 0 AS e, 1e-310 * random() AS f FROM plain;
ALTER TABLE wild ALTER d TYPE float8;
SELECT FROM methods AS m, rasfp.train_detector('wild ' || m.method, 'wild', m.method);
SELECT ok(count(*) = 900 AND bool_and(score >= 0 AND score < 'Infinity' AND anomalous = (score >= 1)), model || ': scores are finite on wild readings')
FROM methods, unnest(ARRAY[method, 'wild ' || method]) AS model, rasfp.detect(model, 'wild') GROUP BY model;
SELECT ok(count(*) > 0 AND bool_and(sentence !~* 'nan|inf'), method || ': so are the sentences')
FROM methods, rasfp.anomalies(method, 'wild') GROUP BY method;
CREATE TABLE spiked AS TABLE plain;
UPDATE spiked SET a = 1e308 WHERE ts = '2025-01-01 02:00Z' AND node = 'n1';
UPDATE spiked SET a = a + 30 WHERE ts >= '2025-01-01 04:50Z' AND node = 'n2';
SELECT FROM rasfp.train_detector('spiked', 'spiked', until => '2025-01-01 04:30Z');
SELECT results_eq($$SELECT location, sensors[1] FROM rasfp.anomaly_episodes('spiked', 'spiked') ORDER BY started$$,
                  $$VALUES ('n1', 'a'), ('n2', 'a')$$, '1e308 is an anomaly, and in training blinds no one');

-- Any byte may be wrong under a right checksum.
CREATE FUNCTION survives(model bytea) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM rasfp.model_info(model), rasfp.correlation_dot(model), rasfp.detector_sensors(model);
    PERFORM FROM rasfp._anomalies(model, 'wild', NULL, '2025-01-01 00:40Z', NULL, NULL);
    RETURN (SELECT coalesce(bool_and(score < 'Infinity' AND score IS NOT NULL), true)
            FROM rasfp._detect(model, 'wild', NULL, '2025-01-01 00:40Z', NULL, 5));
EXCEPTION WHEN data_exception OR undefined_column OR configuration_limit_exceeded THEN
    RETURN true;
END $$;
SELECT FROM methods AS m, rasfp.train_detector(m.method, 'plain', m.method, options => '{"max_parents": 1}');
SELECT ok(bool_and(survives(resealed(set_byte(model, 16 + floor(random() * (length(model) - 16))::int, ('{0,1,127,128,255}'::int[])[1 + i % 5])))),
          method || ': a damaged model is refused, or gives finite scores')
FROM methods, rasfp.model(method) AS model, generate_series(1, 400) AS i GROUP BY method;

-- 2,000 sensors, in pairs
CREATE TABLE broad AS
SELECT timestamptz '2025-01-01Z' + i * interval '1 min' AS ts, 's' || 2 * pair + side AS sensor,
       x + random() / 10 + CASE WHEN i >= 290 AND pair = 617 AND side = 0 THEN 5 ELSE 0 END AS value
FROM (SELECT i, pair, random() AS x FROM generate_series(0, 299) AS i, generate_series(0, 999) AS pair) AS pairs, generate_series(0, 1) AS side;
SET rasfp.memory_limit = '400MB';
SELECT is(sensors, 2000, '2,000 sensors train in 400 MB') FROM rasfp.train_detector('broad', 'broad', until => '2025-01-01 04:00Z');
SELECT results_eq($$SELECT started BETWEEN '2025-01-01 04:50Z' AND '2025-01-01 04:52Z', sensors FROM rasfp.anomaly_episodes('broad', 'broad')$$,
                  $$VALUES (true, '{s1234}'::text[])$$, 'and one at fault among them is found');
SELECT throws_like($$SELECT rasfp.detector_network(rasfp.model('broad'))$$, '%has no network', 'so many get no network unasked');
CREATE VIEW five_hundred AS SELECT * FROM broad WHERE substr(sensor, 2)::int < 500;
SELECT FROM rasfp.train_detector('five hundred', 'five_hundred');
SELECT cmp_ok(count(*), '>=', 490::bigint, '500 do, and it joins the pairs')
FROM rasfp.detector_sensors(rasfp.model('five hundred')) WHERE 's' || (substr(sensor, 2)::int # 1) = ANY (blanket);
SET rasfp.memory_limit = '32MB';
SELECT throws_like($$SELECT rasfp.train_detector('broad', 'broad')$$, 'not enough memory%', 'past the budget comes an error');
RESET rasfp.memory_limit;
CREATE VIEW too_broad AS SELECT ts, sensor || '.' || g AS sensor, value FROM broad, generate_series(1, 3) AS g WHERE ts < '2025-01-01 00:03Z';
SELECT throws_like($$SELECT rasfp.train_detector('x', 'too_broad')$$, '%at most 4096 sensors, not 6000', 'and past the limit');

SELECT * FROM finish();
