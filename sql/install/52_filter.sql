
CREATE FUNCTION rasfp.rank_sensors(
    telemetry regclass, method text DEFAULT 'info_gain', events regclass DEFAULT NULL,
    since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    others regclass[] DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS TABLE (sensor text, score double precision, component text)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'rasfp_rank_sensors';
COMMENT ON FUNCTION rasfp.rank_sensors IS 'Sensors by how much they tell about the label, best first';

CREATE FUNCTION rasfp.fit_filter(
    telemetry regclass, features text DEFAULT NULL, instances text DEFAULT 'joint',
    feature_ratio double precision DEFAULT NULL, instance_ratio double precision DEFAULT NULL,
    events regclass DEFAULT NULL, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    others regclass[] DEFAULT NULL, seed bigint DEFAULT 0, options jsonb DEFAULT '{}')
RETURNS bytea
LANGUAGE c STABLE COST 100000 AS 'MODULE_PATHNAME', 'rasfp_fit_filter';
COMMENT ON FUNCTION rasfp.fit_filter IS 'A filter: the sensors to keep, and each place''s baseline for selecting rows';

CREATE FUNCTION rasfp.apply_filter(
    filter bytea, telemetry regclass, events regclass DEFAULT NULL,
    since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL, others regclass[] DEFAULT NULL)
RETURNS TABLE (ts timestamptz, location text, readings double precision[], abnormal boolean,
               last_row timestamptz)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'rasfp_apply_filter';
COMMENT ON FUNCTION rasfp.apply_filter IS 'The snapshots that a filter keeps, with the sensors that it keeps';

CREATE FUNCTION rasfp.filter_sensors(filter bytea)
RETURNS TABLE (sensor text, score double precision, kept boolean, feature integer)
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_filter_sensors';
COMMENT ON FUNCTION rasfp.filter_sensors IS 'A filter''s sensors; "feature" is the position in the readings of apply_filter';

CREATE FUNCTION rasfp._filter_info(filter bytea) RETURNS jsonb
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_filter_info';
COMMENT ON FUNCTION rasfp._filter_info IS 'Internal: model_info of a filter';
