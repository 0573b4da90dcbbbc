-- The paper's system: groups, correlations, levels, the per-sensor detectors and verdicts.
SELECT no_plan();
SET client_min_messages = warning;
SET timezone = 'UTC';
SELECT FROM setseed(0.6);

-- The correlation matrix against corr()
CREATE TABLE readings AS
SELECT ARRAY[1e9 + x, CASE WHEN random() < 0.8 THEN x + random() END, CASE WHEN i > 1500 THEN random() - x END, 7] AS r
FROM (SELECT i, random() AS x FROM generate_series(1, 3000) AS i) AS draws;
CREATE VIEW worst_error AS
SELECT max(CASE WHEN (m[i][j] IS NULL) <> (plain IS NULL) THEN 1 ELSE abs(m[i][j] - plain) END) AS error
FROM (SELECT rasfp.correlation_matrix(r) FROM readings) AS ours (m),
     (SELECT i, j, corr(r[i], r[j]) FROM readings, generate_series(1, 4) AS i, generate_series(1, 4) AS j GROUP BY 1, 2) AS theirs (i, j, plain);
SELECT cmp_ok(error, '<', 1e-6::float8, 'correlation_matrix agrees with corr, with gaps and a constant') FROM worst_error;
CREATE TABLE parts (part integer, r float8[]) PARTITION BY LIST (part);
CREATE TABLE part0 PARTITION OF parts FOR VALUES IN (0);
CREATE TABLE part1 PARTITION OF parts FOR VALUES IN (1);
CREATE TABLE part2 PARTITION OF parts FOR VALUES IN (2);
INSERT INTO parts SELECT (r[3] IS NULL)::int, r FROM readings;
SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
SET max_parallel_workers_per_gather = 2; SET enable_partitionwise_aggregate = on;
CREATE FUNCTION plan_of(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$ BEGIN RETURN QUERY EXECUTE 'EXPLAIN ' || query; END $$;
SELECT ok(bool_or(line LIKE '%Partial Aggregate%'), 'it runs in parts') FROM plan_of('SELECT rasfp.correlation_matrix(r) FROM parts') AS line;
CREATE TABLE merged AS SELECT rasfp.correlation_matrix(r) AS m FROM parts;
SET max_parallel_workers_per_gather = 0;
SELECT cmp_ok(max(abs(a - b)), '<', 1e-9::float8, 'which merge to the same')
FROM merged, (SELECT rasfp.correlation_matrix(r) FROM readings) AS whole (w), unnest(m, w) AS cells (a, b);
SELECT is(rasfp.correlation_matrix(r), NULL, 'no rows give NULL') FROM readings WHERE false;
SELECT throws_like($$SELECT rasfp.correlation_matrix(r) FROM (VALUES ('{1}'::int[]), ('{1,2}')) AS v (r)$$, '%same length%', 'lengths must agree');

-- Groups. From (6400, 45, 7, 350), 22 goes to 7 and 30 to 45. That moves them to 11.7 and 55, so 30 changes sides.
CREATE TABLE means AS
SELECT timestamptz '2025-01-01' + i * interval '1 min' AS ts, 5000 AS a, 80 AS b, 30 AS c, 22 AS inlet, 12 AS d, 1 AS e, 300 AS "fanPower"
FROM generate_series(1, 50) AS i;
CREATE FUNCTION groups(options jsonb) RETURNS text
RETURN (SELECT string_agg(format('%s:%s', sensor, left(sensor_group, 1)), ' ' ORDER BY feature)
        FROM rasfp.detector_sensors(rasfp._fit_detector('means', 'svm', NULL, NULL, 0, options)));
SELECT is(groups('{"group_by_name": false}'), 'a:f b:t c:v d:v e:v fanPower:p inlet:v', 'k-means from the paper''s centroids');
SELECT is(groups('{}'), 'a:f b:t c:v d:v e:v fanPower:p inlet:t', 'a name wins over it');
SELECT is(groups('{"groups": {"inlet": "other", "c": "temperature"}}'), 'a:f b:t c:t d:v e:v fanPower:p inlet:o', 'and a declaration over both');

-- A simulated server: two fans race together at 10:00, and one processor overheats at 14:00.
CREATE TABLE server AS SELECT * FROM rasfp.simulate_telemetry(1, 8, duration => '15 days', faults => 0);
ALTER TABLE server ADD lonely real;
UPDATE server SET lonely = random();
UPDATE server SET fan0 = fan0 + 4000, fan1 = fan1 + 4000, abnormal = true WHERE ts BETWEEN '2025-01-15 10:00' AND '2025-01-15 10:19';
UPDATE server SET cpu0_temp = cpu0_temp + 35, abnormal = true WHERE ts BETWEEN '2025-01-15 14:00' AND '2025-01-15 14:19';
UPDATE server SET lonely = 9, abnormal = true WHERE ts BETWEEN '2025-01-15 18:00' AND '2025-01-15 18:19';
CREATE TABLE methods AS SELECT unnest('{auto,svm,moving_average}'::text[]) AS method;
SELECT FROM methods AS m, rasfp.train_detector(m.method, 'server', m.method, until => '2025-01-15',
                                               options => '{"cuts": {"cpu0_temp": [45, 55, 75]}}');
CREATE VIEW training AS SELECT * FROM server WHERE ts < '2025-01-15';

SELECT results_eq(
    format($$SELECT sensor, verdict, cluster_local, system_global, network_verdict FROM rasfp.anomalies(%L, 'server', '2025-01-15', near => '0')
             WHERE ts IN ('2025-01-15 10:01', '2025-01-15 14:01', '2025-01-15 18:01') ORDER BY ts, sensor$$, method),
    $$VALUES ('fan0', 'correlated', false, true, 'correlated'), ('fan1', 'correlated', false, true, 'correlated'),
             ('cpu0_temp', 'cluster-local', true, true, 'cluster-local'), ('lonely', 'no peers', NULL, NULL, 'no peers')$$,
    method || ': two fans that move together are not cluster-local, and one processor alone is')
FROM methods;
SELECT ok(to_blame AND abs(expected - (reading - 35)) < 2 AND sentence ~ '^cpu0_temp \d+, expected \d+ given \w+ and \w+$',
          'the network blames the processor, and the sentence tells what it should read')
FROM rasfp.anomalies('auto', 'server') WHERE ts = '2025-01-15 14:05';
SELECT ok(bool_and(surprise = (rasfp.bn_node_surprises(rasfp.detector_network(rasfp.model('auto')), levels))[feature]),
          'the surprise is that of the detector''s network')
FROM rasfp.anomalies('auto', 'server') JOIN rasfp.sensor_levels(rasfp.model('auto'), 'server') USING (ts)
JOIN rasfp.detector_sensors(rasfp.model('auto')) USING (sensor);
SELECT results_eq($$SELECT started, sensors @> '{fan0,fan1}', verdict FROM rasfp.anomaly_episodes('auto', 'server', '2025-01-15') ORDER BY 1$$,
                  $$VALUES (timestamptz '2025-01-15 10:00', true, 'correlated'), ('2025-01-15 14:00', false, 'cluster-local'),
                           ('2025-01-15 18:00', false, 'no peers')$$, 'the points merge into three episodes');
SELECT is(count(*), 1::bigint, 'or one, with a long gap') FROM rasfp.anomaly_episodes('auto', 'server', '2025-01-15', gap => '5 h');
SELECT results_eq(
    $$SELECT status, snapshots, anomalous, cluster_local, correlated, no_peers FROM rasfp.server_health('auto', 'server', '2025-01-15')$$,
    $$SELECT 'recovered', 1440::bigint, count(DISTINCT ts), count(*) FILTER (WHERE verdict = 'cluster-local'),
             count(*) FILTER (WHERE verdict = 'correlated'), count(*) FILTER (WHERE verdict = 'no peers')
      FROM rasfp.anomalies('auto', 'server', '2025-01-15')$$, 'the summary counts them');

-- Every flag of a noisy detector, against the definition
CREATE TABLE points AS SELECT * FROM rasfp.anomalies('moving_average', 'server', '2025-01-14', near => '2 min');
CREATE TABLE pairs AS
SELECT unnest(ARRAY[sensor, other]) AS sensor, unnest(ARRAY[other, sensor]) AS other, same_group
FROM rasfp.sensor_correlations(rasfp.model('moving_average')) WHERE peers;
SELECT ok(count(DISTINCT verdict) >= 3 AND bool_and((cluster_local, system_global) IS NOT DISTINCT FROM (inside, outside)),
          'the flags say that no peer inside, or outside, the group is anomalous near that time')
FROM points AS p,
     LATERAL (SELECT bool_and(q.ts IS NULL) FILTER (WHERE same_group), bool_and(q.ts IS NULL) FILTER (WHERE NOT same_group)
              FROM pairs LEFT JOIN points AS q ON q.sensor = other AND q.ts BETWEEN p.ts - interval '2 min' AND p.ts + interval '2 min'
              WHERE pairs.sensor = p.sensor) AS plain (inside, outside)
WHERE ts > '2025-01-14 00:05';
CREATE VIEW two_groups AS SELECT ts, fan0, cpu1_temp FROM server;
SELECT FROM rasfp.train_detector('two', 'two_groups', 'svm', until => '2025-01-15');
SELECT results_eq($$SELECT verdict, cluster_local, system_global FROM rasfp.anomalies('two', 'two_groups') WHERE ts = '2025-01-15 10:05'$$,
                  $$VALUES ('system-global', NULL::boolean, true)$$, 'a sensor whose only peers are in other groups is system-global');

SELECT cmp_ok(abs(correlation - (SELECT corr(cpu0_temp, fan3) FROM training)), '<', 1e-6::float8, 'a detector holds Pearson''s r')
FROM rasfp.sensor_correlations(rasfp.model('svm')) WHERE (sensor, other) = ('cpu0_temp', 'fan3');
SELECT is((SELECT count(*) FROM regexp_matches(rasfp.correlation_dot(rasfp.model('svm')), ' -- ', 'g')),
          (SELECT count(*) FROM rasfp.sensor_correlations(rasfp.model('svm')) WHERE abs(correlation) > 0.5), 'its graph has an edge for each abs(r) > 0.5');
CREATE VIEW quoted AS SELECT ts, fan0 AS "a""]; b\" FROM server;
SELECT alike(rasfp.correlation_dot(rasfp._fit_detector('quoted', 'svm', NULL, NULL, 0, '{}')), '%label="a\\"]; b\\\\"];%', 'a name stays a label');
SELECT ok(bool_and(levels[3] = 1 + (cpu0_temp > 45)::int + (cpu0_temp > 55)::int + (cpu0_temp > 75)::int), 'levels follow the user''s cuts')
FROM rasfp.sensor_levels(rasfp.model('svm'), 'server') JOIN server USING (ts);
SELECT results_eq($$SELECT levels[2], round(count(*) / 20160.0, 2) FROM rasfp.sensor_levels(rasfp.model('svm'), 'training') GROUP BY 1 ORDER BY 1$$,
                  $$SELECT generate_series(1, 4), 0.25$$, 'or else the quartiles');

-- The moving average against window functions, and the SVM against its promise
CREATE TABLE series AS
SELECT timestamptz '2025-01-01' + i * interval '1 min' AS ts,
       CASE WHEN random() < 0.95 THEN 20 * (i / 2000) + random() + random() + random() END AS x
FROM generate_series(0, 3999) AS i WHERE i NOT BETWEEN 500 AND 510;
CREATE VIEW first_half AS SELECT * FROM series WHERE x < 10 OR x IS NULL;
SELECT FROM rasfp.train_detector('band', 'first_half', 'moving_average', options => '{"average_over": 20, "sigmas": 2}');
SELECT cmp_ok(max(abs(score - coalesce(plain, 0)) / greatest(score, 1)), '<', 1e-3::float8, 'the moving average''s score is the distance in bands')
FROM rasfp.detect('band', 'series') JOIN (
    SELECT ts, CASE WHEN count(x) OVER w >= 10 THEN abs(x - avg(x) OVER w) / (2 * stddev(x) OVER w) END AS plain
    FROM series WINDOW w AS (ORDER BY ts RANGE BETWEEN '20 min' PRECEDING AND '1 min' PRECEDING)) AS s USING (ts);
SELECT FROM rasfp.train_detector('modes', 'series', 'svm', options => '{"nu": 0.1}');
SELECT ok(avg(anomalous::int) BETWEEN 0.09 AND 0.11, 'the SVM rejects the share nu') FROM rasfp.detect('modes', 'series') WHERE sensors <> '{}';
CREATE VIEW probes AS SELECT timestamptz '2026-01-01' + i * interval '1 min' AS ts, x FROM unnest('{-5,1.5,11.5,21.5,30}'::float8[]) WITH ORDINALITY AS p (x, i);
SELECT is(array_agg(anomalous ORDER BY ts), '{t,f,t,f,t}', 'and what lies between two modes') FROM rasfp.detect('modes', 'probes');

-- Comparing
SELECT results_eq(
    $$SELECT snapshots, abnormal, round(c.precision::numeric, 6), round(recall::numeric, 6), round(average_precision::numeric, 3)
      FROM rasfp.compare_detectors('server', '{auto,svm}') AS c WHERE name = 'svm'$$,
    $$SELECT count(*), sum(y), round(avg(y) FILTER (WHERE anomalous), 6), round(avg(anomalous::int) FILTER (WHERE y = 1), 6),
             round(avg(so_far) FILTER (WHERE y = 1), 3)
      FROM (SELECT anomalous, abnormal::int AS y, avg(abnormal::int) OVER (ORDER BY score DESC) AS so_far
            FROM rasfp.detect('svm', 'server', '2025-01-15') JOIN server USING (ts)) AS s$$,
    'compare_detectors scores stored models on the rows after their training');
SELECT bag_eq($$SELECT method, snapshots, abnormal FROM rasfp.compare_detectors('server')$$,
              $$SELECT method, 10800::bigint AS snapshots, 60::bigint AS abnormal FROM methods$$, 'or trains each method on the first half');

SELECT * FROM finish();
