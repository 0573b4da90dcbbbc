-- More work for a site that has been moved, with everything that it stores.
\ir names.sql
SET client_min_messages = warning;

INSERT INTO site.rounded SELECT * FROM :telemetry;
UPDATE site.rounded SET ts = ts + interval '48 h';
CALL rasfp.run_retention();
SELECT rasfp.train_predictor('site.sensors', 'site.faults', 'recent_failure', per => 'node');
