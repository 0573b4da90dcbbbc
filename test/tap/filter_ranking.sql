SELECT no_plan();
SET client_min_messages = warning;
SELECT FROM setseed(0.5);

-- 1 noise, 2 a shift, 3 the same on a large offset, 4 constant, 5 a wider spread, 6 few values,
-- 7 a shift with NULLs, 8 a shift with an outlier.
CREATE TABLE rows AS
SELECT id, abnormal, ARRAY[random(), shifted, 1e12 + shifted, 7, (random() - 0.5) * (1 + 4 * abnormal::int),
                           floor(random() * 4 + abnormal::int), CASE WHEN id % 3 > 0 THEN shifted END,
                           CASE WHEN id = 1 THEN 1e15 ELSE shifted END] AS readings
FROM (SELECT id, abnormal, floor((random() + abnormal::int * 0.4) * 4096) / 4096 AS shifted
      FROM (SELECT id, random() < 0.2 AS abnormal FROM generate_series(1, 10000) AS id) AS labels OFFSET 0) AS drawn;
CREATE VIEW cells AS SELECT id, abnormal, feature::int, value FROM rows, unnest(readings) WITH ORDINALITY AS u(value, feature);
CREATE TABLE pearson AS SELECT * FROM unnest((SELECT rasfp.pearson_rank(readings, abnormal) FROM rows)) WITH ORDINALITY;
CREATE TABLE gain AS SELECT * FROM unnest((SELECT rasfp.info_gain_rank(readings, abnormal) FROM rows)) WITH ORDINALITY;

SELECT cmp_ok(max(abs(score - r2)), '<', 1e-12::float8, 'pearson_rank is corr() squared')
FROM pearson JOIN (SELECT feature, coalesce(corr(value - CASE feature WHEN 3 THEN 1e12 ELSE 0 END, abnormal::int) ^ 2, 0) AS r2
                   FROM cells GROUP BY feature) AS plain USING (feature);

CREATE FUNCTION entropy(p float8) RETURNS float8
RETURN CASE WHEN p IN (0, 1) THEN 0 ELSE -(p * ln(p) + (1 - p) * ln(1 - p)) / ln(2) END;
CREATE VIEW plain_gain AS
SELECT feature, (sum(n) * entropy(sum(n * p) / sum(n)) - sum(n * entropy(p))) / 10000 AS bits
FROM (SELECT feature, count(*)::float8 AS n, avg(abnormal::int)::float8 AS p
      FROM (SELECT feature, abnormal,
                   floor(10.0 * (rank() OVER (PARTITION BY feature ORDER BY value) - 1 + count(*) OVER (PARTITION BY feature, value) / 2.0)
                         / count(*) OVER (PARTITION BY feature)) AS bin
            FROM cells WHERE value IS NOT NULL) AS binned GROUP BY feature, bin) AS bins
GROUP BY feature;
SELECT cmp_ok(max(abs(score - bits)), '<', 1e-12::float8, 'info_gain_rank is exact on few values')
FROM gain JOIN plain_gain USING (feature) WHERE feature IN (4, 6);
SELECT cmp_ok(max(abs(score - bits) / (bits + 0.01)), '<', 0.05::float8, 'and close on many, whatever the offset or outlier')
FROM gain JOIN plain_gain USING (feature);
SELECT ok(gain.score > 0.3 AND pearson.score < 0.01, 'only it sees a change of spread') FROM gain JOIN pearson USING (feature) WHERE feature = 5;
SELECT is(array_agg(feature ORDER BY ordinality), array_agg(feature ORDER BY score DESC, feature), 'best first') FROM gain;
SELECT is(rasfp.info_gain_rank(ARRAY[i, i % 2], i > 4, 2)::text, '{"(1,1)","(2,0)"}', 'one bit and none, on paper') FROM generate_series(1, 8) AS i;

CREATE VIEW results AS
SELECT rasfp.info_gain_rank(readings, abnormal)::text AS gain, rasfp.kd_select(id, readings, 20, 0.1) AS kept,
       rasfp.pearson_rank(readings, abnormal) AS pearson
FROM rows;
CREATE TABLE serial AS TABLE results;
SELECT is(rasfp.info_gain_rank(readings, abnormal ORDER BY readings[2])::text, (SELECT gain FROM serial), 'gain: any order') FROM rows;
SELECT is(rasfp.kd_select(id, readings, 20, 0.1 ORDER BY random()), (SELECT kept FROM serial), 'kd_select: any order') FROM rows;

