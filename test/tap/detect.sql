-- The method "auto", on simulated telemetry.
SELECT no_plan();
SET client_min_messages = warning;
SET timezone = 'UTC';
SELECT FROM setseed(0.4);

CREATE TABLE simulated AS
SELECT * FROM rasfp.simulate_telemetry(8, 3, duration => '16 days', step => '5 min', faults => 20, healthy => '12 days');
CREATE TABLE fleet AS TABLE simulated;
ALTER TABLE fleet DROP abnormal, DROP fault, DROP culprits;
CREATE TABLE healthy AS
SELECT * FROM rasfp.simulate_telemetry(8, 3, duration => '16 days', step => '5 min', faults => 0);
ALTER TABLE healthy DROP abnormal, DROP fault, DROP culprits;
SELECT min(location) AS node, max(location) AS other_node FROM fleet \gset

SELECT results_eq($$SELECT name, version, method, places, sensors, snapshots
                    FROM rasfp.train_detector('d', 'fleet', until => '2025-01-11')$$,
                  $$VALUES ('d', 1, 'auto', 8, 21, 8 * 10 * 288::bigint)$$, 'training says what it saw');
SELECT results_eq($$SELECT kind, method, settings ->> 'false_alarms' FROM rasfp.models$$,
                  $$VALUES ('detector', 'auto', '0.001')$$, 'the model is in the store, with its budget');
CREATE TABLE found AS SELECT * FROM rasfp.detect('d', 'fleet');
CREATE VIEW judged AS SELECT * FROM found JOIN simulated USING (ts, location);

SELECT is((SELECT count(*) FROM judged), (SELECT count(*) FROM fleet), 'a row out for each row in');
SELECT ok(bool_and(anomalous = (score >= 1) AND anomalous = (cause IS NOT NULL) AND score > 0),
          'anomalous means a score of 1 or more, and a cause') FROM found;
SELECT cmp_ok(avg(anomalous::int), '>', 0.95, 'planted faults are found') FROM judged WHERE abnormal;
SELECT cmp_ok(avg((culprits <@ sensors[:cardinality(culprits)])::int), '>', 0.9, 'their culprits come first')
FROM judged WHERE abnormal;
SELECT ok(bool_and(d.sensors = f.sensors[:3]), 'max_sensors cuts the same list short')
FROM rasfp.detect('d', 'fleet', max_sensors => 3) AS d JOIN found AS f USING (ts, location);

-- The budget
CREATE FUNCTION alarm_share(model text, telemetry regclass, since timestamptz DEFAULT '2025-01-11') RETURNS numeric
RETURN (SELECT avg(anomalous::int) FROM rasfp.detect(model, telemetry, since));
SELECT cmp_ok(alarm_share('d', 'healthy'), '<=', 0.002, 'healthy rows that follow training keep near the budget');
SELECT FROM rasfp.train_detector('loose', 'healthy', until => '2025-01-11', options => '{"false_alarms": 0.03}');
SELECT ok(alarm_share('loose', 'healthy') BETWEEN 0.015 AND 0.06, 'and follow a larger budget');

