SELECT no_plan();
\ir ../include/small_log.sql

-- Scoring by incident, in plain SQL, from rows of (ts, scope, alarm).
CREATE FUNCTION plain(alarms text, scope_length integer, since timestamptz, until timestamptz)
RETURNS TABLE (incidents bigint, raised bigint, caught bigint, false_alarms bigint, f1 numeric, lead interval)
LANGUAGE plpgsql AS $$
BEGIN
    CREATE TEMP TABLE failures AS
    SELECT ts, left(location, scope_length) AS scope FROM log WHERE severity = 'FATAL' AND ts < until;
    CREATE TEMP TABLE onsets AS
    SELECT ts, scope FROM (SELECT *, ts - lag(ts) OVER (PARTITION BY scope ORDER BY ts) AS quiet FROM failures) AS f
    WHERE coalesce(quiet >= '60 s', true) AND ts >= since;
    EXECUTE format('CREATE TEMP TABLE offered AS SELECT ts, scope FROM (%s) AS p WHERE alarm AND NOT EXISTS (
        SELECT FROM failures AS f WHERE f.scope = p.scope AND f.ts <= p.ts AND f.ts > p.ts - interval ''60 s'')', alarms);
    CREATE INDEX ON offered (scope, ts);
    RETURN QUERY
    WITH RECURSIVE standing AS (
        SELECT min(ts) AS ts, scope FROM offered GROUP BY scope
        UNION ALL
        SELECT (SELECT min(ts) FROM offered WHERE scope = s.scope AND ts >= s.ts + '1 h'), scope
        FROM standing AS s WHERE ts IS NOT NULL),
    outcomes AS (
        SELECT a.ts, a.scope, o.ts AS onset FROM standing AS a
        LEFT JOIN onsets AS o ON o.scope = a.scope AND o.ts > a.ts + '60 s' AND o.ts <= a.ts + '1 h'
        WHERE a.ts IS NOT NULL),
    counts AS (
        SELECT (SELECT count(*) FROM onsets) AS n, count(DISTINCT (ts, scope)) AS a, count(onset) AS c,
               count(*) - count(onset) AS f, percentile_cont(0.5) WITHIN GROUP (ORDER BY onset - ts) AS l
        FROM outcomes)
    SELECT n, a, c, f, round(2 / (a::numeric / nullif(a - f, 0) + n::numeric / nullif(c, 0)), 6),
           date_trunc('second', l) FROM counts;
    DROP TABLE failures, onsets, offered;
END
$$;

CREATE TABLE cases (name text, per text, scope_length integer);
INSERT INTO cases VALUES ('auto', 'machine', 0), ('boosting', 'rack', 3), ('cnn', 'machine', 0),
                         ('period', 'machine', 0), ('event_count', 'midplane', 6);
SELECT count(train(name, name, per => per)) FROM cases \gset
CREATE TABLE scores AS SELECT name, b.* FROM cases, rasfp.backtest(name, 'log', until => '2025-02-28') AS b;
CREATE VIEW figures AS
SELECT name, method, is_baseline, ROW(incidents, alarms, caught, false_alarms, round(f1::numeric, 6),
                                      date_trunc('second', lead_median))::text AS figures FROM scores;

SELECT is(figures, plain(format($$SELECT * FROM rasfp.predict(%L, 'log', '2025-02-10', '2025-02-28')$$, name),
                         scope_length, '2025-02-10', '2025-02-28')::text, name || ' is scored as plain SQL scores it')
FROM cases JOIN figures USING (name) WHERE NOT is_baseline;
SELECT is(figures, plain($$SELECT ts, scope, true AS alarm FROM rasfp.predict('auto', 'log', '2025-02-10', '2025-02-28')$$,
                         0, '2025-02-10', '2025-02-28')::text, 'so is always alarming')
FROM figures WHERE name = 'auto' AND method = 'always';
SELECT is(count(DISTINCT figures), 1::bigint, 'a rule scores the same as the model and as a baseline')
FROM figures WHERE name = 'event_count' AND method = 'event_count';
SELECT is(array_agg(method), '{auto,recent_failure,event_count,always}', 'the model comes first')
FROM scores WHERE name = 'auto';
SELECT is_empty('SELECT FROM scores WHERE NOT (f1 BETWEEN f1_low AND f1_high AND recall BETWEEN recall_low AND recall_high)',
                'intervals hold their figures');
SELECT ok(abs(false_alarms_per_day - false_alarms / 18.0) < 1e-9
          AND time_under_alarm * 18 * 24 * 3 BETWEEN alarms - 3 AND alarms + 1e-6, 'rates by the day and by time')
