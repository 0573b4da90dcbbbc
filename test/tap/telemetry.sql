SELECT no_plan();
SET client_min_messages = warning;
SET timezone = 'UTC';
SELECT FROM setseed(0.25);

-- Ragged times, gaps, NULLs and repeated rows, in no order.
CREATE TABLE wide AS
SELECT timestamptz '2025-01-01' + minute * interval '1 min' + (random() * 5)::int * interval '1 s' AS ts,
       'n' || node AS node, random() < 0.1 AS abnormal,
       CASE WHEN random() < 0.9 THEN random()::real END AS "Temp", (random() * 9)::int AS fan, 1e9 + random() AS big
FROM generate_series(0, 299) AS minute, generate_series(1, 3) AS node
WHERE random() + 0 * minute * node < 0.95;
INSERT INTO wide SELECT ts + (fan % 2) * interval '20 s', node, false, random(), fan + 1, big FROM wide WHERE random() < 0.1;
CREATE TABLE long AS
SELECT ts AS "Time", node AS host, abnormal, metric, value
FROM wide, LATERAL (VALUES ('Temp', "Temp"::float8), ('fan', fan), ('big', big)) AS v(metric, value)
ORDER BY random();

CREATE VIEW expected AS
SELECT ts, host, array_agg(value ORDER BY metric COLLATE "C") AS readings, bool_or(abnormal), max(last_row)
FROM (SELECT date_trunc('minute', "Time") AS ts, host, metric, bool_or(abnormal) AS abnormal, max("Time") AS last_row,
             (array_agg(value ORDER BY value IS NULL, "Time" DESC, value DESC))[1] AS value
      FROM long GROUP BY 1, 2, 3) AS cells
GROUP BY ts, host ORDER BY ts, host;

SELECT results_eq($$SELECT * FROM rasfp.snapshots('wide')$$, 'TABLE expected', 'wide: as plain SQL aligns it');
SELECT results_eq($$SELECT * FROM rasfp.snapshots('long')$$, 'TABLE expected', 'long: the same');
SELECT results_eq($$SELECT feature, sensor, step FROM rasfp.sensors('wide')$$,
                  $$VALUES (1, 'Temp', interval '1 min'), (2, 'big', '1 min'), (3, 'fan', '1 min')$$,
                  'sensors are in bytewise order, and the step is found through jitter');
SELECT results_eq($$SELECT readings, missing, min, max FROM rasfp.sensors('wide') WHERE feature = 1$$,
                  $$SELECT count(readings[1]), count(*) - count(readings[1]), min(readings[1]), max(readings[1]) FROM expected$$,
                  'their counts and extent');
SELECT results_eq($$SELECT * FROM rasfp.snapshots('long', since => '2025-01-01 01:00', until => '2025-01-01 02:00')$$,
                  $$SELECT * FROM expected WHERE ts >= '2025-01-01 01:00' AND ts < '2025-01-01 02:00'$$, 'a period');
SELECT results_eq($$SELECT * FROM rasfp.snapshots('wide', options => '{"complete_only": true}')$$,
                  $$SELECT * FROM expected WHERE readings[1] IS NOT NULL$$, 'complete_only');
SELECT is(count(*), (SELECT count(DISTINCT (ts, node)) FROM wide), 'a step of 0 keeps each timestamp')
FROM rasfp.snapshots('wide', options => '{"step": "0"}');
CREATE VIEW longer AS TABLE long UNION ALL SELECT '2020-01-01', 'n2', NULL, 'gone', 1;
SELECT results_eq($$SELECT readings FROM rasfp.snapshots('longer', since => '2024-01-01', options => '{"sensors": ["fan", "gone", "Temp"]}')$$,
                  $$SELECT ARRAY[readings[3], NULL, readings[1]] FROM expected$$, 'listed sensors, in their order, even a silent one');
SELECT throws_like(format(call, relation, options), 'option % no such sensor', format(call, relation, options))
FROM unnest('{wide,long}'::text[]) AS relation,
     unnest(ARRAY['{"sensors": ["fan", "temp"]}', '{"counters": ["fna"]}']) AS options,
     unnest(ARRAY['SELECT rasfp.snapshots(%L, options => %L)', $$SELECT rasfp.train_detector('d', %L, options => %L)$$]) AS call;
SELECT throws_like(format($$SELECT rasfp.sensors('long', options => '{"per": "machine", "sensors": ["%s"]}')$$, name),
                   'option % no such sensor', 'the whole machine has no ' || name)
FROM unnest('{fan,n2/fna,n22/fan}'::text[]) AS name;
SELECT is(sensor, 'n2/long.fan', 'names are known outside the period, with their place and relation')
FROM rasfp.sensors('wide', until => '2000-01-01', others => '{long}',
                   options => '{"per": "machine", "sensors": ["n2/long.fan"], "counters": ["wide.big", "long.big"]}');

