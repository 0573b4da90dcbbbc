
CREATE FUNCTION rasfp.snapshots(
    telemetry regclass, events regclass DEFAULT NULL,
    since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    others regclass[] DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS TABLE (ts timestamptz, location text, readings double precision[], abnormal boolean,
               last_row timestamptz)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'rasfp_snapshots';
COMMENT ON FUNCTION rasfp.snapshots IS 'Telemetry aligned into one array of readings a place and time';

CREATE FUNCTION rasfp.sensors(
    telemetry regclass, events regclass DEFAULT NULL,
    since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    others regclass[] DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS TABLE (feature integer, sensor text, is_counter boolean, readings bigint, missing bigint,
               min double precision, max double precision, step interval)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'rasfp_sensors';
COMMENT ON FUNCTION rasfp.sensors IS 'The sensor at each position of the snapshots that the same arguments give';
