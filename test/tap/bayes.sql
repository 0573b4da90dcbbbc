-- Bayesian networks: scores, tables, surprises and the search.
SELECT no_plan();
SET client_min_messages = warning;
SELECT FROM setseed(0.25);

CREATE FUNCTION learn(rows regclass, options jsonb DEFAULT '{}') RETURNS bytea LANGUAGE plpgsql AS $$
DECLARE
    model bytea;
BEGIN
    EXECUTE format('SELECT rasfp.bn_learn(levels, $1) FROM %s', rows) INTO model USING options;
    RETURN model;
END $$;
CREATE FUNCTION edges(model bytea) RETURNS jsonb
RETURN (SELECT coalesce(jsonb_agg(ARRAY[parent, child]), '[]') FROM rasfp.bn_edges(model));
CREATE FUNCTION fit(rows regclass, edges jsonb, options jsonb DEFAULT '{}') RETURNS bytea
RETURN learn(rows, options || jsonb_build_object('required', edges, 'search', false));
CREATE FUNCTION near(a float8, b float8) RETURNS boolean RETURN abs(a - b) < 1e-9 * (1 + abs(b));
CREATE TABLE scores AS
SELECT score, jsonb_build_object('score', score) AS options FROM unnest('{k2, bdeu, bic}'::text[]) AS score;

-- On paper. Node 1 is 0 three times and 1 twice. Node 2 is then 10, 10, 20, and 20, 20.
CREATE TABLE five (levels int[]);
INSERT INTO five VALUES ('{0, 10}'), ('{0, 10}'), ('{0, 20}'), ('{1, 20}'), ('{1, 20}');
SELECT ok(near(rasfp.bn_score(fit('five', '[[1, 2]]', options::jsonb)), expected), 'on paper: ' || options)
FROM (VALUES -- 3! 2! / 6!, 2! 1! / 4! and 2! / 3!
             ('{}', ln(1 / 60. / 12 / 3)),
             -- A prior of 4 rows puts 2 in each cell of node 1, and 1 in each of node 2.
             ('{"score": "bdeu", "prior_rows": 4}', ln(2 * 3 * 4 * 2 * 3 / (4. * 5 * 6 * 7 * 8) / 12 / 3)),
             ('{"score": "bic"}', 3 * ln(.6) + 2 * ln(.4) + 2 * ln(2 / 3.) + ln(1 / 3.) - 3 * ln(5.) / 2))
     AS cases (options, expected);
CREATE TABLE paper AS SELECT fit('five', '[[1, 2]]') AS model;
SELECT results_eq(
    'SELECT parents, parent_levels, level, count::int, round(probability::numeric, 9) FROM paper, rasfp.bn_probabilities(model, 2)',
    $$VALUES (ARRAY[1], ARRAY[0], 10, 2, .6), ('{1}', '{0}', 20, 1, .4), ('{1}', '{1}', 10, 0, .25), ('{1}', '{1}', 20, 2, .75)$$,
    'on paper: a table');
SELECT ok(near(rasfp.bn_surprise(model, levels::int[]), -ln(chance)), 'on paper: the surprise of ' || levels)
FROM paper, (VALUES ('{1, 10}', 3 / 7. / 4), ('{1, NULL}', 3 / 7.), ('{NULL, 10}', 3 / 7.), ('{NULL, NULL}', 1),
                    ('{0, 99}', 4 / 7. / 5), ('{99, 20}', 1 / 7. * 4 / 7)) AS cases (levels, chance);
SELECT ok(near((rasfp.bn_node_surprises(model, levels::int[]))[1], -ln(chance)), 'on paper: node 1''s surprise in ' || levels)
FROM paper, (VALUES ('{1, 10}', .75 / (.75 + 2.4)), ('{1, NULL}', 3 / 7.), ('{1, 99}', 3 / 7.),
                    ('{99, 10}', 3 / 7. / (3 / 7. + .75 + 2.4))) AS cases (levels, chance);
SELECT is((rasfp.bn_node_surprises(model, '{1, NULL}'))[2], NULL, 'a missing level has no surprise') FROM paper;
SELECT is(rasfp.bn_expected(model, '{1, 10}'), '{0, 20}', 'on paper: the likeliest levels') FROM paper;
SELECT is(rasfp.bn_expected(model, '{0, NULL}'), '{0, 10}', 'a missing level has a likeliest one') FROM paper;

