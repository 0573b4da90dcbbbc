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
