-- More work for a site that has been moved, with everything that it stores.
\ir names.sql
SET client_min_messages = warning;

INSERT INTO site.rounded SELECT * FROM :telemetry;
UPDATE site.rounded SET ts = ts + interval '48 h';
CREATE TEMP TABLE later_events AS SELECT * FROM :events WHERE ts < '2025-04-06Z';
UPDATE later_events SET ts = ts + interval '360 h';
INSERT INTO :events TABLE later_events;
INSERT INTO :telemetry TABLE site.rounded;
CALL rasfp.run_retention();
CALL rasfp.run_monitors();
CALL rasfp.run_retraining();
SELECT rasfp.train_predictor('site.sensors', 'site.faults', 'recent_failure', per => 'node');
