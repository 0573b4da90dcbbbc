-- Long calls check for interrupts at least once in each second of processor time. Each runs until it
-- ends or its time is up, on input that is large in one way. RASFP_THOROUGH=1 makes them 20 times larger.
SELECT CASE WHEN :thorough::boolean THEN 20 ELSE 1 END AS scale \gset
\ir large_inputs.sql

CREATE TABLE calls AS
SELECT replace(call, '$scale', :'scale') AS call FROM unnest(ARRAY[
    -- Many rows
    $$SELECT count(*) FROM rasfp.simulate_events(1000000000)$$,
    $$SELECT count(*) FROM rasfp.simulate_telemetry(100000)$$,
    $$SELECT count(*) FROM rasfp.incidents('log', '1 ms', 'location')$$,
    $$SELECT count(*) FROM rasfp.reliability('log', 'node', 'template', 'month')$$,
    $$SELECT count(*) FROM rasfp.precursors('log', '10 days', all_kinds => true)$$,
    $$SELECT count(*) FROM rasfp.whats_new('log')$$,
    $$SELECT count(*) FROM rasfp.check_events('log')$$,
    $$SELECT count(*) FROM rasfp.event_windows('log', 10000, '10 days', 'overlapping')$$,
    $$SELECT count(*) FROM rasfp.event_windows('log', per => 'location', clock => '1 s')$$,
    $$SELECT cardinality(rasfp.temporal_clusters(to_timestamp(hashint4(n)), '1 s')) FROM generate_series(1, 250000 * $scale) AS n$$,
    $$SELECT rasfp.event_features(ts, location, component, category) IS NULL FROM log$$,
    $$SELECT cardinality(rasfp.kd_select(n, ARRAY[n % 7, hashint4(n)], 2, 0.5)) FROM generate_series(1, 100000 * $scale) AS n$$,
    $$SELECT count(*) FROM rasfp.parse_events('lines')$$,
    -- Many kinds, places and sensors
    $$SELECT count(*) FROM rasfp.precursors('varied', all_kinds => true)$$,
    $$SELECT count(*) FROM rasfp.whats_new('varied')$$,
    $$SELECT count(*) FROM rasfp.incidents('varied', '1 day')$$,
    $$SELECT count(*) FROM rasfp.check_events('varied', per => 'location')$$,
    $$SELECT rasfp.train_predictor('new', 'varied', 'logistic', per => 'location')$$,
    $$SELECT length(rasfp.mine_templates(message)) FROM varied$$,
    $$SELECT rasfp.train_detector('new', 'wide')$$,
    $$SELECT rasfp.train_detector('new', 'wide', 'svm')$$,
    $$SELECT rasfp.train_detector('new', 'fleet')$$,
    $$SELECT count(*) FROM rasfp.snapshots('fleet', options => '{"per": "machine"}')$$,
    $$SELECT count(*) FROM rasfp.snapshots('fleet', options => '{"step": "1 ms", "hold": "1 day"}')$$,
    $$SELECT count(*) FROM rasfp.rank_sensors('wide')$$,
    $$SELECT count(*) FROM rasfp.apply_filter(rasfp.fit_filter('wide', 'none', options => '{"buffer": 10000}'), 'wide')$$,
    $$SELECT count(*) FROM rasfp.search_filter('wide')$$,
    $$SELECT cardinality(rasfp.correlation_matrix(readings(4096, n))) FROM generate_series(1, 50 * $scale) AS n$$,
    $$SELECT cardinality(rasfp.info_gain_rank(readings(20000, n), n % 2 = 0)) FROM generate_series(1, 10 * $scale) AS n$$,
    $$SELECT cardinality(rasfp.pearson_rank(readings(50000 * $scale, n), n % 2 = 0)) FROM generate_series(1, 3) AS n$$,
    $$SELECT cardinality(rasfp.select_by_component(readings(50000 * $scale, 1), readings(50000 * $scale, 2)::text[], 50000 * $scale))$$,
    $$SELECT length(rasfp.bn_learn((readings(2000, n))::integer[], '{"max_parents": 12}')) FROM generate_series(1, 20 * $scale) AS n$$,
    -- Long texts and lists
    $$SELECT count(*) FROM rasfp.expand_hostlist('r[1-60000]n[1-30000]', 2000000000)$$,
    $$SELECT count(*) FROM rasfp.expand_hostlist(repeat('a[1],', 200000 * $scale), 2000000000)$$,
    $$SELECT length(rasfp.hostlist(ARRAY(SELECT 'n' || hashint4(n) FROM generate_series(1, 50000 * $scale) AS n)))$$,
    $$SELECT rasfp.host_location('a', '{"r": "r[1-1000]n[1-1000]"}')$$,
    $$SELECT rasfp.message_template(repeat(unit, 800000 * $scale)) FROM unnest('{1,1.,/,"1 ",-,0x}'::text[]) AS unit$$,
    $$SELECT length(rasfp.scope(repeat('a/', 800000 * $scale), 'node'))$$,
    $$SELECT rasfp.log_format('long_lines')$$,
    -- Large models
    $$SELECT rasfp.train_predictor('new', 'log')$$,
    $$SELECT rasfp.train_predictor('new', 'log', 'boosting', per => 'board', options => '{"trees": 5000, "depth": 8, "kinds": 1000}')$$,
    $$SELECT rasfp.train_predictor('new', 'log', 'svm', options => '{"svm_sample": 3000, "cost": 100, "gamma": 0.01}')$$,
    $$SELECT count(*) FROM rasfp.evaluate_filter(rasfp.fit_filter('coins', instances => 'none', until => to_timestamp(4000)), 'coins', 'svm', '0',
                                                 options => '{"svm_sample": 3000, "cost": 100, "gamma": 10}')$$,
    $$SELECT length(rasfp.cnn_train(features, label, '{"hidden": [4096, 4096], "batch_size": 4096}')) FROM windows$$,
    $$SELECT length(rasfp.cnn_train(features, label, '{"filters": 256, "width": 500, "hidden": [8], "batch_size": 256}')) FROM windows$$,
    $$SELECT count(*) FROM rasfp.predict('predictor', 'log')$$,
    $$SELECT count(*) FROM rasfp.backtest('predictor', 'log', retrain_every => '1 day')$$,
    $$SELECT count(*) FROM rasfp.checkpoint_savings('predictor', 'log', '1 s', nodes => 1, every => '2 s')$$,
    $$SELECT count(*) FROM rasfp.anomaly_episodes('detector', 'fleet', near => '10 days')$$,
    $$SELECT count(*) FROM rasfp.server_health('detector', 'fleet')$$,
    $$SELECT count(*) FROM rasfp.compare_detectors('fleet')$$,
    $$SELECT count(*) FROM rasfp._predict_step(rasfp.model('predictor'), 'log', NULL, '2025-02-01', '2025-07-01')$$,
    $$SELECT count(*) FROM rasfp._detect_step(rasfp.model('detector'), 'fleet', NULL, to_timestamp(600), to_timestamp(3000))$$,
    $$SELECT length(rasfp.report('log', 'fleet'))$$,
    $$SELECT length(rasfp.report('varied'))$$,
    -- Archives
    $$SELECT rasfp.retention_preview('log')$$,
    $$SELECT rasfp.retention_preview('wide')$$,
    $$SELECT rasfp.retention_preview('prose')$$
]) AS call;

