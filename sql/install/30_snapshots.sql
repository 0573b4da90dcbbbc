
CREATE FUNCTION rasfp.snapshots(
    telemetry regclass, events regclass DEFAULT NULL,
    since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    others regclass[] DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS TABLE (ts timestamptz, location text, readings double precision[], abnormal boolean)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'rasfp_snapshots';
COMMENT ON FUNCTION rasfp.snapshots IS 'Telemetry aligned into one array of readings a place and time';
