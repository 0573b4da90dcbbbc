-- Bayesian networks: bad input, labels, and stored values.
SELECT no_plan();
SET client_min_messages = warning;

CREATE TABLE rows AS SELECT id, ARRAY[id % 2, id % 3, id % 2 + id % 3, NULL] AS levels FROM generate_series(1, 60) AS id;
CREATE TABLE m AS
SELECT rasfp.bn_learn(levels, '{"score": "bdeu", "required": [[1, 3], [2, 3]], "forbidden": [[1, 2]], "seed": 3}') AS model FROM rows;

SELECT throws_like(format('SELECT rasfp.bn_learn(levels, %L) FROM rows', options), message, message)
FROM (VALUES ('{"scor": "k2"}', 'unknown option "scor"'),
             ('{"score": "aic"}', 'unknown score "aic"'),
             ('{"prior_rows": 2}', 'unknown option "prior_rows"'),
             ('{"score": "bdeu", "prior_rows": 0}', 'option "prior_rows" must be%'),
             ('{"max_parents": 13}', 'option "max_parents" must be%'),
             ('{"restarts": -1}', 'option "restarts" must be%'),
             ('{"restart_from": "worst"}', 'unknown restart_from "worst"'),
             ('{"window": 0}', 'option "window" must be%'),
             ('{"epsilon": "small"}', 'option "epsilon" must be%'),
             ('{"seed": 0.5}', 'option "seed" must be%'),
             ('{"required": [1, 2]}', 'option "required" must be an array%'),
             ('{"required": [[1]]}', 'each edge in option "required" must be a pair%'),
             ('{"forbidden": [[0, 1]]}', 'option "forbidden" must be a whole number%'),
             ('{"forbidden": [[1, 5]]}', 'option "forbidden" names node 5, but there are only 4'),
             ('{"required": [[2, 2]]}', '%an edge from node 2 to itself'),
             ('{"required": [[1, 2], [2, 3], [3, 1]]}', 'the required edges form a cycle%'),
             ('{"required": [[1, 2]], "forbidden": [[1, 2]]}', 'edge [1, 2] is both required and forbidden'),
             ('{"required": [[1, 3], [2, 3]], "max_parents": 1}', 'node 3 has too many required parents'),
             ('[]', 'options must be a JSON object%')) AS cases (options, message);
SELECT throws_like(format('SELECT rasfp.%s FROM m, rows, generate_series(0, 2) AS i', call), message, message)
FROM (VALUES ('bn_learn(levels) FILTER (WHERE false)', 'there are no rows%'),
             ('bn_learn(NULL)', 'there are no rows to%'),
             ($$bn_learn('{}')$$, 'levels must be a list%empty'),
             ('bn_learn(ARRAY[levels, levels])', 'levels must be a list%nested array'),
             ('bn_learn(levels[:i + 1])', 'every row must have the same number of levels%'),
             ($$bn_learn(array_fill(1, '{2001}'))$$, 'a network has at most 2000 nodes, not 2001'),
             ('bn_learn(ARRAY[1, id * 3 + i])', 'node 2 has more than 128 levels'),
             ($$bn_learn(levels, jsonb_build_object('seed', id))$$, 'options must be the same in every row'),
             ('bn_blanket(model, 0)', 'node must be from 1 to 4, not 0'),
             ('bn_probabilities(model, 5)', 'node must be from 1 to 4, not 5'),
             ($$bn_surprise(model, '{1}')$$, 'the network has 4 nodes, but the row has 1 levels'),
             ($$bn_dot(model, '{a, b}')$$, 'the network has 4 nodes, but there are 2 labels')) AS cases (call, message);

SELECT is(rasfp.model_info(rasfp.bn_learn('{5}', NULL)) -> 'score', '0', 'one row of one node, and NULL options');
SELECT is(rasfp.model_info(rasfp.bn_learn(ARRAY[level])) -> 'levels', '[[-2147483648, 0, 256, 2147483647]]', 'any integer is a level')
FROM unnest('{256, 2147483647, 0, -2147483648, 256, 0}'::int[]) AS level;
SELECT is(rasfp.bn_surprise(model, '[-2:1]={0, 1, 1, NULL}'), rasfp.bn_surprise(model, '{0, 1, 1, NULL}'),
          'positions ignore an array''s bounds') FROM m;
SELECT is((rasfp.bn_expected(model, '{1, 2, NULL, 8}'))[3:], '{3, NULL}', 'a node that was always NULL expects nothing') FROM m;
SELECT ok(rasfp.bn_dot(NULL) IS NULL AND NOT EXISTS (SELECT FROM rasfp.bn_probabilities(NULL)), 'a NULL model gives nothing');

SELECT is(rasfp.bn_dot(model, ARRAY['a"]; 1 -> 4 [x="', E'<b>\\N &lt;\n\tend\\', NULL, 'node']), $dot$digraph network {
  1 [label="a\"]; 1 -> 4 [x=\""];
  2 [label="<b>\\N &amp;lt;\n end\\"];
  3;
  4 [label="node"];
  1 -> 3;
  2 -> 3;
}
$dot$, 'labels stay text') FROM m;

