SELECT no_plan();
SET client_min_messages = warning;
SET timezone = 'UTC';
SELECT FROM setseed(0.1);

CREATE TABLE fleet AS SELECT * FROM rasfp.simulate_telemetry(4, duration => '10 days', faults => 30);
CREATE VIEW shuffled AS SELECT * FROM fleet ORDER BY md5(ts || location);
CREATE VIEW blind AS SELECT ts, location, cpu0_temp, cpu1_temp, fan0, fan2, psu_voltage FROM fleet;
CREATE VIEW sighted AS SELECT ts, location, cpu0_temp, cpu1_temp, fan0, fan2, psu_voltage, abnormal FROM fleet;
CREATE VIEW long AS
SELECT ts, location, sensor, value
FROM blind, unnest('{cpu0_temp,cpu1_temp,fan0,fan2,psu_voltage}'::text[], ARRAY[cpu0_temp, cpu1_temp, fan0, fan2, psu_voltage]) AS u(sensor, value);
CREATE TABLE filters AS
SELECT method, rasfp.fit_filter('fleet', instances => method, until => '2025-01-06') AS filter
FROM unnest('{joint,statistic,kd_tree,random,none}'::text[]) AS method;
CREATE FUNCTION filter(method text) RETURNS bytea RETURN (SELECT filter FROM filters WHERE filters.method = filter.method);
CREATE TABLE kept AS SELECT method, k.* FROM filters, rasfp.apply_filter(filter, 'fleet', since => '2025-01-06') AS k;
CREATE VIEW later AS SELECT * FROM fleet WHERE ts >= '2025-01-06';

SELECT ok(abs(count(*) / 28800.0 - CASE method WHEN 'none' THEN 1 ELSE 0.13 END) < 0.04, method || ' comes near its ratio')
FROM kept GROUP BY method ORDER BY method;
SELECT is(count(*), (SELECT count(*) FROM later WHERE abnormal), 'the default keeps every abnormal row') FROM kept WHERE method = 'joint' AND abnormal;
SELECT is(rasfp.fit_filter('shuffled', instances => method, until => '2025-01-06'), filter, method || ': any row order') FROM filters;
SELECT is(rasfp.fit_filter('sighted'), rasfp.fit_filter('blind'), 'selecting rows never looks at the label');
SELECT is(rasfp.fit_filter('long'), rasfp.fit_filter('blind'), 'long and wide give one filter');
SELECT results_eq($$SELECT ts, location FROM rasfp.apply_filter(filter('joint'), 'fleet', since => '2025-01-06', until => '2025-01-08')$$,
                  $$SELECT ts, location FROM kept WHERE method = 'joint' AND ts < '2025-01-08' ORDER BY 1, 2$$,
                  'later buffers change no earlier choice');
SELECT set_ne($$SELECT ts FROM rasfp.apply_filter(rasfp.fit_filter('blind', instances => 'random', seed => 1), 'blind')$$,
              $$SELECT ts FROM rasfp.apply_filter(rasfp.fit_filter('blind', instances => 'random', seed => 2), 'blind')$$, 'the seed matters');

CREATE TABLE crowd AS SELECT * FROM rasfp.simulate_telemetry(40, duration => '5 hours', faults => 5);
CREATE VIEW crowd_digest AS SELECT md5(string_agg(k::text, '')) FROM rasfp.apply_filter(filter('joint'), 'crowd') AS k;
CREATE TABLE roomy AS TABLE crowd_digest;
SET rasfp.memory_limit = '3MB';
SELECT is((TABLE crowd_digest), (TABLE roomy), 'places taken in several passes give the same');
RESET rasfp.memory_limit;
SELECT is(count(*), 60::bigint, 'a new place keeps its first buffer')
FROM rasfp.apply_filter(filter('joint'), 'crowd') WHERE location = 'node040' AND ts < '2025-01-01 01:00';

