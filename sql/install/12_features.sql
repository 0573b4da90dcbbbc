
CREATE TYPE rasfp.window_features;

CREATE FUNCTION rasfp._window_features_in(cstring) RETURNS rasfp.window_features
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_window_features_in';
COMMENT ON FUNCTION rasfp._window_features_in IS 'Internal: reads window features from JSON';

CREATE FUNCTION rasfp._window_features_out(rasfp.window_features) RETURNS cstring
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_window_features_out';
COMMENT ON FUNCTION rasfp._window_features_out IS 'Internal: writes window features as JSON';

CREATE FUNCTION rasfp._window_features_receive(internal) RETURNS rasfp.window_features
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_window_features_receive';
COMMENT ON FUNCTION rasfp._window_features_receive IS 'Internal: binary input, which is JSON too';

CREATE FUNCTION rasfp._window_features_send(rasfp.window_features) RETURNS bytea
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_window_features_send';
COMMENT ON FUNCTION rasfp._window_features_send IS 'Internal: binary output, which is JSON too';

CREATE TYPE rasfp.window_features (
    INPUT = rasfp._window_features_in, OUTPUT = rasfp._window_features_out,
    RECEIVE = rasfp._window_features_receive, SEND = rasfp._window_features_send,
    INTERNALLENGTH = VARIABLE, ALIGNMENT = double, STORAGE = extended
);
COMMENT ON TYPE rasfp.window_features IS 'The features of one window of events; cast it to jsonb';

CREATE FUNCTION rasfp._features_from_jsonb(jsonb) RETURNS rasfp.window_features
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_window_features_from_jsonb';
COMMENT ON FUNCTION rasfp._features_from_jsonb IS 'Internal: the cast from jsonb';
CREATE CAST (jsonb AS rasfp.window_features) WITH FUNCTION rasfp._features_from_jsonb AS ASSIGNMENT;
COMMENT ON CAST (jsonb AS rasfp.window_features) IS 'Checks and packs window features';

CREATE FUNCTION rasfp._features_to_jsonb(rasfp.window_features) RETURNS jsonb
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_window_features_to_jsonb';
COMMENT ON FUNCTION rasfp._features_to_jsonb IS 'Internal: the cast to jsonb';
CREATE CAST (rasfp.window_features AS jsonb) WITH FUNCTION rasfp._features_to_jsonb AS ASSIGNMENT;
COMMENT ON CAST (rasfp.window_features AS jsonb) IS 'Window features by name';

CREATE FUNCTION rasfp._event_features_combine(internal, internal) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_event_features_combine';
COMMENT ON FUNCTION rasfp._event_features_combine IS 'Internal: joins two parts of a window';

CREATE FUNCTION rasfp._event_features_serialize(internal) RETURNS bytea
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_event_features_serialize';
COMMENT ON FUNCTION rasfp._event_features_serialize IS 'Internal: sends part of a window';

CREATE FUNCTION rasfp._event_features_deserialize(bytea, internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_event_features_deserialize';
COMMENT ON FUNCTION rasfp._event_features_deserialize IS 'Internal: receives part of a window';

CREATE FUNCTION rasfp._event_features_final(internal) RETURNS rasfp.window_features
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_event_features_final';
COMMENT ON FUNCTION rasfp._event_features_final IS 'Internal: the features of the rows collected';

-- Aggregates have no defaults, so each optional argument is a form of its own, for both time types.
DO $$
DECLARE
    arguments text;
BEGIN
    FOR arguments IN
        SELECT format('ts %1$s, location text, component text, category text' || optional, type)
        FROM unnest(ARRAY['timestamptz', 'timestamp']) AS type,
             unnest(ARRAY['', ', last_failure %1$s', ', last_failure %1$s, width integer']) AS optional
    LOOP
        EXECUTE format($sql$
            CREATE FUNCTION rasfp._event_features_add(internal, %1$s) RETURNS internal
            LANGUAGE c IMMUTABLE PARALLEL SAFE COST 10 AS 'MODULE_PATHNAME', 'rasfp_event_features_add';
            COMMENT ON FUNCTION rasfp._event_features_add(internal, %1$s)
            IS 'Internal: adds an event to a window';

            CREATE AGGREGATE rasfp.event_features(%1$s) (
                STYPE = internal, SSPACE = 8192, SFUNC = rasfp._event_features_add,
                FINALFUNC = rasfp._event_features_final, COMBINEFUNC = rasfp._event_features_combine,
                SERIALFUNC = rasfp._event_features_serialize,
                DESERIALFUNC = rasfp._event_features_deserialize, PARALLEL = SAFE);
            COMMENT ON AGGREGATE rasfp.event_features(%1$s)
            IS 'The features of one window of events, whose rows may come in any order';
        $sql$, arguments);
    END LOOP;
END
$$;
