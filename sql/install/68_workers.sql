
CREATE FUNCTION rasfp._costly_support(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_costly_support';
COMMENT ON FUNCTION rasfp._costly_support IS 'Internal: offers workers for costly work on a small heap';

ALTER FUNCTION rasfp._pearson_add SUPPORT rasfp._costly_support;
ALTER FUNCTION rasfp._info_gain_add(internal, anyarray, boolean) SUPPORT rasfp._costly_support;
ALTER FUNCTION rasfp._info_gain_add(internal, anyarray, boolean, integer) SUPPORT rasfp._costly_support;
ALTER FUNCTION rasfp._correlation_add SUPPORT rasfp._costly_support;
ALTER FUNCTION rasfp._states_add SUPPORT rasfp._costly_support;
ALTER FUNCTION rasfp.cnn_predict SUPPORT rasfp._costly_support;
ALTER FUNCTION rasfp.cnn_predict_horizons SUPPORT rasfp._costly_support;

CREATE FUNCTION rasfp._all_rows_support(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_all_rows_support';
COMMENT ON FUNCTION rasfp._all_rows_support IS 'Internal: the cost of sending a state that holds every row';

ALTER FUNCTION rasfp._kd_serialize SUPPORT rasfp._all_rows_support;