-- Algorithm 2 in plain SQL.
CREATE VIEW cells AS
SELECT ts, location, sensor, value::float8, extract(epoch FROM ts)::bigint / 1200 AS buffer FROM long WHERE ts < '2025-01-02';
SELECT set_eq($$
    SELECT ts, location
    FROM rasfp.apply_filter(rasfp.fit_filter('blind', instances => 'statistic', since => '2025-01-01', until => '2025-01-01 00:20',
                                             options => '{"buffer": 20, "threshold": 2.5, "deviating": 2, "heartbeat": 0}'),
                            'blind', since => '2025-01-01 00:20', until => '2025-01-02')$$, $$
    SELECT ts, location
    FROM cells JOIN (SELECT location, sensor, buffer + 1 AS buffer, avg(value), stddev_pop(value) FROM cells GROUP BY 1, 2, 3) AS last
         USING (location, sensor, buffer)
    WHERE abs(value - avg) >= 2.5 * stddev_pop GROUP BY ts, location HAVING count(*) >= 2$$, 'statistic is Algorithm 2');

-- A sensor that jumps in the sixth buffer of 20 rows, and stays there.
CREATE TABLE jump AS SELECT to_timestamp(i) AS ts, i % 2 + 50 * (i >= 100)::int AS a FROM generate_series(0, 199) AS i;
CREATE FUNCTION by_buffer(method text, options jsonb) RETURNS bigint[]
RETURN (SELECT array_agg(n ORDER BY buffer)
        FROM (SELECT buffer, count(ts) AS n
              FROM generate_series(1, 9) AS buffer
              LEFT JOIN rasfp.apply_filter(rasfp.fit_filter('jump', instances => method, until => to_timestamp(20),
                                                            options => options || '{"buffer": 20, "threshold": 3}'),
                                           'jump', since => to_timestamp(20)) ON extract(epoch FROM ts)::int / 20 = buffer
              GROUP BY buffer) AS counts);
SELECT is(by_buffer('kd_tree', '{"leaf_size": 10, "low_rate": 0.1, "high_rate": 0.55}'), '{2,2,2,2,12,2,2,2,2}', 'the rate is high where the statistics moved');
SELECT is(by_buffer('statistic', '{"heartbeat": 0}'), '{0,0,0,0,20,0,0,0,0}', 'without a heartbeat a lasting fault vanishes');
SELECT is(by_buffer('statistic', '{}'), '{1,1,1,1,20,1,1,1,1}', 'with one it does not');

CREATE TABLE wild AS
SELECT to_timestamp(i) AS ts, 5 AS constant, CASE WHEN i > 500 THEN random() END AS late,
       (ARRAY[1e308, -1e308, 'NaN', 1e-320, 0]::float8[])[1 + i % 5] AS extreme, i % 100 > 90 AS abnormal
FROM generate_series(1, 1000) AS i;
SELECT ok(bool_and(isr BETWEEN 0.001 AND 0.9 AND f_measure BETWEEN 0 AND 1), method || ' copes with extreme readings')
FROM unnest('{joint,statistic,kd_tree}'::text[]) AS method,
     rasfp.evaluate_filter(rasfp.fit_filter('wild', instances => method), 'wild', lead_time => '1 s') GROUP BY method;
SELECT is(array_agg(sensor) FILTER (WHERE NOT kept), '{constant}', 'varying') FROM rasfp.filter_sensors(rasfp.fit_filter('wild', 'varying'));

INSERT INTO filters SELECT 'narrow', rasfp.fit_filter('fleet', feature_ratio => 0.25, until => '2025-01-06');
SELECT set_eq($$SELECT sensor, score FROM rasfp.filter_sensors(filter('narrow')) WHERE kept$$,
              $$SELECT sensor, score FROM rasfp.rank_sensors('fleet', until => '2025-01-06') LIMIT 5$$, 'it keeps the best sensors');
SELECT is_empty($$
    SELECT FROM rasfp.apply_filter(filter('narrow'), 'crowd') JOIN crowd USING (ts, location), rasfp.filter_sensors(filter('narrow'))
    WHERE kept AND readings[feature]::real IS DISTINCT FROM (to_jsonb(crowd) ->> sensor)::real$$, 'with their readings unchanged');
