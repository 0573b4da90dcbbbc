SELECT no_plan();
\ir ../include/small_log.sql

CREATE TABLE methods AS
SELECT method, train(method, method, per => 'rack') AS chosen
FROM unnest('{auto,recent_failure,event_count,period,logistic,mlp,boosting,blend,cnn}'::text[]) AS method;
SELECT is_empty($$SELECT FROM methods WHERE method NOT IN (chosen, 'auto')$$, 'a named method is the one used');
CREATE TABLE predictions AS SELECT method, p.* FROM methods, rasfp.predict(method, 'log') AS p;
SELECT is_empty('SELECT FROM predictions WHERE (probability BETWEEN 0 AND 1) IS NOT TRUE',
                'probabilities lie between 0 and 1');

-- The past does not depend on the future, nor on the order of the rows.
CREATE TABLE cuts AS
SELECT min(ts) AS t FROM log WHERE ts > '2025-02-15' GROUP BY planted
UNION SELECT '2025-01-20 10:07:01';
CREATE TABLE shortened (LIKE log);
CREATE FUNCTION changed_by_cut(t timestamptz) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    TRUNCATE shortened;
    INSERT INTO shortened SELECT * FROM log WHERE ts <= t ORDER BY md5(log::text);
    RETURN (WITH cut AS (SELECT method, p.* FROM methods, rasfp.predict(method, 'shortened', until => t + '1 us') AS p),
                 whole AS (SELECT * FROM predictions WHERE ts <= t)
            SELECT count(*) FROM ((TABLE cut EXCEPT ALL TABLE whole) UNION ALL (TABLE whole EXCEPT ALL TABLE cut)) AS d);
END
$$;
SELECT is(changed_by_cut(t), 0::bigint, 'deleting the rows after ' || t || ' changes nothing before') FROM cuts;

SELECT bag_eq($$SELECT method, ts, scope, probability, alarm FROM methods, rasfp.predict(method, 'log', '2025-02-20', '2025-02-22')$$,
              $$SELECT method, ts, scope, probability, alarm FROM predictions
                WHERE ts >= '2025-02-20' AND ts < '2025-02-22'$$,
              'a period gives its part of the whole, with the earlier rows as history');

CREATE TABLE past AS SELECT * FROM log WHERE ts < '2025-02-10' ORDER BY md5(log::text);
SELECT train('past', per => 'rack', events => 'past') \gset
SELECT is(md5(rasfp.model('past')), md5(rasfp.model('auto')), 'a model does not depend on later rows or on row order');
SELECT chosen FROM rasfp.train_predictor('seeded', 'log', 'boosting', per => 'rack', until => '2025-02-10',
                                         seed => 1, options => '{"max_samples": 4000}') \gset
SELECT isnt_empty($$SELECT ts, scope, probability FROM rasfp.predict('seeded', 'log')
                    EXCEPT SELECT ts, scope, probability FROM predictions WHERE method = 'boosting'$$,
                  'the seed matters');

-- Moments.
SELECT is_empty($$
    SELECT scope, tick FROM (SELECT left(location, 3) AS scope, min(ts) AS first FROM log GROUP BY 1) AS s,
         generate_series('2025-01-01', (SELECT max(ts) FROM log), '5 min') AS tick WHERE tick >= first
    EXCEPT SELECT scope, ts FROM predictions WHERE method = 'auto'$$, 'every scope is judged on every tick');
SELECT is_empty($$
    SELECT FROM (SELECT ts, is_row, min(ts) FILTER (WHERE NOT is_row)
                            OVER (PARTITION BY scope ORDER BY ts DESC) AS judged
                 FROM (SELECT ts, left(location, 3) AS scope, true AS is_row FROM log
                       UNION ALL SELECT ts, scope, false FROM predictions WHERE method = 'auto') AS u) AS t
    WHERE is_row AND judged > ts + '1 min'$$, 'every row is judged within a minute');
SELECT is(count(*), 3 * 288::bigint, 'silence after the last row is judged up to "until"')
FROM rasfp.predict('auto', 'log', '2025-03-10', '2025-03-11');
SELECT cmp_ok(count(*), '<', 200000::bigint, 'ticks thin out in a very long silence')
FROM rasfp.predict('recent_failure', 'log', '2025-03-10', '200000-01-01');

-- The rules, against the counts that they stand for.
CREATE INDEX ON log (ts);
CREATE VIEW ruled AS
SELECT method, probability, CASE method
    WHEN 'event_count' THEN (SELECT count(*) FROM log WHERE left(location, 3) = scope
                             AND log.ts <= p.ts AND log.ts > p.ts - interval '30 min')
    ELSE -(SELECT extract(epoch FROM p.ts - coalesce(max(log.ts), p.ts - interval '84 h')) FROM log
           WHERE left(location, 3) = scope AND severity = 'FATAL'
             AND log.ts <= p.ts AND log.ts > p.ts - interval '84 h') END AS evidence
