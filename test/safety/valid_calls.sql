-- Lists the extension's routines from the catalog, and finds a call of each that works.
-- A new routine needs nothing here, unless it has a new kind of argument without a default.
CREATE ROLE analyst;
GRANT ALL ON SCHEMA public TO analyst;
SET ROLE analyst;
\ir small_models.sql

CREATE TABLE lines AS
SELECT n AS number, format('2025-03-14T05:06:%s+00:00 cn1 kernel: EDAC MC0: %s CE', n + 10, n) AS line
FROM generate_series(1, 5) AS n;
CREATE TABLE sensor_lines AS
SELECT n AS number, format('ipmi,host=a temp=%s 174194280%s000000000', n, n) AS line FROM generate_series(1, 5) AS n;
CREATE TABLE kept AS SELECT * FROM telemetry WHERE ts < '2025-01-02';
SELECT rasfp.add_retention_policy('kept', '1 day', 0.01) \gset
CALL rasfp.run_retention();
INSERT INTO kept SELECT * FROM telemetry WHERE ts::date = '2025-01-02';
CREATE TABLE unkept AS TABLE kept;

SELECT rasfp.add_monitor('monitor', 'detector', 'telemetry', '2025-01-05') AS a,
       rasfp.add_monitor('predictor', 'predictor', 'events', '2025-01-12') AS b \gset
CALL rasfp.run_monitors();
CREATE TABLE silence AS SELECT rasfp.add_silence('monitor', 'node1', 'infinity') AS id;

-- What aggregates and window functions run over.
CREATE TABLE aggregated AS
SELECT row_number() OVER (ORDER BY ts) AS n, ts AS at, features AS window_features FROM windows LIMIT 20;

