
-- A state is an aggregate's partial result as a stored value (docs/scaling.md).
--
-- Citus compares a call's types with those declared, so each type of array has a form of its own.
DO $$
DECLARE
    form record;
BEGIN
    FOR form IN
        SELECT 'clusters_state' AS name, format('ts %s, gap interval', type) AS arguments,
               'clusters' AS adder, 'clusters' AS family, 0 AS space, 'temporal_clusters' AS whole
        FROM unnest(ARRAY['timestamptz', 'timestamp']) AS type
        UNION ALL
        SELECT adder || '_state', format('readings %s[]%s', type, others), adder, family, space, whole
        FROM unnest(ARRAY['smallint', 'integer', 'bigint', 'real', 'float8', 'numeric']) AS type,
             (VALUES ('pearson', ', abnormal boolean', 'ranking', 0, 'pearson_rank'),
                     ('info_gain', ', abnormal boolean', 'ranking', 500000, 'info_gain_rank'),
                     ('info_gain', ', abnormal boolean, bins integer', 'ranking', 500000, 'info_gain_rank'),
                     ('correlation', '', 'correlation', 500000, 'correlation_matrix'))
             AS kind (adder, others, family, space, whole)
    LOOP
        EXECUTE format($sql$
            CREATE AGGREGATE rasfp.%1$s(%2$s) (
                STYPE = internal, SSPACE = %5$s, SFUNC = rasfp._%3$s_add,
                FINALFUNC = rasfp._%4$s_serialize, COMBINEFUNC = rasfp._%4$s_combine,
                SERIALFUNC = rasfp._%4$s_serialize, DESERIALFUNC = rasfp._%4$s_deserialize,
                PARALLEL = SAFE);
            COMMENT ON AGGREGATE rasfp.%1$s(%2$s) IS 'The state of %6$s, for merge_states';
        $sql$, form.name, form.arguments, form.adder, form.family, form.space, form.whole);
    END LOOP;
END
$$;

CREATE FUNCTION rasfp._states_add(internal, bytea) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 1000 AS 'MODULE_PATHNAME', 'rasfp_states_add';
COMMENT ON FUNCTION rasfp._states_add IS 'Internal: adds a state to merge_states';

CREATE FUNCTION rasfp._states_combine(internal, internal) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 1000 AS 'MODULE_PATHNAME', 'rasfp_states_add';
COMMENT ON FUNCTION rasfp._states_combine IS 'Internal: joins two parts of merge_states';

CREATE FUNCTION rasfp._states_serialize(internal) RETURNS bytea
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_states_serialize';
COMMENT ON FUNCTION rasfp._states_serialize IS 'Internal: the result of merge_states, or of a part';

CREATE FUNCTION rasfp._states_deserialize(bytea, internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_states_deserialize';
COMMENT ON FUNCTION rasfp._states_deserialize IS 'Internal: passes on a part of merge_states';

CREATE AGGREGATE rasfp.merge_states(state bytea) (
    STYPE = internal, SSPACE = 500000, SFUNC = rasfp._states_add, FINALFUNC = rasfp._states_serialize,
    COMBINEFUNC = rasfp._states_combine, SERIALFUNC = rasfp._states_serialize,
    DESERIALFUNC = rasfp._states_deserialize, PARALLEL = SAFE
);
COMMENT ON AGGREGATE rasfp.merge_states(bytea) IS 'The state of all the rows behind states of one kind';

CREATE FUNCTION rasfp.clusters_of(state bytea) RETURNS rasfp.time_cluster[]
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100 AS 'MODULE_PATHNAME', 'rasfp_clusters_of';
COMMENT ON FUNCTION rasfp.clusters_of IS 'What temporal_clusters gives for the rows behind a state';

CREATE FUNCTION rasfp.ranking_of(state bytea) RETURNS rasfp.feature_score[]
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 1000 AS 'MODULE_PATHNAME', 'rasfp_ranking_of';
COMMENT ON FUNCTION rasfp.ranking_of IS
    'What pearson_rank or info_gain_rank gives for the rows behind a state';

CREATE FUNCTION rasfp.correlations_of(state bytea) RETURNS double precision[]
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 1000 AS 'MODULE_PATHNAME', 'rasfp_correlations_of';
COMMENT ON FUNCTION rasfp.correlations_of IS 'What correlation_matrix gives for the rows behind a state';
