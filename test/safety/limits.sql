-- Input past a limit of docs/limits.md is refused quickly, and no call takes much more than
-- rasfp.memory_limit. The backend's memory is capped, so a call that did would fail to allocate.
\ir small_models.sql
SET max_parallel_workers_per_gather = 0;

-- A billion rows, made as they are read.
CREATE VIEW numbers AS SELECT generate_series(1, 1000000000) AS n;
CREATE FUNCTION letters(n integer) RETURNS text IMMUTABLE RETURN translate(n::text, '0123456789', 'ghijklmnop');
CREATE VIEW many_kinds AS SELECT to_timestamp(n) AS ts, 'FATAL' AS severity, letters(n) AS category FROM numbers;
CREATE VIEW many_places AS SELECT to_timestamp(n) AS ts, 'FATAL' AS severity, 'node' || n AS location, 1.5 AS fan FROM numbers;
CREATE FUNCTION sensors(count integer, snapshots integer DEFAULT 40) RETURNS regclass LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($v$CREATE VIEW sensors AS SELECT '2025-01-01'::timestamptz + t * interval '1 h' AS ts, 's' || n AS sensor,
                             (t * n %% 7)::real AS value FROM (SELECT generate_series(1, %s) AS n) AS s, generate_series(1, %s) AS t$v$,
                   count, snapshots);
    RETURN 'sensors';
END
$$;
CREATE VIEW long_location AS SELECT now() AS ts, repeat('x', 1001) AS location, 'FATAL' AS severity;
CREATE TABLE long_line AS SELECT 1 AS number, repeat('x', 16 * 1024 * 1024 + 1) AS line;
CREATE VIEW long_message AS SELECT now() AS ts, repeat('x', 1000) AS location, 'FATAL' AS severity, repeat('word ', 2000000) AS message;
CREATE FUNCTION fit(sensors regclass, options jsonb DEFAULT '{}') RETURNS bytea LANGUAGE plpgsql
AS $$ BEGIN RETURN rasfp._fit_detector(sensors, 'auto', NULL, NULL, 0, options); END $$;
CREATE FUNCTION fit_predictor(sensors regclass) RETURNS text LANGUAGE plpgsql
AS $$ BEGIN RETURN rasfp.train_predictor('new', 'events', 'logistic', telemetry => sensors); END $$;

CREATE TABLE calls (megabytes integer, refusal text, call text, result outcome);
INSERT INTO calls VALUES
    -- Fixed limits
    (256, 'a detector has at most 4096 sensors', 'SELECT fit(sensors(4097, 2))'),
    (256, 'a predictor takes at most 2000 sensors', 'SELECT fit_predictor(sensors(2001, 2))'),
    (32, 'at most 4096 sensors', 'SELECT rasfp.correlation_matrix(array_fill(1, ARRAY[4097]))'),
    (32, 'at most 1000000 features', 'SELECT rasfp.pearson_rank(array_fill(1, ARRAY[1000001]), true)'),
    (32, 'at most 2000 nodes', 'SELECT rasfp.bn_learn(array_fill(1, ARRAY[2001]))'),
    (32, 'more than 128 levels', 'SELECT rasfp.bn_learn(ARRAY[n]) FROM numbers'),
    (32, 'at most 256 relations', $$SELECT rasfp.snapshots('telemetry', others => array_fill('telemetry'::regclass, ARRAY[256]))$$),
    (32, '"kinds" must be a whole number from 0 to 1000', $$SELECT rasfp.train_predictor('new', 'events', options => '{"kinds": 1001}')$$),
    (32, 'n_event must be from 1 to 10000', $$SELECT rasfp.event_windows('events', 10001)$$),
    (32, 'width must be between 1 and 10000', $$SELECT rasfp.event_features(now(), '', '', '', NULL, 10001)$$),
    (32, 'from 1 to 8192', $$SELECT rasfp.cnn_train(features, label, '{"hidden": [8193]}') FROM windows$$),
    (32, 'longer than 1000 bytes', $$SELECT rasfp.incidents('long_location')$$),
    (32, 'more than the limit of 1000000', $$SELECT rasfp.expand_hostlist('r[0-1000]n[0-999]')$$),
    (32, 'between 00:00:00.* and 3660 days', $$SELECT rasfp.incidents('events', '3661 days')$$),
    (32, NULL, $$SELECT 1 / count(*) FROM rasfp.parse_events('long_line', 'syslog') WHERE skipped = 'it is longer than 16 MB'$$),
    (32, NULL, $$SELECT 1 / count(*) FROM rasfp.incidents('long_message') WHERE length(first_kind) < 220$$),
    -- Limits that memory sets
    (32, 'not enough memory', $$SELECT rasfp.incidents('many_kinds')$$),
    (32, 'not enough memory', $$SELECT rasfp.train_predictor('new', 'many_kinds')$$),
    (32, 'not enough memory', $$SELECT rasfp.reliability('many_places', 'node')$$),
    (32, 'not enough memory', $$SELECT rasfp.train_detector('new', 'many_places')$$),
    (32, 'not enough memory', $$SELECT rasfp.sensors(sensors(1000000000, 1))$$),
    (32, 'not enough memory', 'SELECT fit(sensors(4096))'),
    (32, 'not enough memory', $$SELECT rasfp.mine_templates('a ' || letters(n)) FROM numbers$$),
    (32, 'not enough memory', $$SELECT rasfp.temporal_clusters(to_timestamp(n * 9.0), '1 s') FROM numbers$$),
    (32, 'not enough memory', $$SELECT rasfp.event_features(now(), 'n' || n, 'a', 'b') FROM numbers$$),
    (32, 'not enough memory', 'SELECT rasfp.kd_select(n, ARRAY[n, n], 8, 0.5) FROM numbers'),
    (32, 'not enough memory', 'SELECT rasfp.bn_learn(array_fill(n % 2, ARRAY[500])) FROM numbers'),
    (32, 'not enough memory', 'SELECT rasfp.info_gain_rank(array_fill(n, ARRAY[100000]), n % 2 = 0) FROM numbers'),
    (32, 'not enough memory', $$SELECT rasfp.cnn_train(features, label, '{"hidden": [8192, 8192, 8192, 8192]}') FROM windows$$);

