-- However time is split, the steps of a detector together equal one call of detect.
SELECT no_plan();
SET client_min_messages = warning;
SET timezone = 'UTC';
SELECT FROM setseed(0.7);
\ir ../include/resealed.sql

-- Nodes report at their own seconds, with gaps, and have a counter that sometimes starts again.
CREATE TABLE wide AS
SELECT ts + interval '40 s' * (hashtext(location) & 7) AS ts, location, cpu0_temp,
       CASE WHEN random() > 0.1 THEN cpu1_temp END AS cpu1_temp, fan0, cpu1_power,
       sum(cpu1_power) OVER (PARTITION BY location, ts >= '2025-01-07' ORDER BY ts) AS energy
FROM rasfp.simulate_telemetry(6, 2, duration => '20 days', step => '20 min', faults => 12, healthy => '5 days')
WHERE random() > 0.03;
SELECT array_agg(DISTINCT location) AS nodes FROM wide \gset
CREATE FUNCTION node(n int) RETURNS text RETURN (:'nodes'::text[])[n];
DELETE FROM wide
WHERE location = node(1) AND ts < '2025-01-08'                               -- new
   OR location = node(2) AND ts BETWEEN '2025-01-06' AND '2025-01-19 12:00'  -- silent, forgotten, back
   OR location = node(3) AND ts >= '2025-01-07'                              -- gone
   OR ts BETWEEN '2025-01-10' AND '2025-01-11 06:00';                        -- no rows at all
UPDATE wide SET fan0 = 5000 WHERE location = node(4) AND ts >= '2025-01-12';
UPDATE wide SET (cpu0_temp, cpu1_temp, fan0, cpu1_power, energy) = (NULL, NULL, NULL, NULL, NULL)
WHERE ts BETWEEN '2025-01-15' AND '2025-01-15 12:00';
CREATE INDEX ON wide (ts);
CREATE TABLE long AS
SELECT ts + interval '1 s' * length(key) AS ts, location, key AS sensor, value::float8
FROM wide, jsonb_each_text(to_jsonb(wide) - 'ts' - 'location');
CREATE INDEX ON long (ts);

CREATE TABLE cases (name text, telemetry regclass, method text, options jsonb);
INSERT INTO cases VALUES
    ('auto', 'wide', 'auto', '{}'), ('auto_long', 'long', 'auto', '{"hold": "1 h"}'),
    ('auto_machine', 'wide', 'auto', '{"per": "machine"}'), ('auto_complete', 'wide', 'auto', '{"complete_only": true}'),
    ('svm', 'wide', 'svm', '{"hold": "1 h"}'), ('average', 'long', 'moving_average', '{"average_over": 20}');
