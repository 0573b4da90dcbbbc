SELECT no_plan();
\ir ../include/small_log.sql
\ir ../include/batch_alerts.sql

CREATE TABLE sensors AS
SELECT * FROM rasfp.simulate_telemetry(4, duration => '10 days', step => '5 min', faults => 6, healthy => '8 days');
SELECT train('racks', 'boosting', per => 'rack'), (SELECT version FROM rasfp.train_detector('nodes', 'sensors', until => '2025-01-09')) \gset

-- Moves rows from a full table to a fed one.
CREATE PROCEDURE feed(fed regclass, whole regclass, since timestamptz, until timestamptz) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('INSERT INTO %s SELECT * FROM %s WHERE ts >= $1 AND ts < $2', fed, whole) USING since, until;
END $$;
CREATE FUNCTION wrong_scores(name text, since timestamptz) RETURNS bigint LANGUAGE sql AS $$
    SELECT count(*) FROM rasfp.monitor_scores(name, since) AS s FULL JOIN (
        SELECT p.ts, p.scope, max(p.probability) AS score
        FROM rasfp.monitors AS m, rasfp.predict(model, relation, $2, scored_until) AS p WHERE m.name = $1 GROUP BY 1, 2
    ) AS batch USING (ts, scope) WHERE (abs(s.score - batch.score) < 1e-6) IS NOT TRUE
$$;
CREATE FUNCTION monitor(text) RETURNS rasfp.monitors RETURN (SELECT m FROM rasfp.monitors AS m WHERE name = $1);

-- Any split gives the batch run's scores and alerts.
CREATE TABLE fed AS SELECT * FROM log WHERE ts < '2025-02-10';
CREATE TABLE fed_sensors AS SELECT * FROM sensors WHERE ts < '2025-01-09';
CREATE INDEX ON fed (ts);
CREATE INDEX ON fed_sensors (ts);
SELECT is(rasfp.add_monitor('split', 'racks', 'fed', keep_scores => '1 year'), (SELECT until FROM rasfp.models WHERE name = 'racks'),
          'a monitor starts where training ended');
SELECT rasfp.add_monitor('split sensors', 'nodes', 'fed_sensors', delay => '0'),
       rasfp.add_monitor('whole', 'racks', 'log', delay => '0', keep_scores => '14 days'), setseed(0.3) \gset
DO $$
DECLARE
    cut record;
BEGIN
    FOR cut IN SELECT coalesce(lag(share) OVER (ORDER BY share), 0) AS since, share AS until
               FROM (SELECT random() FROM generate_series(1, 11) UNION SELECT 1) AS cuts (share) ORDER BY share LOOP
        CALL feed('fed', 'log', timestamptz '2025-02-10' + cut.since * interval '20 days', timestamptz '2025-02-10' + cut.until * interval '20 days');
        CALL feed('fed_sensors', 'sensors', timestamptz '2025-01-09' + cut.since * interval '2 days', timestamptz '2025-01-09' + cut.until * interval '2 days');
        CALL rasfp.run_monitors();
    END LOOP;
END $$;
SELECT cmp_ok(count(*), '>=', 4::bigint, monitor || ' raises alerts') FROM rasfp.alerts GROUP BY monitor ORDER BY monitor;
SELECT is(wrong_alerts(name), 0::bigint, name || ' has the alerts of a batch run') FROM rasfp.monitors ORDER BY name;
SELECT is(wrong_scores('split', (monitor('split')).since), 0::bigint, 'and its scores');
SELECT set_eq($$SELECT ts, scope, alarm, cause FROM rasfp.monitor_scores('split sensors')$$,
              $$SELECT ts, location, anomalous, cause FROM rasfp.detect('nodes', 'sensors', '2025-01-09', '2025-01-10 23:55')$$,
              'a detector has scored every finished bucket');
SELECT is((monitor('whole')).rows, (SELECT count(*) FROM log WHERE ts >= '2025-02-10'), 'rows are counted once');
SELECT cmp_ok(count(*), '>=', 3::bigint, 'a backlog goes in batches') FROM rasfp.monitor_log WHERE monitor = 'whole';
SELECT cmp_ok(count(DISTINCT xmin::text), '>=', 3::bigint, 'that commit') FROM rasfp_monitor_log WHERE monitor = 'whole';
SELECT ok(min(ts) BETWEEN '2025-02-15' AND '2025-02-17', 'old scores are removed') FROM rasfp.monitor_scores('whole');
SELECT ok(bool_and(cardinality(reasons) > 0), 'alerts have reasons') FROM rasfp.alerts;
SELECT is(a.reasons, r.reasons, 'which are those of the first alarm')
FROM (SELECT * FROM rasfp.alerts WHERE monitor = 'split' ORDER BY opened LIMIT 1) AS a,
     rasfp.risk('racks', 'log', a.opened, ARRAY[a.scope]) AS r;