-- Simulated from 1 -> 3 <- 2, 3 -> 4 -> 6 <- 5, 3 -> 7, in which the data tell every direction.
-- Node 8 is noise, 9 is constant and 10 is always NULL.
CREATE FUNCTION noisy(level int, levels int) RETURNS int VOLATILE
RETURN CASE WHEN random() < 0.8 THEN level ELSE floor(random() * levels) END;
CREATE TABLE known AS
SELECT id, ARRAY[a, b, c, d * 1000 - 1000, e, noisy(d + e, 4), noisy(c * 2, 7), (random() * 5)::int, 7, NULL] AS levels
FROM (SELECT *, noisy(least(c, 2), 3) AS d
      FROM (SELECT *, noisy(a + b, 4) AS c
            FROM (SELECT id, random()::int AS a, (random() * 2)::int AS b, random()::int AS e
                  FROM generate_series(1, 6000) AS id) AS roots OFFSET 0) AS second OFFSET 0) AS third;
CREATE TABLE truth AS SELECT '[[1, 3], [2, 3], [3, 4], [3, 7], [4, 6], [5, 6]]'::jsonb AS graph;
SELECT is(edges(learn('known', options)), graph, score || ' recovers a known network') FROM scores, truth WHERE score <> 'k2';
-- K2 can prefer another graph to the true one.
SELECT ok(rasfp.bn_score(model) >= rasfp.bn_score(fit('known', graph))
          AND (SELECT count(*) FROM rasfp.bn_edges(model) AS a JOIN rasfp.bn_edges(fit('known', graph)) AS b
               ON (a.parent, a.child) IN ((b.parent, b.child), (b.child, b.parent))) = 6,
          'k2 finds every link, and reaches the true graph''s score') FROM truth, learn('known') AS model;
SELECT is(edges(learn('known', '{"score": "bic", "restart_from": "random", "restarts": 100}')), graph,
          'so do restarts from random graphs') FROM truth;
CREATE TABLE m AS SELECT rasfp.bn_learn(levels, '{"score": "bdeu"}') AS model FROM known;
SELECT is(ARRAY(SELECT rasfp.bn_blanket(model, node)::text FROM m, unnest('{1, 3, 4, 6, 8}'::int[]) AS node),
          ARRAY['{2,3}', '{1,2,4,7}', '{3,5,6}', '{4,5}', '{}'], 'Markov blankets');
SELECT ok(bool_and(near(total, 1)), 'every line of every table sums to 1')
FROM (SELECT sum(probability) AS total FROM m, rasfp.bn_probabilities(model) GROUP BY node, parent_levels) AS lines;
SELECT ok(bool_and(near((rasfp.bn_node_surprises(model, levels))[3], rasfp.bn_surprise(model, levels) + ln(
              (SELECT sum(exp(-rasfp.bn_surprise(model, levels[:2] || level || levels[4:]))) FROM generate_series(0, 3) AS level)))),
          'a node''s surprise given its blanket is its surprise given every other node')
FROM m, known WHERE id <= 200;
SELECT is((SELECT node::int FROM unnest(rasfp.bn_node_surprises(model, '{0, 0, 3, -1000, 0, 0, 0, 1, 7, NULL}'))
           WITH ORDINALITY AS s (surprise, node) ORDER BY surprise DESC NULLS LAST LIMIT 1), 3,
          'the node at odds with its blanket is the most surprising') FROM m;