FROM scores WHERE name = 'boosting' AND NOT is_baseline;

CREATE TABLE moments AS
SELECT *, EXISTS (SELECT FROM rasfp.incidents('log', until => '2025-02-28') WHERE started > ts + '60 s' AND started <= ts + '1 h') AS label
FROM rasfp.predict('auto', 'log', '2025-02-10', '2025-02-28') WHERE NOT in_storm;
SELECT is((SELECT alarms FROM scores WHERE method = 'auto'), count(*), 'predict raises the same alarms')
FROM moments WHERE raised;
SELECT ok(windows = n AND abs(window_accuracy - correct) < 1e-9 AND abs(window_precision - hits / fired) < 1e-9
          AND abs(window_recall - hits / positives) < 1e-9, 'figures by window')
FROM scores, (SELECT count(*) AS n, avg((alarm = label)::integer) AS correct, sum(alarm::integer) AS fired,
                     sum(label::integer) AS positives, sum((alarm AND label)::integer)::float8 AS hits FROM moments) AS m
WHERE method = 'auto';
SELECT ok(abs((SELECT roc_auc FROM scores WHERE method = 'auto')
              - (avg(rank) FILTER (WHERE label) - (sum(label::integer) + 1) / 2.0) / sum((NOT label)::integer)) < 1e-6,
          'the area under the ROC curve is the Mann-Whitney statistic')
FROM (SELECT label, rank() OVER (ORDER BY probability::real) + (count(*) OVER (PARTITION BY probability::real) - 1) / 2.0 AS rank
      FROM moments) AS ranked;

CREATE TABLE curve AS SELECT * FROM rasfp.backtest_curves('auto', 'log', until => '2025-02-28');
SELECT is_empty($$
    SELECT FROM curve, LATERAL (
        SELECT avg((probability::real >= threshold)::integer) FILTER (WHERE label) AS tpr,
               avg((probability::real >= threshold)::integer) FILTER (WHERE NOT label) AS fpr FROM moments) AS m
    WHERE abs(window_recall - tpr) > 1e-9 OR abs(false_positive_rate - fpr) > 1e-9$$, 'each point of the curves');
SELECT ok(count(*) > 20 AND max(false_positive_rate) = 1, 'the curves run to their end') FROM curve;
SELECT is(round(f1::numeric, 6), (plain(format('SELECT ts, scope, probability::real >= %s::float8 AS alarm FROM moments', threshold),
                                        0, '2025-02-10', '2025-02-28')).f1, 'the curve by incident')
FROM (SELECT * FROM curve ORDER BY abs(alarms - 100) LIMIT 1) AS point;
SELECT results_eq($$SELECT count(*), count(lead) FROM rasfp.backtest_incidents('auto', 'log', until => '2025-02-28')$$,
                  $$SELECT incidents, caught FROM scores WHERE method = 'auto'$$, 'the list of incidents');

-- The training period is never scored as if it were unseen.
SELECT is(since, '2025-02-10', 'a "since" inside the training period is moved to its end')
FROM rasfp.backtest('auto', 'log', since => '2025-01-15') LIMIT 1;
SELECT is(until, (SELECT max(ts) + '1 us' FROM log), 'the period ends with the data')
FROM rasfp.backtest('auto', 'log', until => '2030-01-01') LIMIT 1;
SELECT chosen FROM rasfp.train_predictor('all', 'log', 'boosting', options => '{"max_samples": 4000}') \gset
SELECT ok(splits = 3 AND verdict LIKE '%retrained on rolling splits%', 'a model that has seen it all is retrained')
FROM rasfp.backtest('all', 'log') LIMIT 1;
SELECT train('before', 'boosting') \gset
SELECT results_eq($$SELECT alarms, f1 FROM rasfp.backtest('all', 'log', '2025-02-10', retrain_every => '1 year')$$,
                  $$SELECT alarms, f1 FROM rasfp.backtest('before', 'log')$$,
                  'one split equals a model trained up to it');
SELECT is(splits, 3, 'weekly retraining') FROM rasfp.backtest('before', 'log', retrain_every => '7 days') LIMIT 1;
SELECT throws_like($$SELECT FROM rasfp.backtest('all', 'log', until => '2025-01-02')$$, 'too few incidents%', 'too little to retrain on');
SELECT throws_like($$SELECT FROM rasfp.backtest('all', 'log', retrain_every => '1 min')$$, '%the limit is 1000', 'too many splits');
SELECT throws_like($$SELECT FROM rasfp.backtest('all', 'log', since => '2026-01-01')$$, '%no rows in the period%', 'nothing to score');
CREATE VIEW calm AS SELECT * FROM log WHERE severity <> 'FATAL';
SELECT ok(f1 IS NULL AND verdict LIKE 'no incident%', 'a period without incidents') FROM rasfp.backtest('auto', 'calm') LIMIT 1;