-- Partial states, one of them empty and one narrow in range, pass through serialisation.
CREATE TABLE parts (LIKE rows) PARTITION BY RANGE ((readings[2]));
CREATE TABLE parts_0 PARTITION OF parts FOR VALUES FROM (MINVALUE) TO (-1);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES FROM (-1) TO (0.01);
CREATE TABLE parts_2 PARTITION OF parts FOR VALUES FROM (0.01) TO (0.5);
CREATE TABLE parts_3 PARTITION OF parts DEFAULT;
INSERT INTO parts TABLE rows;
CREATE VIEW merged_results AS
SELECT rasfp.info_gain_rank(readings, abnormal)::text AS gain, rasfp.kd_select(id, readings, 20, 0.1) AS kept,
       rasfp.pearson_rank(readings, abnormal) AS pearson
FROM parts;
CREATE FUNCTION plan_of(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$BEGIN RETURN QUERY EXECUTE 'EXPLAIN ' || query; END$$;
SET enable_partitionwise_aggregate = on;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT alike(string_agg(line, ''), '%Gather%Partial Aggregate%', 'the plan is parallel') FROM plan_of('TABLE merged_results') AS line;
CREATE TABLE merged AS TABLE merged_results;
SELECT is(merged.gain, serial.gain, 'gain: in parallel') FROM merged, serial;
SELECT is(merged.kept, serial.kept, 'kd_select: in parallel') FROM merged, serial;
SELECT cmp_ok(max(abs(m.score - pearson.score)), '<', 1e-10::float8, 'pearson: in parallel')
FROM merged, unnest(merged.pearson) AS m JOIN pearson USING (feature);
SELECT results_eq('SELECT rasfp.pearson_rank(readings, abnormal) IS NULL, rasfp.kd_select(id, readings, 2, 1) IS NULL FROM parts WHERE id < 0',
                  'VALUES (true, true)', 'no rows give null');
RESET ALL;

CREATE DOMAIN celsius AS real;
SELECT is(ARRAY[rasfp.pearson_rank(a::int2[], b)::text, rasfp.pearson_rank(a::int8[], b)::text, rasfp.pearson_rank(a::real[], b)::text,
                rasfp.pearson_rank(a::numeric[], b)::text, rasfp.pearson_rank(a::celsius[], b)::text],
          array_fill(rasfp.pearson_rank(a, b)::text, '{5}'), 'every numeric type')
FROM (SELECT ARRAY[nullif(i % 3, 0), i * i, NULL, -i] AS a, i > 6 AS b FROM generate_series(1, 9) AS i) AS typed;
SELECT is(rasfp.pearson_rank(ARRAY[v], b)::text || rasfp.info_gain_rank(ARRAY[v], b)::text, '{"(1,1)"}{"(1,0.5)"}',
          'NaN and infinity are missing, a null label is skipped, and 1e308 does no harm')
FROM (VALUES ('NaN'::float8, true), ('-Infinity', false), (0, false), (1e308, true), (5, NULL)) AS v(v, b);
SELECT is(rasfp.pearson_rank(ARRAY[i], true)::text, '{"(1,0)"}', 'one label scores 0') FROM generate_series(1, 5) AS i;
SELECT throws_like($$SELECT rasfp.pearson_rank(array_fill(1, ARRAY[i]), true) FROM generate_series(1, 2) AS i$$, '%same length%', 'ragged arrays');
SELECT throws_like($$SELECT rasfp.info_gain_rank(ARRAY['a'], true)$$, '%array of numbers%', 'text');
SELECT throws_like($$SELECT rasfp.info_gain_rank(ARRAY[[1]], true)$$, '%one dimension%', 'a matrix');
SELECT throws_like($$SELECT rasfp.info_gain_rank(ARRAY[1], true, 1)$$, 'bins must be%', 'one bin');

SELECT is(rasfp.select_by_component('{9,8,7,6,5,4,1,3,2,0}', '{a,a,a,a,a,a,b,b,b,c}', 5), '{1,2,3,8,10}', 'quotas of 3, 1.5 and 0.5');
SELECT is(rasfp.select_by_component('{9,8,7,6,5,4,1,3,2,0}', '{a,a,a,a,a,a,b,b,b,c}', 1), '{1,8,10}', 'at least one each');
SELECT is(rasfp.select_by_component('{1,2,3,4,5,6,7}', '{a,a,a,a,b,b,b}', 4), '{3,4,6,7}', 'the largest remainder');
SELECT is_empty($$
    SELECT FROM (SELECT array_agg(random()) AS scores, array_agg(c) AS components, count(DISTINCT c) AS fewest
                 FROM (SELECT trial, floor(random() ^ 4 * 9)::text AS c FROM generate_series(1, 40) AS trial, generate_series(1, 30)) AS t
                 GROUP BY trial) AS trials, generate_series(0, 35) AS wanted
    WHERE cardinality(rasfp.select_by_component(scores, components, wanted)) <> least(greatest(wanted, fewest), 30)$$,
    'the shares add up');

-- A grid of 16 x 16 in very different units: its leaves of 16 are the 4 x 4 squares.
CREATE TABLE grid AS SELECT 16 * x + y AS id, x, y, ARRAY[x * 1e-6, 1e9 + y * 1000]::float8[] AS readings FROM generate_series(0, 15) AS x, generate_series(0, 15) AS y;
SELECT is_empty($$
    SELECT FROM generate_series(1, 10) AS seed,
         LATERAL (SELECT count(*) AS n FROM grid WHERE id IN (SELECT unnest(rasfp.kd_select(id, readings, 16, 0.15, seed)) FROM grid)
                  GROUP BY x / 4, y / 4) AS squares
    GROUP BY seed HAVING min(n) <> 3 OR max(n) <> 3 OR count(*) <> 16$$, 'ceil(rate x size) from each leaf');
SELECT isnt(rasfp.kd_select(id, readings, 16, 0.15, 1), rasfp.kd_select(id, readings, 16, 0.15, 2), 'the seed matters') FROM grid;
SELECT is(rasfp.kd_select(id, readings, 1, 0.01), array_agg(id::bigint ORDER BY id), 'leaves of one keep all') FROM grid;
SELECT is(rasfp.kd_select(id, readings, 7, 0), '{}', 'a rate of 0 keeps none') FROM grid;
SELECT is(cardinality(rasfp.kd_select(i, ARRAY[1, NULL, 'NaN']::real[], 100, 0.07)), 56, 'equal rows still split in halves') FROM generate_series(1, 800) AS i;
SELECT is(cardinality(rasfp.kd_select(i, '{}'::int[], 2, 0.5)), 4, 'and so do empty ones') FROM generate_series(1, 8) AS i;
SELECT throws_like($$SELECT rasfp.kd_select(1, ARRAY[1], 0, 0.5)$$, 'leaf_size must%', 'leaf_size');
SELECT throws_like($$SELECT rasfp.kd_select(1, ARRAY[1], 1, 'NaN')$$, 'rate must%', 'rate');
SELECT throws_like($$SELECT rasfp.kd_select(id, readings, id + 1, 0.5) FROM grid$$, '%same in every row', 'settings that vary');
SET rasfp.memory_limit = '1MB';
SELECT throws_like($$SELECT rasfp.kd_select(i, ARRAY[i], 9, 0.5) FROM generate_series(1, 200000) AS i$$, 'not enough memory%', 'the budget');
RESET rasfp.memory_limit;

CREATE VIEW telemetry AS SELECT to_timestamp(id) AS ts, 's' || feature AS sensor, value, abnormal FROM cells;
SELECT results_eq($$SELECT sensor, score FROM rasfp.rank_sensors('telemetry')$$,
                  $$SELECT 's' || feature, score FROM gain ORDER BY ordinality$$, 'rank_sensors is info_gain_rank');
SELECT set_eq($$SELECT sensor, round(score::numeric, 9) FROM rasfp.rank_sensors('telemetry', 'pearson')$$,
              $$SELECT 's' || feature, round(score::numeric, 9) FROM pearson$$, 'or pearson_rank');
CREATE VIEW unlabelled AS SELECT ts, sensor, value FROM telemetry;
SELECT throws_like($$SELECT rasfp.rank_sensors('unlabelled')$$, '%without labels', 'no labels');
SELECT throws_like($$SELECT rasfp.rank_sensors('telemetry', until => to_timestamp(2))$$, '%cannot be ranked on%', 'one label');
SELECT throws_like($$SELECT rasfp.rank_sensors('telemetry', 'random')$$, 'unknown method%', 'a method with no score');
SELECT * FROM finish();
