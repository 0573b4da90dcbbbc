-- Makes the table for a plain CSV file from its header. The first column named like a time is ts.
DO $$
DECLARE
    names text[] := ARRAY(
        SELECT btrim(name, E' "\r\uFEFF')
        FROM unnest(string_to_array((SELECT line FROM raw ORDER BY number LIMIT 1), ',')) AS name);
    time_at bigint := (SELECT min(at) FROM unnest(names) WITH ORDINALITY AS header (name, at)
                       WHERE name ~* '^(ts|time|timestamp|\w+_time)$');
BEGIN
    IF time_at IS NULL THEN
        RAISE 'the log has no format that rasfp knows, and is not a CSV file with a column "ts"'
        USING HINT = 'docs/logs.md lists the formats.';
    END IF;
    EXECUTE (SELECT format('CREATE UNLOGGED TABLE log (%s)', string_agg(
                 CASE WHEN at = time_at THEN 'ts timestamptz'
                      WHEN lower(name) = 'failure' THEN 'failure boolean'
                      WHEN lower(name) = 'event_count' THEN 'event_count float8'
                      ELSE format('%I text', coalesce(nullif(lower(name), ''), 'column' || at)) END,
                 ', ' ORDER BY at))
             FROM unnest(names) WITH ORDINALITY AS header (name, at));
END
$$;
\echo
\echo '== Your log, read as plain CSV'
\echo 'A time without a zone is put in' :zone '(ZONE=...).'
\echo
