\echo
\echo '== Finding the component at fault in SIMULATED telemetry'
\echo 'Eight healthy days; then, on the ninth, the five faults that are planted below.'
\echo
SET timezone = 'UTC';
CREATE TABLE nodes AS
SELECT * FROM rasfp.simulate_telemetry(12, 1, duration => '9 days', step => '5 min', faults => 0);
CREATE TABLE numbered AS SELECT location, row_number() OVER (ORDER BY location) AS node FROM nodes GROUP BY 1;
CREATE FUNCTION during(ts timestamptz, hour integer) RETURNS boolean
RETURN date_trunc('hour', ts) = timestamptz '2025-01-09' + hour * interval '1 h';

UPDATE nodes AS n SET fan0 = fan0 + 3500, fan1 = fan1 + 3500, abnormal = true
FROM numbered WHERE numbered.location = n.location AND node = 2 AND during(ts, 3);
UPDATE nodes AS n SET cpu0_temp = cpu0_temp + 28, abnormal = true
FROM numbered WHERE numbered.location = n.location AND node = 5 AND during(ts, 8);
UPDATE nodes AS n SET input_voltage = 230, abnormal = true
FROM numbered WHERE numbered.location = n.location AND node = 7 AND ts >= '2025-01-09 14:00' AND ts < '2025-01-09 20:00';
DELETE FROM nodes AS n USING numbered WHERE numbered.location = n.location AND node = 9 AND ts >= '2025-01-09 21:00';
UPDATE nodes SET inlet_temp = inlet_temp + 8, dimm_temp = dimm_temp + 8, disk_temp = disk_temp + 8, abnormal = true
WHERE during(ts, 23);

\pset title 'Planted'
SELECT * FROM (VALUES ('03:00', 'two fans of one node race together'), ('08:00', 'one processor overheats'),
                      ('14:00', 'a sensor sticks'), ('21:00', 'a node falls silent'),
                      ('23:00', 'the room loses cooling')) AS planted ("from", fault);

\pset title 'rasfp.train_detector(''nodes'', ''nodes'', until => ''2025-01-09'')'
SELECT * FROM rasfp.train_detector('nodes', 'nodes', until => '2025-01-09');

\pset title 'rasfp.anomaly_episodes(''nodes'', ''nodes'', since => ''2025-01-09'')'
SELECT started::time(0), coalesce(location, places || ' nodes') AS place, cause, verdict, sentence
FROM rasfp.anomaly_episodes('nodes', 'nodes', since => '2025-01-09') ORDER BY started;

\pset title 'rasfp.server_health(...), before the cooling is lost'
SELECT location, status, anomalous, round(peak_score::numeric, 1) AS peak_score, sensors
FROM rasfp.server_health('nodes', 'nodes', '2025-01-09', '2025-01-09 23:00') LIMIT 5;

\pset title 'rasfp.compare_detectors(''nodes'', since => ''2025-01-09'')'
SELECT method, round(average_precision::numeric, 2) AS average_precision, round(recall::numeric, 2) AS recall,
       round(false_alarms::numeric, 4) AS false_alarms
FROM rasfp.compare_detectors('nodes', since => '2025-01-09');
\pset title
RESET timezone;
