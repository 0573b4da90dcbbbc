-- The options of every trainer, which then trains.
\ir ../../safety/small_models.sql
CREATE FUNCTION options(input bytea) RETURNS jsonb RETURN as_text(input)::jsonb;

INSERT INTO cases
SELECT format($$SELECT rasfp._predictor_info(rasfp._fit_predictor('events', %L, '1 h', '1 min', '1 min', 'rack', NULL, '2025-01-07',
                                                                  0, options($1), NULL, NULL, NULL, NULL))$$, method),
       convert_to(options, 'UTF8')
FROM (VALUES
    ('event_count', '{"clock": "1 h", "spans": ["5 min", "1 h"], "threshold": "budget", "false_alarms_per_day": 2}'),
    ('period', '{"periods": 3, "kinds": 2, "max_samples": 100}'),
    ('mlp', '{"hidden": [2, 2], "epochs": 1, "patience": 1, "batch_size": 9, "learning_rate": 0.1, "weight_decay": 0.1, "clock": "1 h",
              "holdout": 0.2, "positive_weight": 2, "horizons": ["2 h"], "pace": "1 min", "max_samples": 100}'),
    ('boosting', '{"trees": 2, "depth": 2, "l2": 1, "learning_rate": 0.5, "clock": "1 h", "max_samples": 100}'),
    ('svm', '{"svm_sample": 20, "cost": 1, "gamma": 1, "clock": "1 h", "max_samples": 100}'),
    ('cnn', '{"hidden": [2], "filters": 1, "epochs": 1, "n_event": 4, "t_max": "1 s", "training_windows": "disjoint"}'),
    ('auto', '{"candidates": ["recent_failure", "event_count"], "clock": "1 h"}')
) AS given (method, options);

INSERT INTO cases
SELECT query, convert_to(options, 'UTF8') FROM (VALUES
    ($$SELECT * FROM rasfp.snapshots('telemetry', until => '2025-01-02', options => options($1))$$,
     '{"step": "2 h", "hold": "3 h", "sensors": ["fan", "cpu_temp"], "counters": ["fan"], "sentinels": [0, -1], "complete_only": true}'),
    ($$SELECT rasfp._detector_info(rasfp._fit_detector('telemetry', 'auto', NULL, '2025-01-03', 0, options($1)))$$,
     '{"false_alarms": 0.01, "groups": {"fan": "fan"}, "peer_correlation": 0.5, "restarts": 1, "network": true}'),
    ($$SELECT rasfp._detector_info(rasfp._fit_detector('telemetry', 'svm', NULL, '2025-01-03', 0, options($1)))$$, '{"nu": 0.1, "gamma": 1}'),
    ($$SELECT rasfp.apply_filter(rasfp.fit_filter('telemetry', 'info_gain', 'joint', until => '2025-01-03', options => options($1)),
                                 'telemetry', until => '2025-01-02')$$,
     '{"buffer": 8, "memory": 2, "context": 1, "heartbeat": 5, "bins": 4}'),
    ($$SELECT rasfp.bn_score(rasfp.bn_learn(ARRAY[n % 2, n % 4, n % 3], options($1))) FROM generate_series(1, 20) AS n$$,
     '{"score": "bic", "max_parents": 2, "restarts": 2, "window": 2, "epsilon": 0.1, "required": [[1, 2]], "forbidden": [[3, 2]]}'),
    ($$SELECT rasfp._cnn_info(rasfp.cnn_train(features, label, options($1))) FROM windows$$,
     '{"hidden": [2], "filters": 1, "epochs": 1, "width": 3, "vocabulary": 2, "seed": 1, "preset": "small"}')
) AS given (query, options);