-- Values to try for an argument whose name matches, in order. Those of "aggregated" can't be used elsewhere.
CREATE TABLE usual (rank serial, type regtype, names text, value text);
INSERT INTO usual (type, names, value)
SELECT unnest('{anyarray,float8[],real[],numeric[],smallint[],bigint[]}'::regtype[]), '^readings$', 'ARRAY[n % 3, n * 0.5]::float8[]';
INSERT INTO usual (type, names, value)
SELECT type::regtype, names, unnest(values)
FROM (VALUES
    ('regclass', '^(events|failures)$', ARRAY[$$'events'$$]),
    ('regclass', '^telemetry$', ARRAY[$$'telemetry'$$, 'NULL']),
    ('regclass', '^lines$', ARRAY[$$'lines'$$, $$'sensor_lines'$$]),
    ('regclass', '^archive$', ARRAY[$$'kept_archive'$$]),
    ('regclass', '^archived$', ARRAY[$$'kept_archived'$$]),
    ('regclass', '^store$', ARRAY[$$'rasfp_models'$$, $$'rasfp_policies'$$, $$'rasfp_monitors'$$, $$'rasfp_alerts'$$]),
    ('regclass', '^maintenance$', ARRAY['NULL']),
    ('regclass', '', ARRAY[$$'kept'$$, $$'unkept'$$, $$'events'$$, $$'telemetry'$$]),
    ('bytea', '^state$', ARRAY(SELECT format('(SELECT state FROM states WHERE name = %L)', name) FROM states) || 'NULL'::text),
    ('bytea', '', ARRAY(SELECT format('(SELECT model FROM models WHERE name = %L)', name) FROM models)),
    ('text', 'name$|^(model|monitor)$', ARRAY(SELECT quote_literal(name) FROM models) || ARRAY[$$'new'$$, $$'monitor'$$]),
    ('text', '^per$', ARRAY[$$'rack'$$]),
    ('text', '^sensor$', ARRAY[$$'fan'$$]),
    ('text', '^method$', ARRAY[$$'logistic'$$, $$'auto'$$]),
    ('text', '^new_type$', ARRAY[$$'real'$$]),
    ('text', '^failure_kind$', ARRAY['NULL']),
    ('text', '', ARRAY[$$'R00-M0-N01'$$, 'NULL']),
    ('name', '', ARRAY[$$'fan'$$]),
    ('name[]', '', ARRAY[$$'{public}'$$]),
    ('text[]', '', ARRAY[$$'{a1,a2}'$$]),
    ('timestamptz', '^(ts|last_failure)$', ARRAY['at', $$'2025-01-05'$$]),
    ('timestamptz', '^since$', ARRAY[$$'2025-01-01'$$, $$'2025-01-06'$$, $$'2025-01-11'$$]),
    ('timestamptz', '^until$', ARRAY[$$'2025-01-15'$$]),
    ('timestamptz', '', ARRAY[$$'2025-01-10'$$]),
    ('timestamp', '', ARRAY['at']),
    ('interval', '^(older_than|mtbf)$', ARRAY[$$'1 day'$$]),
    ('interval', '^horizon$', ARRAY[$$'1 h'$$]),
    ('interval', '^(retrain_every|history|every|near)$', ARRAY['NULL', $$'1 h'$$]),
    ('interval', '', ARRAY[$$'5 min'$$]),
    ('boolean', '^(label|abnormal)$', ARRAY['n % 3 = 0']),
    ('boolean', '', ARRAY['true']),
    ('boolean[]', '', ARRAY['ARRAY[n % 6 = 0, n % 3 = 0]']),
    ('bigint', '^id$', ARRAY['n', '1']),
    ('bigint', '', ARRAY['1']),
    ('integer', '', ARRAY['2', '1']),
    ('integer[]', '', ARRAY['ARRAY[n % 2, n % 3, n % 4]', $$'{0,1,1}'$$]),
    ('float8', '', ARRAY['0.5']),
    ('float8[]', '', ARRAY[$$'{0.5,0.2}'$$]),
    ('jsonb', '^places$', ARRAY[$$'{"r1": "cn[1-4]"}'$$]),
    ('jsonb', '', ARRAY[$$'{}'$$, '(SELECT window_features::jsonb FROM aggregated LIMIT 1)']),
    ('rasfp.window_features', '', ARRAY['window_features', '(SELECT window_features FROM aggregated LIMIT 1)']),
    ('rasfp._policy_row', '', ARRAY[$$(rasfp._policy_of('kept_archive')).policy$$]),
    ('rasfp._monitor', '', ARRAY[$$rasfp._find_monitor('monitor', '{public}', true)$$]),
    ('rasfp._monitor_row', '', ARRAY[$$rasfp._lock_monitor('rasfp_monitors', 'monitor', true)$$]),
    ('anyelement', '', ARRAY['NULL::rasfp._model_row', 'NULL::rasfp._alert_row']),
    ('uuid', '', ARRAY['(TABLE silence)', '(SELECT id FROM rasfp.alerts ORDER BY id LIMIT 1)']),
    ('rasfp._parts', '', ARRAY[$$(SELECT p FROM rasfp._history_parts('kept') AS p)$$])
) AS given (type, names, values);

-- Defaults that would take long. An argument's value here is tried first.
CREATE TABLE quick (routine text, argument text, value text);
INSERT INTO quick VALUES
    ('simulate_events', 'events', '2000'), ('simulate_events', 'incidents', '3'),
    ('simulate_telemetry', 'step', $$'3 h'$$), ('simulate_telemetry', 'nodes', '2'),
    ('train_predictor', 'method', $$'logistic'$$), ('train_predictor', 'name', $$'new'$$),
    ('train_predictor|_fit_predictor|sweep', 'options', $$'{"max_samples": 200, "epochs": 1, "clock": "1 h"}'$$),
    ('sweep', 'method', $$'logistic'$$), ('sweep', 'horizons', $$'{1 h}'$$),
    ('cnn_train', 'options', $$'{"hidden": [2], "filters": 1, "epochs": 1}'$$),
    ('(evaluate|search)_filter', 'classifier', $$'logistic'$$), ('(evaluate|search)_filter', 'lead_time', $$'0'$$),
    ('search_filter', 'options', $$'{"max_samples": 100}'$$),
    ('rollback_model', 'version', '1');