SELECT rasfp.add_retention_policy('log', '1 day') AS a, rasfp.add_retention_policy('wide', '1 day', 0.01) AS b,
       rasfp.add_retention_policy('prose', '1 day') AS c \gset

CREATE FUNCTION answers(call text, seconds float8) RETURNS text
RETURN (SELECT ok(state IN ('00000', '57014', '53400') AND stretch < 1, format('%s s: %s', round(stretch::numeric, 2), replace(call, E'\n', '')))
               || CASE WHEN state NOT IN ('00000', '57014', '53400') OR stretch > 0.3 THEN E'\n' || diag(result) ELSE '' END
        FROM attempt(call, seconds) AS result);
SELECT plan(count(*)::integer + 2) FROM calls;
SELECT format('SELECT answers(%L, %s)', call, CASE WHEN :thorough::boolean THEN 4 ELSE 0.3 END) FROM calls \gexec

-- The watch itself: PostgreSQL's repeat() checks for interrupts, and its md5() does not.
SELECT is((attempt($$SELECT length(repeat(n::text, 1000)) FROM generate_series(1, 1e9) AS n$$, 0.05)).state, '57014', 'a call is cancelled');
SELECT cmp_ok((attempt($$SELECT md5(repeat('abcdefgh', 8000000))$$)).stretch, '>', 0.02::float8, 'a stretch without checks is seen');
