-- Gives the site everything that rasfp stores. It must run under any settings, so it uses no
-- operator or type of its own.
\ir names.sql
SET client_min_messages = warning;

SELECT rasfp.add_retention_policy(:'events', '1 day');
SELECT rasfp.add_retention_policy(:'telemetry', '1 day');
SELECT rasfp.add_retention_policy('site.rounded', '1 day', 0.01, bounds => '{"énergie": 0.123456789012345}',
                                  events => 'site.faults');
CALL rasfp.run_retention();
SELECT rasfp.restore_rows(:'events', since => '2025-04-01Z');
SELECT rasfp.restore_rows(:'telemetry', since => '2025-03-11Z');

SELECT rasfp.train_predictor('site.Risk ''é"', :'events', horizon => '2 h', until => '2025-03-28Z',
                             options => '{"max_samples": 1500}');
SELECT rasfp.train_predictor('site.boards', :'events', 'logistic', per => 'board', until => '2025-03-28Z',
                             options => '{"max_samples": 1500}');
SELECT rasfp.train_predictor('site.boards', :'events', 'event_count', per => 'board');
SELECT rasfp.rollback_model('site.boards');
SELECT rasfp.train_predictor('site.windows', :'events', 'cnn', until => '2025-03-28Z',
                             options => '{"n_event": 10, "epochs": 2}');
SELECT rasfp.train_predictor('site.sensors', 'site.faults', 'logistic', '1 h', gap => '30 min', per => 'node',
                             until => '2025-03-12Z', telemetry => :'telemetry', options => '{"max_samples": 1500}');
SELECT rasfp.train_detector('site.nodes', :'telemetry', until => '2025-03-10Z');
SELECT rasfp.train_detector('site.svm', 'site.long', 'svm', until => '2025-03-10Z');
SELECT rasfp.import_model('site.lean', rasfp.fit_filter(:'telemetry', until => '2025-03-10Z'));
SELECT rasfp.import_model('site.templates', rasfp.mine_templates(message)) FROM :events;

SELECT rasfp.add_monitor('site.Watch ''é"', 'site.Risk ''é"', :'events', keep_scores => '1 year');
SELECT rasfp.add_monitor('site.nodes', 'site.nodes', :'telemetry', failures => 'site.faults', retrain_every => '1 day');
SELECT rasfp.add_silence('site.nodes', 'a 4', '2025-03-14Z', '2025-03-13Z', 'größe');
CALL rasfp.run_monitors();
CALL rasfp.run_retraining();
