-- Predictors of every method, with a right checksum, scoring a few days.
\ir ../../safety/small_models.sql
\ir ../stored.sql
INSERT INTO models
SELECT 'predictor_' || method, rasfp._fit_predictor('events', method, '1 h', '1 min', '1 min', per, NULL, '2025-01-11', 0,
                                                    options::jsonb, NULL, NULL, NULL, NULL)
FROM (VALUES ('recent_failure', 'rack', '{}'), ('event_count', 'machine', '{}'),
             ('mlp', 'rack', '{"hidden": [2], "epochs": 1, "kinds": 2, "clock": "1 h"}'),
             ('boosting', 'board', '{"trees": 2, "depth": 2, "kinds": 2, "clock": "1 h"}'),
             ('svm', 'machine', '{"svm_sample": 20, "kinds": 0, "clock": "1 h"}'),
             ('cnn', 'machine', '{"hidden": [2], "filters": 1, "epochs": 1, "n_event": 4}')) AS given (method, per, options);
CREATE TABLE few AS SELECT * FROM events WHERE ts BETWEEN '2025-01-11 12:00' AND '2025-01-12 06:00';

INSERT INTO cases
SELECT format(query, CASE WHEN name ~ 'telemetry' THEN $$'telemetry'$$ ELSE 'NULL' END), model FROM models, (VALUES
    ($$SELECT rasfp._predictor_info(sealed($1))$$),
    ($$SELECT * FROM rasfp._predict(sealed($1), 'few', NULL, NULL, NULL, NULL, %s)$$)
) AS uses (query) WHERE name ~ '^predictor';
INSERT INTO cases
SELECT $$SELECT * FROM rasfp._backtest(sealed($1), 'few', NULL, NULL, NULL, NULL, NULL, NULL)$$, model
FROM models WHERE name ~ '^predictor($|_[re])';