SELECT FROM cases, rasfp.train_detector(name, telemetry, method, until => '2025-01-05', options => options);
SELECT is(rasfp.model_info(rasfp.model('auto')) #> '{settings, counters}', '["energy"]', 'one sensor is a counter');

CREATE FUNCTION stepped(name text, telemetry regclass, cuts timestamptz[]) RETURNS SETOF rasfp.detection
LANGUAGE plpgsql AS $$
DECLARE
    model bytea := rasfp.model(name);
    state bytea;
    r record;
BEGIN
    FOR i IN 2..cardinality(cuts) LOOP
        FOR r IN SELECT * FROM rasfp._detect_step(model, telemetry, state, cuts[i - 1], cuts[i]) LOOP
            state := r.state;
            IF state IS NULL THEN
                RETURN NEXT (r.ts, r.location, r.score, r.anomalous, r.sensors, r.cause);
            END IF;
        END LOOP;
    END LOOP;
END $$;

-- Some steps are far shorter than a bucket, and the first ends inside the bucket in which it starts.
CREATE TABLE cuts AS
SELECT name, array_agg(DISTINCT cut) AS cuts
FROM cases,
     LATERAL (SELECT timestamptz '2025-01-05 00:03' + random() * interval '15 days' AS base
              FROM generate_series(1, 60) WHERE name IS NOT NULL) AS b,
     unnest(ARRAY[base, base + interval '70 s', date_trunc('hour', base) + interval '1 h',
                  '2025-01-05 00:02', '2025-01-05 00:03', '2025-01-22']) AS cut
GROUP BY name;
CREATE TABLE batch AS SELECT name, d.* FROM cases, rasfp.detect(name, telemetry, '2025-01-05 00:02') AS d;
SELECT results_eq(format('SELECT * FROM stepped(%L, %L, %L)', name, telemetry, cuts),
                  format('SELECT * FROM rasfp.detect(%L, %L, ''2025-01-05 00:02'')', name, telemetry),
                  name || ': the steps give the rows of the batch, bit for bit and in order')
FROM cases JOIN cuts USING (name);
SELECT set_has($$SELECT cause FROM batch WHERE name = 'auto'$$,
               $$VALUES ('history'), ('silent'), ('stuck'), ('fleet')$$, 'those rows have each kind of memory');

CREATE FUNCTION state_at(name text, until timestamptz) RETURNS bytea
RETURN (SELECT state FROM rasfp._detect_step(rasfp.model(name), 'wide', NULL, '2025-01-05', until) WHERE state IS NOT NULL);
CREATE TABLE saved AS SELECT state_at('auto', '2025-01-09') AS state;
CREATE VIEW next_step AS
SELECT s.* FROM saved, rasfp._detect_step(rasfp.model('auto'), 'wide', saved.state, '2025-01-09', '2025-01-09 06:00') AS s;
SELECT results_eq($$SELECT ts IS NULL, location IS NULL, score IS NULL FROM next_step WHERE state IS NOT NULL$$,
                  $$VALUES (true, true, true)$$, 'one row has the state, and nothing else');
SELECT cmp_ok(length(state_at('auto', '2025-01-19 11:00')), '<', length(state_at('auto', '2025-01-09')) * 3 / 4,
              'the state drops nodes that are long gone');

CREATE TABLE with_history AS TABLE next_step;
DELETE FROM wide WHERE ts < '2025-01-08 23:40';
SELECT results_eq('TABLE next_step', 'TABLE with_history', 'a step needs no earlier row');

PREPARE step (text, bytea, timestamptz, timestamptz) AS
SELECT count(*) FROM rasfp._detect_step(rasfp.model($1), 'wide', $2, $3, $4);
SELECT throws_ok(format('EXECUTE step(%L, %L, %L, %L)', name, coalesce(value, state), since, until), code, NULL, what)
FROM saved, (VALUES ('svm', NULL, '2025-01-09', '2025-01-10', '55000', 'the state of another model is refused'),
                    ('auto', NULL, '2025-01-08', '2025-01-10', '55000', 'so is a step that does not follow on'),
                    ('auto', rasfp.model('auto'), '2025-01-09', '2025-01-10', '42809', 'and a value that is no state'),
                    ('auto', NULL, '2025-01-09', NULL, '22023', 'and a step with no end'))
    AS c (name, value, since, until, code, what);

CREATE FUNCTION outcome(state bytea) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT CASE WHEN bool_and(score >= 0 AND score < 'infinity') IS NOT false THEN 'scored' END
            FROM rasfp._detect_step(rasfp.model('auto'), 'wide', outcome.state, '2025-01-09', '2025-01-09 03:00'));
EXCEPTION WHEN invalid_binary_representation OR object_not_in_prerequisite_state THEN
    RETURN 'refused';
END $$;
SELECT set_eq($$SELECT outcome(resealed(set_byte(state, 16 + (random() ^ 2 * (length(state) - 17))::int, (random() * 255)::int)))
                FROM saved, generate_series(1, 150)$$,
              ARRAY['scored', 'refused'], 'a damaged state is refused, or gives finite scores');

SELECT * FROM finish();
