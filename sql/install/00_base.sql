\echo Use "CREATE EXTENSION rasfp" to load this file. \quit

-- Every function runs with its caller's rights, so every role may call them.
GRANT USAGE ON SCHEMA rasfp TO PUBLIC;

CREATE VIEW rasfp.progress AS
SELECT activity.pid, activity.datname AS database, activity.usename AS role,
       part[1] AS phase, part[2]::integer AS percent
FROM pg_catalog.pg_stat_activity AS activity,
     regexp_match(activity.application_name, '^rasfp: ([^0-9]+)(?: ([0-9]{1,3})%)?$') AS part
WHERE part IS NOT NULL;
GRANT SELECT ON rasfp.progress TO PUBLIC;
COMMENT ON VIEW rasfp.progress IS 'The phase of each long rasfp call now running, in any session';