-- What the default limit holds.
CREATE VIEW million_kinds AS TABLE many_kinds LIMIT 1000000;
CREATE VIEW million_places AS TABLE many_places LIMIT 1000000;
CREATE VIEW large_fleet AS
SELECT to_timestamp(n * 10) AS ts, CASE WHEN n % 100 = 0 THEN 'FATAL' END AS severity, 'node' || n % 100000 AS location
FROM numbers LIMIT 200000;
INSERT INTO calls SELECT 1024, NULL, unnest(ARRAY[
    $$SELECT count(*) FROM rasfp.check_events('million_kinds')$$,
    $$SELECT count(*) FROM rasfp.reliability('million_places', 'node')$$,
    $$SELECT rasfp.train_predictor('new', 'large_fleet', 'logistic', per => 'node')$$,
    $$SELECT length(fit(sensors(4096)))$$,
    $$SELECT cardinality(rasfp.correlation_matrix(array_fill(n, ARRAY[4096]))) FROM generate_series(1, 3) AS n$$])
WHERE :thorough::boolean;

-- Calls around the size at which memory runs out: each must finish or be refused, and some of each.
CREATE TABLE ladders (megabytes integer, call text, sizes integer[]);
INSERT INTO ladders VALUES
    (32, $$SELECT length(rasfp.cnn_train(features, n %% 2 = 0, '{"epochs": 1, "batch_size": 1, "filters": 1, "holdout": 0, "hidden": [1000, %s]}'))
           FROM (SELECT n, rasfp.event_features(to_timestamp(n), 'a', repeat('b', 200), repeat(letters(i), 200))
                 FROM generate_series(1, 12000) AS n, generate_series(1, 4) AS i GROUP BY n) AS w (n, features)$$, '{10,400,1000,1500}'),
    (32, $$SELECT length(rasfp.mine_templates('a ' || letters(n))) FROM (TABLE numbers LIMIT %s) AS n$$, '{10000,50000,100000,200000}'),
    (32, $$SELECT cardinality(rasfp.temporal_clusters(to_timestamp(n * 9.0), '1 s')) FROM (TABLE numbers LIMIT %s) AS n$$,
     '{100000,400000,700000,1500000}'),
    (32, $$SELECT cardinality(rasfp.kd_select(n, ARRAY[n, n], 8, 0.5)) FROM (TABLE numbers LIMIT %s) AS n$$, '{100000,300000,900000}'),
    (32, $$SELECT rasfp.event_features(now(), 'n' || n, 'a', 'b') IS NULL FROM (TABLE numbers LIMIT %s) AS n$$, '{50000,100000,200000,400000}'),
    (32, $$SELECT cardinality(rasfp.correlation_matrix(ARRAY[n] || array_fill(n, ARRAY[%s]))) FROM generate_series(1, 3) AS n$$,
     '{300,700,850,950,1100}'),
    (32, $$SELECT length(rasfp.bn_learn(array_fill(n %% 2, ARRAY[50]), '{"restarts": 0}')) FROM (TABLE numbers LIMIT %s) AS n$$,
     '{50000,100000,200000,500000}');

-- OpenBLAS maps its buffer once, and touches little of it.
SELECT FROM attempt('SELECT rasfp.correlation_matrix(array_fill(n, ARRAY[300])) FROM generate_series(1, 300) AS n');
CREATE FUNCTION capped(call text, megabytes integer) RETURNS outcome LANGUAGE plpgsql AS $$
DECLARE
    result outcome;
BEGIN
    PERFORM set_config('rasfp.memory_limit', megabytes || 'MB', true);
    -- With room for the query around the call, and for its arguments and its result.
    ASSERT cap_memory((1.1 * megabytes + CASE WHEN call ~ 'long_' THEN 32 ELSE 8 END) * 1024 * 1024);
    result := attempt(call, CASE WHEN megabytes < 1024 THEN 10 ELSE 120 END);
    ASSERT cap_memory(1e12);
    RETURN result;
END
$$;
SET work_mem = '1MB';
UPDATE calls SET result = capped(call, megabytes);
CREATE TABLE climbed AS
SELECT call, array_agg((capped(format(call, size), megabytes)).state ORDER BY size) AS states
FROM ladders, unnest(sizes) AS size GROUP BY call;

SELECT plan((SELECT count(*) FROM calls)::integer + (SELECT count(*) FROM ladders)::integer + 1);
SELECT matches(coalesce((result).message, 'it works'), coalesce(refusal, '^it works$'), call) FROM calls;
SELECT matches(states::text, '^\{(00000,)+(53400,?)+\}$', replace(call, E'\n', '')) FROM climbed;
SELECT is((capped($$SELECT length(repeat('x', 50000000))$$, 32)).state, '53200', 'the cap holds');
