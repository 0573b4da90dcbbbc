
CREATE FUNCTION rasfp.simulate_events(
    events bigint DEFAULT 200000, seed bigint DEFAULT 0,
    start timestamptz DEFAULT '2025-01-01 00:00+00', duration interval DEFAULT '180 days',
    racks integer DEFAULT 48, incidents integer DEFAULT NULL, warned double precision DEFAULT 0.7,
    decoys integer DEFAULT NULL)
RETURNS TABLE (ts timestamptz, location text, severity text, component text, category text,
               message text, planted text)
LANGUAGE c IMMUTABLE PARALLEL SAFE ROWS 200000 AS 'MODULE_PATHNAME', 'rasfp_simulate_events';
COMMENT ON FUNCTION rasfp.simulate_events IS
    'A seeded, simulated Blue Gene/Q event log; "planted" says why each row is there';
