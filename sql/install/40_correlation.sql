
CREATE FUNCTION rasfp._correlation_add(internal, anyarray) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 20 AS 'MODULE_PATHNAME', 'rasfp_correlation_add';
COMMENT ON FUNCTION rasfp._correlation_add IS 'Internal: adds a row to correlation_matrix';

CREATE FUNCTION rasfp._correlation_combine(internal, internal) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_correlation_combine';
COMMENT ON FUNCTION rasfp._correlation_combine IS 'Internal: joins two partial states of correlation_matrix';

CREATE FUNCTION rasfp._correlation_serialize(internal) RETURNS bytea
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_correlation_serialize';
COMMENT ON FUNCTION rasfp._correlation_serialize IS 'Internal: writes a partial state of correlation_matrix';

CREATE FUNCTION rasfp._correlation_deserialize(bytea, internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_correlation_deserialize';
COMMENT ON FUNCTION rasfp._correlation_deserialize IS 'Internal: reads a partial state of correlation_matrix';

CREATE FUNCTION rasfp._correlation_final(internal) RETURNS double precision[]
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_correlation_final';
COMMENT ON FUNCTION rasfp._correlation_final IS 'Internal: the result of correlation_matrix';

CREATE AGGREGATE rasfp.correlation_matrix(readings anyarray) (
    STYPE = internal, SSPACE = 500000, SFUNC = rasfp._correlation_add,
    COMBINEFUNC = rasfp._correlation_combine, SERIALFUNC = rasfp._correlation_serialize,
    DESERIALFUNC = rasfp._correlation_deserialize, FINALFUNC = rasfp._correlation_final, PARALLEL = SAFE
);
COMMENT ON AGGREGATE rasfp.correlation_matrix(anyarray) IS
    'Pearson''s r of each pair of readings, over the rows that have both';
