SET client_min_messages = warning;
\pset footer off
\echo
\echo '== Your telemetry'
\echo 'A time without a zone is put in' :zone '(ZONE=...). Readings without a time are taken as of now.'
\echo
CREATE UNLOGGED TABLE log AS SELECT * FROM rasfp.parse_telemetry('raw', time_zone => :'zone', ts => now());
\ir skipped.sql
CREATE VIEW readings AS SELECT * FROM log WHERE skipped IS NULL;
\pset title 'Its first 30 sensors'
SELECT sensor, count(value) AS readings, min(value), max(value), min(unit) AS unit
FROM log WHERE value IS NOT NULL GROUP BY sensor ORDER BY sensor LIMIT 30;
