
CREATE FUNCTION rasfp.check_events(
    events regclass, gap interval DEFAULT '60 s', per text DEFAULT 'machine',
    since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    failure_kind text DEFAULT NULL, failures regclass DEFAULT NULL, maintenance regclass DEFAULT NULL)
RETURNS TABLE (item text, number bigint, detail text, advice text)
LANGUAGE c STABLE ROWS 16 AS 'MODULE_PATHNAME', 'rasfp_check_events';
COMMENT ON FUNCTION rasfp.check_events IS 'An events relation as rasfp reads it, and whether it is enough to train on';
