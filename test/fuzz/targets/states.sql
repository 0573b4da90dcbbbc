-- The partial state of every aggregate in the catalog: read, combined with an intact one, and finished.
\ir ../../safety/valid_calls.sql
RESET ROLE;
CREATE FUNCTION add_partial(internal, bytea, regproc, regproc) RETURNS internal LANGUAGE c AS 'rasfp';
CREATE FUNCTION resealed(state bytea) RETURNS bytea RETURN CASE WHEN substr(state, 1, 4) = 'RSFP' THEN sealed(state) ELSE state END;

DO $$
DECLARE
    a record;
    state bytea;
BEGIN
    FOR a IN SELECT DISTINCT ON (name) *, pg_get_function_identity_arguments(routine) AS arguments
             FROM routines JOIN pg_aggregate ON aggfnoid = routine WHERE aggserialfn <> 0 ORDER BY name, cardinality(valid) DESC, routine::text
    LOOP
        EXECUTE format('CREATE AGGREGATE partial_%s(%s) (STYPE = internal, SFUNC = %s, FINALFUNC = %s)',
                       a.name, a.arguments, a.aggtransfn, a.aggserialfn);
        EXECUTE format('CREATE AGGREGATE finish_%s(bytea, regproc, regproc) (STYPE = internal, SFUNC = add_partial, FINALFUNC = %s)',
                       a.name, a.aggfinalfn);
        EXECUTE replace(call_of(a.routine, a.valid), 'rasfp.' || a.name, 'partial_' || a.name) INTO state;
        INSERT INTO cases
        SELECT format('SELECT finish_%s(state, %L, %L) FROM unnest(ARRAY[%s]) AS state', a.name, a.aggdeserialfn, a.aggcombinefn, states), state
        FROM unnest(ARRAY['resealed($1)', format('%L, resealed($1), resealed($1)', state)]) AS states;
    END LOOP;
END
$$;

-- States that users hold.
CREATE TABLE stored_states (name text, state text);
\copy stored_states FROM 'test/samples/states.csv' CSV HEADER
INSERT INTO states SELECT name, decode(state, 'base64') FROM stored_states;
INSERT INTO cases
SELECT format(query, reader, state), state
FROM states JOIN (VALUES ('^clusters', 'clusters_of'), ('^(pearson|info_gain)', 'ranking_of'), ('^correlation', 'correlations_of')) AS r (names, reader)
     ON name ~ names,
     unnest(ARRAY['SELECT rasfp.%s(sealed($1))',
                  'SELECT rasfp.%s(rasfp.merge_states(s)) FROM unnest(ARRAY[%L, sealed($1), sealed($1)]) AS s']) AS query;

-- The states that monitors keep, with a right checksum, through the next step.
\ir ../stored.sql
CREATE TABLE steps AS
SELECT format(CASE WHEN name ~ '^detector' THEN $$SELECT * FROM rasfp._detect_step(%s, 'few_readings', %%s, %%L, %%L)$$
                   ELSE $$SELECT * FROM rasfp._predict_step(%s, 'few_events', %%s, %%L, %%L, telemetry => %L)$$ END,
              format('(SELECT model FROM models WHERE name = %L)', name), CASE WHEN name ~ 'telemetry' THEN 'few_readings' END) AS step
FROM models WHERE name ~ '^(detector|predictor)';
CREATE TABLE few_events AS SELECT * FROM events WHERE ts BETWEEN '2025-01-04 12:00' AND '2025-01-06';
CREATE TABLE few_readings AS SELECT * FROM telemetry WHERE ts BETWEEN '2025-01-04 20:00' AND '2025-01-05 12:00';

DO $$
DECLARE
    query text;
    seed bytea;
BEGIN
    FOR query IN TABLE steps LOOP
        EXECUTE format('SELECT state FROM (%s) AS s WHERE state IS NOT NULL', format(query, 'NULL', '2025-01-05', '2025-01-05 06:30')) INTO seed;
        INSERT INTO cases VALUES (format(query, 'sealed($1)', '2025-01-05 06:30', '2025-01-05 12:00'), seed);
    END LOOP;
END
$$;
