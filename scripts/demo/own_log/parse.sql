SET client_min_messages = warning;
\pset footer off
SELECT rasfp.log_format('raw') AS format \gset
-- A log without years can't end after its file last changed.
SELECT coalesce(nullif(:'year', '')::integer,
                year - (SELECT coalesce(max(ts) > :'changed'::date + 2, false)::integer
                        FROM rasfp.parse_events('raw', :'format', time_zone => :'zone', year => year))) AS year
FROM CAST(extract(year FROM :'changed'::date) AS integer) AS year \gset
\echo
\echo '== Your log, read as' :format
\echo 'A time without a zone is put in' :zone '(ZONE=...), and one without a year from' :year 'on (YEAR=...).'
\echo
CREATE UNLOGGED TABLE log AS
SELECT * FROM rasfp.parse_events('raw', :'format', time_zone => :'zone', year => :'year');
\ir skipped.sql
DELETE FROM log WHERE skipped IS NOT NULL;
