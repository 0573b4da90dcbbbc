
CREATE TYPE rasfp.feature_score AS (feature integer, score double precision);
COMMENT ON TYPE rasfp.feature_score IS 'A position in an array of readings, from 1, and its score';

CREATE FUNCTION rasfp._ranking_combine(internal, internal) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_ranking_combine';
COMMENT ON FUNCTION rasfp._ranking_combine(internal, internal) IS
    'Internal: merges two parts of a ranking';

CREATE FUNCTION rasfp._ranking_serialize(internal) RETURNS bytea
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_ranking_serialize';
COMMENT ON FUNCTION rasfp._ranking_serialize(internal) IS
    'Internal: a part of a ranking as bytes';

CREATE FUNCTION rasfp._ranking_deserialize(bytea, internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_ranking_deserialize';
COMMENT ON FUNCTION rasfp._ranking_deserialize(bytea, internal) IS
    'Internal: a part of a ranking from bytes';

CREATE FUNCTION rasfp._ranking_final(internal) RETURNS rasfp.feature_score[]
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_ranking_final';
COMMENT ON FUNCTION rasfp._ranking_final(internal) IS
    'Internal: the result of a ranking';

CREATE FUNCTION rasfp._pearson_add(internal, anyarray, boolean) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 10 AS 'MODULE_PATHNAME', 'rasfp_pearson_add';
COMMENT ON FUNCTION rasfp._pearson_add(internal, anyarray, boolean) IS
    'Internal: adds a row to pearson_rank';

CREATE AGGREGATE rasfp.pearson_rank(readings anyarray, abnormal boolean) (
    STYPE = internal, SFUNC = rasfp._pearson_add, FINALFUNC = rasfp._ranking_final,
    COMBINEFUNC = rasfp._ranking_combine, SERIALFUNC = rasfp._ranking_serialize,
    DESERIALFUNC = rasfp._ranking_deserialize, PARALLEL = SAFE
);
COMMENT ON AGGREGATE rasfp.pearson_rank(anyarray, boolean) IS
    'Features by their squared correlation with the label, best first';

CREATE FUNCTION rasfp._info_gain_add(internal, anyarray, boolean) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 20 AS 'MODULE_PATHNAME', 'rasfp_info_gain_add';
COMMENT ON FUNCTION rasfp._info_gain_add(internal, anyarray, boolean) IS
    'Internal: adds a row to info_gain_rank';

CREATE AGGREGATE rasfp.info_gain_rank(readings anyarray, abnormal boolean) (
    STYPE = internal, SFUNC = rasfp._info_gain_add, FINALFUNC = rasfp._ranking_final,
    COMBINEFUNC = rasfp._ranking_combine, SERIALFUNC = rasfp._ranking_serialize,
    DESERIALFUNC = rasfp._ranking_deserialize, PARALLEL = SAFE
);
COMMENT ON AGGREGATE rasfp.info_gain_rank(anyarray, boolean) IS
    'Features by their information gain in bits, over ten bins of equal frequency, best first';

CREATE FUNCTION rasfp._info_gain_add(internal, anyarray, boolean, integer) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 20 AS 'MODULE_PATHNAME', 'rasfp_info_gain_add';
COMMENT ON FUNCTION rasfp._info_gain_add(internal, anyarray, boolean, integer) IS
    'Internal: adds a row to info_gain_rank';

CREATE AGGREGATE rasfp.info_gain_rank(readings anyarray, abnormal boolean, bins integer) (
    STYPE = internal, SFUNC = rasfp._info_gain_add, FINALFUNC = rasfp._ranking_final,
    COMBINEFUNC = rasfp._ranking_combine, SERIALFUNC = rasfp._ranking_serialize,
    DESERIALFUNC = rasfp._ranking_deserialize, PARALLEL = SAFE
);
COMMENT ON AGGREGATE rasfp.info_gain_rank(anyarray, boolean, integer) IS
    'Features by their information gain in bits, over bins of equal frequency, best first';

CREATE FUNCTION rasfp.select_by_component(scores double precision[], components text[], wanted integer)
RETURNS integer[]
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_select_by_component';
COMMENT ON FUNCTION rasfp.select_by_component IS
    'The positions of the best features, shared among components by size, at least one each';
