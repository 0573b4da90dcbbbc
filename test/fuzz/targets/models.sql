-- Models of every kind but predictors, with a right checksum, through the functions that use them.
\ir ../../safety/small_models.sql
\ir ../stored.sql
INSERT INTO models
SELECT 'detector_' || method, rasfp._fit_detector('telemetry', method, NULL, '2025-01-03', 0, '{}')
FROM unnest('{svm,moving_average}'::text[]) AS method;
INSERT INTO models SELECT 'filter_' || method, rasfp.fit_filter('telemetry', 'pearson', method, 0.5, 0.5)
FROM unnest('{joint,statistic,kd_tree,random}'::text[]) AS method;
CREATE TABLE few AS SELECT * FROM telemetry WHERE ts BETWEEN '2025-01-03' AND '2025-01-03 16:00';

INSERT INTO cases
SELECT query, model FROM models JOIN (VALUES
    ('detector', $$SELECT * FROM rasfp._detect(sealed($1), 'few', NULL, NULL, NULL, 40)$$),
    ('detector$|detector_.*auto', $$SELECT * FROM rasfp._anomalies(sealed($1), 'few', NULL, NULL, NULL, NULL)$$),
    ('detector$', $$SELECT * FROM rasfp._server_health(sealed($1), 'few', NULL, NULL, NULL, NULL)$$),
    ('detector$', $$SELECT rasfp.detector_sensors(m), rasfp.sensor_correlations(m), rasfp.correlation_dot(m),
                           rasfp.detector_network(m), rasfp.sensor_levels(m, 'few'), rasfp._detector_info(m) FROM sealed($1) AS m$$),
    ('filter', $$SELECT rasfp.apply_filter(m, 'few'), rasfp.filter_sensors(m), rasfp._filter_info(m) FROM sealed($1) AS m$$),
    ('templates', $$SELECT rasfp.templates(m), rasfp.mined_template(m, 'job of user x ended after 1 s'), rasfp.template_id(m, ''),
                           rasfp._templates_info(m) FROM sealed($1) AS m$$),
    ('network', $$SELECT rasfp.bn_edges(m), rasfp.bn_probabilities(m), rasfp.bn_score(m), rasfp.bn_dot(m), rasfp._network_info(m)
                  FROM sealed($1) AS m$$),
    ('network', $$SELECT rasfp.bn_blanket(m, 1), rasfp.bn_surprise(m, l), rasfp.bn_node_surprises(m, l), rasfp.bn_expected(m, l)
                  FROM sealed($1) AS m, (VALUES ('{0,1,0}'::integer[]), ('{NULL,9,1}')) AS v (l)$$),
    ('cnn', $$SELECT rasfp.cnn_predict(m, features), rasfp.cnn_predict_horizons(m, features)
              FROM sealed($1) AS m, (TABLE windows LIMIT 3) AS w$$),
    ('cnn', $$SELECT name, shape, rasfp._cnn_info(m) FROM sealed($1) AS m, rasfp.cnn_weights(m)$$)
) AS uses (names, query) ON name ~ ('^(' || names || ')');
