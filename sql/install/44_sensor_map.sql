
CREATE FUNCTION rasfp.detector_sensors(model bytea)
RETURNS TABLE (feature integer, sensor text, sensor_group text, grouped_by text, mean double precision,
               cuts double precision[], peers text[], blanket text[])
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 100 AS 'MODULE_PATHNAME', 'rasfp_detector_sensors';
COMMENT ON FUNCTION rasfp.detector_sensors IS 'A detector''s sensors: group, cuts between levels, peers and Markov blanket';

CREATE FUNCTION rasfp.sensor_correlations(model bytea)
RETURNS TABLE (sensor text, other text, correlation real, peers boolean, same_group boolean)
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_sensor_correlations';
COMMENT ON FUNCTION rasfp.sensor_correlations IS 'Pearson''s r of each pair of a detector''s sensors, in training';

CREATE FUNCTION rasfp.correlation_dot(model bytea) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100 AS 'MODULE_PATHNAME', 'rasfp_correlation_dot';
COMMENT ON FUNCTION rasfp.correlation_dot IS 'The graph of a detector''s peers in Graphviz''s DOT language, coloured by group';

CREATE FUNCTION rasfp.detector_network(model bytea) RETURNS bytea
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100 AS 'MODULE_PATHNAME', 'rasfp_detector_network';
COMMENT ON FUNCTION rasfp.detector_network IS 'A detector''s Bayesian network, for the bn_ functions';

CREATE FUNCTION rasfp.sensor_levels(model bytea, telemetry regclass, since timestamptz DEFAULT NULL,
                                    until timestamptz DEFAULT NULL)
RETURNS TABLE (ts timestamptz, location text, levels integer[])
LANGUAGE c STABLE ROWS 100000 AS 'MODULE_PATHNAME', 'rasfp_sensor_levels';
COMMENT ON FUNCTION rasfp.sensor_levels IS 'Each snapshot as levels from 1 to 4, by a detector''s cuts';
