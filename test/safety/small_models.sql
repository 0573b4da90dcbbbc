-- Small simulated tables, and a small model of each kind, stored under its name and in table "models".
\ir ../include/sample_rows.sql
SET client_min_messages = error;
SET jit = off;
DELETE FROM events WHERE severity = 'INFO' AND noise(ts::text) < 0.8;
DELETE FROM telemetry WHERE ts >= '2025-01-07' OR location = 'node3';
UPDATE telemetry SET abnormal = true, cpu_temp = cpu_temp + 30 WHERE noise(ts || location) < 0.1;
CREATE TABLE windows AS SELECT * FROM rasfp.event_windows('events', 5);

CREATE TABLE models (name text, model bytea);
INSERT INTO models VALUES
    ('predictor', rasfp._fit_predictor('events', 'logistic', '1 h', '1 min', '1 min', 'machine', NULL, '2025-01-11', 0,
                                       '{"max_samples": 200, "epochs": 1, "clock": "1 h"}', NULL, NULL, NULL, NULL)),
    ('detector', rasfp._fit_detector('telemetry', 'auto', NULL, '2025-01-05', 0, '{}')),
    ('filter', rasfp.fit_filter('telemetry', until => '2025-01-04')),
    ('templates', (SELECT rasfp.mine_templates(message) FROM events)),
    ('network', (SELECT rasfp.bn_learn(ARRAY[n % 2, n % 4, n % 4 / 2]) FROM generate_series(1, 50) AS n)),
    ('cnn', (SELECT rasfp.cnn_train(features, label, '{"hidden": [2], "filters": 1, "epochs": 1}') FROM windows));
SELECT count(rasfp.import_model(name, model)) FROM models \gset

CREATE TABLE states (name text, state bytea);
INSERT INTO states
SELECT unnest('{clusters,pearson,info_gain,correlation}'::text[]),
       unnest(ARRAY[rasfp.clusters_state(ts, '1 h'), rasfp.pearson_state(readings, abnormal),
                    rasfp.info_gain_state(readings, abnormal), rasfp.correlation_state(readings)])
FROM (SELECT *, ARRAY[cpu_temp, fan] AS readings FROM telemetry ORDER BY ts, location LIMIT 12) AS few
UNION ALL
SELECT 'detector', state FROM rasfp._detect_step(rasfp.model('detector'), 'telemetry', NULL, '2025-01-05', '2025-01-06')
WHERE state IS NOT NULL
UNION ALL
SELECT 'predictor', state FROM rasfp._predict_step(rasfp.model('predictor'), 'events', NULL, '2025-01-05', '2025-01-06', NULL, NULL, NULL)
WHERE state IS NOT NULL;