SELECT results_eq($$SELECT name, indexed FROM rasfp.monitors ORDER BY 1$$,
                  $$VALUES ('split', true), ('split sensors', true), ('whole', false)$$, 'a missing index is known');

-- Scoring again repeats no alert.
CREATE TABLE before AS SELECT * FROM rasfp.alerts WHERE monitor = 'whole';
SELECT rasfp.add_monitor('whole', 'racks', 'log', since => '2025-02-20', delay => '0') \gset
CALL rasfp.run_monitors('whole');
SELECT set_eq($$SELECT * FROM rasfp.alerts WHERE monitor = 'whole'$$, 'TABLE before', 'a rewind repeats no alert');
SELECT rasfp.add_monitor('whole', 'racks', 'log', since => '2025-02-28', delay => '0', keep_alerts => '5 days') \gset
CALL rasfp.run_monitors('whole');
SELECT set_eq($$SELECT id FROM rasfp.alerts WHERE monitor = 'whole'$$,
              $$SELECT id FROM before WHERE closed IS NULL OR closed >= (monitor('whole')).settled_until - interval '5 days'$$,
              'old alerts are removed');
SELECT rasfp.remove_monitor(name) FROM rasfp.monitors \g /dev/null
SELECT is((SELECT count(*) FROM rasfp_scores) + (SELECT count(*) FROM rasfp_alerts) + (SELECT count(*) FROM pg_policy)
          + (SELECT count(*) FROM rasfp_monitor_states), 0::bigint, 'removing a monitor leaves nothing');

-- Strays, late rows and a delay
DELETE FROM fed WHERE ts >= '2025-02-12';
INSERT INTO fed (ts, location, severity)
VALUES ('2025-06-01', 'R00', 'INFO'), (now(), 'R00', 'INFO'), ('2999-01-01', 'R00', 'INFO'), ('infinity', 'R00', 'INFO'), (NULL, 'R00', 'INFO');
SELECT rasfp.add_monitor('m', 'racks', 'fed', delay => '1 hour', keep_scores => '1 year') \gset
CALL rasfp.run_monitors();
SELECT max(ts) AS newest FROM fed WHERE ts < '2025-03-01' \gset
SELECT ok(newest_row = :'newest' AND early_rows = 3 AND scored_until = newest_row - interval '1 hour' + '1 us',
          'stray times do not move a monitor, and are counted') FROM monitor('m');
INSERT INTO fed (ts, location, severity) VALUES (timestamptz :'newest' - interval '30 min', 'R00', 'WARN');
CALL feed('fed', 'log', '2025-02-12', '2025-02-13');
CALL rasfp.run_monitors();
SELECT ok(scored_until > '2025-02-12 20:00' AND late_rows = 0, 'nor stall it') FROM monitor('m');
SELECT is(wrong_scores('m', '2025-02-10'), 0::bigint, 'a row within the delay is scored');
INSERT INTO fed (ts, location, severity) SELECT '2025-02-12 12:00', 'R00', 'WARN' FROM generate_series(1, 7);
CALL rasfp.run_monitors();
SELECT is((monitor('m')).late_rows, 7::bigint, 'later rows are counted');
INSERT INTO fed (ts, location, severity) VALUES ('2025-02-12 13:00', 'R00', 'WARN');
SELECT 'CALL rasfp.run_monitors()' FROM generate_series(1, 3) \gexec
SELECT is((monitor('m')).late_rows, 8::bigint, 'once each, though they come several runs later');
SELECT is((SELECT state FROM rasfp.status), 'late', 'and the status says so');
SELECT cmp_ok(wrong_scores('m', '2025-02-10'), '>', 0::bigint, 'they are not scored');
SELECT rasfp.add_monitor('m', 'racks', 'fed', since => '2025-02-12', keep_scores => '1 year') \gset
CALL rasfp.run_monitors();
SELECT is(wrong_scores('m', '2025-02-10'), 0::bigint, 'until the monitor is rewound');
CALL feed('fed', 'log', '2025-02-16', '2025-02-17');
CALL rasfp.run_monitors();
SELECT cmp_ok((monitor('m')).scored_until, '>', '2025-02-16 20:00', 'a real gap is passed');

