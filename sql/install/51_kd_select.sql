
CREATE FUNCTION rasfp._kd_combine(internal, internal) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_kd_combine';
COMMENT ON FUNCTION rasfp._kd_combine(internal, internal) IS
    'Internal: merges two parts of kd_select';

CREATE FUNCTION rasfp._kd_serialize(internal) RETURNS bytea
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_kd_serialize';
COMMENT ON FUNCTION rasfp._kd_serialize(internal) IS
    'Internal: a part of kd_select as bytes';

CREATE FUNCTION rasfp._kd_deserialize(bytea, internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_kd_deserialize';
COMMENT ON FUNCTION rasfp._kd_deserialize(bytea, internal) IS
    'Internal: a part of kd_select from bytes';

CREATE FUNCTION rasfp._kd_final(internal) RETURNS bigint[]
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_kd_final';
COMMENT ON FUNCTION rasfp._kd_final(internal) IS
    'Internal: the result of kd_select';

CREATE FUNCTION rasfp._kd_add(internal, bigint, anyarray, integer, float8) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_kd_add';
COMMENT ON FUNCTION rasfp._kd_add(internal, bigint, anyarray, integer, float8) IS
    'Internal: adds a row to kd_select';

CREATE AGGREGATE rasfp.kd_select(id bigint, readings anyarray, leaf_size integer, rate float8) (
    STYPE = internal, SFUNC = rasfp._kd_add, FINALFUNC = rasfp._kd_final,
    COMBINEFUNC = rasfp._kd_combine, SERIALFUNC = rasfp._kd_serialize,
    DESERIALFUNC = rasfp._kd_deserialize, PARALLEL = SAFE
);
COMMENT ON AGGREGATE rasfp.kd_select(bigint, anyarray, integer, float8) IS
    'The ids of a share of the rows in each leaf of a KD-tree, ascending';

CREATE FUNCTION rasfp._kd_add(internal, bigint, anyarray, integer, float8, bigint) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_kd_add';
COMMENT ON FUNCTION rasfp._kd_add(internal, bigint, anyarray, integer, float8, bigint) IS
    'Internal: adds a row to kd_select';

CREATE AGGREGATE rasfp.kd_select(id bigint, readings anyarray, leaf_size integer, rate float8, seed bigint) (
    STYPE = internal, SFUNC = rasfp._kd_add, FINALFUNC = rasfp._kd_final,
    COMBINEFUNC = rasfp._kd_combine, SERIALFUNC = rasfp._kd_serialize,
    DESERIALFUNC = rasfp._kd_deserialize, PARALLEL = SAFE
);
COMMENT ON AGGREGATE rasfp.kd_select(bigint, anyarray, integer, float8, bigint) IS
    'The ids of a share of the rows in each leaf of a KD-tree, ascending, for a seed';