SELECT results_eq($$SELECT ts, readings[4:6] FROM rasfp.snapshots('wide', options => '{"per": "machine"}') WHERE readings[5] > 0$$,
                  $$SELECT ts, readings FROM expected WHERE host = 'n2'$$, 'the whole machine: each node''s part');
SELECT is(count(*), 300::bigint, 'a silent node erases no snapshot') FROM rasfp.snapshots('long', options => '{"per": "machine"}');
SELECT is(sensor, 'n2/Temp', 'its sensors are named by place') FROM rasfp.sensors('long', options => '{"per": "machine"}') WHERE feature = 4;

CREATE TABLE many AS
SELECT to_timestamp(60 * t) AS ts, 'n' || node AS node, 's' || s AS sensor, (t + node + s)::real AS value
FROM generate_series(1, 51) AS s, generate_series(1, 288) AS node, generate_series(1, 12) AS t;
CREATE FUNCTION digest(options jsonb) RETURNS text
RETURN (SELECT md5(string_agg(s::text, '')) FROM rasfp.snapshots('many', options => options) AS s);
SELECT is(array_agg(DISTINCT cardinality(readings)), '{14688}', 'more features than a table has columns')
FROM rasfp.snapshots('many', options => '{"per": "machine"}');
CREATE TABLE in_memory AS SELECT digest('{}');
SET rasfp.memory_limit = '2MB';
SELECT is(digest('{}'), (TABLE in_memory), 'rows that spill to disk give the same');
RESET rasfp.memory_limit;

-- Two sources, one five times slower.
CREATE TABLE fans AS SELECT to_timestamp(60 * i + 2) AS ts, 'n1' AS node, i AS temp FROM generate_series(0, 9) AS i;
CREATE TABLE supplies AS SELECT to_timestamp(300 * i + 9) AT TIME ZONE 'UTC' AS at, 'n1' AS host, 100 + i AS temp FROM generate_series(0, 1) AS i;
SET timezone = 'Asia/Kathmandu';
SELECT is(array_agg(sensor), '{fans.temp,supplies.temp}', 'several relations qualify their sensors')
FROM rasfp.sensors('fans', others => '{supplies}');
SELECT is(array_agg(readings[2]), '{100,NULL,NULL,NULL,NULL,101,NULL,NULL,NULL,NULL}', 'a time without zone is UTC')
FROM rasfp.snapshots('fans', others => '{supplies}');
SELECT is(array_agg(readings[2]), '{100,100,100,NULL,NULL,101,101,101,NULL,NULL}', 'hold carries a reading that long')
FROM rasfp.snapshots('fans', others => '{supplies}', options => '{"hold": "2 min"}');
SELECT throws_like($$SELECT rasfp.snapshots('fans', others => '{fans}')$$, 'two relations give the sensor%', 'a relation twice');
RESET timezone;

-- The room has no place, and reports for longer than the nodes.
CREATE TABLE room AS
SELECT timestamptz '2025-01-01 00:00:30Z' + minute * interval '1 min' AS ts, random() AS water, 60 * (minute + 5) AS flow_total,
       minute = 7 AS abnormal
FROM generate_series(-5, 310) AS minute;
SELECT results_eq($$SELECT * FROM rasfp.snapshots('wide', others => '{room}')$$,
                  $$SELECT e.ts, host, ARRAY[1, water] || readings, bool_or OR abnormal, greatest(max, room.ts)
                    FROM expected AS e JOIN room ON date_trunc('minute', room.ts) = e.ts
                    WHERE e.ts > (SELECT min(ts) FROM expected AS f WHERE f.host = e.host)
                    UNION ALL
                    (SELECT DISTINCT ON (host) e.ts, host, ARRAY[NULL, water] || readings, bool_or OR abnormal, greatest(max, room.ts)
                     FROM expected AS e JOIN room ON date_trunc('minute', room.ts) = e.ts ORDER BY host, e.ts)
                    ORDER BY 1, 2$$, 'a relation with no place joins every place');

CREATE TABLE odd AS
SELECT to_timestamp(i) AS ts, v FROM unnest('{1,NaN,Infinity,-9999,4294967295,-1,1e308}'::float8[]) WITH ORDINALITY AS u(v, i)
UNION ALL VALUES (NULL::timestamptz, 5), ('infinity', 5);
SELECT is(array_agg(readings[1]), '{1,NULL,NULL,NULL,NULL,-1,1e308}', 'sentinels and non-numbers are missing') FROM rasfp.snapshots('odd');
SELECT is(array_agg(readings[1]), '{1,NULL,NULL,-9999,4294967295,NULL,1e308}', 'the user''s sentinels replace the usual')
FROM rasfp.snapshots('odd', options => '{"sentinels": [-1], "step": "1 s"}');