SELECT ok(incidents > 0 AND f1_low IS NULL AND NOT beats_baselines AND verdict LIKE 'too few separate incidents%',
          'a few incidents prove nothing')
FROM rasfp.backtest('auto', 'log', until => '2025-02-12') LIMIT 1;

-- Only the time that the events cover counts.
CREATE VIEW strays AS TABLE log UNION ALL
SELECT ts, 'R00', 'INFO', '', '', 'clock unset', '' FROM unnest('{1970-01-01,2038-01-01,9999-12-31}'::timestamptz[]) AS ts;
SELECT results_eq($$SELECT * FROM rasfp.backtest('before', 'strays')$$, $$SELECT * FROM rasfp.backtest('before', 'log')$$,
                  'stray timestamps change no figure');
CREATE VIEW drains AS SELECT ts, location FROM log WHERE severity = 'FATAL';
CREATE VIEW longer_drains AS
SELECT ts + n * interval '60 days' AS ts, location FROM drains, generate_series(-3, 2) AS n;
SELECT ok(abs(long.f1 - same.f1) < 0.1 AND long.incidents = same.incidents, 'nor do failures from beyond the log')
FROM rasfp.sweep('log', '2025-02-10', horizons => '{1 h}', method => 'boosting', failures => 'drains') AS same,
     rasfp.sweep('log', '2025-02-10', horizons => '{1 h}', method => 'boosting', failures => 'longer_drains') AS long;

SELECT train('roomy', 'boosting', '{"kinds": 12}', 'board') \gset
CREATE TABLE roomy AS SELECT * FROM rasfp.backtest('roomy', 'log') LIMIT 1;
SET rasfp.memory_limit = '16MB';
SELECT train('tight', 'boosting', '{"kinds": 12}', 'board') \gset
SELECT ok(tight.windows * 28 > 2 * 16e6 / 8 AND abs(tight.f1 - roomy.f1) < 0.03 AND abs(tight.roc_auc - roomy.roc_auc) < 0.05,
          'a sample of the low scores gives nearly the same model and figures')
FROM roomy, rasfp.backtest('tight', 'log') AS tight WHERE NOT tight.is_baseline;
RESET rasfp.memory_limit;

SELECT results_eq($$SELECT n_event, horizon, f1 IS NOT NULL FROM rasfp.sweep('log', '2025-02-10', '{10,60}', '{30 min,1 h}')$$,
                  $$SELECT n, h, true FROM unnest('{10,60}'::int[]) AS n, unnest('{30 min,1 h}'::interval[]) AS h ORDER BY 1, 2$$,
                  'a sweep has a row for each setting');
SELECT results_eq($$SELECT f1, window_f1 FROM rasfp.sweep('log', '2025-02-10', horizons => '{1 h}', method => 'period',
                                                          periods => '{5}', until => '2025-02-28', options => '{"max_samples": 4000}')$$,
                  $$SELECT f1, window_f1 FROM scores WHERE method = 'period'$$, 'and equals training and backtesting by hand');

-- What can be learned is learned, and nothing else is claimed.
TRUNCATE log;
INSERT INTO log SELECT * FROM rasfp.simulate_events(seed => 11);
SELECT chosen FROM rasfp.train_predictor('planted', 'log', until => '2025-05-01') \gset
SELECT ok(ours.f1 >= 0.9 * knowing.f1 AND beats_baselines, 'planted precursors: 90% of the F1 of knowing them')
FROM rasfp.backtest('planted', 'log') AS ours,
     plain($$SELECT ts, '' AS scope, true AS alarm FROM log WHERE planted = 'precursor' AND ts >= '2025-05-01'$$,
           0, '2025-05-01', 'infinity') AS knowing
WHERE NOT is_baseline;
TRUNCATE log;
INSERT INTO log SELECT * FROM rasfp.simulate_events(50000, 11, incidents => 360, warned => 0);
SELECT chosen FROM rasfp.train_predictor('blind', 'log', until => '2025-05-01') \gset
SELECT ok(NOT beats_baselines AND verdict LIKE 'no better than the baselines%', 'no precursors: no better than the baselines')
FROM rasfp.backtest('blind', 'log') LIMIT 1;

SELECT * FROM finish();