FROM predictions AS p
WHERE method IN ('event_count', 'recent_failure') AND ts >= '2025-02-20' AND ts < '2025-02-21';
SELECT is_empty($$
    SELECT FROM (SELECT sign(probability - lag(probability) OVER w) AS by_rule,
                        evidence - lag(evidence) OVER w AS by_sql
                 FROM ruled WINDOW w AS (PARTITION BY method ORDER BY evidence)) AS steps
    WHERE by_rule < 0 OR (by_sql = 0 AND by_rule <> 0) OR (by_sql >= 1 AND by_rule = 0)$$,
    'the rules rank moments as plain SQL does');

-- Calibration and horizons.
SELECT train('several', options => '{"horizons": ["4 h", "15 min"]}') \gset
CREATE TABLE onsets AS SELECT started FROM rasfp.incidents('log');
CREATE TABLE several AS
SELECT *, (SELECT min(started) FROM onsets WHERE started > ts + '1 min') - ts AS lead
FROM rasfp.predict('several', 'log', since => '2025-02-10') WHERE NOT in_storm;
SELECT is_empty($$SELECT FROM several WHERE (probabilities[1] <= probabilities[2] AND probabilities[2] = probability
                                             AND probabilities[2] <= probabilities[3]) IS NOT TRUE$$,
                'probabilities grow with the horizon');
SELECT ok(abs(avg(probabilities[n]) / avg(coalesce(lead <= horizon, false)::integer) - 1) < 0.3,
          'on unseen time, the mean probability is near the rate for ' || horizon)
FROM several, unnest('{15 min,1 h,4 h}'::interval[]) WITH ORDINALITY AS h (horizon, n) GROUP BY horizon;
SELECT train('one'), train('far', options => '{"horizons": ["7 days"]}') \gset
SELECT bag_eq($$SELECT ts, probability, alarm FROM rasfp.predict('far', 'log', '2025-02-20')$$,
              $$SELECT ts, probability, alarm FROM rasfp.predict('one', 'log', '2025-02-20')$$,
              'a further horizon changes nothing for the primary one');
SELECT cmp_ok(min(probabilities[2]), '>', 0.99::float8, 'and is certain if an incident always comes')
FROM rasfp.predict('far', 'log', '2025-02-20');
SELECT is_empty($$
    SELECT FROM predictions, rasfp.model_info(rasfp.model('auto')) AS info
    WHERE method = 'auto' AND alarm <> (NOT in_storm AND probability >= (info ->> 'threshold')::float8)$$,
    'an alarm is a probability at the threshold or over, outside a storm');

SELECT train('strict', 'event_count', '{"false_alarms_per_day": 3}'), train('roc', 'event_count', '{"threshold": "roc"}') \gset
SELECT ok(alarms * (1 - precision) BETWEEN 1 AND 3 * extract(epoch FROM until - since) / 86400,
          'an alarm budget holds on the validation period')
FROM jsonb_to_record(rasfp.model_info(rasfp.model('strict')) -> 'validation')
     AS v (alarms integer, precision float8, since timestamptz, until timestamptz);
SELECT cmp_ok((rasfp.model_info(rasfp.model('roc')) -> 'threshold')::float8, '<',
              (rasfp.model_info(rasfp.model('strict')) -> 'threshold')::float8,
              'the ROC threshold is lower than a strict budget''s');
SELECT is(train('narrow', options => '{"candidates": ["recent_failure", "period", "event_count"]}'), 'event_count',
          'auto chooses the better of its candidates');

-- New data.
CREATE VIEW strange AS
SELECT ts, 'elsewhere-' || length(message) % 3 AS location, severity, 'new' AS component, category,
       reverse(message) AS message FROM log WHERE ts < '2025-01-05';
SELECT set_eq($$SELECT scope FROM methods, rasfp.predict(method, 'strange') WHERE probability BETWEEN 0 AND 1$$,
              ARRAY['elsewhere-0', 'elsewhere-1', 'elsewhere-2'], 'unknown kinds and locations are scored');
TRUNCATE shortened;
SELECT is_empty($$SELECT FROM rasfp.predict('auto', 'shortened')$$, 'no rows, no predictions');
CREATE VIEW terse AS SELECT ts, location, severity, component, category FROM log;
SELECT throws_like($$SELECT FROM rasfp.predict('auto', 'terse')$$, '%has no column "message"',
                   'a column that the model needs');

