
CREATE FUNCTION rasfp._cnn_train_final(internal) RETURNS bytea
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_cnn_train_final';
COMMENT ON FUNCTION rasfp._cnn_train_final IS 'Internal: trains on the windows collected';

-- One form for each type of label, with and without options.
DO $$
DECLARE
    arguments text;
    symbol text;
BEGIN
    FOR arguments, symbol IN
        SELECT 'features rasfp.window_features, label ' || type || optional, adder
        FROM (VALUES ('boolean', 'rasfp_cnn_train_add'),
                     ('boolean[]', 'rasfp_cnn_train_add_horizons')) AS label (type, adder),
             unnest(ARRAY['', ', options jsonb']) AS optional
    LOOP
        EXECUTE format($sql$
            CREATE FUNCTION rasfp._cnn_train_add(internal, %1$s) RETURNS internal
            LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', %2$L;
            COMMENT ON FUNCTION rasfp._cnn_train_add(internal, %1$s)
            IS 'Internal: adds a labelled window';

            CREATE AGGREGATE rasfp.cnn_train(%1$s) (
                STYPE = internal, SSPACE = 100000000, SFUNC = rasfp._cnn_train_add,
                FINALFUNC = rasfp._cnn_train_final, PARALLEL = SAFE);
            COMMENT ON AGGREGATE rasfp.cnn_train(%1$s)
            IS 'Trains a convolutional network on labelled windows, and returns the model';
        $sql$, arguments, symbol);
    END LOOP;
END
$$;

CREATE FUNCTION rasfp.cnn_predict(model bytea, features rasfp.window_features)
RETURNS double precision
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 1000 AS 'MODULE_PATHNAME', 'rasfp_cnn_predict';
COMMENT ON FUNCTION rasfp.cnn_predict IS
    'The calibrated probability that a failure follows a window, within the longest horizon';

CREATE FUNCTION rasfp.cnn_predict_horizons(model bytea, features rasfp.window_features)
RETURNS double precision[]
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 1000
AS 'MODULE_PATHNAME', 'rasfp_cnn_predict_horizons';
COMMENT ON FUNCTION rasfp.cnn_predict_horizons IS
    'The calibrated probability that a failure follows a window, within each horizon';

CREATE FUNCTION rasfp.cnn_weights(model bytea)
RETURNS TABLE (name text, shape integer[], weights real[])
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 12 AS 'MODULE_PATHNAME', 'rasfp_cnn_weights';
COMMENT ON FUNCTION rasfp.cnn_weights IS 'A CNN''s input scaling and weights, one tensor a row';

CREATE FUNCTION rasfp._cnn_info(model bytea) RETURNS jsonb
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_cnn_info';
COMMENT ON FUNCTION rasfp._cnn_info IS 'Internal: model_info for a CNN';
