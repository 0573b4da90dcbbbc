SELECT no_plan();
SET client_min_messages = warning;
SET timezone = 'UTC';

-- The log has the failures and nothing else; only the sensors give warning.
CREATE TABLE fleet AS SELECT * FROM rasfp.simulate_telemetry(4, duration => '16 days', step => '2 min', faults => 64);
CREATE TABLE events AS SELECT ts, location, 'FATAL' AS severity FROM fleet WHERE abnormal;
CREATE FUNCTION train(name text, method text, telemetry regclass, options jsonb DEFAULT '{}') RETURNS text
RETURN (SELECT chosen FROM rasfp.train_predictor(name, 'events', method, '20 min', gap => '5 min', per => 'node',
                                                 until => '2025-01-12', options => options, telemetry => telemetry));
CREATE FUNCTION f1(name text) RETURNS float8 RETURN (SELECT f1 FROM rasfp.backtest(name, 'events') WHERE NOT is_baseline);

SELECT is(train('events', 'logistic', NULL), 'logistic', 'events alone');
SELECT cmp_ok(f1('events'), '<', 0.3::float8, 'foretell nothing');
SELECT is(train(method, method, 'fleet', '{"telemetry_alone": true}'), method, method || ' on telemetry alone')
FROM unnest('{logistic,mlp,svm}'::text[]) AS method;
SELECT cmp_ok(f1(method), '>', 0.6::float8, method || ' finds the precursors') FROM unnest('{logistic,mlp,svm}'::text[]) AS method;
SELECT isnt(train('both', 'auto', 'fleet'), 'recent_failure', 'auto, on both');
SELECT cmp_ok(f1('both'), '>', 0.6::float8, 'finds them too');

CREATE VIEW early AS SELECT * FROM fleet WHERE ts < '2025-01-14 06:01';
CREATE VIEW noisy AS TABLE events UNION ALL SELECT ts, location, 'WARN' FROM fleet WHERE fan0::int % 7 = 0;
CREATE VIEW newcomer AS TABLE fleet UNION ALL SELECT * FROM rasfp.simulate_telemetry(5, start => '2025-01-15', duration => '1 day') WHERE location = 'node005';
CREATE VIEW unrelated AS SELECT ts, 'x' || location AS location, fan0 AS other FROM fleet;
CREATE TABLE predicted AS SELECT ts, scope, probability FROM rasfp.predict('svm', 'events');

SELECT set_eq($$SELECT ts, scope, probability FROM rasfp.predict('svm', 'events', '2025-01-13', '2025-01-14 06:01', telemetry => 'early')$$,
              $$SELECT * FROM predicted WHERE ts >= '2025-01-13' AND ts < '2025-01-14 06:01'$$, 'a prediction uses no later reading');
SELECT set_has($$SELECT ts, scope, probability FROM rasfp.predict('svm', 'noisy', '2025-01-15')$$,
               $$SELECT * FROM predicted WHERE ts >= '2025-01-15' AND extract(epoch FROM ts) % 600 = 0$$, 'telemetry_alone ignores the events');
SELECT is(min(ts), '2025-01-15', 'a node with no events is judged from its first reading')
FROM rasfp.predict('svm', 'events', telemetry => 'newcomer') WHERE scope = 'node005';
SELECT is(version, 1, 'training on everything') FROM rasfp.train_predictor('all', 'events', 'logistic', '20 min', gap => '5 min', per => 'node', telemetry => 'fleet');
SELECT ok(splits > 0 AND f1 > 0.5, 'is backtested on rolling splits') FROM rasfp.backtest('all', 'events') WHERE NOT is_baseline;

CREATE TABLE strays AS TABLE fleet;
INSERT INTO strays (ts, location, fan0) VALUES ('1970-01-01', 'node001', 1), ('1970-01-02', 'ghost', 1), ('9999-01-01', 'node002', 1);
SET statement_timeout = '60 s';
SELECT is(train('strays', 'logistic', 'strays', '{"telemetry_alone": true}'), 'logistic', 'with rows dated 1970 and 9999');
SELECT set_eq($$SELECT ts, scope, probability FROM rasfp.predict('strays', 'events')$$,
              $$SELECT ts, scope, probability FROM rasfp.predict('logistic', 'events')$$, 'the model and its predictions are the same');
CREATE VIEW stray_events AS TABLE events UNION ALL VALUES (timestamptz '0001-01-01', 'node001', 'INFO'), ('9999-01-01', 'node002', 'INFO');
SELECT results_eq($$SELECT incidents, alarms, f1, until FROM rasfp.backtest('logistic', 'stray_events')$$,
                  $$SELECT incidents, alarms, f1, until FROM rasfp.backtest('logistic', 'events')$$, 'stray events change no score');
SELECT isnt_empty($$SELECT FROM rasfp.predict('logistic', 'stray_events')$$, 'and predict gets past them');
RESET statement_timeout;

SELECT throws_like($$SELECT train('x', 'cnn', 'fleet')$$, '%can use telemetry', 'a method that would ignore it');
SELECT throws_like($$SELECT train('x', 'mlp', 'unrelated')$$, 'no place in unrelated%', 'places that the events lack');
SELECT throws_like($$SELECT rasfp.predict('svm', 'events', telemetry => 'unrelated')$$, '%no reading of the predictor''s sensors%', 'other sensors');
SELECT throws_like($$SELECT rasfp.predict('events', 'events', telemetry => 'fleet')$$, '%trained without telemetry%', 'a model without any');
SELECT * FROM finish();