SELECT is(rasfp.model_info(model) - 'score',
          '{"kind": "network", "method": "bayesian_network", "rows": 60, "nodes": 4, "edges": 2, "parameters": 21,
            "levels": [[0, 1], [0, 1, 2], [0, 1, 2, 3], []],
            "settings": {"score": "bdeu", "prior_rows": 1, "max_parents": 4, "search": true, "restarts": 500,
                         "restart_from": "best", "window": 5, "epsilon": 0.001, "seed": 3,
                         "required": [[1, 3], [2, 3]], "forbidden": [[1, 2]]}}', 'model_info') FROM m;
SELECT is((SELECT rasfp.bn_learn(levels, rasfp.model_info(model) -> 'settings') FROM rows, m), (TABLE m),
          'a model''s settings, as options, learn it again');
SELECT is(rasfp.import_model('sensors', model), 1, 'the model store takes a network') FROM m;
SELECT is(rasfp.model('sensors'), model, 'and gives it back') FROM m;
SELECT results_eq($$SELECT kind, method, settings ->> 'score' FROM rasfp.models$$,
                  $$VALUES ('network', 'bayesian_network', 'bdeu')$$, 'and lists it');

-- Written by format version 1, from these rows. Every later version must read it.
CREATE TABLE frozen AS SELECT decode('
UlNGUO0ukQkKAAAAAQAAAAQAAAABAAAAAAAAAAAA8D8EAAAAAfQBAAAABQAAAPyp8dJNYlA/AwAA
AAAAAAACAAAAAAAAAAIAAAABAAAAAgAAAAEAAAAAAAAAAQAAADwAAADo9rxR9zFfwAIAAAADAAAA
BAAAAAEAAAAAAAAAHgAAAB4AAAAAAAAAFAAAABQAAAAUAAAAAgAAAAAAAAABAAAACgAAAAAAAAAA
AAAAAAAAAAAAAAAKAAAAAAAAAAAAAAAAAAAAAAAAAAoAAAAAAAAAAAAAAAoAAAAAAAAAAAAAAAAA
AAAAAAAACgAAAAAAAAAAAAAAAAAAAAAAAAAKAAAAAAAAAAAAAAACAAAAAAAAAAEAAAADAAAAAAAA
AAEAAAACAAAABAAAAAAAAAABAAAAAgAAAAMAAAAAAAAA', 'base64') AS model;
SELECT results_eq('SELECT p.* FROM frozen, rasfp.bn_probabilities(model) AS p',
                  'SELECT p.* FROM m, rasfp.bn_probabilities(model) AS p', 'a frozen model opens');

\ir ../include/resealed.sql
CREATE FUNCTION outcome(model bytea) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM rasfp.model_info(model), rasfp.bn_dot(model), rasfp.bn_blanket(model, 1), count(*) FROM rasfp.bn_probabilities(model);
    RETURN (SELECT bool_and(surprise >= 0 AND surprise < 'infinity')::text
            FROM (VALUES ('{0, 1, 1, 0}'::int[]), ('{NULL, 9, 1, NULL}')) AS given (levels),
                 rasfp.bn_expected(model, levels),
                 unnest(rasfp.bn_node_surprises(model, levels) || rasfp.bn_surprise(model, levels)) AS surprise);
EXCEPTION WHEN invalid_binary_representation THEN
    RETURN 'refused';
END $$;
SELECT is(resealed(model), model, 'the test''s checksum is the real one') FROM m;
SELECT set_eq('SELECT DISTINCT outcome(resealed(set_byte(model, at, byte)))
               FROM m, generate_series(16, length(model) - 1) AS at, unnest(ARRAY[0, 1, 2, 3, 127, 255]) AS byte',
              ARRAY['true', 'refused'], 'any changed byte gives finite surprises or a refusal');
SELECT set_eq('SELECT DISTINCT outcome(resealed(substr(model, 1, n))) FROM m, generate_series(16, length(model) - 1) AS n',
              ARRAY['refused'], 'any cut is refused');
-- In a chain of three nodes with one level each, byte 122 is the parent of node 2.
CREATE TABLE chain AS SELECT rasfp.bn_learn('{0, 0, 0}', '{"required": [[1, 2], [2, 3]]}') AS chain;
SELECT throws_like('SELECT rasfp.bn_edges(' || model || ') FROM m, chain', message, message)
FROM (VALUES ('set_bit(model, 999, 1 - get_bit(model, 999))', '%wrong checksum'),
             ('resealed(set_byte(chain, 122, 2))', '%its edges form a cycle'),
             ($$resealed(model || '\x00'::bytea)$$, '%bytes follow its end'),
             ('resealed(set_byte(model, 8, 2))', 'model is of kind "cnn", not "network"'),
             ('resealed(set_byte(model, 12, 99))', '%format version 99%')) AS cases (model, message);

SELECT * FROM finish();