CREATE TABLE drains AS SELECT ts, location FROM log WHERE severity = 'FATAL' AND category = 'DDR';
CREATE TABLE outages AS SELECT timestamptz '2025-02-15' AS started, timestamptz '2025-02-17' AS ended;
SELECT is(incidents::bigint, (SELECT count(*) FROM rasfp.incidents('log', failure_kind => 'DDR', until => '2025-02-10')),
          'failures come from a second relation')
FROM rasfp.train_predictor('drained', 'log', 'logistic', until => '2025-02-10', failures => 'drains',
                           maintenance => 'outages');
SELECT is(ARRAY(SELECT DISTINCT ts::date::text FROM rasfp.predict('drained', 'log', '2025-02-14', '2025-02-18') ORDER BY 1),
          '{2025-02-14,2025-02-17}', 'the model remembers its maintenance relation');
ALTER TABLE drains RENAME TO moved;
SELECT throws_like($$SELECT FROM rasfp.predict('drained', 'log')$$, '%public.drains, which does not exist',
                   'a remembered relation is gone');
SELECT isnt_empty($$SELECT FROM rasfp.predict('drained', 'log', failures => 'moved')$$, 'it can be named again');

CREATE VIEW few AS SELECT * FROM log WHERE ts < '2025-01-02';
CREATE VIEW failing AS SELECT timestamptz '2025-01-01' + n * interval '5 min' AS ts, true AS failure FROM generate_series(1, 500) AS n;
CREATE VIEW unheralded AS SELECT ts, ts::text AS location, failure FROM failing;
SELECT throws_like(format('SELECT rasfp.train_predictor(''bad'', %s)', arguments), message, arguments)
FROM (VALUES
    ($$'shortened'$$, '%has no rows to train on'), ($$'few'$$, 'too few incidents in few%'),
    ($$'log', failure_kind => 'meteor'$$, 'too few incidents%found 0%'),
    ($$'log', failure_kind => '('$$, 'invalid regular expression%'),
    ($$'failing', 'logistic'$$, 'an incident is always within the horizon%'),
    ($$'unheralded', 'logistic', per => 'node'$$, '%have an earlier row in their scope%'),
    ($$'failing', per => 'rack'$$, '%has no column "location"'),
    ($$'log', horizon => '10 years'$$, '%nothing to validate a horizon%'),
    ($$'log', horizon => '5 days'$$, 'an incident is always within the horizon%'),
    ($$'log', 'recent_failure', options => '{"kinds": 5}'$$, 'unknown option "kinds"'),
    ($$'log', 'period', options => '{"clock": "1 h"}'$$, 'unknown option "clock"'),
    ('NULL', 'events must not be null'), ($$'log', 'magic'$$, 'unknown method "magic"'),
    ($$'log', horizon => '0'$$, 'horizon must be between%'), ($$'log', horizon => '100 years'$$, 'horizon must be between%'),
    ($$'log', min_lead => '2 h'$$, 'min_lead%must be shorter%'), ($$'log', gap => NULL$$, 'gap must not be null'),
    ($$'log', since => '2025-02-01', until => '2025-01-01'$$, 'since%must be before until%'),
    ($$'log', options => '[]'$$, 'options must be a JSON object%'),
    ($$'log', options => '{"epoch": 1}'$$, 'unknown option "epoch"'),
    ($$'log', 'boosting', options => '{"n_event": 5}'$$, 'unknown option "n_event"'),
    ($$'log', options => '{"kinds": 1.5}'$$, 'option "kinds" must be a whole number%'),
    ($$'log', options => '{"clock": 5}'$$, 'option "clock" must be an interval%'),
    ($$'log', options => '{"candidates": []}'$$, '%must list methods%'),
    ($$'log', options => '{"threshold": "budget"}'$$, '%go together')) AS cases (arguments, message);

\ir ../include/resealed.sql
SELECT train('tiny', 'boosting', '{"trees": 2, "depth": 2, "kinds": 2}') \gset
CREATE TABLE hour AS SELECT * FROM log WHERE ts < '2025-01-01 02:00';
CREATE FUNCTION outcome(model bytea) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM rasfp.model_info(model);
    RETURN (SELECT bool_and(probability BETWEEN 0 AND 1) IS NOT FALSE
            FROM rasfp._predict(model, 'hour', NULL, NULL, NULL, NULL, NULL));
EXCEPTION WHEN invalid_binary_representation OR undefined_column THEN
    RETURN 'refused';
END
$$;
SELECT set_eq($$SELECT DISTINCT outcome(resealed(set_byte(tiny, at, byte)))
                FROM rasfp.model('tiny') AS tiny, generate_series(16, length(tiny) - 1) AS at,
                     unnest(ARRAY[1, 255]) AS byte$$,
              ARRAY['true', 'refused'], 'any changed byte gives probabilities or a refusal');

SELECT * FROM finish();
