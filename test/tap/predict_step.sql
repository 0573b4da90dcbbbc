SELECT no_plan();
\ir ../include/small_log.sql
\ir ../include/resealed.sql
SELECT setseed(0.5) \gset

-- One rack falls silent for longer than any history, and another appears late.
CREATE TABLE events AS SELECT * FROM log WHERE NOT (location LIKE 'R01%' AND ts BETWEEN '2025-02-02' AND '2025-02-23');
INSERT INTO events SELECT ts, 'R7' || substr(location, 3), severity, component, category, message FROM log
WHERE location LIKE 'R00%' AND ts > '2025-02-21';
CREATE INDEX ON events (ts);
CREATE VIEW failures AS SELECT ts, location FROM events WHERE severity = 'FATAL';
CREATE TABLE outages (started, ended, location) AS
VALUES (timestamptz '2025-02-20 03:00', timestamptz '2025-02-20 09:00', 'R00'), ('2025-02-22 10:00', '2025-02-22 11:00', NULL);

CREATE TABLE models (name text);
INSERT INTO models SELECT method FROM unnest('{recent_failure,event_count,period,boosting,blend,cnn}'::text[]) AS method
WHERE train(method, method, per => 'rack') = method;
INSERT INTO models SELECT name FROM (VALUES
    ('machine', 'logistic', 'machine', '{"horizons": ["15 min", "4 h"]}'::jsonb),
    ('slow pace', 'logistic', 'midplane', '{"spans": ["5 min"], "pace": "2 h", "clock": "7 h"}'),
    ('overlapping', 'cnn', 'machine', '{"scoring_windows": "overlapping", "n_event": 5, "t_max": "1 min", "epochs": 2}'),
    ('fixed', 'cnn', 'rack', '{"scoring_windows": "fixed", "n_event": 3, "epochs": 2}')) AS m (name, method, per, options)
WHERE train(name, method, options, per) = method;
INSERT INTO models SELECT name FROM rasfp.train_predictor(
    'companions', 'events', 'logistic', per => 'rack', gap => '2 h', until => '2025-02-10', options => '{"max_samples": 4000}',
    failures => 'failures', maintenance => 'outages');

CREATE FUNCTION stepped(name text, events regclass, cuts timestamptz[]) RETURNS SETOF rasfp.prediction LANGUAGE plpgsql AS $$
DECLARE
    model bytea := rasfp.model(name);
    carried bytea;
    r record;
BEGIN
    FOR i IN 2..cardinality(cuts) LOOP
        FOR r IN SELECT * FROM rasfp._predict_step(model, events, carried, cuts[i - 1], cuts[i]) LOOP
            carried := r.state;
            IF carried IS NULL THEN
                RETURN NEXT (r.ts, r.scope, r.probability, r.alarm, r.raised, r.in_storm, r.probabilities)::rasfp.prediction;
            END IF;
        END LOOP;
    END LOOP;
END $$;

-- At random times, at rows and just after them, on ticks, and inside storms.
CREATE FUNCTION cuts(events regclass, since timestamptz, until timestamptz, OUT cuts timestamptz[]) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($q$
        WITH chosen AS (SELECT ts FROM (SELECT ts, row_number() OVER (PARTITION BY severity ORDER BY random()) AS n
                                        FROM %s WHERE ts > $1 AND ts < $2 - interval '1 h') AS r WHERE n <= 4)
        SELECT array_agg(DISTINCT t ORDER BY t) FROM (
            SELECT unnest(ARRAY[$1, $2]) AS t
            UNION ALL SELECT ts + unnest('{0,1 us,20 s}'::interval[]) FROM chosen
            UNION ALL SELECT date_trunc('hour', ts + '1 h') FROM chosen
            UNION ALL SELECT $1 + random() * ($2 - $1) FROM generate_series(1, 8)) AS times$q$, events)
    INTO cuts USING since, until;
END $$;

CREATE FUNCTION steps_equal_batch(name text, events regclass, since timestamptz, until timestamptz) RETURNS text
RETURN results_eq(format('SELECT * FROM stepped(%L, %L, %L)', name, events, cuts(events, since, until)),
                  format('SELECT * FROM rasfp.predict(%L, %L, %L, %L)', name, events, since, until),
                  format('%s: steps from %s equal one call', name, since::date));
CREATE FUNCTION part_equals_whole(name text, events regclass, since timestamptz, until timestamptz) RETURNS text
RETURN results_eq(format('SELECT ts, scope, probability, alarm, in_storm FROM rasfp.predict(%L, %L, %L, %L)', name, events, since, until),
                  format('SELECT ts, scope, probability, alarm, in_storm FROM rasfp.predict(%L, %L, until => %L) WHERE ts >= %L',
                         name, events, until, since),
                  format('%s: a call from %s on %s gives its part of the whole', name, since::date, events));

