SELECT no_plan();
SELECT FROM setseed(0.25);

CREATE TABLE example (ts timestamptz, location text, component text, category text);
INSERT INTO example VALUES
    ('2025-01-01 00:00:10Z', 'R01-M0-N00-J00', 'MC', 'Card'),
    ('2025-01-01 00:00:00Z', 'R00-M0-N00-J00', 'CNK', 'DDR'),
    ('2025-01-01 00:00:01Z', 'R00-M0-N00-J01', 'CNK', 'DDR'),
    ('2025-01-01 00:00:01Z', 'R00-M0-N00-J00', 'CNK', 'DDR'),
    ('2025-01-01 00:00:03.5Z', 'R00-M0-N01-J00', NULL, 'DDR'),
    ('2025-01-01 00:00:06Z', 'R00-M1-N00-J00', 'MC', 'Card'),
    (NULL, 'R09', 'x', 'x'), ('infinity', 'R09', 'x', 'x');
CREATE TABLE worked AS SELECT '{
    "ts": "2025-01-01T00:00:10+00:00", "events": 6, "mean_gap": 2, "since_failure": 70,
    "racks": 2, "midplanes": 3, "boards": 4, "nodes": 5, "pairs": {"CNK/DDR": 3, "/DDR": 1, "MC/Card": 2},
    "time_differences": [0, 1, 0, 2.5, 2.5, 4], "spatial_differences": [0, 0, 1, 2, 3, 4]}'::jsonb AS answer;

SET TimeZone = 'Asia/Kolkata';
SET DateStyle = 'SQL, DMY';
SELECT is(rasfp.event_features(ts, location, component, category, '2024-12-31 23:59Z')::jsonb,
          (TABLE worked), 'a window worked out on paper') FROM example;
SELECT is(rasfp.event_features(ts AT TIME ZONE 'UTC', location, component, category, '2024-12-31 23:59')::jsonb,
          (TABLE worked), 'timestamp is read as UTC') FROM example;
SELECT is(rasfp.event_features(ts, location, component, category, NULL, 2)::jsonb,
          (TABLE worked) || '{"since_failure": null, "time_differences": [2.5, 4], "spatial_differences": [3, 4]}',
          'width keeps the latest events') FROM example;
SELECT is(rasfp.event_features(ts, location, component, category, ts + '2 s')::jsonb -> 'since_failure', '2',
          'the last failure is the latest that is not after the window') FROM example;
SELECT is(rasfp.event_features(ts, location, component, category)::text, NULL, 'no usable row gives NULL')
FROM example WHERE component = 'x';
SELECT is(rasfp.event_features(now(), NULL, a, b)::jsonb - '{ts, since_failure, mean_gap, time_differences}'::text[],
          '{"events": 2, "racks": 0, "midplanes": 0, "boards": 0, "nodes": 0,
            "pairs": {"a\\/b/\"c": 1, "a/b/\"c": 1}, "spatial_differences": [0, 4]}',
          'unknown places are near nothing, and pairs never collide')
FROM (VALUES ('a/b', '"c'), ('a', 'b/"c')) AS v (a, b);
SELECT throws_like('SELECT rasfp.event_features(ts, location, component, category, NULL, 0) FROM example',
                   'width must be between 1 and 10000, not 0');
SELECT throws_like($$SELECT rasfp.event_features(now(), '', '', '', NULL, n) FROM generate_series(1, 2) AS n$$,
                   'width must be the same in every row%');

CREATE TABLE log AS
SELECT (random() * 60)::int AS id, to_timestamp(1e9 + (random() * 200)::int / 4.0) AS ts,
       format('R0%s-M%s-N0%s-J0%s', (random() * 0.6)::int, random()::int, random()::int, random()::int) AS location,
       'c' || (random() * 3)::int AS component, 'k' || (random() * 3)::int AS category