CREATE TABLE holed AS
SELECT id, ARRAY(SELECT CASE WHEN random() > 0.1 THEN level END FROM unnest(levels) AS level) AS levels FROM known;
SELECT is(edges(learn('holed', '{"score": "bic"}')), graph, 'a tenth of the levels may be NULL') FROM truth;
SELECT results_eq($$SELECT node, level, sum(count)::bigint FROM rasfp.bn_probabilities(learn('holed')) GROUP BY 1, 2 ORDER BY 1, 2$$,
                  'SELECT node, levels[node], count(*) FROM holed, generate_series(1, 10) AS node
                   WHERE levels[node] IS NOT NULL GROUP BY 1, 2 ORDER BY 1, 2', 'a table counts the rows that have its node''s level');
SELECT cmp_ok(max(abs(a.probability - b.probability)), '<', 0.04::float8, 'NULL levels hardly move the probabilities')
FROM truth, rasfp.bn_probabilities(fit('known', graph)) AS a, rasfp.bn_probabilities(fit('holed', graph)) AS b
WHERE (a.node, a.parent_levels, a.level) = (b.node, b.parent_levels, b.level);
SELECT is(edges(rasfp.bn_learn(CASE WHEN id % 2 = 0 THEN ARRAY[levels[1], levels[5]] ELSE '{NULL, NULL}' END, '{"score": "bic"}')),
          '[]', 'going missing together makes no edge') FROM known;

-- The scores in plain SQL, on few enough rows that many cells are empty.
CREATE TABLE few AS SELECT id, levels[:9] AS levels FROM known WHERE id <= 400;
CREATE FUNCTION rising(base float8, count numeric) RETURNS float8
RETURN (SELECT sum(ln(base + i)) FROM generate_series(0, count::int - 1) AS i);
CREATE FUNCTION plain_score(model bytea, score text) RETURNS float8
BEGIN ATOMIC
    WITH nodes AS (SELECT node, count(DISTINCT levels[node]) AS r FROM few, generate_series(1, 9) AS node GROUP BY node),
    families AS (
        SELECT c.node, c.r, array_remove(array_agg(p.node), NULL) AS parents, coalesce(round(exp(sum(ln(p.r)))), 1) AS q
        FROM nodes AS c LEFT JOIN rasfp.bn_edges(model) ON child = c.node LEFT JOIN nodes AS p ON p.node = parent
        GROUP BY c.node, c.r),
    cells AS (
        SELECT node, r, q, CASE score WHEN 'k2' THEN 1 ELSE 1 / (q * r) END AS prior, count(*) AS n,
               ARRAY(SELECT levels[p] FROM unnest(parents) AS p) AS line
        FROM few, families GROUP BY node, r, q, line, levels[node]),
    lines AS (
        SELECT node, r, q, line, sum(n) AS n,
               CASE score WHEN 'bic' THEN sum(n * ln(n)) - sum(n) * ln(sum(n))
                          ELSE sum(rising(prior, n)) - rising(prior * r, sum(n)) END AS fit
        FROM cells GROUP BY node, r, q, prior, line)
    SELECT sum(total)
    FROM (SELECT sum(fit) - (score = 'bic')::int * ln(sum(n)) / 2 * (r - 1) * q AS total
          FROM lines GROUP BY node, r, q) AS totals;
END;
CREATE TABLE found AS SELECT score, options, learn('few', options) AS model FROM scores;
SELECT ok(near(rasfp.bn_score(model), plain_score(model, score)), score || ' of a learned graph, in plain SQL') FROM found;
SELECT ok(near(rasfp.bn_score(model), plain_score(model, score)), score || ' of a dense graph, in plain SQL')
FROM scores, fit('few', '[[1, 7], [2, 7], [3, 7], [8, 7], [9, 1], [7, 6], [4, 6]]', options) AS model;

-- The search counts in another way than bn_score, so try each neighbour of its result. With 40
-- nodes and up to 9 levels, the counts span several blocks of nodes and passes over the levels.
CREATE TABLE broad AS
SELECT levels[:4] || array_fill(0, '{30}') || levels[5:8] || noisy(levels[8] + levels[3], 9) || levels[1] AS levels
FROM known WHERE id <= 1500;
CREATE FUNCTION score_if_allowed(edges jsonb, options jsonb) RETURNS float8 LANGUAGE plpgsql AS $$
BEGIN
    RETURN rasfp.bn_score(fit('broad', edges, options));
EXCEPTION WHEN invalid_parameter_value THEN
    RETURN NULL;
END $$;
SELECT ok(count(other) > 60 AND near(max(other), rasfp.bn_score(model)),
          score || ': no added, deleted or reversed edge improves on one climb')
FROM scores, learn('broad', options || '{"restarts": 0, "epsilon": 0}') AS model,
     unnest('{1, 2, 3, 4, 35, 36, 37, 38, 39, 40}'::int[]) AS a, unnest('{1, 2, 3, 4, 35, 36, 37, 38, 39, 40}'::int[]) AS b,
     score_if_allowed((SELECT jsonb_agg(edge) FROM (
         SELECT ARRAY[parent, child] FROM rasfp.bn_edges(model) WHERE (parent, child) NOT IN ((a, b), (b, a))
         UNION ALL SELECT ARRAY[a, b] WHERE a <> b AND (a, b) NOT IN (SELECT * FROM rasfp.bn_edges(model))) AS e (edge)),
         options) AS other
GROUP BY score, model;

-- The stop rule and restarts.
SELECT is(jsonb_array_length(edges(learn('known', jsonb_build_object('restarts', 0, 'epsilon', 1e9, 'window', steps)))), steps,
          'with a huge epsilon, a climb stops after a window of ' || steps) FROM unnest('{1, 3}'::int[]) AS steps;
SELECT cmp_ok(rasfp.bn_score(learn('known', '{"score": "bic"}')), '>',
              rasfp.bn_score(learn('known', '{"score": "bic", "restarts": 0, "window": 1}')) + 1, 'restarts leave a local optimum');
SELECT cmp_ok(count(DISTINCT edges(learn('known', jsonb_build_object('seed', seed, 'restarts', 1, 'epsilon', 1e9, 'window', 1))))::int,
              '>', 1, 'the seed steers the restarts') FROM generate_series(1, 8) AS seed;

-- Constraints.
SELECT is(edges(learn('known', '{"max_parents": 0}')), '[]', 'no parents');
SELECT is(max(parents)::int, 1, 'one parent at most')
FROM (SELECT count(*) AS parents FROM rasfp.bn_edges(learn('known', '{"max_parents": 1}')) GROUP BY child) AS counted;
SELECT ok(ARRAY['[6, 1]', '[8, 9]']::jsonb[] <@ listed AND NOT ARRAY['[3, 4]', '[4, 3]', '[2, 3]']::jsonb[] && listed,
          'required and forbidden edges hold, restarting from ' || start)
FROM unnest('{best, random}'::text[]) AS start,
     edges(learn('known', '{"required": [[6, 1], [8, 9], [6, 1]], "forbidden": [[3, 4], [4, 3], [2, 3]], "restarts": 50}'
                          || jsonb_build_object('restart_from', start))) AS graph,
     LATERAL (SELECT ARRAY(SELECT jsonb_array_elements(graph)) AS listed) AS l;
SELECT is(jsonb_array_length(edges(rasfp.bn_learn(array_fill(levels[3], '{5}')))), 4, 'a copy of a parent is not added') FROM known;
-- The third of these follows from the other two, but their table would have 64^3 cells.
SELECT is(max(cardinality(parents)), 1, 'a table keeps within its limit')
FROM rasfp.bn_probabilities((SELECT rasfp.bn_learn(ARRAY[a, b, (a + b) / 2], '{"restarts": 5}')
                             FROM generate_series(0, 63) AS a, generate_series(0, 63) AS b, generate_series(1, 20)));

-- The same bytes from any order and any plan.
SELECT is((SELECT rasfp.bn_learn(levels ORDER BY random()) FROM holed), learn('holed'), 'row order plays no part');
CREATE TABLE parts (id int, levels int[]) PARTITION BY RANGE (id);
CREATE TABLE part_nulls PARTITION OF parts FOR VALUES FROM (-9) TO (0);
CREATE TABLE part_empty PARTITION OF parts FOR VALUES FROM (0) TO (1);
CREATE TABLE part_small PARTITION OF parts FOR VALUES FROM (1) TO (3);
CREATE TABLE part_large PARTITION OF parts DEFAULT;
INSERT INTO parts SELECT * FROM holed UNION ALL VALUES (-1, NULL::int[]);
CREATE TABLE serial AS SELECT learn('holed', '{"score": "bdeu"}') AS model, learn('holed') AS plain;
SET enable_partitionwise_aggregate = on;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
CREATE VIEW split AS SELECT rasfp.bn_learn(levels, '{"score": "bdeu"}') AS model, rasfp.bn_learn(levels) AS plain FROM parts;
CREATE FUNCTION plan_of(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$ BEGIN RETURN QUERY EXECUTE 'EXPLAIN ' || query; END $$;
SELECT ok(bool_or(line LIKE '%Partial Aggregate%'), 'the plan has partial states') FROM plan_of('TABLE split') AS line;
SELECT ok(split::text = serial::text, 'partial states, empty ones too, give the same model') FROM split, serial;
RESET ALL;
SET client_min_messages = warning;

-- 500 simulated nodes, in chains of five.
CREATE TABLE wide AS
WITH RECURSIVE steps (id, chain, step, level) AS (
    SELECT id, chain, 1, floor(random() * 4)::int FROM generate_series(1, 400) AS id, generate_series(1, 100) AS chain
    UNION ALL SELECT id, chain, step + 1, noisy(level, 4) FROM steps WHERE step < 5)
SELECT array_agg(level ORDER BY chain, step) AS levels FROM steps GROUP BY id;
CREATE TABLE roomy AS SELECT learn('wide', '{"score": "bic"}') AS model;
SELECT is(ARRAY[count(*), count(*) FILTER (WHERE abs(parent - child) = 1)], '{400, 400}', '500 nodes')
FROM roomy, rasfp.bn_edges(model);
SET rasfp.memory_limit = '40MB';
SELECT ok(learn('wide', '{"score": "bic"}') = model, 'a small budget gives the same model') FROM roomy;
SET rasfp.memory_limit = '4MB';
SELECT throws_like($$SELECT learn('wide')$$, 'not enough memory for a network''s search%', 'too many nodes for the budget');
SELECT throws_like('SELECT rasfp.bn_learn(levels) FROM known, generate_series(1, 1000)',
                   'not enough memory for a network''s rows%', 'too many rows for the budget');
RESET rasfp.memory_limit;

CREATE FUNCTION is_cancelled() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM learn('wide', '{"restarts": 1000000, "restart_from": "random"}');
    RETURN false;
EXCEPTION WHEN query_canceled THEN
    RETURN true;
END $$;
SET statement_timeout = '300ms';
SELECT ok(is_cancelled(), 'statement_timeout stops learning');
RESET statement_timeout;

SELECT * FROM finish();
