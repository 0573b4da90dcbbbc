
CREATE FUNCTION rasfp.hostlist(names text[]) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_hostlist';
COMMENT ON FUNCTION rasfp.hostlist IS 'Folds a set of names into a Slurm hostlist';

CREATE FUNCTION rasfp.expand_hostlist(hostlist text, max_hosts integer DEFAULT 1000000)
RETURNS TABLE (host text)
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 20 AS 'MODULE_PATHNAME', 'rasfp_expand_hostlist';
COMMENT ON FUNCTION rasfp.expand_hostlist IS 'The names in a Slurm hostlist';

CREATE FUNCTION rasfp.host_location(host text, places jsonb) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_host_location';
COMMENT ON FUNCTION rasfp.host_location IS 'A host''s name as a path, from an object of places and their hostlists';