FROM generate_series(1, 6000);
CREATE VIEW computed AS
SELECT id, rasfp.event_features(ts, location, component, category) AS features FROM log GROUP BY id;
CREATE TABLE plain AS
WITH steps AS (
    SELECT *, row_number() OVER w AS step, coalesce(extract(epoch FROM ts - lag(ts) OVER w), 0) AS seconds,
           (SELECT count(*) FILTER (WHERE left(location, n) <> left(before, n))
            FROM unnest('{3, 6, 10, 14}'::int[]) AS n) AS distance
    FROM (SELECT *, lag(location) OVER (PARTITION BY id ORDER BY ts, location COLLATE "C") AS before,
                 row_number() OVER (PARTITION BY id ORDER BY ts, location COLLATE "C") AS position FROM log) AS l
    WINDOW w AS (PARTITION BY id ORDER BY position))
SELECT id, jsonb_build_object(
    'ts', max(ts), 'events', count(*), 'since_failure', NULL,
    'mean_gap', sum(seconds)::float8 / (count(*) - 1),
    'racks', count(DISTINCT left(location, 3)), 'midplanes', count(DISTINCT left(location, 6)),
    'boards', count(DISTINCT left(location, 10)), 'nodes', count(DISTINCT location),
    'pairs', (SELECT jsonb_object_agg(pair, n) FROM (
        SELECT component || '/' || category, count(*) FROM log WHERE log.id = steps.id GROUP BY 1) AS p (pair, n)),
    'time_differences', jsonb_agg(seconds ORDER BY step),
    'spatial_differences', jsonb_agg(distance ORDER BY step))::rasfp.window_features AS features
FROM steps GROUP BY id;
SELECT set_eq('SELECT id, features::text FROM computed', 'SELECT id, features::text FROM plain',
              'random windows agree with plain SQL');
SELECT set_eq('SELECT id, features::text::rasfp.window_features::jsonb::rasfp.window_features::text FROM computed',
              'SELECT id, features::text FROM plain', 'text and jsonb lose nothing');

CREATE TABLE parts (LIKE log) PARTITION BY LIST (component);
CREATE TABLE part0 PARTITION OF parts FOR VALUES IN ('c0');
CREATE TABLE part1 PARTITION OF parts FOR VALUES IN ('none');
CREATE TABLE part2 PARTITION OF parts DEFAULT;
INSERT INTO parts SELECT * FROM log ORDER BY random();
ANALYZE parts;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET enable_partitionwise_aggregate = on;
\set whole 'SELECT rasfp.event_features(ts, location, component, category)::text AS features FROM '
CREATE FUNCTION plan_of(query text) RETURNS SETOF text LANGUAGE plpgsql
AS $$BEGIN RETURN QUERY EXECUTE 'EXPLAIN ' || query; END$$;
SELECT ok(bool_or(line LIKE '%Partial Aggregate%'), 'the plan combines parts') FROM plan_of(:'whole' || 'parts') AS line;
CREATE TABLE combined AS :whole parts;
RESET ALL;
SELECT is((TABLE combined), (:whole log), 'combined parts, one of them empty, give the same features');

SELECT throws_like(format('SELECT %L::rasfp.window_features', answer || change::jsonb),
                   'invalid window_features: ' || problem || '%', 'refuses ' || change)
FROM worked, (VALUES
    ('{"ts": "2025-01-01T00:00:00"}', 'ts'), ('{"ts": "now"}', 'ts'), ('{"ts": "infinity"}', 'ts'), ('{"ts": 1}', 'ts'),
    ('{"events": 7}', 'events'), ('{"mean_gap": -1}', 'mean_gap'), ('{"mean_gap": 1e400}', 'mean_gap'),
    ('{"since_failure": "NaN"}', 'since_failure'), ('{"racks": 7}', 'racks'), ('{"nodes": 1.5}', 'nodes'),
    ('{"pairs": []}', 'pairs'), ('{"pairs": {"a": 0}}', 'a pair'), ('{"pairs": {"a": {"b": 6}}}', 'a pair'),
    ('{"time_differences": 1}', 'time_differences'), ('{"time_differences": [1]}', 'spatial_differences'),
    ('{"time_differences": [0, 0, 0, 0, 0, null]}', 'a time'), ('{"spatial_differences": [0, 0, 0, 0, 0, 5]}', 'a spatial'),
    ('{"extra": 1}', 'the value')) AS cases (change, problem);
SELECT throws_like($$SELECT '{}'::rasfp.window_features$$, '%must be present');
SELECT throws_like($$SELECT '3'::rasfp.window_features$$, '%must be a JSON object');

SELECT * FROM finish();
