
CREATE FUNCTION rasfp.scope(location text, per text) RETURNS text
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_scope';
COMMENT ON FUNCTION rasfp.scope IS 'A location cut to a level: machine, rack, midplane, board, node or location';

CREATE FUNCTION rasfp.spatial_difference(a text, b text) RETURNS integer
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_spatial_difference';
COMMENT ON FUNCTION rasfp.spatial_difference IS 'How far apart two locations are: 0 (same node) to 4 (other rack)';

CREATE FUNCTION rasfp.severity_level(severity text) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_severity_level';
COMMENT ON FUNCTION rasfp.severity_level IS 'A severity as info, warning, error or fatal; null if unknown';

CREATE FUNCTION rasfp.message_template(message text) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10 AS 'MODULE_PATHNAME', 'rasfp_message_template';
COMMENT ON FUNCTION rasfp.message_template IS 'A message with its variable parts masked';

CREATE FUNCTION rasfp.incidents(
    events regclass, gap interval DEFAULT '60 s', per text DEFAULT 'machine',
    since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    failure_kind text DEFAULT NULL, failures regclass DEFAULT NULL, maintenance regclass DEFAULT NULL)
RETURNS TABLE (scope text, started timestamptz, ended timestamptz, events bigint,
               first_location text, first_kind text, first_message text,
               places text[], ancestor text, hostlist text)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'rasfp_incidents';
COMMENT ON FUNCTION rasfp.incidents IS 'The clusters of failure rows in an events relation';

CREATE FUNCTION rasfp.event_window(ts timestamptz, n_event integer, t_max interval DEFAULT '1 s')
RETURNS bigint
LANGUAGE c WINDOW IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_event_window';
COMMENT ON FUNCTION rasfp.event_window(timestamptz, integer, interval)
IS 'Numbers the disjoint windows of n_event events, from 1';

CREATE FUNCTION rasfp.event_window(ts timestamp, n_event integer, t_max interval DEFAULT '1 s')
RETURNS bigint
LANGUAGE c WINDOW IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_event_window';
COMMENT ON FUNCTION rasfp.event_window(timestamp, integer, interval)
IS 'Numbers the disjoint windows of n_event events, from 1';