-- New versions, damaged states and renames
SELECT (monitor('m')).settled_until AS switched, train('racks', 'logistic', per => 'rack') \gset
ALTER TABLE fed RENAME TO renamed;
ALTER TABLE renamed RENAME ts TO event_time;
CALL feed('renamed', 'log', '2025-02-17', '2025-02-18');
CALL rasfp.run_monitors();
SELECT results_eq(format($$SELECT DISTINCT ts >= %L, version FROM rasfp.monitor_scores('m') ORDER BY 1$$, :'switched'),
                  'VALUES (false, 1), (true, 2)', 'a new version takes over where the last left off');
UPDATE rasfp_monitor_states SET state = set_byte(state, 30, 255 - get_byte(state, 30));
CALL feed('renamed', 'log', '2025-02-18', '2025-02-19');
CALL rasfp.run_monitors();
SELECT is(wrong_scores('m', :'switched'), 0::bigint, 'renames and a damaged state change no score');

DELETE FROM fed_sensors WHERE ts > '2025-01-09 12:00';
SELECT rasfp.add_monitor('d', 'nodes', 'fed_sensors', delay => '0') \gset
CALL rasfp.run_monitors('d');
SELECT version FROM rasfp.train_detector('nodes', 'sensors', 'moving_average', until => '2025-01-09') \gset
CALL feed('fed_sensors', 'sensors', '2025-01-09 12:01', '2025-01-10 00:01');
CALL rasfp.run_monitors('d');
SELECT is(count(*), 4 * 288::bigint, 'a detector''s new version loses no bucket') FROM rasfp.monitor_scores('d');

INSERT INTO fed_sensors (ts, location) SELECT ts, location FROM sensors WHERE ts BETWEEN '2025-01-10 00:05' AND '2025-01-10 02:00';
CALL rasfp.run_monitors('d');
SELECT results_eq($$SELECT s.state, a.state, a.reasons[1] LIKE '%no reading of the model''s sensors%' FROM rasfp.status AS s, rasfp.alerts AS a
                    WHERE (s.name, a.monitor, a.cause) = ('d', 'd', 'no data')$$,
                  $$VALUES ('silent', 'open', true)$$, 'rows without readings are no data');
SELECT rasfp._monitor_step(('rasfp_monitors', 'd', 'infinity', NULL, NULL)) \gset
SELECT is((SELECT state FROM rasfp.status WHERE name = 'd'), 'silent', 'also in the middle of a run');

-- One failure does not stop the rest, and a name that has passed to another table is not read.
SELECT throws_like('DROP TABLE fed_sensors', '%other objects depend on it', 'a source is not dropped by accident');
DROP TABLE fed_sensors CASCADE;
UPDATE rasfp_monitors SET relation = 'sensors' WHERE name = 'd';
CALL feed('renamed', 'log', '2025-02-19', '2025-02-20');
\set ON_ERROR_STOP off
CALL rasfp.run_monitors();
\set ON_ERROR_STOP on
SELECT alike(:'LAST_ERROR_MESSAGE'::text, 'monitoring failed for d: monitor "d" has lost the link%', 'a run reports a failure');
SELECT cmp_ok((monitor('m')).scored_until, '>', '2025-02-19 20:00', 'after the other monitors have run');
SELECT rasfp.add_monitor('d', 'nodes', 'sensors'), rasfp.pause_monitor('m'), (monitor('m')).last_run \gset
CALL rasfp.run_monitors();
SELECT ok(error IS NULL AND scored_until > '2025-01-10 23:00', 'adding it again mends it') FROM monitor('d');
SELECT is((monitor('m')).last_run, :'last_run', 'a paused monitor is skipped');
SELECT rasfp.remove_monitor('d'), rasfp.pause_monitor('m', false) \gset