-- No later row, and no order
CREATE TABLE staggered AS TABLE fleet;
UPDATE staggered SET ts = ts + interval '20 s' * (hashtext(location) & 7)
WHERE ts >= '2025-01-14' AND ts < '2025-01-14 06:00';
CREATE FUNCTION differences(a text, b text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    count bigint;
BEGIN
    EXECUTE format('SELECT count(*) FROM ((%1$s EXCEPT ALL %2$s) UNION ALL (%2$s EXCEPT ALL %1$s)) AS d', a, b) INTO count;
    RETURN count;
END $$;
SELECT FROM rasfp.train_detector('svm', 'fleet', 'svm', until => '2025-01-03');
SELECT FROM rasfp.train_detector('average', 'fleet', 'moving_average', until => '2025-01-03');
SELECT is(differences(format('SELECT * FROM rasfp.detect(%L, ''staggered'', until => %L)', model, cut),
                      format('SELECT * FROM rasfp.detect(%L, ''staggered'') WHERE ts < %L', model, cut)),
          0::bigint, format('%s: the rows from %s on change no earlier score', model, cut))
FROM (VALUES ('d', '2025-01-13 07:31'), ('d', '2025-01-14 03:01'), ('svm', '2025-01-13'), ('average', '2025-01-13')) AS c (model, cut);
SELECT cmp_ok(max(abs(d.score - f.score)), '<', 1e-4::float8, '"since" changes no score')
FROM rasfp.detect('d', 'fleet', since => '2025-01-15 13:07') AS d JOIN found AS f USING (ts, location);
SELECT cmp_ok(max(abs(d.score - f.score)), '>', 1e-2::float8, 'but less history does')
FROM rasfp.detect('d', 'fleet', since => '2025-01-15 13:07', history => '1 h') AS d JOIN found AS f USING (ts, location);

CREATE TABLE short AS SELECT * FROM fleet WHERE ts < '2025-01-03';
CREATE TABLE shuffled AS
SELECT ts, location AS host, key AS metric, value::real
FROM short, jsonb_each_text(to_jsonb(short) - 'ts' - 'location') ORDER BY random();
SELECT FROM rasfp.train_detector('wide', 'short');
SET timezone = 'Asia/Kathmandu';
SELECT FROM rasfp.train_detector('long', 'shuffled');
SELECT ok(rasfp.model('wide') = rasfp.model('long'), 'the long form, shuffled, in another zone, gives the same model');
SELECT is(differences($$SELECT * FROM rasfp.detect('d', 'shuffled')$$, $$SELECT * FROM found WHERE ts < '2025-01-03Z'$$),
          0::bigint, 'and the same scores');
SET timezone = 'UTC';

-- Faults in training
CREATE TABLE troubled AS SELECT * FROM rasfp.simulate_telemetry(8, 4, duration => '10 days', step => '5 min', faults => 12);
CREATE TABLE unlabelled AS TABLE troubled;
ALTER TABLE unlabelled DROP abnormal;
SELECT cmp_ok(set_aside, '>', 0::float8, 'faults in training are set aside') FROM rasfp.train_detector('troubled', 'unlabelled');
SELECT cmp_ok(avg(anomalous::int), '>', 0.9, 'and are still found')
FROM rasfp.detect('troubled', 'unlabelled') JOIN troubled USING (ts, location) WHERE abnormal;
SELECT is(snapshots, (SELECT count(*) FROM troubled WHERE NOT abnormal), 'rows labelled abnormal are not trained on')
FROM rasfp.train_detector('labelled', 'troubled');
CREATE TABLE unlucky AS SELECT * FROM rasfp.simulate_telemetry(8, 5, duration => '7 days', step => '5 min', faults => 35);
ALTER TABLE unlucky DROP abnormal;
SELECT FROM rasfp.train_detector('unlucky', 'unlucky');
SELECT ok(avg(anomalous::int) FILTER (WHERE fault IS NOT NULL) > 0.8 AND avg(anomalous::int) FILTER (WHERE fault IS NULL) < 0.02,
          'a fault on each node most days is still not taken as usual')
FROM rasfp.detect('unlucky', 'unlucky') JOIN unlucky USING (ts, location);
INSERT INTO troubled (ts, location, inlet_temp) VALUES ('1970-01-01', :'node', 22);
SELECT results_eq($$SELECT * FROM rasfp.compare_detectors('troubled')$$,
                  $$SELECT * FROM rasfp.compare_detectors('troubled', since => '2025-01-06')$$, 'a stray time does not move the first half');

-- A fleet
CREATE FUNCTION changed(change text) RETURNS regclass LANGUAGE plpgsql AS $$
BEGIN
    CREATE TABLE IF NOT EXISTS changed (LIKE healthy);
    TRUNCATE changed;
    INSERT INTO changed SELECT * FROM healthy WHERE ts >= '2025-01-11' AND ts < '2025-01-14';
    EXECUTE change;
    RETURN 'changed';
END $$;

SELECT FROM changed($$UPDATE changed SET inlet_temp = inlet_temp + 9, cpu0_temp = cpu0_temp + 9, cpu1_temp = cpu1_temp + 9,
                      dimm_temp = dimm_temp + 9, disk_temp = disk_temp + 9 WHERE ts >= '2025-01-13 10:00' AND ts < '2025-01-13 12:00'$$);
SELECT results_eq($$SELECT location, started, ended, places, cause, sensors[1], verdict
                    FROM rasfp.anomaly_episodes('d', 'changed', '2025-01-13 09:00', '2025-01-13 12:00')$$,
                  $$VALUES (NULL, timestamptz '2025-01-13 10:00', timestamptz '2025-01-13 11:55', 8::bigint, 'fleet', 'inlet_temp', 'correlated')$$,
                  'a loss of cooling is one episode');
SELECT is(alarm_share, 1.0, 'and is not suppressed on any node')
FROM (SELECT avg(anomalous::int) FROM rasfp.detect('d', 'changed', '2025-01-13 10:00', '2025-01-13 12:00')) AS s (alarm_share);

SELECT FROM changed(format($$UPDATE changed SET location = CASE location WHEN %L THEN 'new and well' ELSE 'new and hot' END,
                             cpu1_temp = cpu1_temp + CASE location WHEN %1$L THEN 0 ELSE 20 END
                             WHERE location IN (%1$L, %L)$$, :'node', :'other_node'));
SELECT results_eq($$SELECT location, round(avg(anomalous::int), 1), mode() WITHIN GROUP (ORDER BY cause || ' ' || sensors[1]) FILTER (WHERE location LIKE '%hot')
                    FROM rasfp.detect('d', 'changed') WHERE location LIKE 'new%' GROUP BY 1 ORDER BY 1$$,
                  $$VALUES ('new and hot', 1.0, 'peers cpu1_temp'), ('new and well', 0.0, NULL)$$,
                  'a new node is scored from its peers');

SELECT FROM changed(format($$UPDATE changed SET input_voltage = 230.1 WHERE location = %L AND ts >= '2025-01-13'$$, :'node'));
SELECT results_eq($$SELECT location, started, sensors, verdict, sentence FROM rasfp.anomaly_episodes('d', 'changed') WHERE cause = 'stuck'$$,
                  format($$VALUES (%L, timestamptz '2025-01-13 02:30', '{input_voltage}'::text[], 'component', 'input_voltage stuck at 230.1')$$, :'node'),
                  'a sensor that sticks at an ordinary value is found');

SELECT FROM changed(format($$DELETE FROM changed WHERE location = %L AND ts >= '2025-01-13'$$, :'node'));
SELECT results_eq($$SELECT location, started, ended, sentence FROM rasfp.anomaly_episodes('d', 'changed') WHERE cause = 'silent'$$,
                  format($$VALUES (%L, timestamptz '2025-01-13 00:20', timestamptz '2025-01-13 23:55', 'no readings')$$, :'node'),
                  'a node is silent from the fifth bucket that it misses');
SELECT results_eq($$SELECT location, last_heard FROM rasfp.server_health('d', 'changed', '2025-01-13 12:00') WHERE status = 'silent'$$,
                  format($$VALUES (%L, timestamptz '2025-01-12 23:55')$$, :'node'), 'and the summary says since when');
SELECT FROM changed(format($$DELETE FROM changed WHERE location = %L AND extract(minute FROM ts) > 0$$, :'node'));
SELECT is(count(*), 0::bigint, 'a node that always reports seldom is not')
FROM rasfp.detect('d', 'changed', '2025-01-11 02:00') WHERE cause = 'silent';
SELECT FROM changed(format($$DELETE FROM changed WHERE location NOT IN (%L, %L) AND ts >= '2025-01-13'$$, :'node', :'other_node'));
SELECT results_eq($$SELECT location, places FROM rasfp.anomaly_episodes('d', 'changed') WHERE sentence LIKE 'no readings%'$$,
                  $$VALUES (NULL, 6::bigint)$$, 'silence from most nodes is one episode');

-- A fault of the fleet has a beginning and an end
CREATE FUNCTION cooling_lost() RETURNS regclass
RETURN changed($$UPDATE changed SET inlet_temp = inlet_temp + 9, cpu0_temp = cpu0_temp + 9, cpu1_temp = cpu1_temp + 9,
                 dimm_temp = dimm_temp + 9, disk_temp = disk_temp + 9 WHERE ts >= '2025-01-13 10:00' AND ts < '2025-01-13 12:00'$$);
CREATE VIEW after_cooling AS
SELECT location, places FROM rasfp.anomaly_episodes('d', 'changed', '2025-01-13 09:00', '2025-01-13 16:00');
SELECT FROM cooling_lost();
SELECT results_eq('TABLE after_cooling', 'VALUES (NULL, 8::bigint)', 'the alarms that fade after it are the same episode');
UPDATE changed SET ts = ts + interval '1 s' * ascii(md5(location));
SELECT results_eq('TABLE after_cooling', 'VALUES (NULL, 8::bigint)', 'as are the first, when nodes report at different instants');
UPDATE changed SET inlet_temp = inlet_temp + 9 WHERE location = :'node' AND ts >= '2025-01-13 12:00';
SELECT ok(:'node' IN (SELECT location FROM after_cooling), 'a node that stays hot has its own');

SELECT FROM changed(format($$UPDATE changed SET input_voltage = CASE WHEN extract(minute FROM ts) > 0 THEN 230.1 END
                             WHERE location = %L AND ts >= '2025-01-13'$$, :'node'));
SELECT results_eq($$SELECT location, sensors FROM rasfp.anomaly_episodes('d', 'changed') WHERE cause = 'stuck'$$,
                  format($$VALUES (%L, '{input_voltage}'::text[])$$, :'node'), 'a missing reading an hour hides no stuck sensor');

SELECT FROM cooling_lost();
INSERT INTO changed (ts, location, inlet_temp) VALUES ('1970-01-01', :'node', 22);
SELECT FROM rasfp.train_detector('early', 'changed');
UPDATE changed SET ts = '9999-01-01' WHERE ts = '1970-01-01';
SELECT FROM rasfp.train_detector('late', 'changed');
SELECT is((SELECT mode() WITHIN GROUP (ORDER BY cause) FROM rasfp.detect(model, 'changed', '2025-01-13 10:00', '2025-01-13 12:00')),
          'fleet', format('one %s stray time does not make a loss of cooling in training usual', model))
FROM unnest('{early,late}'::text[]) AS model;

SELECT FROM cooling_lost();
UPDATE changed SET inlet_temp = inlet_temp + 9 WHERE location = :'node' AND ts >= '2025-01-13 09:00' AND ts < '2025-01-13 10:00';
SELECT is(started, '2025-01-13 10:00', 'a node that was hot before does not make the fleet''s fault begin earlier')
FROM rasfp.anomaly_episodes('d', 'changed', '2025-01-13 09:00') WHERE location IS NULL;

SELECT FROM cooling_lost();
CREATE VIEW cut_off AS
SELECT * FROM changed WHERE ts < '2025-01-13 11:00' UNION ALL
SELECT (jsonb_populate_record(NULL::changed, jsonb_build_object('ts', ts, 'location', location, 'psu_voltage', psu_voltage))).*
FROM changed WHERE ts >= '2025-01-13 11:00' AND ts < '2025-01-13 12:00';
SELECT results_eq($$SELECT DISTINCT cause FROM rasfp.detect('d', 'cut_off', '2025-01-13 11:00') WHERE anomalous$$,
                  $$VALUES ('fleet')$$, 'its alarms stay the fleet''s when the sensors at fault stop reporting');

-- An alarm ends with its fault
CREATE FUNCTION last_alarm(model text DEFAULT 'd') RETURNS timestamptz
RETURN (SELECT max(ts) FROM rasfp.detect(model, 'changed', '2025-01-13 09:00', '2025-01-13 18:00') WHERE anomalous AND location = :'node');
SELECT FROM changed(format($$UPDATE changed SET cpu1_temp = cpu1_temp + 30 WHERE location = %L AND ts BETWEEN '2025-01-13 10:00' AND '2025-01-13 12:00'$$, :'node'));
SELECT ok(last_alarm() BETWEEN '2025-01-13 12:00' AND '2025-01-13 12:25', 'an alarm outlasts its fault by five snapshots at most');
UPDATE changed SET cpu1_temp = 1e30 WHERE location = :'node' AND ts BETWEEN '2025-01-13 10:00' AND '2025-01-13 12:00';
SELECT ok(last_alarm() BETWEEN '2025-01-13 12:00' AND '2025-01-13 12:40', 'and by eight, however wild the readings were');

UPDATE changed SET psu_voltage = psu_voltage - 1 WHERE location = :'node' AND ts BETWEEN '2025-01-13 13:00' AND '2025-01-13 14:00';
SELECT ok(bool_and(anomalous AND sensors[1] = 'psu_voltage'), 'the next fault is not blamed on the last')
FROM rasfp.detect('d', 'changed', '2025-01-13 13:15', '2025-01-13 14:00') WHERE location = :'node';

CREATE TABLE repaired AS TABLE healthy;
UPDATE repaired SET cpu1_temp = cpu1_temp + 30 WHERE location = :'node' AND ts < '2025-01-13';
SELECT FROM rasfp.train_detector('repaired', 'repaired', until => '2025-01-08');
SELECT results_eq(format($$SELECT round(avg(anomalous::int), 1) FROM rasfp.detect('repaired', 'repaired', '2025-01-12')
                           WHERE location = %L GROUP BY ts >= '2025-01-13' ORDER BY min(ts)$$, :'node'),
                  'VALUES (1.0), (0.0)', 'the repair of a fault that lasted through training is no anomaly');

-- Wild readings in training, and drift
CREATE TABLE glitchy AS TABLE fleet;
UPDATE glitchy SET cpu0_temp = CASE WHEN random() < 0.005 THEN 2000 ELSE cpu0_temp END,
                   cpu1_temp = CASE WHEN random() < 0.005 THEN -500 ELSE cpu1_temp END,
                   fan0 = CASE WHEN random() < 0.005 THEN 1e6 ELSE fan0 END,
                   psu_voltage = CASE WHEN random() < 0.005 THEN 0 ELSE psu_voltage END
WHERE ts < '2025-01-11';
SELECT FROM rasfp.train_detector('glitchy', 'glitchy', until => '2025-01-11');
SELECT cmp_ok(avg(anomalous::int), '>', 0.95, 'wild readings in 2% of training''s rows hide no later fault')
FROM rasfp.detect('glitchy', 'glitchy', '2025-01-11') JOIN simulated USING (ts, location) WHERE abnormal;

CREATE TABLE warming AS TABLE healthy;
CREATE FUNCTION warmth(ts timestamptz) RETURNS float8 RETURN 0.3 * greatest(date_part('epoch', ts - '2025-01-06') / 86400, 0);
UPDATE warming SET inlet_temp = inlet_temp + warmth(ts), cpu0_temp = cpu0_temp + warmth(ts), cpu1_temp = cpu1_temp + warmth(ts),
                   dimm_temp = dimm_temp + warmth(ts), disk_temp = disk_temp + warmth(ts);
SELECT FROM rasfp.train_detector('cool', 'warming', until => '2025-01-06');
SELECT cmp_ok(alarm_share('cool', 'warming', '2025-01-06'), '<=', 0.002, 'a room that warms by 0.3 degrees a day keeps near the budget');

SELECT FROM changed(format($$UPDATE changed SET input_voltage = (SELECT min(input_voltage) FROM healthy) WHERE location = %L AND ts >= '2025-01-13'$$, :'node'));
SELECT is(count(*), 0::bigint, 'a sensor that rests at the end of its range is not stuck') FROM rasfp.detect('d', 'changed') WHERE cause = 'stuck';

-- Missing readings
SELECT FROM changed($$UPDATE changed SET cpu1_temp = NULL, total_power = CASE WHEN random() < 0.3 THEN 'NaN' ELSE total_power END,
                      fan1 = CASE WHEN random() < 0.5 THEN fan1 END$$);
SELECT cmp_ok(alarm_share('d', 'changed'), '<=', 0.003, 'missing readings raise no alarms');
UPDATE changed SET cpu0_temp = cpu0_temp + 25 WHERE location = :'node' AND ts >= '2025-01-13 23:00';
SELECT ok(bool_and(anomalous AND sensors[1] = 'cpu0_temp' AND 'cpu1_temp' <> ALL (sensors)), 'and hide no fault in a twin')
FROM rasfp.detect('d', 'changed', '2025-01-13 23:15') WHERE location = :'node';

-- One server, with a daily cycle, a drift and a constant
CREATE TABLE server AS
SELECT timestamptz '2025-01-01' + i * interval '10 min' AS ts, 50 + 20 * sin(2 * pi() * i / 144) + random() * 2 AS requests,
       30 + i / 1000.0 + random() * 2 AS ageing, 5 + random() AS steady, 12 AS constant
FROM generate_series(0, 144 * 60) AS i;
SELECT FROM rasfp.train_detector('server', 'server', until => '2025-01-22');
SELECT cmp_ok(alarm_share('server', 'server', '2025-01-22'), '<=', 0.003, 'a daily cycle and a drift raise no alarms');
UPDATE server SET requests = 100 - requests WHERE ts BETWEEN '2025-02-10 12:00' AND '2025-02-10 23:50';
UPDATE server SET constant = 11 WHERE ts = '2025-02-20 12:00';
SELECT results_eq($$SELECT anomalous, sensors[1] FROM rasfp.detect('server', 'server') WHERE ts IN ('2025-02-10 18:00', '2025-02-20 12:00') ORDER BY ts$$,
                  $$VALUES (true, 'requests'), (true, 'constant')$$, 'a day''s level at night is found, and a constant that moves');
UPDATE server SET steady = 1e6 WHERE ts BETWEEN '2025-01-25' AND '2025-01-30' AND ts::time = '12:00';
SELECT cmp_ok(avg(anomalous::int), '<', 0.02, 'a wild reading each day does not become the usual level')
FROM rasfp.detect('server', 'server', '2025-01-31', '2025-02-02');

-- A slight and lasting breach of an exact relation
CREATE TABLE metered AS
SELECT ts, a, b, c, a + b + c + CASE WHEN ts >= '2025-01-20' THEN 0.03 ELSE 0 END AS total
FROM (SELECT timestamptz '2025-01-01' + i * interval '15 min' AS ts, random() AS a, random() AS b, random() AS c
      FROM generate_series(0, 96 * 40) AS i) AS parts;
SELECT FROM rasfp.train_detector('metered', 'metered', until => '2025-01-10');
SELECT ok(avg((score >= 0.8)::int) FILTER (WHERE ts >= '2025-01-30') < 0.05 AND min(score) FILTER (WHERE ts >= '2025-01-30') >
          percentile_cont(0.95) WITHIN GROUP (ORDER BY score) FILTER (WHERE ts < '2025-01-20'),
          'what has changed for good stays well below an alarm, but still ranks above what has not')
FROM rasfp.detect('metered', 'metered', '2025-01-10');

-- Fewer than half of a fleet move together
CREATE TABLE hall AS
SELECT timestamptz '2025-01-01' + i * interval '5 min' AS ts, 'n' || n AS location, 60 + random() AS memory, 20 + random() AS inlet
FROM generate_series(0, 700) AS i, generate_series(10, 49) AS n;
SELECT FROM rasfp.train_detector('hall', 'hall', until => '2025-01-03');
UPDATE hall SET memory = 10 WHERE location < 'n25' AND ts >= '2025-01-03 01:00' AND (ts < '2025-01-03 02:00' OR location = 'n10');
UPDATE hall SET memory = 99 WHERE location = 'n40' AND ts >= '2025-01-03 01:00' AND ts < '2025-01-03 02:00';
SELECT cmp_ok(avg(anomalous::int), '<', 0.005, 'the unrest that a great jump leaves behind tips no later alarm')
FROM rasfp.detect('hall', 'hall', '2025-01-03 02:45', '2025-01-03 07:00') WHERE location BETWEEN 'n11' AND 'n24';
SELECT results_eq($$SELECT location, places >= 15, sentence LIKE '%many places moved too'
                    FROM rasfp.anomaly_episodes('hall', 'hall', '2025-01-03') WHERE snapshots > 3 ORDER BY 1$$,
                  $$VALUES ('n10', false, false), ('n40', false, false), (NULL, true, true)$$,
                  'a crowd is one episode, but for a node that goes the other way or stays');

SELECT * FROM finish();
