
CREATE FUNCTION rasfp.event_windows(
    events regclass, n_event integer DEFAULT 60, t_max interval DEFAULT '1 s',
    kind text DEFAULT 'disjoint', horizon interval DEFAULT '1 h', min_lead interval DEFAULT '60 s',
    gap interval DEFAULT '60 s', per text DEFAULT 'machine', clock interval DEFAULT NULL,
    since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    failure_kind text DEFAULT NULL, failures regclass DEFAULT NULL, maintenance regclass DEFAULT NULL)
RETURNS TABLE (ts timestamptz, scope text, started timestamptz, ended timestamptz, events bigint,
               features rasfp.window_features, label boolean, lead interval, in_storm boolean)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'rasfp_event_windows';
COMMENT ON FUNCTION rasfp.event_windows IS 'The windows of an events relation, with features and labels';

CREATE FUNCTION rasfp._fit_predictor(
    events regclass, method text, horizon interval, min_lead interval, gap interval, per text,
    since timestamptz, until timestamptz, seed bigint, options jsonb,
    failure_kind text, failures regclass, maintenance regclass, telemetry regclass)
RETURNS bytea
LANGUAGE c STABLE COST 1000000 AS 'MODULE_PATHNAME', 'rasfp_fit_predictor';
COMMENT ON FUNCTION rasfp._fit_predictor IS 'Internal: trains a predictor without storing it';

CREATE FUNCTION rasfp._predictor_info(model bytea) RETURNS jsonb
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_predictor_info';
COMMENT ON FUNCTION rasfp._predictor_info IS 'Internal: model_info for a predictor';

CREATE FUNCTION rasfp.train_predictor(
    name text, events regclass, method text DEFAULT 'auto', horizon interval DEFAULT '1 h',
    min_lead interval DEFAULT '60 s', gap interval DEFAULT '60 s', per text DEFAULT 'machine',
    since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL, seed bigint DEFAULT 0,
    options jsonb DEFAULT '{}',
    failure_kind text DEFAULT NULL, failures regclass DEFAULT NULL, maintenance regclass DEFAULT NULL,
    telemetry regclass DEFAULT NULL)
RETURNS TABLE (name text, version integer, chosen text, incidents integer,
               validation_f1 double precision, summary text)
LANGUAGE sql ROWS 1
BEGIN ATOMIC
    SELECT train_predictor.name, saved.version, saved.info ->> 'chosen',
           (saved.info ->> 'incidents')::integer, (saved.info #>> '{validation,f1}')::float8,
           format('chose %s; F1 on %s validation incidents: %s', saved.info ->> 'chosen',
                  saved.info #>> '{validation,incidents}',
                  (SELECT string_agg(key || ' ' || round((value ->> 'f1')::numeric, 2), ', '
                                     ORDER BY value -> 'f1' DESC, key COLLATE "C")
                   FROM jsonb_each(saved.info #> '{validation,methods}')))
    FROM rasfp._model_home(train_predictor.name, current_schemas(false)) AS home,
         rasfp._save_model(home.store, home.bare_name,
                           rasfp._fit_predictor(events, method, horizon, min_lead, gap, per, since,
                                                until, seed, options, failure_kind, failures,
                                                maintenance, telemetry)) AS saved;
END;
COMMENT ON FUNCTION rasfp.train_predictor IS 'Trains a failure predictor and stores it as the next version of a name';

CREATE TYPE rasfp.prediction AS (
    ts timestamptz, scope text, probability double precision, alarm boolean, raised boolean,
    in_storm boolean, probabilities double precision[]
);
COMMENT ON TYPE rasfp.prediction IS 'A row of rasfp.predict';

CREATE FUNCTION rasfp._predict(model bytea, events regclass, since timestamptz, until timestamptz,
                               failures regclass, maintenance regclass, telemetry regclass)
RETURNS SETOF rasfp.prediction
LANGUAGE c STABLE ROWS 100000 AS 'MODULE_PATHNAME', 'rasfp_predict';
COMMENT ON FUNCTION rasfp._predict IS 'Internal: predict, with a model value';

CREATE FUNCTION rasfp.predict(
    name text, events regclass, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    failures regclass DEFAULT NULL, maintenance regclass DEFAULT NULL,
    telemetry regclass DEFAULT NULL)
RETURNS SETOF rasfp.prediction
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM rasfp._predict(rasfp.model(name), events, since, until, failures, maintenance,
                                 telemetry);
END;
COMMENT ON FUNCTION rasfp.predict IS 'Each scope''s probability of failure, after its events and on a clock';

CREATE FUNCTION rasfp._predict_step(
    model bytea, events regclass, state bytea, since timestamptz, until timestamptz,
    failures regclass DEFAULT NULL, maintenance regclass DEFAULT NULL, telemetry regclass DEFAULT NULL)
RETURNS TABLE (ts timestamptz, scope text, probability double precision, alarm boolean, raised boolean,
               in_storm boolean, probabilities double precision[], state bytea)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'rasfp_predict_step';
COMMENT ON FUNCTION rasfp._predict_step IS
    'Internal: predict for the moments since the last step, then one row with the next state';
