-- A session's memory, with what libraries take from malloc, does not grow with its calls.
SELECT plan(4);
\ir valid_calls.sql

-- Those that write are left out: each table that they make or alter adds to PostgreSQL's own caches.
CREATE TABLE calls AS
SELECT call_of(routine, valid) AS call FROM routines JOIN pg_proc AS p ON p.oid = routine
WHERE failure IS NULL AND provolatile <> 'v' AND (language = 'c' OR kind = 'a')
  AND (name <> 'cnn_train' OR cardinality(valid) = 3);
CREATE TABLE library_calls AS
SELECT unnest(ARRAY[
    $$SELECT rasfp._fit_detector('telemetry', 'svm', NULL, '2025-01-03', 0, '{}')$$,
    $$SELECT rasfp.evaluate_filter(model, 'telemetry', 'svm', '0') FROM models WHERE name = 'filter'$$,
    $$SELECT rasfp.retention_preview('texts')$$, 'TABLE texts_history']) AS call;
CREATE TABLE texts AS SELECT ts, message || ts AS message FROM events;
SELECT rasfp.add_retention_policy('texts', '1 day') \gset
CALL rasfp.run_retention('texts');
INSERT INTO texts SELECT ts, message || ts FROM events;
INSERT INTO calls TABLE library_calls;
CREATE TABLE short_calls AS SELECT * FROM calls WHERE call !~ 'events''|telemetry|texts|train|learn|simulate';

-- Failures that come late: a cancel in mid-call, a relation whose last row raises an error, too little memory.
CREATE VIEW failing_events AS SELECT * FROM events WHERE 1 / (ts < '2025-01-13')::integer = 1;
CREATE VIEW failing_telemetry AS SELECT * FROM telemetry WHERE 1 / (ts < '2025-01-06')::integer = 1;
CREATE TABLE failing_calls AS
SELECT call FROM (SELECT regexp_replace(call, '''(events|telemetry)''', '''failing_\1''') FROM calls
                  UNION SELECT regexp_replace(call, '\(SELECT model ', '(SELECT substr(model, 1, 99) ') FROM calls) AS c (call)
WHERE (attempt(call)).state <> '00000';

-- Each call is a statement of its own, as a client would send it.
CREATE FUNCTION repeated(calls regclass, times integer, seconds text DEFAULT 'infinity') RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE format(
        $q$SELECT format('SELECT FROM attempt(%%L, %%L)', list[1 + n %% cardinality(list)], $2)
           FROM (SELECT array_agg(call ORDER BY call) FROM %s) AS c (list), generate_series(1, $1) AS n$q$, calls) USING times, seconds;
END
$$;
-- PostgreSQL's caches sway a little. A leak takes at least 16 bytes a call.
CREATE FUNCTION is_under(growth bigint, most bigint, what text) RETURNS text
RETURN cmp_ok(growth, '<', most, format('%s left %s bytes', what, growth));

-- The first rounds fill the caches, which autovacuum then has no cause to empty.
RESET ROLE;
VACUUM ANALYZE;
SET ROLE analyst;
SELECT repeated('calls', 6 * count(*)::integer) FROM calls \gexec
SELECT repeated('failing_calls', 6 * count(*)::integer) FROM failing_calls \gexec
SELECT repeated('library_calls', 8, '0') \gexec

SELECT allocated_bytes() AS before \gset
SELECT repeated('calls', 2000) UNION ALL SELECT repeated('short_calls', 8000) \gexec
SELECT is_under(allocated_bytes() - :before, 150000, '10,000 calls');

SELECT allocated_bytes() AS before \gset
SELECT repeated('failing_calls', 1000) \gexec
SELECT is_under(allocated_bytes() - :before, 15000, '1,000 failed calls');

-- Where a cancel lands varies, and a new spot may fill a cache. A leak would show in both rounds.
SELECT allocated_bytes() AS before \gset
SELECT repeated('library_calls', 200, '0') \gexec
SELECT allocated_bytes() AS halfway \gset
SELECT repeated('library_calls', 200, '0') \gexec
SELECT is_under(least(:halfway - :before, allocated_bytes() - :halfway), 15000,
                '200 calls of libsvm and zstd, cancelled at the next tick,');

SELECT allocated_bytes() AS before \gset
SELECT format('PREPARE leak_%s AS SELECT 1', n) FROM generate_series(1, 100) AS n \gexec
SELECT cmp_ok(allocated_bytes() - :before, '>', 150000::bigint, 'growth would be seen');
