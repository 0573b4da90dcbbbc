SELECT no_plan();
SET timezone = 'UTC';
SET client_min_messages = warning;
\ir ../include/batch_alerts.sql

-- Forty nodes in two racks. One overheats, another falls silent, and then the room loses cooling.
CREATE TABLE sensors AS
SELECT ts, format('r%s/c1/b1/cn%s', 1 + n / 21, to_char(n, 'FM00')) AS location, inlet_temp, cpu0_temp, cpu1_temp, dimm_temp,
       disk_temp, cpu0_power, fan0
FROM rasfp.simulate_telemetry(40, 1, duration => '5 days', step => '5 min', faults => 0), LATERAL (SELECT right(location, 3)::integer) AS node (n);
UPDATE sensors SET cpu0_temp = cpu0_temp + 40 WHERE location LIKE '%cn05' AND ts >= '2025-01-05 02:00' AND ts < '2025-01-05 03:00';
DELETE FROM sensors WHERE location LIKE '%cn30' AND ts >= '2025-01-05 09:00';
UPDATE sensors SET inlet_temp = inlet_temp + 15, dimm_temp = dimm_temp + 15, disk_temp = disk_temp + 15
WHERE ts >= timestamptz '2025-01-05 14:00' + CASE WHEN location < 'r1/c1/b1/cn04' THEN interval '0' ELSE '10 min' END
  AND ts < '2025-01-05 15:00';
CREATE TABLE fed AS SELECT * FROM sensors WHERE ts <= '2025-01-05 14:05';
SELECT version FROM rasfp.train_detector('nodes', 'sensors', until => '2025-01-05') \gset
SELECT rasfp.add_monitor(name, 'nodes', CASE name WHEN 'split' THEN 'fed' ELSE 'sensors' END::regclass, delay => '0')
FROM unnest('{whole,split,hushed}'::text[]) AS name \g /dev/null
SELECT rasfp.add_silence('hushed', 'r1', '2025-01-05 13:00'), rasfp.add_silence('hushed', 'cn30', '2025-01-05 12:00', '2025-01-05 08:00') \gset
CALL rasfp.run_monitors();
SELECT is(count(*), 3::bigint, 'the first nodes to feel a fault of the fleet alert alone')
FROM rasfp.alerts WHERE monitor = 'split' AND opened = '2025-01-05 14:00' AND state = 'open';
INSERT INTO fed SELECT * FROM sensors WHERE ts > '2025-01-05 14:05';
CALL rasfp.run_monitors();
SELECT results_eq($$SELECT scope, cause FROM rasfp.alerts
                    WHERE monitor = 'split' AND state <> 'merged' AND opened BETWEEN '2025-01-05 13:50' AND '2025-01-05 16:00'$$,
                  $$VALUES ('', 'fleet')$$, 'but it ends as one alert');
SELECT set_eq($$SELECT scope, cause, state, opened, closed, alarms FROM rasfp.alerts WHERE monitor = 'split'$$,
              $$SELECT scope, cause, state, opened, closed, alarms FROM rasfp.alerts WHERE monitor = 'whole'$$,
              'however the rows were split');
SELECT is(wrong_alerts('whole'), 0::bigint, 'as the rules say');
SELECT alike(reasons[2], 'most to blame: cpu0_temp%', 'an alert names the sensor')
FROM rasfp.alerts WHERE monitor = 'whole' AND opened = '2025-01-05 02:00' AND scope LIKE '%cn05';
SELECT is((SELECT state FROM rasfp.alerts WHERE monitor = 'whole' AND cause = 'silent'), 'open', 'a silent node stays its own alert');
SELECT is_empty($$SELECT FROM rasfp.alerts WHERE monitor = 'hushed' AND scope LIKE 'r1/%' AND opened < '2025-01-05 13:00'$$,
                'a silence covers the places under its scope');
SELECT is((SELECT opened FROM rasfp.alerts WHERE monitor = 'hushed' AND cause = 'silent'), '2025-01-05 12:00',
          'a fault that outlasts a maintenance window alerts when it ends');
