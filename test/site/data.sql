-- A small simulated site, whose rows are stored in the order of the variable "order". Its times
-- cross a change of daylight saving time, and its names sort differently in each collation.
\ir names.sql
SET client_min_messages = warning;
CREATE SCHEMA site;

CREATE TABLE :events AS
SELECT * FROM (
    SELECT ts, location, severity, component,
           CASE WHEN length(category) % 2 = 0 THEN lower(category) ELSE 'É' || category END AS category,
           message || CASE WHEN length(message) % 3 = 0 THEN $$ größe '); DROP SCHEMA site; -- \ %s <b>"$$ ELSE '' END AS message
    FROM rasfp.simulate_events(6000, 3, '2025-02-15Z', '60 days', racks => 2, incidents => 100)) AS rows
ORDER BY :order;

CREATE TABLE :telemetry AS
SELECT * FROM (
    SELECT ts AT TIME ZONE 'UTC' AS ts, (ARRAY['a1', 'B2', 'é''3', 'a 4'])[1 + right(location, 1)::integer % 4] AS host,
           inlet_temp, cpu0_temp AS "CPU0_temp", cpu1_temp, fan0 AS "fan ""0""; %s", fan1 AS "Fan1", cpu0_power AS "énergie",
           total_power::float8 / 3 AS total_power, abnormal
    FROM rasfp.simulate_telemetry(4, 1, '2025-03-05Z', '8 days', '10 min', faults => 24, healthy => '1 day')) AS rows
ORDER BY :order;

CREATE TABLE site.rounded AS TABLE :telemetry;
CREATE TABLE site.long AS
SELECT ts, host, key AS sensor, value::float8, abnormal
FROM :telemetry AS t, jsonb_each_text(to_jsonb(t) - '{ts,host,abnormal}'::text[]);
CREATE TABLE site.faults AS SELECT ts, host, 'FATAL' AS severity FROM :telemetry WHERE abnormal;

CREATE TABLE site.syslog (number serial, line text);
INSERT INTO site.syslog (line) VALUES ('Mar  9 02:30:00 né1 kernel: EDAC MC0: 1 CE memory read error on DIMM_A1'),
                                      ('2025-03-09T03:04:05+01:00 n2 sshd[7]: größe ''x''');
CREATE TABLE site.influx (number serial, line text);
INSERT INTO site.influx (line) VALUES ('cpu,host=né1 temp=41.123456789012,fan=3000i 1741487400000000000');
ANALYZE :events, :telemetry;
