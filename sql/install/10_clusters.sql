
CREATE FUNCTION rasfp._temporal_cluster_support(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_temporal_cluster_support';
COMMENT ON FUNCTION rasfp._temporal_cluster_support IS 'Internal: plans temporal_cluster';

CREATE FUNCTION rasfp._clusters_combine(internal, internal) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_clusters_combine';
COMMENT ON FUNCTION rasfp._clusters_combine IS 'Internal: joins two states of temporal_clusters';

CREATE FUNCTION rasfp._clusters_serialize(internal) RETURNS bytea
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_clusters_serialize';
COMMENT ON FUNCTION rasfp._clusters_serialize IS 'Internal: writes a state of temporal_clusters';

CREATE FUNCTION rasfp._clusters_deserialize(bytea, internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_clusters_deserialize';
COMMENT ON FUNCTION rasfp._clusters_deserialize IS 'Internal: reads a state of temporal_clusters';

CREATE FUNCTION rasfp.temporal_cluster(ts timestamptz, gap interval) RETURNS bigint
LANGUAGE c WINDOW IMMUTABLE PARALLEL SAFE SUPPORT rasfp._temporal_cluster_support
AS 'MODULE_PATHNAME', 'rasfp_temporal_cluster';
COMMENT ON FUNCTION rasfp.temporal_cluster(timestamptz, interval) IS
    'Numbers the clusters of rows less than gap apart, from 1, over a window ordered by ts';

CREATE TYPE rasfp.time_cluster AS (started timestamptz, ended timestamptz, events bigint);
COMMENT ON TYPE rasfp.time_cluster IS 'A cluster''s first and last time, and its size';

CREATE FUNCTION rasfp._clusters_add(internal, timestamptz, interval) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 3 AS 'MODULE_PATHNAME', 'rasfp_clusters_add';
COMMENT ON FUNCTION rasfp._clusters_add(internal, timestamptz, interval) IS
    'Internal: adds a row to temporal_clusters';

CREATE FUNCTION rasfp._clusters_final(internal) RETURNS rasfp.time_cluster[]
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_clusters_final';
COMMENT ON FUNCTION rasfp._clusters_final IS 'Internal: the result of temporal_clusters';

CREATE AGGREGATE rasfp.temporal_clusters(ts timestamptz, gap interval) (
    STYPE = internal, SFUNC = rasfp._clusters_add, FINALFUNC = rasfp._clusters_final,
    COMBINEFUNC = rasfp._clusters_combine, SERIALFUNC = rasfp._clusters_serialize,
    DESERIALFUNC = rasfp._clusters_deserialize, PARALLEL = SAFE
);
COMMENT ON AGGREGATE rasfp.temporal_clusters(timestamptz, interval) IS
    'The clusters of rows less than gap apart, earliest first, from rows in any order';

-- The same for times without a zone, which a cast would read in the session's zone.

CREATE FUNCTION rasfp.temporal_cluster(ts timestamp, gap interval) RETURNS bigint
LANGUAGE c WINDOW IMMUTABLE PARALLEL SAFE SUPPORT rasfp._temporal_cluster_support
AS 'MODULE_PATHNAME', 'rasfp_temporal_cluster';
COMMENT ON FUNCTION rasfp.temporal_cluster(timestamp, interval) IS
    'Numbers the clusters of rows less than gap apart, from 1, over a window ordered by ts';

CREATE TYPE rasfp.time_cluster_without_zone AS (started timestamp, ended timestamp, events bigint);
COMMENT ON TYPE rasfp.time_cluster_without_zone IS 'A cluster''s first and last time, and its size';

CREATE FUNCTION rasfp._clusters_add(internal, timestamp, interval) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 3 AS 'MODULE_PATHNAME', 'rasfp_clusters_add';
COMMENT ON FUNCTION rasfp._clusters_add(internal, timestamp, interval) IS
    'Internal: adds a row to temporal_clusters';

CREATE FUNCTION rasfp._clusters_final_without_zone(internal) RETURNS rasfp.time_cluster_without_zone[]
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_clusters_final';
COMMENT ON FUNCTION rasfp._clusters_final_without_zone IS 'Internal: the result of temporal_clusters';

CREATE AGGREGATE rasfp.temporal_clusters(ts timestamp, gap interval) (
    STYPE = internal, SFUNC = rasfp._clusters_add, FINALFUNC = rasfp._clusters_final_without_zone,
    COMBINEFUNC = rasfp._clusters_combine, SERIALFUNC = rasfp._clusters_serialize,
    DESERIALFUNC = rasfp._clusters_deserialize, PARALLEL = SAFE
);
COMMENT ON AGGREGATE rasfp.temporal_clusters(timestamp, interval) IS
    'The clusters of rows less than gap apart, earliest first, from rows in any order';
