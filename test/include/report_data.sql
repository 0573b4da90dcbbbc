-- Simulated events and telemetry with a predictor, a detector and an archive. The processor of
-- node002 overheats from 08:00 to 09:00 on the last day.
\ir small_log.sql
CREATE TABLE nodes AS SELECT * FROM rasfp.simulate_telemetry(4, 1, duration => '5 days', step => '10 min', faults => 0);
UPDATE nodes SET cpu0_temp = cpu0_temp + 40 WHERE location = 'node002' AND date_trunc('hour', ts) = '2025-01-05 08:00';
CREATE TABLE old AS TABLE nodes;
SELECT train('p', 'logistic', per => 'rack') AS chosen, rasfp.add_retention_policy('old', '1 day') AS history
FROM rasfp.train_detector('d', 'nodes', until => '2025-01-05') \gset
CALL rasfp.run_retention();
