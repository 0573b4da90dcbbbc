-- predict gives the same rows, in the same order, with workers as without.
SELECT no_plan();
SET client_min_messages = warning;

CREATE TABLE events AS SELECT * FROM rasfp.simulate_events(15000, duration => '40 days', racks => 3, incidents => 150);
ANALYZE events;
SELECT count(*) FROM (VALUES ('blend', 'machine', '{}'), ('boosting', 'rack', '{}'), ('period', 'rack', '{}'),
                             ('recent_failure', 'midplane', '{}'), ('cnn', 'machine', '{"epochs": 1}')) AS m (method, per, options),
     rasfp.train_predictor(method, 'events', method, per => per, until => '2025-01-25', options => options::jsonb) \gset

-- Whether a worker read a row. It has no other way to tell than an error.
CREATE FUNCTION process() RETURNS integer LANGUAGE internal STABLE PARALLEL SAFE AS 'pg_backend_pid';
CREATE FUNCTION in_leader() RETURNS boolean LANGUAGE plpgsql STABLE PARALLEL SAFE COST 1 AS $$
BEGIN
    IF process() <> current_setting('test.leader')::integer THEN RAISE 'read by a worker'; END IF;
    RETURN true;
END $$;
SELECT set_config('test.leader', pg_backend_pid()::text, false) \gset
CREATE VIEW watched_events AS SELECT * FROM events WHERE in_leader();

CREATE FUNCTION digest(call text, workers integer) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    PERFORM set_config('max_parallel_workers_per_gather', workers::text, true);
    EXECUTE format('SELECT count(*) || '' '' || md5(string_agg(r::text, '''')) FROM rasfp.%s AS r', call) INTO result;
    RETURN result;
END $$;
CREATE FUNCTION agrees(call text, name text DEFAULT NULL) RETURNS text
RETURN ok(digest(call, 3) = digest(call, 0), coalesce(name, call));

SELECT lives_ok($$SELECT rasfp.predict('blend', 'watched_events')$$, 'a small table gets no worker');
SET parallel_setup_cost = 10;
SELECT throws_ok($$SELECT rasfp.predict('blend', 'watched_events')$$, 'read by a worker');
SELECT lives_ok($$SELECT digest('predict(''blend'', ''watched_events'')', 0)$$, 'nor a session that allows none');

-- Nor does a call whose slices would each repeat most of the work.
SET parallel_setup_cost = 0.1;
SELECT lives_ok($$SELECT rasfp.predict('cnn', 'watched_events', '2025-01-30')$$, 'a CNN reads every earlier row');
SELECT lives_ok($$SELECT rasfp.predict('blend', 'watched_events', until => '2025-01-03')$$, 'a scan without an index reads every row');
CREATE INDEX by_time ON events (ts);
SELECT throws_ok($$SELECT rasfp.predict('blend', 'watched_events', '2025-01-30')$$, 'read by a worker');
DROP INDEX by_time;
SET parallel_setup_cost = 10;

SELECT agrees(format('predict(%L, ''events''%s)', name, period))
FROM rasfp.models, unnest(ARRAY['', $$, '2025-01-12 03:07', '2025-03-01'$$]) AS period WHERE kind = 'predictor';

-- An alarm that never ends stands across every cut.
CREATE TABLE restless AS
SELECT ts, 'R00-M0' AS location, 'FATAL' AS severity, 'a' AS component, 'b' AS category, 'c' AS message
FROM generate_series(timestamptz '2025-01-01', '2025-01-20', '7 min') AS ts;
ANALYZE restless;
SELECT ok(count(*) FILTER (WHERE raised) BETWEEN 100 AND count(*) FILTER (WHERE alarm) / 2, 'most alarms are held back')
FROM rasfp.predict('recent_failure', 'restless');
SELECT agrees($$predict('recent_failure', 'restless')$$, 'and by the same ones in slices');

SET max_parallel_workers = 0;
SELECT agrees($$predict('boosting', 'events')$$, 'with no worker free');
SET max_parallel_workers = 1;
SELECT agrees($$predict('boosting', 'events')$$, 'with fewer than planned');
RESET max_parallel_workers;

CREATE TABLE stale WITH (autovacuum_enabled = off) AS TABLE events;
ANALYZE stale;
DELETE FROM stale WHERE ts >= '2025-01-15';
SELECT agrees($$predict('boosting', 'stale')$$, 'cuts past the last row');
INSERT INTO stale SELECT * FROM events WHERE ts >= '2025-02-08';
DELETE FROM stale WHERE ts < '2025-02-08';
SELECT agrees($$predict('boosting', 'stale')$$, 'cuts before the first');

BEGIN;
DELETE FROM events WHERE ts::date = '2025-02-05';
SELECT agrees($$predict('boosting', 'events')$$, 'workers see this transaction''s changes');
COMMIT;

-- Wherever the call is made.
CREATE VIEW scored AS SELECT * FROM rasfp.predict('period', 'events');
SELECT digest('predict(''period'', ''events'')', 0) AS expected \gset
BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY;
SELECT digest('predict(''period'', ''events'')', 3) AS serialized \gset
COMMIT;
SELECT is(:'serialized'::text, :'expected', 'in a serializable, read-only transaction');
CREATE TABLE kept AS TABLE scored WITH NO DATA;
INSERT INTO kept TABLE scored;
CREATE MATERIALIZED VIEW refreshed AS TABLE scored;
DECLARE held CURSOR WITH HOLD FOR SELECT count(*) || ' ' || md5(string_agg(r::text, '')) AS held FROM scored AS r;
FETCH held \gset
SELECT is(:'held'::text, :'expected', 'in a cursor');
SELECT is((SELECT count(*) || ' ' || md5(string_agg(r::text, '')) FROM kept AS r), :'expected', 'in an insert');
SELECT is((SELECT count(*) || ' ' || md5(string_agg(r::text, '')) FROM refreshed AS r), :'expected', 'in a materialized view');

-- What a worker can't or mustn't read.
CREATE TEMP TABLE private AS TABLE events;
ANALYZE private;
CREATE VIEW over_private AS TABLE events UNION ALL SELECT * FROM private WHERE severity = 'FATAL';
CREATE FUNCTION careful(message text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN RETURN message; EXCEPTION WHEN OTHERS THEN RETURN NULL; END $$;
CREATE VIEW unsafe AS SELECT ts, location, severity, component, category, careful(message) AS message FROM events;
SELECT agrees(format('predict(''blend'', %L)', relation)) FROM unnest('{private,over_private,unsafe}'::text[]) AS relation;
SELECT agrees($$predict('blend', 'events', failures => 'private')$$);

CREATE ROLE reader;
GRANT SELECT ON events, rasfp_models TO reader;
ALTER TABLE events ENABLE ROW LEVEL SECURITY;
CREATE POLICY one_rack ON events USING (location LIKE 'R01%');
SET ROLE reader;
SELECT agrees($$predict('boosting', 'events')$$, 'workers have the caller''s rights');
RESET ROLE;

SELECT * FROM finish();
