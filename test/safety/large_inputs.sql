-- Simulated relations that are large in one way each, in proportion to :scale.
SET timezone = 'UTC';
SET jit = off;
SET max_parallel_workers_per_gather = 0;
SELECT setseed(0.5) \gset
CREATE FUNCTION readings(count integer, seed integer) RETURNS float8[] IMMUTABLE
RETURN ARRAY(SELECT hashint8(n::bigint * 1000 + seed) % 100 / 50.0::float8 FROM generate_series(1, count) AS n);

CREATE TABLE log AS SELECT ts, location, severity, component, category, message FROM rasfp.simulate_events(100000 * :scale, incidents => 500);
CREATE VIEW lines AS SELECT format('2025-03-14T05:06:07Z %s kernel: %s', location, message) AS line FROM log;
CREATE VIEW long_lines AS
SELECT start || repeat(unit, 100000 * :scale / length(unit)) AS line
FROM unnest(ARRAY['<1>1 2025-03-14T05:06:07Z a b c d ', '{"MESSAGE":', '[1.5] ', 'a,b=c ']) AS start,
     unnest(ARRAY['[', E'\033[1', 'a=1,', '"', '| ', 'NVRM: Xid ']) AS unit;

-- Each row has a kind and a place of its own.
CREATE TABLE varied AS
SELECT to_timestamp(n * 400.0 / :scale) AS ts, 'node' || n AS location, CASE WHEN n % 20 = 0 THEN 'FATAL' END AS severity,
       regexp_replace(translate(md5(n::text), '0123456789', 'ghijklmnop'), '(..)(.)(..)(...).*', 'a \1 \2 \3 \4') AS message
FROM generate_series(1, 25000 * :scale) AS n;

SELECT format('CREATE TABLE wide AS SELECT to_timestamp(n * 60) AS ts, n %% 50 < 5 AS abnormal, %s FROM generate_series(1, %s) AS n',
              string_agg(format('(random() + n %% %s)::real AS s%s', 1 + s % 7, s), ', '), 500 * :scale)
FROM generate_series(1, 1500) AS s \gexec

CREATE TABLE fleet AS
SELECT to_timestamp(n * 60) AS ts, 'node' || node AS location, random() + 50 * (n > 35)::integer AS cpu_temp, random() AS fan, n > 35 AS abnormal
FROM generate_series(1, 40) AS n, generate_series(1, 2500 * :scale) AS node;

CREATE TABLE coins AS
SELECT to_timestamp(n) AS ts, random() AS x, random() AS y, random() < 0.5 AS abnormal FROM generate_series(1, 5000) AS n;

CREATE TABLE prose AS
SELECT to_timestamp(n) AS ts, n || text AS message
FROM (SELECT string_agg(md5(i::text), ' ') FROM generate_series(1, 30000) AS i) AS words (text), generate_series(1, 4 * :scale) AS n;

CREATE TABLE windows AS SELECT * FROM rasfp.event_windows('log', 60, '1 h', until => '2025-02-01') LIMIT 5000;
SELECT rasfp.train_predictor('predictor', 'log', 'logistic', until => '2025-02-01'),
       rasfp.train_detector('detector', 'fleet', until => to_timestamp(300)) \gset