SELECT is(count(*), 13::bigint, 'each component keeps a sensor')
FROM rasfp.filter_sensors(rasfp.fit_filter('fleet', 'pearson', 'none', 0.05, options => '{"components": "name"}')) WHERE kept;
SELECT is(count(DISTINCT split_part(sensor, '/', 2)) || ' in ' || count(*), '21 in 21', 'for the whole machine, that is a sensor at every place')
FROM rasfp.filter_sensors(rasfp.fit_filter('fleet', 'info_gain', 'none', 0.25, options => '{"per": "machine"}')) WHERE kept;
SELECT is(count(DISTINCT split_part(sensor, '.', 1)), 2::bigint, 'for several relations, a relation')
FROM rasfp.filter_sensors(rasfp.fit_filter('sighted', 'info_gain', 'none', 0.01, others => '{long}')) WHERE kept;

SELECT is(rasfp.import_model('narrow', filter('narrow')), 1, 'a filter is stored as a model');
SELECT results_eq('SELECT kind, method, settings -> ''feature_ratio'' FROM rasfp.models', $$VALUES ('filter', 'info_gain + joint', jsonb '0.25')$$, 'and listed');
SELECT throws_like($$SELECT rasfp.apply_filter(set_byte(filter('joint'), 99, 77), 'fleet')$$, '%damaged%', 'a damaged filter');
SELECT throws_like($$SELECT rasfp.apply_filter(filter('joint'), 'jump')$$, '21 of the filter''s 21 sensors%', 'another table');
SELECT isnt_empty($$SELECT rasfp.apply_filter(filter('joint'), 'blind')$$, 'sensors may vanish');
SELECT throws_like($$SELECT rasfp.fit_filter('fleet', instance_ratio => 0)$$, 'instance_ratio must%', 'a ratio of 0');
SELECT throws_like($$SELECT rasfp.fit_filter('fleet', options => '{"leaf_size": 5}')$$, 'unknown option%', 'another method''s option');
SELECT throws_like($$SELECT rasfp.fit_filter('fleet', until => '2000-01-01')$$, '%no readings%', 'no rows');
SELECT throws_like($$SELECT rasfp.fit_filter('blind', 'pearson')$$, '%without labels', 'ranking without labels');

CREATE VIEW culprits AS SELECT ts, location, unnest(culprits) AS sensor FROM fleet WHERE abnormal;
CREATE TABLE narrow_rows AS SELECT * FROM rasfp.apply_filter(filter('narrow'), 'fleet', since => '2025-01-06');
CREATE TABLE judged AS SELECT * FROM rasfp.evaluate_filter(filter('narrow'), 'fleet', culprits => 'culprits');
SELECT is(array_agg(classifier), '{svm,logistic,mlp}', 'three classifiers') FROM judged;
SELECT results_eq($$
    SELECT DISTINCT isr, fsr, time_preservation, location_preservation FROM judged$$, $$
    SELECT (SELECT count(*) FROM narrow_rows) / 28800::float8, 5 / 21::float8,
           (SELECT count(*) FROM narrow_rows WHERE abnormal) / (SELECT count(*) FROM later WHERE abnormal)::float8,
           (SELECT count(*) FILTER (WHERE kept) / count(*)::float8
            FROM (SELECT DISTINCT location, sensor FROM culprits WHERE ts >= '2025-01-06') AS c
            JOIN rasfp.filter_sensors(filter('narrow')) USING (sensor))$$, 'the ratios are those of the rows that apply_filter gives');
SELECT ok(bool_and(space_savings = 1 - isr * fsr AND diagnosis_accuracy = time_preservation * location_preservation
                   AND location_preservation < 1 AND analysis_time > '0'), 'and the measures their products') FROM judged;
CREATE TABLE narrow_table AS SELECT ts, location, readings[1] a, readings[2] b, readings[3] c, readings[4] d, readings[5] e FROM narrow_rows;
SELECT is(min(bytes), (SELECT count(*) * max(pg_column_size(t.*) + 4) FROM narrow_table AS t), 'bytes are those of such a table') FROM judged;
SELECT ok(f_measure > 0.75 AND f_measure > raw_f_measure - 0.05, classifier || ' predicts as well from a seventh of the rows')
FROM rasfp.evaluate_filter(filter('joint'), 'fleet');
SELECT is(f_measure, raw_f_measure, 'no filter, no loss') FROM rasfp.evaluate_filter(filter('none'), 'fleet', 'svm');
SELECT cmp_ok(raw_f_measure, '<', 0.2::float8, 'nothing foretells a fault six hours ahead')
FROM rasfp.evaluate_filter(filter('joint'), 'fleet', 'svm', '6 h');
SELECT results_eq($$SELECT isr, f_measure FROM rasfp.evaluate_filter(rasfp.fit_filter('fleet', feature_ratio => 0.25), 'fleet', 'mlp', split => '2025-01-06')$$,
                  $$SELECT isr, f_measure FROM judged WHERE classifier = 'mlp'$$, 'a filter that has seen the scored rows is fitted again');