-- The cost follows the new rows.
CREATE FUNCTION blocks_read() RETURNS bigint
RETURN (SELECT heap_blks_read + heap_blks_hit + idx_blks_read + idx_blks_hit FROM pg_statio_user_tables WHERE relname = 'renamed');
INSERT INTO renamed (event_time, location, message)
SELECT timestamptz '2024-01-01' + i * interval '1 s', 'R00', repeat('x', 500) FROM generate_series(1, 40000) AS i;
VACUUM ANALYZE renamed;
CALL feed('renamed', 'log', '2025-02-20', '2025-02-20 02:00');
SELECT pg_stat_force_next_flush() \gset
SELECT blocks_read() AS blocks \gset
CALL rasfp.run_monitors();
SELECT pg_stat_force_next_flush() \gset
SELECT ok(blocks_read() - :blocks BETWEEN 1 AND pg_relation_size('renamed') / 8192 / 10, 'a run reads under a tenth of the table');
SELECT rasfp.remove_monitor('m') \gset

-- A live log, in a column without a zone. Moving "heard" back stands for the time that passes.
SET timezone = 'Pacific/Auckland';
CREATE TABLE recent AS
SELECT (ts + shift) AT TIME ZONE 'UTC' AS ts, location, severity, component, category, message
FROM log, make_interval(secs => extract(epoch FROM now() - timestamptz '2025-02-20 00:00+00')) AS shift WHERE ts + shift < now();
CREATE TABLE live AS SELECT * FROM recent WHERE ts < (now() - interval '5 h') AT TIME ZONE 'UTC';
SELECT rasfp.add_monitor('live', 'racks', 'live', since => now() - interval '48 h') \gset
CALL rasfp.run_monitors();
UPDATE rasfp_monitors SET heard = newest_row;
CALL rasfp.run_monitors();
SELECT ok(scored_until = last_run - delay + '1 us' AND settled_until = newest_row + '1 us', 'scores go on through a live log''s silence')
FROM monitor('live');
SELECT is(wrong_scores('live', (monitor('live')).since), 0::bigint, 'as predict''s do');
INSERT INTO live SELECT * FROM recent WHERE ts > (SELECT max(ts) FROM live);
CALL rasfp.run_monitors();
SELECT ok(wrong_scores('live', since) = 0 AND late_rows = 0 AND settled_until > now() - interval '3 h',
          'if a collector had only stalled, its rows are scored') FROM monitor('live');
SELECT is_empty($$SELECT FROM rasfp.alerts WHERE cause = 'no data'$$, 'so far it has not been silent for long');

SELECT rasfp.add_monitor('live', 'racks', 'live', max_silence => '1 ms'), pg_sleep(0.002) \gset
CALL rasfp.run_monitors();
CALL rasfp.run_monitors();
SELECT results_eq($$SELECT a.scope, a.state, s.state FROM rasfp.alerts AS a, rasfp.status AS s WHERE cause = 'no data'$$,
                  $$VALUES ('', 'open', 'silent')$$, 'a silent source is one alert');
INSERT INTO live (ts, location) VALUES (now() AT TIME ZONE 'UTC', 'R00');
CALL rasfp.run_monitors();
SELECT is((SELECT state FROM rasfp.alerts WHERE cause = 'no data'), 'closed', 'which the next row closes');

CREATE TABLE eastern AS SELECT now() - i * interval '1 min' AS ts, location, severity, component, category, message
FROM generate_series(1, 180) AS i, (SELECT * FROM log LIMIT 5) AS sample;
INSERT INTO eastern (ts, location) SELECT now() + i * interval '1 min', 'R00' FROM generate_series(1, 120) AS i;
SELECT rasfp.add_monitor('eastern', 'racks', 'eastern', since => now() - interval '1 h') \gset
CALL rasfp.run_monitors('eastern');
SELECT ok(healthy, 'one wrong clock leaves a monitor healthy') FROM rasfp.status WHERE name = 'eastern';
INSERT INTO eastern (ts, location) SELECT ts, 'R01' FROM eastern, generate_series(1, 4) WHERE ts > now();
CALL rasfp.run_monitors('eastern');
SELECT is((state, healthy)::text, '(ahead,f)', 'a log in local time east of UTC does not') FROM rasfp.status WHERE name = 'eastern';
DELETE FROM eastern WHERE ts > now();
CALL rasfp.run_monitors('eastern');
SELECT ok(healthy, 'until it is mended') FROM rasfp.status WHERE name = 'eastern';
SELECT rasfp.remove_monitor('eastern') \gset
RESET timezone;