SELECT steps_equal_batch(name, 'events', '2025-02-19 01:02:03', '2025-02-25') FROM models;
SELECT steps_equal_batch(name, 'events', '2024-12-30', '2025-01-03') FROM models WHERE name IN ('blend', 'cnn', 'companions');
SELECT part_equals_whole(name, 'events', '2025-02-19 01:02:03', '2025-02-25') FROM models;
SELECT ok(count(*) FILTER (WHERE raised) > 3 AND count(*) FILTER (WHERE alarm AND NOT raised) > 3
          AND count(*) FILTER (WHERE scope = 'R01' AND ts < '2025-02-23') BETWEEN 100 AND 600,
          'that period has alarms that stand, and a scope whose ticks have thinned out')
FROM rasfp.predict('blend', 'events', '2025-02-19 01:02:03', '2025-02-25');
CREATE VIEW ended AS SELECT * FROM events WHERE ts < '2025-01-10';
SELECT part_equals_whole('machine', 'ended', '2025-02-19', '2025-03-25');
CREATE VIEW paused AS SELECT * FROM events WHERE ts < '2025-01-10' OR ts > '2025-02-20';
SELECT part_equals_whole('machine', 'paused', '2025-02-19', '2025-02-21');

-- Telemetry with a counter, a node that is away for days, and one that is new.
CREATE TABLE fleet AS
SELECT *, sum(fan0) OVER (PARTITION BY location ORDER BY ts) AS turns
FROM rasfp.simulate_telemetry(4, duration => '8 days', step => '4 min', faults => 48)
WHERE NOT (location = 'node002' AND ts BETWEEN '2025-01-05' AND '2025-01-07 05:00') AND NOT (location = 'node004' AND ts < '2025-01-07 12:00');
CREATE TABLE faults AS SELECT ts, location, 'FATAL' AS severity FROM fleet WHERE abnormal;
SELECT count(*) FROM unnest('{node,machine}'::text[]) AS per,
     rasfp.train_predictor('sensors per ' || per, 'faults', 'logistic', '20 min', gap => '5 min', per => per,
                           options => '{"counters": ["turns"], "max_samples": 2000}', telemetry => 'fleet') \gset
SELECT steps_equal_batch('sensors per ' || per, 'faults', since, '2025-01-09 06:00')
FROM unnest('{node,machine}'::text[]) AS per, unnest('{2024-12-31,2025-01-06 22:00}'::timestamptz[]) AS since;
SELECT part_equals_whole('sensors per ' || per, 'faults', since, '2025-01-09 06:00')
FROM unnest('{node,machine}'::text[]) AS per, unnest('{2025-01-03 07:01,2025-01-08 18:00}'::timestamptz[]) AS since;

-- A step needs no row before its start.
CREATE TABLE saved AS SELECT state FROM rasfp._predict_step(rasfp.model('blend'), 'events', NULL, '2025-02-19', '2025-02-20') WHERE state IS NOT NULL;
CREATE VIEW only_new AS SELECT * FROM events WHERE ts >= '2025-02-20';
CREATE FUNCTION step(state bytea, since timestamptz DEFAULT '2025-02-20', until timestamptz DEFAULT '2025-02-20 02:00',
                     name text DEFAULT 'blend', events regclass DEFAULT 'events') RETURNS text
RETURN (SELECT md5(string_agg(s::text, ',')) FROM rasfp._predict_step(rasfp.model(name), events, state, since, until) AS s);
SELECT is(step(state, events => 'only_new'), step(state), 'the rows before a step are not needed') FROM saved;
SELECT cmp_ok(length(state), '<', 20 * (SELECT count(*) FROM events WHERE ts BETWEEN '2025-02-16' AND '2025-02-20')::int + 5000,
              'the state holds little more than the longest span') FROM saved;

SELECT throws_ok($$SELECT step(state, name => 'boosting') FROM saved$$, '55000', 'the state belongs to another predictor', 'another model');
SELECT throws_ok($$SELECT step(state, '2025-02-20 01:00') FROM saved$$, '55000', NULL, 'another start');
SELECT throws_ok($$SELECT step(state, until => NULL) FROM saved$$, '22023', 'a step needs a finite "until"', 'no end');
SELECT throws_ok($$SELECT step(set_byte(state, 99, get_byte(state, 99) # 1)) FROM saved$$, '22P03', NULL, 'a damaged state');

CREATE FUNCTION refusals(name text, events regclass, at timestamptz) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    whole bytea := (SELECT state FROM rasfp._predict_step(rasfp.model(name), events, NULL, at - interval '1 h', at) WHERE state IS NOT NULL);
    refused integer := 0;
BEGIN
    FOR i IN 1..100 LOOP
        BEGIN
            PERFORM step(resealed(set_byte(whole, 40 + floor(random() * (length(whole) - 40))::int, floor(random() * 256)::int)),
                         at, at + '1 h', name, events);
        EXCEPTION WHEN invalid_binary_representation THEN
            refused := refused + 1;
        END;
    END LOOP;
    RETURN refused;
END $$;
SELECT cmp_ok(refusals(name, events, at), '>', 0, name || ': a state with a changed byte and a right checksum is refused or used')
FROM (VALUES ('blend', 'events'::regclass, timestamptz '2025-01-01 06:00'), ('fixed', 'events', '2025-01-01 06:00'),
             ('sensors per node', 'faults', '2025-01-01 06:00')) AS t (name, events, at);

SELECT * FROM finish();
