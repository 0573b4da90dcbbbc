-- The examples of docs/retention.md, on simulated data, with the notices that a user sees.
CREATE EXTENSION rasfp;
CREATE TABLE telemetry AS SELECT * FROM rasfp.simulate_telemetry(2, duration => '2 days', faults => 2);
CREATE TABLE events AS SELECT * FROM rasfp.simulate_events(1000);

SELECT rasfp.add_retention_policy('telemetry', older_than => '30 days');
SELECT rows, archive_bytes < bytes / 4 AS shrinks, bounds, space FROM rasfp.retention_preview('telemetry');
CALL rasfp.run_retention();
SELECT (SELECT count(*) FROM telemetry) AS live, count(*) AS history FROM telemetry_history;
SELECT relation, status, rows, inexact_rows, error FROM rasfp.retention_log;
SELECT count(*) > 0 AS ranked FROM rasfp.rank_sensors('telemetry');

CREATE VIEW live AS SELECT ts, location, fan0, abnormal FROM telemetry;
CREATE VIEW whole AS SELECT ts, location, fan0, abnormal FROM telemetry_history;
SELECT count(*) FROM rasfp.snapshots('live');
SELECT count(*) FROM rasfp.snapshots('whole');
DROP VIEW live, whole;

SELECT rasfp.pause_retention('telemetry');
SELECT * FROM rasfp.restore_rows('telemetry');
CALL rasfp.run_retention('telemetry');

SELECT rasfp.add_retention_policy('telemetry', '30 days', tolerance => 0.01,
                                  bounds => '{"inlet_temp": 0.25}', events => 'events');
CALL rasfp.run_retention();
SELECT DISTINCT archive_exact, archive_bounds -> 'inlet_temp' AS bound FROM telemetry_archived ORDER BY 1;
SELECT count(*) > 0 AS ranked FROM rasfp.rank_sensors('telemetry');

SELECT rasfp.retype_column('telemetry', 'total_power', 'double precision', 'total_power / 1000');
SELECT rasfp.drop_column('telemetry', 'fan3');
SELECT rasfp.remove_retention_policy('telemetry');

-- Neither a partition nor a new parent has the table's archived rows.
CREATE TABLE top (ts timestamptz, failure boolean) PARTITION BY RANGE (ts);
CREATE TABLE middle (LIKE top) PARTITION BY RANGE (ts);
CREATE TABLE bottom PARTITION OF middle DEFAULT;
SELECT rasfp.add_retention_policy('middle', '1 day');
ALTER TABLE top ATTACH PARTITION middle DEFAULT;
SELECT count(*) FROM rasfp.incidents('top');
SELECT count(*) FROM rasfp.incidents('bottom');