CREATE TABLE counted AS
SELECT to_timestamp(10 * i) AS ts, 50 * (i % 40 + 1) AS packets, 20 * i AS ecc_total, i AS ramp, 7 AS mem_total
FROM generate_series(0, 99) AS i WHERE i <> 60;
SELECT is(array_agg(sensor) FILTER (WHERE is_counter), '{ecc_total,packets}', 'counters are found; a ramp and a constant are not')
FROM rasfp.sensors('counted');
SELECT results_eq($$SELECT DISTINCT readings[1], readings[3] FROM rasfp.snapshots('counted') ORDER BY 1$$,
                  $$VALUES (2::float8, 5::float8), (NULL, NULL)$$, 'their rate holds across a reset and a gap');
SELECT is(array_agg(sensor) FILTER (WHERE is_counter), '{ramp}', 'or the user lists them')
FROM rasfp.sensors('counted', options => '{"counters": ["ramp"], "find_counters": false}');

CREATE TABLE boards AS
SELECT to_timestamp(60 * i) AS ts, location, 1 AS v
FROM generate_series(0, 6) AS i, unnest('{R00-M0-N01,R00-M0-N02,R01-M0-N01}'::text[]) AS location;
CREATE TABLE events AS
SELECT to_timestamp(second) AS ts, location, severity
FROM (VALUES (59, 'R00-M0-N01', 'ERROR'), (60, 'R00-M0-N02-J05', 'fatal'), (130, 'R00', 'FATAL'), (190, 'R01-M0-N01', 'WARN'),
             (250, 'R02-M0-N01', 'FATAL'), (419, 'R01-M0-N01', 'FATAL')) AS v(second, location, severity);
SELECT results_eq($$SELECT extract(minute FROM ts)::int, location FROM rasfp.snapshots('boards', 'events') WHERE abnormal$$,
                  $$VALUES (0, 'R00-M0-N01'), (1, 'R00-M0-N02'), (2, 'R00-M0-N01'), (2, 'R00-M0-N02'), (6, 'R01-M0-N01')$$,
                  'events label their own place, what holds it and what it holds');
SELECT is(array_agg(abnormal), '{t,t,t,f,t,f,t}', 'and the whole machine') FROM rasfp.snapshots('boards', 'events', options => '{"per": "machine"}');
SELECT is(count(abnormal), 0::bigint, 'without labels, abnormal is null') FROM rasfp.snapshots('boards');

CREATE TABLE jobs (job integer PRIMARY KEY);
CREATE TABLE keyed (n bigint GENERATED ALWAYS AS IDENTITY, seq int UNIQUE, job int REFERENCES jobs, id int, "Rack_ID" int,
                    node int, ts timestamptz, note text, grid numeric);
SELECT is_empty($$SELECT FROM rasfp.snapshots('keyed')$$, 'no rows');
INSERT INTO jobs VALUES (1);
INSERT INTO keyed VALUES (DEFAULT, 1, 1, 1, 1, 1, now(), '', 1);
SELECT is(array_agg(sensor), '{grid}', 'keys and places are no sensors') FROM rasfp.sensors('keyed');

CREATE VIEW mislabelled AS SELECT ts, fan, 1 AS anomaly FROM wide;
CREATE VIEW no_sensor AS SELECT ts, node FROM wide;
SELECT throws_like($$SELECT rasfp.snapshots('mislabelled')$$, '%"anomaly"%"abnormal"%', 'a label by another name');
DO $$
DECLARE hint text;
BEGIN
    PERFORM rasfp.snapshots('mislabelled');
EXCEPTION WHEN ambiguous_column THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    EXECUTE substring(hint FROM 'CREATE VIEW.*');
END$$;
SELECT ok(bool_and(abnormal AND cardinality(readings) = 1), 'the hint''s view maps it') FROM rasfp.snapshots('mapped');
SELECT throws_like($$SELECT rasfp.snapshots('no_sensor')$$, '%no numeric column%', 'no sensor');
SELECT throws_like($$SELECT rasfp.snapshots('wide', options => '{"stepp": "1 s"}')$$, 'unknown option%', 'an unknown option');
SELECT throws_like($$SELECT rasfp.snapshots(NULL)$$, 'telemetry must not be null', 'no relation');
SELECT throws_like($$SELECT rasfp.snapshots('wide', others => '{NULL}')$$, '%must not hold a null', 'a null among the others');
CREATE TABLE jittered AS
SELECT timestamptz '2025-01-01' + n * interval '1 min' + (random() * 4 - 2) * interval '1 s' AS ts, n::float8 AS reading
FROM generate_series(1, 500) AS n;
SELECT is(count(*), 500::bigint, 'jitter around the minute loses no reading') FROM rasfp.snapshots('jittered');

SELECT * FROM finish();
