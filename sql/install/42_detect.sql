
CREATE FUNCTION rasfp._fit_detector(telemetry regclass, method text, since timestamptz, until timestamptz,
                                    seed bigint, options jsonb)
RETURNS bytea
LANGUAGE c STABLE COST 1000000 AS 'MODULE_PATHNAME', 'rasfp_fit_detector';
COMMENT ON FUNCTION rasfp._fit_detector IS 'Internal: trains a detector without storing it';

CREATE FUNCTION rasfp._detector_info(model bytea) RETURNS jsonb
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_detector_info';
COMMENT ON FUNCTION rasfp._detector_info IS 'Internal: model_info for a detector';

CREATE FUNCTION rasfp.train_detector(
    name text, telemetry regclass, method text DEFAULT 'auto',
    since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL, seed bigint DEFAULT 0,
    options jsonb DEFAULT '{}')
RETURNS TABLE (name text, version integer, method text, places integer, sensors integer, snapshots bigint,
               set_aside double precision)
LANGUAGE sql ROWS 1
BEGIN ATOMIC
    SELECT train_detector.name, saved.version, saved.info ->> 'method', (saved.info ->> 'places')::integer,
           (saved.info ->> 'sensors')::integer, (saved.info ->> 'snapshots')::bigint,
           round((saved.info ->> 'set_aside')::numeric, 4)::float8
    FROM rasfp._model_home(train_detector.name, current_schemas(false)) AS home,
         rasfp._save_model(home.store, home.bare_name,
                           rasfp._fit_detector(telemetry, method, since, until, seed, options)) AS saved;
END;
COMMENT ON FUNCTION rasfp.train_detector IS 'Trains an anomaly detector and stores it as the next version of a name';

CREATE TYPE rasfp.detection AS (
    ts timestamptz, location text, score double precision, anomalous boolean, sensors text[], cause text
);
COMMENT ON TYPE rasfp.detection IS 'A row of rasfp.detect';

CREATE FUNCTION rasfp._detect(model bytea, telemetry regclass, since timestamptz, until timestamptz,
                              history interval, max_sensors integer)
RETURNS SETOF rasfp.detection
LANGUAGE c STABLE ROWS 100000 AS 'MODULE_PATHNAME', 'rasfp_detect';
COMMENT ON FUNCTION rasfp._detect IS 'Internal: detect, with a model value';

CREATE FUNCTION rasfp.detect(
    name text, telemetry regclass, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    history interval DEFAULT NULL, max_sensors integer DEFAULT 40)
RETURNS SETOF rasfp.detection
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM rasfp._detect(rasfp.model(name), telemetry, since, until, history, max_sensors);
END;
COMMENT ON FUNCTION rasfp.detect IS 'Each snapshot''s score, which is anomalous from 1 on, and the sensors most to blame';

CREATE FUNCTION rasfp._detect_step(model bytea, telemetry regclass, state bytea, since timestamptz,
                                   until timestamptz, max_sensors integer DEFAULT 40)
RETURNS TABLE (ts timestamptz, location text, score double precision, anomalous boolean, sensors text[],
               cause text, state bytea)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'rasfp_detect_step';
COMMENT ON FUNCTION rasfp._detect_step IS
    'Internal: detect for the buckets that have ended since the last step, then one row with the next state';

CREATE FUNCTION rasfp._compare_detectors(model bytea, telemetry regclass, since timestamptz,
                                         until timestamptz, events regclass)
RETURNS TABLE (method text, snapshots bigint, abnormal bigint, average_precision double precision,
               roc_area double precision, "precision" double precision, recall double precision,
               f1 double precision, false_alarms double precision)
LANGUAGE c STABLE ROWS 3 AS 'MODULE_PATHNAME', 'rasfp_compare_detectors';
COMMENT ON FUNCTION rasfp._compare_detectors IS 'Internal: one model''s figures, or with NULL each method''s';

CREATE FUNCTION rasfp.compare_detectors(
    telemetry regclass, names text[] DEFAULT NULL, since timestamptz DEFAULT NULL,
    until timestamptz DEFAULT NULL, events regclass DEFAULT NULL)
RETURNS TABLE (name text, method text, snapshots bigint, abnormal bigint, average_precision double precision,
               roc_area double precision, "precision" double precision, recall double precision,
               f1 double precision, false_alarms double precision)
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH chosen AS MATERIALIZED (
        SELECT n AS name, CASE WHEN names IS NOT NULL THEN rasfp.model(n) END AS model
        FROM unnest(coalesce(names, '{NULL}')) AS n
    )
    SELECT chosen.name, figures.*
    FROM chosen,
         rasfp._compare_detectors(
             chosen.model, telemetry,
             coalesce(since, (SELECT max((rasfp.model_info(model) ->> 'until')::timestamptz) FROM chosen)),
             until, events) AS figures
    ORDER BY figures.average_precision DESC NULLS LAST, chosen.name COLLATE "C", figures.method COLLATE "C";
END;
COMMENT ON FUNCTION rasfp.compare_detectors IS
    'Scores stored detectors, or else a new one of each method, on labelled rows that follow their training';
