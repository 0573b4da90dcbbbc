SELECT plan(17);
SELECT setseed(0.25) \gset

-- Each trial has its own size, gap, density and row order. Coarse steps make ties, and distances
-- of exactly the gap. The large ones settle their late rows several times.
CREATE TABLE trials AS
SELECT trial, CASE WHEN trial <= 4 THEN 80000 ELSE (300 ^ random())::int END AS size,
       step, step * (1 + trial % 5) AS gap,
       (1 + trial % 5) * 30 ^ CASE WHEN trial <= 4 THEN trial / 4.0 ELSE random() END / 15 AS spacing
FROM generate_series(1, 400) AS trial,
     LATERAL (SELECT ('{1 us, 1 ms, 1 s, 1 h}'::interval[])[1 + trial % 4] AS step) AS s;
CREATE TABLE events AS
SELECT trial, gap, ts
FROM (SELECT trial, gap, timestamptz '1999-12-31 23:59Z' + step * floor(random() * size * spacing) AS ts
      FROM trials, generate_series(1, size)) AS drawn
ORDER BY trial, CASE trial % 7 WHEN 0 THEN ts WHEN 1 THEN ts + 20 * gap * random() END,
         CASE trial % 7 WHEN 2 THEN ts END DESC, random();
ANALYZE events;

CREATE TABLE numbered AS
SELECT trial, ts, count(*) FILTER (WHERE is_first) OVER (PARTITION BY trial ORDER BY ts) AS cluster
FROM (SELECT *, coalesce(ts - lag(ts) OVER (PARTITION BY trial ORDER BY ts) >= gap, true) AS is_first
      FROM events) AS marked;
CREATE TABLE expected AS
SELECT trial, array_agg((started, ended, events)::rasfp.time_cluster ORDER BY started) AS clusters
FROM (SELECT trial, min(ts) AS started, max(ts) AS ended, count(*) AS events
      FROM numbered GROUP BY trial, cluster) AS c
GROUP BY trial;

CREATE FUNCTION plan_of(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan text;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN plan;
END $$;
\set by_trial 'SELECT trial, rasfp.temporal_clusters(ts, gap) FROM events GROUP BY trial'

SELECT ok(min(cardinality(clusters)) = 1 AND max(cardinality(clusters)) > 10000,
          'the trials have few clusters and many') FROM expected;
SELECT bag_eq('SELECT trial, ts, rasfp.temporal_cluster(ts, gap) OVER (PARTITION BY trial ORDER BY ts) FROM events',
              'TABLE numbered', 'temporal_cluster agrees with plain SQL');
SET max_parallel_workers_per_gather = 0;
SELECT bag_eq(:'by_trial', 'TABLE expected', 'temporal_clusters agrees with plain SQL');

SELECT is_empty($$
    SELECT FROM (SELECT rasfp.temporal_clusters(ts, gap) OVER so_far AS running,
                        array_agg(ts) OVER so_far AS times, gap
                 FROM events WHERE trial BETWEEN 5 AND 40
                 WINDOW so_far AS (PARTITION BY trial ORDER BY ctid)) AS w
    WHERE running <> (SELECT rasfp.temporal_clusters(t, gap ORDER BY t) FROM unnest(times) AS t)$$,
    'the aggregate goes on after giving a result');
SELECT is(rasfp.temporal_clusters(ts, '1 us')::text,
          '{"(\"4713-01-01 00:00:00 BC\",\"4713-01-01 00:00:00 BC\",2)","(\"294276-12-30 00:00:00\",\"294276-12-30 00:00:00\",1)","(\"294276-12-31 00:00:00\",\"294276-12-31 00:00:00\",1)"}',
          'the earliest and latest dates do not overflow')
FROM unnest('{294276-12-31, 4713-01-01 BC, 294276-12-30, 4713-01-01 BC}'::timestamp[]) AS ts;
SELECT is(cardinality(rasfp.temporal_clusters(ts::timestamptz, gap::interval)), 1, 'a day is 24 hours')
FROM (VALUES ('2025-01-01 00:00Z', '1 day'), ('2025-01-01 23:59Z', '24 h')) AS v (ts, gap);

CREATE INDEX ON events (ts);
SET work_mem = '64kB';
SET temp_file_limit = 0;
SET enable_sort = off;
SELECT lives_ok($$SELECT max(n) FROM (SELECT rasfp.temporal_cluster(ts, '1 s') OVER (ORDER BY ts) AS n
                                     FROM events WHERE trial = 4) AS w$$,
                'the window function keeps no rows, so nothing spills');
RESET ALL;

SET rasfp.memory_limit = '2MB';
SELECT is(cardinality(rasfp.temporal_clusters(to_timestamp(i * 7919::bigint % 1000003), '1 h')), 1,
          'memory follows the clusters, not the rows') FROM (SELECT generate_series(1, 1000000) AS i) AS s;
SELECT throws_ok($$SELECT rasfp.temporal_clusters(to_timestamp(i), '1 s') FROM generate_series(1, 200000) AS i$$,
                 'not enough memory for temporal clusters within rasfp.memory_limit (2048 kB)');
RESET rasfp.memory_limit;

SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT matches(plan_of(:'by_trial'), '"Workers Launched": [12].*"Partial Mode": "Partial"', 'the plan is parallel');
CREATE TABLE in_parallel AS :by_trial;
SELECT bag_eq('TABLE in_parallel', 'TABLE expected', 'parallel plans agree with plain SQL');
SELECT is(rasfp.temporal_clusters(ts, gap), '{}', 'every partial state may be empty') FROM events WHERE trial < 0;

-- Each partition gives a partial state: none, one with no times, and two that interleave.
CREATE TABLE parts (part int, ts timestamp, gap interval DEFAULT '3 s') PARTITION BY LIST (part);
SELECT format('CREATE TABLE part_%s PARTITION OF parts FOR VALUES IN (%1$s)', generate_series(1, 4)) \gexec
INSERT INTO parts SELECT 3 + i % 2, timestamp '2025-01-01' + i * interval '2 s' FROM generate_series(0, 5000) AS i;
INSERT INTO parts VALUES (2, NULL);
ANALYZE parts;
SET max_parallel_workers_per_gather = 0;
SET enable_partitionwise_aggregate = on;
SELECT alike(plan_of('SELECT rasfp.temporal_clusters(ts, gap) FROM parts'), '%"Partial Mode": "Partial"%',
             'the plan aggregates each partition');
SELECT is(rasfp.temporal_clusters(ts, gap), '{"(2025-01-01,2025-01-01 02:46:40,5001)"}',
          'partial states chain with each other') FROM parts;
UPDATE parts SET gap = '4 s' WHERE part = 4;
SELECT throws_like('SELECT rasfp.temporal_clusters(ts, gap) FROM parts', 'gap must be the same in every row%');

SELECT is(count(*), 360::bigint, 'the simulated failures form 360 clusters, a board at a time')
FROM (SELECT unnest(rasfp.temporal_clusters(ts, '60 s')) FROM rasfp.simulate_events(30000, incidents => 360)
      WHERE severity = 'FATAL' GROUP BY left(location, 10)) AS c;
SELECT is(max(cluster), 2::bigint, 'the frame does not matter')
FROM (SELECT rasfp.temporal_cluster(to_timestamp(t), '2 s') OVER (ORDER BY t ROWS 1 PRECEDING EXCLUDE CURRENT ROW)
      FROM unnest('{1,2,3,9}'::int[]) AS t) AS w (cluster);

SELECT * FROM finish();