-- A model's other relations, and an archived source
CREATE TABLE outages AS SELECT ts, location FROM log WHERE severity = 'FATAL';
CREATE TABLE archived AS TABLE log;
SELECT rasfp.add_retention_policy('archived', '1 day') \gset
CALL rasfp.run_retention();
SELECT chosen FROM rasfp.train_predictor('apart', 'archived', 'recent_failure', until => '2025-02-10', failures => 'outages') \gset
SELECT rasfp.add_monitor('apart', 'apart', 'archived', delay => '0') \gset
ALTER TABLE outages RENAME TO outages_renamed;
CALL rasfp.run_monitors('apart');
ALTER TABLE outages_renamed RENAME TO outages;
SELECT ok(wrong_alerts('apart') = 0 AND EXISTS (SELECT FROM raised_alerts('apart')), 'archived rows and renamed failures are read');

-- The events stop, and the other relation goes on.
INSERT INTO outages VALUES ('2025-03-02 12:00', 'R00');
CALL rasfp.run_monitors('apart');
SELECT results_eq($$SELECT s.state, a.state, a.reasons[1] LIKE 'public.archived has had no%' FROM rasfp.status AS s, rasfp.alerts AS a
                    WHERE (s.name, a.monitor, a.cause) = ('apart', 'apart', 'no data')$$,
                  $$VALUES ('silent', 'open', true)$$, 'one relation''s rows do not hide another''s silence');
INSERT INTO archived (ts, location, severity) VALUES ('2025-03-02 12:01', 'R00', 'INFO');
CALL rasfp.run_monitors('apart');
SELECT is_empty($$SELECT FROM rasfp.alerts WHERE (monitor, cause, state) = ('apart', 'no data', 'open')$$, 'which ends with its next row');

-- What precedes failures turns up in every rack at once.
CREATE TABLE everywhere AS
SELECT ts, 'R' || to_char(rack, 'FM00') || substr(location, 4) AS location, severity, component, category, message
FROM log, generate_series(10, 29) AS rack WHERE location LIKE 'R00%' AND ts BETWEEN '2025-02-08' AND '2025-02-15';
SELECT rasfp.rollback_model('racks'), rasfp.add_monitor('everywhere', 'racks', 'everywhere', keep_scores => '1 hour') \gset
CALL rasfp.run_monitors('everywhere');
SELECT ok(count(*) FILTER (WHERE state = 'merged') = 20 * count(*) FILTER (WHERE cause = 'fleet')
          AND bool_and(state = 'merged' OR cause = 'fleet'), 'a risk to every rack is one alert')
FROM rasfp.alerts WHERE monitor = 'everywhere';
SELECT throws_like($$SELECT rasfp.drain_list('everywhere')$$, '%scores each rack, so it does not know the nodes', 'racks are not nodes');

SELECT throws_like(format('SELECT rasfp.add_monitor(%s)', arguments), message, arguments) FROM (VALUES
    ($$NULL, 'racks', 'log'$$, 'a monitor needs a name%'),
    ($$repeat('x', 56), 'racks', 'log'$$, '%at most 55 bytes'),
    ($$'x', 'none', 'log'$$, 'there is no model "none"%'),
    ($$'x', 'racks', NULL$$, 'relation and paused must not be null'),
    ($$'x', 'racks', 'pg_am'$$, '%pg_am has no%'),
    ($$'x', 'racks', 'log', since => 'infinity'$$, 'since must lie%'),
    ($$'x', 'racks', 'log', delay => '-1 s'$$, 'delay must be between 0 and 100 years%'),
    ($$'x', 'racks', 'log', delay => NULL$$, 'delay must be between%not null'),
    ($$'x', 'racks', 'log', keep_scores => '7'$$, 'keep_scores must be between 1 hour%'),
    ($$'x', 'racks', 'log', clear_below => 'NaN'$$, 'clear_below is a share%'),
    ($$'x', 'racks', 'log', retrain_on => '1 year'$$, '%there is no retrain_every'),
    ($$'x', 'racks', 'log', telemetry => 'sensors'$$, 'model was trained without telemetry%'),
    ($$'x', 'nodes', 'sensors', maintenance => 'log'$$, '%are for predictors%'),
    ($$'live', 'nodes', 'sensors'$$, 'model "nodes" is a detector, not a predictor')) AS cases (arguments, message);
SELECT throws_like($$SELECT rasfp.pause_monitor('none')$$, 'there is no monitor "none" that you own', 'an unknown monitor');
SELECT lives_ok($$SELECT rasfp.add_monitor('it''s "%s"; --', 'racks', 'log'), rasfp.remove_monitor('it''s "%s"; --')$$, 'a name stays text');

SELECT * FROM finish();
