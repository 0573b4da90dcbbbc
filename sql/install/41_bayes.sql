
CREATE FUNCTION rasfp._bn_combine(internal, internal) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_bn_combine';
COMMENT ON FUNCTION rasfp._bn_combine IS 'Internal: joins two partial states of bn_learn';

CREATE FUNCTION rasfp._bn_serialize(internal) RETURNS bytea
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_bn_serialize';
COMMENT ON FUNCTION rasfp._bn_serialize IS 'Internal: writes a partial state of bn_learn';

CREATE FUNCTION rasfp._bn_deserialize(bytea, internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_bn_deserialize';
COMMENT ON FUNCTION rasfp._bn_deserialize IS 'Internal: reads a partial state of bn_learn';

CREATE FUNCTION rasfp._bn_final(internal) RETURNS bytea
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_bn_final';
COMMENT ON FUNCTION rasfp._bn_final IS 'Internal: learns a network from the rows collected';

DO $$
DECLARE
    arguments text;
BEGIN
    FOREACH arguments IN ARRAY ARRAY['levels integer[]', 'levels integer[], options jsonb'] LOOP
        EXECUTE format($sql$
            CREATE FUNCTION rasfp._bn_add(internal, %1$s) RETURNS internal
            LANGUAGE c IMMUTABLE PARALLEL SAFE COST 3 AS 'MODULE_PATHNAME', 'rasfp_bn_add';
            COMMENT ON FUNCTION rasfp._bn_add(internal, %1$s) IS 'Internal: adds a row of levels';

            CREATE AGGREGATE rasfp.bn_learn(%1$s) (
                STYPE = internal, SSPACE = 10000000, SFUNC = rasfp._bn_add,
                COMBINEFUNC = rasfp._bn_combine, SERIALFUNC = rasfp._bn_serialize,
                DESERIALFUNC = rasfp._bn_deserialize, FINALFUNC = rasfp._bn_final, PARALLEL = SAFE);
            COMMENT ON AGGREGATE rasfp.bn_learn(%1$s)
            IS 'Learns a Bayesian network from rows of levels, and returns the model';
        $sql$, arguments);
    END LOOP;
END
$$;

CREATE FUNCTION rasfp.bn_edges(model bytea) RETURNS TABLE (parent integer, child integer)
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 100 AS 'MODULE_PATHNAME', 'rasfp_bn_edges';
COMMENT ON FUNCTION rasfp.bn_edges IS 'A network''s edges, as positions in the array of levels, from 1';

CREATE FUNCTION rasfp.bn_score(model bytea) RETURNS double precision
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_bn_score';
COMMENT ON FUNCTION rasfp.bn_score IS 'A network''s score on the rows that it was learned from; higher is better';

CREATE FUNCTION rasfp.bn_probabilities(model bytea, node integer DEFAULT NULL)
RETURNS TABLE (node integer, parents integer[], parent_levels integer[], level integer, count bigint,
               probability double precision)
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_bn_probabilities';
COMMENT ON FUNCTION rasfp.bn_probabilities IS 'The probability table of one node, or of each, a cell a row';

CREATE FUNCTION rasfp.bn_blanket(model bytea, node integer) RETURNS integer[]
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10 AS 'MODULE_PATHNAME', 'rasfp_bn_blanket';
COMMENT ON FUNCTION rasfp.bn_blanket IS 'A node''s Markov blanket: its parents, its children and their other parents';

CREATE FUNCTION rasfp.bn_surprise(model bytea, levels integer[]) RETURNS double precision
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 20 AS 'MODULE_PATHNAME', 'rasfp_bn_surprise';
COMMENT ON FUNCTION rasfp.bn_surprise IS 'Minus the natural logarithm of a row''s probability';

CREATE FUNCTION rasfp.bn_node_surprises(model bytea, levels integer[]) RETURNS double precision[]
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100 AS 'MODULE_PATHNAME', 'rasfp_bn_node_surprises';
COMMENT ON FUNCTION rasfp.bn_node_surprises IS 'The surprise of each level in a row, given its node''s Markov blanket';

CREATE FUNCTION rasfp.bn_expected(model bytea, levels integer[]) RETURNS integer[]
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100 AS 'MODULE_PATHNAME', 'rasfp_bn_expected';
COMMENT ON FUNCTION rasfp.bn_expected IS 'The likeliest level of each node, given its Markov blanket in a row';

CREATE FUNCTION rasfp.bn_dot(model bytea, labels text[] DEFAULT NULL) RETURNS text
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100 AS 'MODULE_PATHNAME', 'rasfp_bn_dot';
COMMENT ON FUNCTION rasfp.bn_dot IS 'A network in Graphviz''s DOT language, with a label for each node';

CREATE FUNCTION rasfp._network_info(model bytea) RETURNS jsonb
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_network_info';
COMMENT ON FUNCTION rasfp._network_info IS 'Internal: model_info for a Bayesian network';