CREATE TABLE routines AS
SELECT p.oid::regprocedure AS routine, proname AS name, prokind AS kind, lanname AS language,
       NULL::text[] AS valid, NULL::text AS failure
FROM pg_proc AS p JOIN pg_language AS l ON l.oid = prolang
WHERE pronamespace = 'rasfp'::regnamespace;

CREATE TABLE arguments AS
SELECT routine, place::integer, type::regtype, place > pronargs - pronargdefaults AS is_optional,
       place = pronargs AND provariadic <> 0 AS is_variadic,
       coalesce((ARRAY(SELECT n FROM unnest(proargnames, proargmodes) AS a (n, mode)
                       WHERE coalesce(mode, 'i') IN ('i', 'b', 'v')))[place], '') AS name
FROM routines JOIN pg_proc AS p ON p.oid = routine, unnest(proargtypes) WITH ORDINALITY AS a (type, place);
CREATE INDEX ON arguments (routine);

-- A NULL among the values leaves that argument to its default.
CREATE FUNCTION call_of(called regprocedure, given text[]) RETURNS text STABLE
RETURN (
    SELECT format(CASE kind WHEN 'a' THEN 'SELECT rasfp.%I(%s) FROM aggregated'
                            WHEN 'w' THEN 'SELECT rasfp.%I(%s) OVER (ORDER BY n) FROM aggregated'
                            WHEN 'p' THEN 'CALL rasfp.%I(%s)' ELSE 'SELECT rasfp.%I(%s)' END, name,
                  (SELECT string_agg(CASE WHEN is_variadic THEN 'VARIADIC ' WHEN is_optional AND kind <> 'w'
                                          THEN quote_ident(a.name) || ' => ' ELSE '' END
                                     || CASE WHEN type IN ('anyarray'::regtype, 'anyelement', 'internal') THEN given[place]
                                             ELSE format('(%s)::%s', given[place], type) END, ', ' ORDER BY place)
                   FROM arguments AS a WHERE a.routine = called AND given[place] IS NOT NULL))
    FROM routines WHERE routine = called);

-- Every choice of usual values, those with the earliest ones first.
CREATE FUNCTION candidates(called regprocedure) RETURNS SETOF text[] STABLE
BEGIN ATOMIC
    WITH RECURSIVE choices AS (
        SELECT a.place, coalesce(
            (SELECT array_agg(value) FROM quick, routines AS r
             WHERE r.routine = called AND r.name ~ ('^(' || quick.routine || ')$') AND argument = a.name),
            CASE WHEN NOT is_optional THEN coalesce(
                (SELECT array_agg(value ORDER BY rank) FROM usual WHERE usual.type = a.type AND a.name ~ names
                 GROUP BY names ORDER BY min(rank) LIMIT 1), '{"NULL"}') END,
            '{NULL}') AS options
        FROM arguments AS a WHERE a.routine = called
    ), lists (given, cost) AS (
        SELECT '{}'::text[], 0::bigint
        UNION ALL
        SELECT given || value, cost + number FROM lists JOIN choices ON place = cardinality(given) + 1,
             unnest(options) WITH ORDINALITY AS o (value, number)
    )
    SELECT given FROM lists WHERE cardinality(given) = (SELECT count(*) FROM choices) ORDER BY cost, given LIMIT 100;
END;

DO $$
DECLARE
    called regprocedure;
    given text[];
    problem text;
BEGIN
    FOR called IN SELECT routine FROM routines LOOP
        FOR given IN SELECT candidates(called) LOOP
            BEGIN
                EXECUTE call_of(called, given);
                RAISE 'undone';
            EXCEPTION WHEN OTHERS THEN
                problem := nullif(SQLERRM, 'undone');
            END;
            UPDATE routines SET valid = given, failure = problem WHERE routine = called AND (valid IS NULL OR problem IS NULL);
            EXIT WHEN problem IS NULL;
        END LOOP;
    END LOOP;
END
$$;