-- Abnormal outside a ring, which no line separates; then the same with the rule reversed halfway.
CREATE TABLE ring AS
SELECT to_timestamp(i) AS ts, x, y, x * x + y * y > 0.9 AS abnormal
FROM (SELECT i, 2 * random() - 1 AS x, 2 * random() - 1 AS y FROM generate_series(1, 3000) AS i) AS points;
CREATE VIEW turncoat AS SELECT ts, x, y, abnormal <> (ts > to_timestamp(1500)) AS abnormal FROM ring;
CREATE FUNCTION f(telemetry regclass, classifier text, options jsonb DEFAULT '{}') RETURNS float8
RETURN (SELECT f_measure FROM rasfp.evaluate_filter(rasfp.fit_filter(telemetry, instances => 'none'), telemetry, classifier, '0', options => options));
SELECT ok(f('ring', 'svm') > 0.95 AND f('ring', 'logistic') < 0.6, 'the SVM learns a curved border');
SELECT cmp_ok(f('turncoat', 'svm'), '<', 0.05::float8, 'it learns nothing from the scored rows');
SELECT cmp_ok(abs(f('ring', 'logistic', '{"max_samples": 600}') - f('ring', 'logistic')), '<', 0.1::float8, 'weights make up for sampling');

CREATE TABLE faults AS SELECT ts, location, 'ERROR' AS severity FROM fleet WHERE abnormal;
SELECT results_eq($$SELECT f_measure, diagnosis_accuracy FROM rasfp.evaluate_filter(rasfp.fit_filter('blind'), 'blind', 'svm', events => 'faults')$$,
                  $$SELECT f_measure, diagnosis_accuracy FROM rasfp.evaluate_filter(rasfp.fit_filter('blind'), 'sighted', 'svm')$$, 'labels from events');
SELECT is(location_preservation, 0.25::float8, 'one sensor of the whole machine covers one of four faulty nodes')
FROM rasfp.evaluate_filter(rasfp.fit_filter('blind', 'random', 'none', 0.01, options => '{"per": "machine"}'), 'blind', 'logistic', events => 'faults');
SELECT throws_like($$SELECT rasfp.evaluate_filter(filter('joint'), 'blind')$$, '%without labels', 'evaluating without labels');
SELECT throws_like($$SELECT rasfp.evaluate_filter(filter('joint'), 'fleet', split => '2030-01-01')$$, '%no abnormal snapshot to score', 'a split past the end');

CREATE TABLE found AS SELECT * FROM rasfp.search_filter('fleet', 0.02);
SELECT ok(space_savings > 0.7 AND diagnosis_accuracy >= 0.98 AND f_measure >= raw_f_measure - 0.02, 'the search saves much and loses little')
FROM found WHERE period = 'choice';
SELECT results_eq($$SELECT isr, fsr, f_measure, diagnosis_accuracy FROM found WHERE period = 'choice'$$, $$
    SELECT e.isr, e.fsr, e.f_measure, e.diagnosis_accuracy
    FROM found, rasfp.evaluate_filter(filter, 'fleet', 'svm', until => (SELECT max(scored_since) FROM found)) AS e
    WHERE period = 'choice'$$, 'evaluate_filter agrees');
CREATE VIEW relabelled AS SELECT ts, location, cpu0_temp, cpu1_temp, fan0, fan2, psu_voltage, abnormal <> (ts >= '2025-01-08 12:00') AS abnormal FROM fleet;
SELECT is((SELECT DISTINCT filter FROM rasfp.search_filter('relabelled', 0.3)), (SELECT DISTINCT filter FROM rasfp.search_filter('sighted', 0.3)),
          'the test period has no say in the choice');
SELECT is(max(space_savings), 0::float8, 'where all is needed, all is kept') FROM rasfp.search_filter('ring', lead_time => '0');
SELECT * FROM finish();
