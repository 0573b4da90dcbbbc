
-- The settings keep a scan near the order of the file, which spares a sort.
CREATE FUNCTION rasfp.parse_events(
    lines regclass, format text DEFAULT 'auto', time_zone text DEFAULT NULL, location text DEFAULT NULL,
    year integer DEFAULT NULL, booted timestamptz DEFAULT NULL, day_first boolean DEFAULT NULL)
RETURNS TABLE (line bigint, ts timestamptz, location text, severity text, component text, category text,
               message text, event_count integer, code text, skipped text)
LANGUAGE c STABLE ROWS 100000
SET max_parallel_workers_per_gather = 0 SET synchronize_seqscans = off
AS 'MODULE_PATHNAME', 'rasfp_parse_events';
COMMENT ON FUNCTION rasfp.parse_events IS 'The lines of a log as events; "skipped" says why a line is none';

CREATE FUNCTION rasfp.parse_telemetry(
    lines regclass, format text DEFAULT 'auto', time_zone text DEFAULT NULL, location text DEFAULT NULL,
    ts timestamptz DEFAULT NULL)
RETURNS TABLE (line bigint, ts timestamptz, location text, sensor text, value double precision,
               unit text, status text, skipped text)
LANGUAGE c STABLE ROWS 100000
SET max_parallel_workers_per_gather = 0 SET synchronize_seqscans = off
AS 'MODULE_PATHNAME', 'rasfp_parse_telemetry';
COMMENT ON FUNCTION rasfp.parse_telemetry IS 'The lines of a log as readings; "skipped" says why a line has none';

CREATE FUNCTION rasfp.log_format(lines regclass) RETURNS text
LANGUAGE c STABLE
SET max_parallel_workers_per_gather = 0 SET synchronize_seqscans = off
AS 'MODULE_PATHNAME', 'rasfp_log_format';
COMMENT ON FUNCTION rasfp.log_format IS 'The format that fits the first lines of a log; null if none does';