SELECT rasfp.remove_monitor('split'), rasfp.remove_monitor('hushed') \gset

-- Most nodes are switched off for good. Then one of the rest overheats.
DELETE FROM fed WHERE ts >= '2025-01-05 01:00' AND location > 'r1/c1/b1/cn15';
SELECT rasfp.add_monitor('halved', 'nodes', 'fed', delay => '0') \gset
CALL rasfp.run_monitors('halved');
SELECT results_eq($$SELECT scope, cause, state FROM rasfp.alerts
                    WHERE monitor = 'halved' AND (scope = '' OR opened = '2025-01-05 02:00' AND peak > 2) ORDER BY opened LIMIT 2$$,
                  $$VALUES ('', 'fleet silent', 'open'), ('r1/c1/b1/cn05', 'anomaly', 'closed')$$,
                  'the silence of most nodes hides no fault of the rest');
SELECT rasfp.remove_monitor('halved') \gset

-- Made-up scores, given to the monitor as a step would give them.
CREATE TABLE made_up (ts timestamptz, scope text, score float8, cause text);
CREATE FUNCTION minute(float8) RETURNS timestamptz RETURN timestamptz '2025-01-06' + $1 * interval '1 min';
CREATE FUNCTION play(VARIADIC cuts float8[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    m rasfp._monitor_row := rasfp._lock_monitor('rasfp_monitors', 'whole', true);
BEGIN
    DELETE FROM rasfp_scores;
    DELETE FROM rasfp_alerts;
    FOR i IN 2..cardinality(cuts) LOOP
        INSERT INTO rasfp_scores (monitor, ts, scope, score, alarm, cause)
        SELECT 'whole', ts, scope, score, score >= 1, cause FROM made_up WHERE ts >= minute(cuts[i - 1]) AND ts < minute(cuts[i]);
        m.scored_until := minute(cuts[i]);
        PERFORM rasfp._fold_scores('rasfp_monitors', m, minute(cuts[i - 1] - 5));
        PERFORM rasfp._merge_into_fleet('rasfp_monitors', m, minute(cuts[i - 1] - 5));
    END LOOP;
    PERFORM rasfp._store_monitor('rasfp_monitors', m);
END $$;

INSERT INTO made_up SELECT minute(at), scope, score FROM (VALUES
    ('flaps', 0, 1), ('flaps', 5, 0.1), ('flaps', 50, 2), ('flaps', 101, 1.5),
    ('held', 0, 0.9), ('held', 10, 1.2), ('held', 40, 0.8), ('held', 80, 0.79),
    ('hovers', 0, 1), ('hovers', 50, 0.9), ('hovers', 100, 0.9), ('hovers', 105, 0.9), ('never', 0, 0.99)) AS v (scope, at, score);
SELECT play(0, 500) \gset
SELECT results_eq($$SELECT scope, opened, closed, alarms::integer FROM rasfp.alerts ORDER BY 1, 2$$,
                  $$VALUES ('flaps', minute(0), minute(100), 2), ('flaps', minute(101), minute(151), 1),
                           ('held', minute(10), minute(90), 1), ('hovers', minute(0), minute(150), 1)$$,
                  'hysteresis, as worked out on paper');

TRUNCATE made_up;
SELECT setseed(0.5) \gset
INSERT INTO made_up SELECT minute(5 * i), 'n' || n, 1.07 * random() FROM generate_series(0, 599) AS i, generate_series(1, 8) AS n WHERE random() < 0.8;
SELECT play(VARIADIC ARRAY(SELECT 3000 * random() FROM generate_series(1, 60) UNION VALUES (0), (3000) ORDER BY 1)) \gset
SELECT bag_eq($$SELECT * FROM raised_alerts('whole')$$,
              $$SELECT * FROM batch_alerts('SELECT ts, scope, score, score >= 1, ''anomaly'' FROM made_up', 0.8, '50 min', minute(2995))$$,
              'random scores in random batches');

TRUNCATE made_up;
INSERT INTO made_up SELECT minute(at), scope, 2, cause
FROM (VALUES ('before', 0, 120, 'history'), ('early', 90, 95, 'history'), ('during', 120, 130, 'peers'), ('outlasts', 110, 400, 'peers'),
             ('later', 180, 190, 'history'), ('a', 100, 200, 'fleet'), ('b', 100, 200, 'fleet')) AS v (scope, since, until, cause), generate_series(since, until, 5) AS at;
INSERT INTO made_up SELECT minute(at), 'wave' || n, CASE WHEN n <= 10 THEN 2 ELSE 0 END
FROM generate_series(1, 30) AS n, generate_series(160, CASE n WHEN 1 THEN 240 ELSE 160 END, 5) AS at;
SELECT play(0, 97, 160, 230, 250, 260, 500) \gset
SELECT is(count(*), 10::bigint, 'a later wave is the fleet''s') FROM rasfp.alerts WHERE state = 'merged' AND scope LIKE 'wave%';
SELECT results_eq($$SELECT scope FROM rasfp.alerts WHERE state = 'merged' AND scope < 'wave' ORDER BY 1$$, $$VALUES ('during'), ('early')$$,
                  'a node''s fault that precedes the fleet''s, outlasts it or begins long after it is its own alert');

TRUNCATE made_up;
INSERT INTO made_up SELECT minute(at), 'n' || n, CASE WHEN n <= alarming THEN 2 ELSE 0 END
FROM (VALUES (0, 15), (200, 3), (205, 16), (210, 30)) AS v (at, alarming), generate_series(1, 30) AS n;
SELECT play(0, 203, 208, 500) \gset
SELECT results_eq($$SELECT opened, cause, count(*)::integer FROM rasfp.alerts WHERE state <> 'merged' GROUP BY 1, 2 ORDER BY 1$$,
                  $$VALUES (minute(0), 'anomaly', 15), (minute(205), 'fleet', 1)$$, 'alarms on most nodes are the fleet''s, whatever the method');

-- The drain list. Node n has the score 1 + n / 100, and ten of them alarm.
TRUNCATE made_up;
INSERT INTO made_up SELECT minute(0), location, CASE WHEN n BETWEEN 16 AND 25 THEN 1 + n / 100.0 ELSE 0 END
FROM (SELECT DISTINCT location, right(location, 2)::integer AS n FROM sensors) AS nodes;
SELECT play(0, 5) \gset
CREATE FUNCTION drain(max_share float8, drained text DEFAULT NULL, machine text[] DEFAULT NULL) RETURNS text
RETURN (SELECT (hostlist, nodes, cap, left_out)::text FROM rasfp.drain_list('whole', machine, max_share, drained, min_peak => 1));
SELECT is(drain(1), '(cn[16-25],10,40,0)', 'a drain list is a hostlist');
SELECT is((SELECT (hostlist, left_out)::text FROM rasfp.drain_list('whole', max_share => 1)), '(,0)',
          'scores as low as those of false alarms drain nothing unless asked');
SELECT is(drain(1, machine => ARRAY(SELECT rasfp.expand_hostlist('cn[01-20]'))), '(cn[16-20],5,20,0)', 'the machine may be given by host names');
BEGIN;
UPDATE rasfp_monitors SET heard = now(), newest_row = now();
SELECT drain(1) AS stale \gset
ROLLBACK;
SELECT is(:'stale', '(,0,40,10)'::text, 'a live monitor that is far behind drains nothing');
SELECT is(drain(0.1), '(cn[22-25],4,4,6)', 'of the worst that fit in the share');
SELECT is(drain(0.01), '(,0,0,10)', 'which may be none');
SELECT is(drain(0.1, 'cn[01,25]'), '(cn[23-24],2,4,7)', 'nodes that are out already count towards it');
SELECT rasfp.add_silence('whole', 'r2', 'infinity', reason => 'recabling') AS silence \gset
SELECT is(drain(1), '(cn[16-20],5,40,0)', 'silenced nodes are left alone');
SELECT is(count(*), 5::bigint, 'and their alerts say so') FROM rasfp.alerts WHERE state = 'silenced';
SELECT rasfp.end_silence(:'silence') \gset
SELECT is(drain(1), '(cn[16-25],10,40,0)', 'until the silence is ended');
INSERT INTO made_up SELECT minute(0), scope, 9 FROM unnest('{ALL,x;reboot,"a b",-f,"cn[01-40]",UNKNOWN}'::text[]) AS scope;
SELECT play(0, 5) \gset
SELECT alike(drain(1), '(cn[16-25],10,%', 'a name from the log cannot become a command, or other nodes');
TRUNCATE made_up;
INSERT INTO made_up VALUES (minute(0), 'r1', 3), (minute(0), 'r2/c1/b1/cn33/gpu0', 2);
SELECT play(0, 5), ARRAY(SELECT DISTINCT location FROM sensors) AS machine \gset
SELECT is(drain(0.6, machine => :'machine'), '("cn[01-20,33]",21,24,0)', 'a rack gives its nodes, and a part its node');
SELECT is(drain(0.4, machine => :'machine'), '(cn33,1,16,20)', 'a rack that does not fit is left out whole');
TRUNCATE made_up;
INSERT INTO made_up VALUES (minute(0), '', 9), (minute(0), 'r1/c1', 3), (minute(0), 'r1/c1/b1/cn07', 2), (minute(0), 'r2/c1/b1/cn33', 0),
                           (minute(0), 'r3/n1', 5), (minute(0), 'r4/n1', 0);
SELECT play(0, 5) \gset
SELECT is(drain(1), '(cn07,1,2,0)', 'a chassis, rows without a place and a name that two nodes share are not nodes');
SELECT is(drain(0.1, machine => :'machine'), '(cn07,1,4,19)', 'a node goes by its own alert if its chassis does not fit');
TRUNCATE made_up;
INSERT INTO made_up VALUES (minute(0), 'r1', 3), (minute(0), 'r2/c1/b1/cn33/gpu0', 2);
SELECT play(0, 5) \gset
SELECT throws_like('SELECT drain(5)', 'max_share must be from 0 to 1', 'a share is no percentage');
SELECT throws_like($$SELECT rasfp.drain_list('whole', causes => '{fleet}')$$, 'unknown cause%', 'the fleet is never drained');
SELECT throws_like($$SELECT rasfp.add_silence('whole', NULL, 'infinity')$$, 'a silence needs a scope%', 'a null is not the machine');
SELECT throws_like($$SELECT rasfp.add_silence('whole', 'r1', '2020-01-01')$$, 'a silence must end after it starts%', 'a silence in the past');

-- Alerts pile up for a year, so finding one must not read the rest.
CREATE FUNCTION rows_read() RETURNS bigint
RETURN (SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'rasfp_alerts');
BEGIN;
INSERT INTO rasfp_alerts (id, monitor, scope, cause, closed) SELECT gen_random_uuid(), 'whole', 'old', 'anomaly', minute(0) FROM generate_series(1, 5000);
SELECT id, rows_read() AS before FROM rasfp_alerts LIMIT 1 \gset
SELECT rasfp.acknowledge_alert(:'id'), drain(1) \gset
SELECT rows_read() - :before AS rows_read \gset
ROLLBACK;
SELECT ok(:rows_read BETWEEN 1 AND 20, 'acknowledging and draining read only the alerts that they need');

-- Roles
CREATE ROLE viewer;
CREATE ROLE oncall;
CREATE ROLE other;
CREATE SCHEMA AUTHORIZATION other;
SELECT id FROM rasfp.alerts WHERE scope = 'r1' \gset
SET ROLE viewer;
SELECT is_empty('SELECT FROM rasfp.alerts UNION ALL SELECT FROM rasfp.monitors UNION ALL SELECT FROM rasfp.status', 'nothing shows without a grant');
RESET ROLE;
GRANT SELECT ON rasfp_monitors, rasfp_scores, rasfp_alerts, rasfp_silences TO viewer, oncall;
GRANT UPDATE ON rasfp_alerts TO oncall;
GRANT INSERT, UPDATE ON rasfp_silences TO oncall;
BEGIN;
SET LOCAL ROLE viewer;
SET LOCAL transaction_read_only = on;
SET LOCAL search_path = '';
SELECT (SELECT count(*) FROM rasfp.alerts) || ' ' || (SELECT count(*) FROM rasfp.monitor_scores('public.whole')) || ' ' ||
       (SELECT count(*) FROM rasfp.status) || ' ' || (SELECT hostlist FROM rasfp.drain_list('public.whole', :'machine', 0.1)) AS seen \gset
COMMIT;
SELECT is(:'seen', '2 2 1 cn33'::text, 'a read-only role sees alerts, scores, the status and the list');
SET ROLE viewer;
SELECT throws_like(format('SELECT rasfp.acknowledge_alert(%L)', :'id'), 'there is no alert % that you may change', 'but cannot acknowledge');
SELECT throws_like($$SELECT rasfp.add_silence('whole', '', 'infinity')$$, 'permission denied%', 'or silence');
SELECT throws_like($$SELECT rasfp.remove_monitor('whole')$$, '%that you own', 'or remove');
SET ROLE oncall;
SELECT results_eq(format('VALUES (rasfp.acknowledge_alert(%1$L, ''on it'')), (rasfp.acknowledge_alert(%1$L))', :'id'),
                  'VALUES (true), (false)', 'an alert is acknowledged once');
SELECT is((state, acknowledged_by, note)::text, '(acknowledged,oncall,"on it")', 'by a role that was granted that') FROM rasfp.alerts WHERE id = :'id';
SELECT lives_ok($$SELECT rasfp.end_silence(id) FROM rasfp.add_silence('whole', 'r1', 'infinity') AS id$$, 'which may also silence');
RESET ROLE;
CREATE TABLE other.rasfp_alerts AS TABLE rasfp_alerts;
ALTER TABLE other.rasfp_alerts OWNER TO other;
GRANT USAGE ON SCHEMA other TO oncall;
GRANT SELECT, UPDATE ON other.rasfp_alerts TO oncall;
SET ROLE oncall;
SELECT throws_like(format('SELECT rasfp.acknowledge_alert(%L)', :'id'), '%is in several tables%', 'a copy does not take the acknowledgement');
RESET ROLE;
DROP TABLE other.rasfp_alerts;
CREATE TRIGGER added BEFORE UPDATE ON rasfp_alerts FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
SET ROLE oncall;
SELECT throws_like(format('SELECT rasfp.acknowledge_alert(%L)', :'id'), 'only its owner may write%', 'no role is made to run another''s trigger');

RESET ROLE;
CREATE VIEW not_theirs AS TABLE sensors;
ALTER VIEW not_theirs OWNER TO viewer;
GRANT SELECT ON sensors, not_theirs, rasfp_models TO other;
SET ROLE other;
SELECT throws_like($$SELECT rasfp.add_monitor('theirs', 'nodes', 'not_theirs')$$, 'a monitor cannot read%', 'or view');
SELECT throws_like($$SELECT rasfp.add_monitor('theirs', 'nodes', 'sensors', retrain_every => '7 days')$$, '%that you own',
                   'only a model''s owner retrains it');
SELECT rasfp.add_monitor('theirs', 'nodes', 'sensors', since => '2025-01-05 22:00') \gset
RESET ROLE;
SELECT rasfp.pause_monitor('whole') \gset
CALL rasfp.run_monitors();
SELECT is((SELECT last_run FROM rasfp.monitors WHERE name = 'theirs'), NULL, 'not even a superuser runs another role''s monitor');
SET ROLE other;
SET search_path = '';
CALL rasfp.run_monitors();
RESET search_path;
SELECT isnt_empty($$SELECT FROM rasfp.monitor_scores('theirs')$$, 'its owner does, on a table and a model that it may only read');
RESET ROLE;

SELECT * FROM finish();
