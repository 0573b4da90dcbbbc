-- The form that parallel plans and Citus need of an aggregate, and the plans under default settings.
SELECT no_plan();

CREATE VIEW aggregates AS
SELECT p.proname AS name, p.proparallel, p.proargtypes::oid[] AS types, a.*
FROM pg_aggregate AS a JOIN pg_proc AS p ON p.oid = a.aggfnoid WHERE p.pronamespace = 'rasfp'::regnamespace;
CREATE VIEW split AS SELECT * FROM aggregates WHERE aggcombinefn <> 0;

SELECT set_eq('SELECT name FROM aggregates WHERE aggcombinefn = 0', '{cnn_train}'::name[],
              'only training a network has no combine function');
SELECT is_empty($$SELECT aggfnoid FROM split WHERE proparallel <> 's' OR aggkind <> 'n' OR aggtranstype <> 'internal'::regtype
                  OR aggserialfn = 0 OR aggdeserialfn = 0 OR aggfinalextra$$, 'each can send its state');
SELECT is_empty($$SELECT part::regproc FROM split, unnest(ARRAY[aggtransfn, aggcombinefn, aggserialfn, aggdeserialfn, aggfinalfn]) AS part
                  JOIN pg_proc AS p ON p.oid = part
                  WHERE p.proparallel <> 's' OR p.provolatile <> 'i' OR p.proisstrict AND part IN (aggtransfn, aggcombinefn)$$,
                'whose parts are safe and immutable, and take a missing state');
SELECT set_eq($$SELECT name FROM split WHERE name LIKE '%state%' GROUP BY name
                HAVING NOT bool_or(EXISTS (SELECT FROM pg_type WHERE oid = ANY (types) AND typtype = 'p'))$$,
              '{clusters_state,pearson_state,info_gain_state,correlation_state,merge_states}'::name[],
              'the state aggregates declare the exact types of their arguments');

CREATE FUNCTION is_split(query text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN plan @? '$.**."Workers Planned"';
END $$;

CREATE TABLE narrow AS
SELECT n, timestamptz '2025-01-01' + n * interval '1 s' AS ts, ARRAY[n % 3, n % 5] AS r, n % 7 = 0 AS abnormal, 'R0' || n % 9 AS word
FROM generate_series(1, 200000) AS n;
CREATE TABLE small AS TABLE narrow LIMIT 5000;
CREATE TABLE wide (n integer, r float8[], abnormal boolean);
ALTER TABLE wide ALTER r SET STORAGE EXTERNAL;
INSERT INTO wide SELECT n, ARRAY[n % 7, n % 11] || array_fill(n, '{998}'), n % 7 = 0 FROM generate_series(1, 3000) AS n;
CREATE TABLE windows AS
SELECT rasfp.event_features(ts, word, 'a', 'b') AS features, bool_and(NOT abnormal) AS label FROM small GROUP BY n / 2;
ANALYZE narrow, small, wide, windows;
SELECT rasfp.import_model('cnn', rasfp.cnn_train(features, label, '{"epochs": 1}')) FROM (TABLE windows LIMIT 100) AS w \gset
SELECT rasfp.import_model('bn', rasfp.bn_learn(r)) AS a, rasfp.import_model('words', rasfp.mine_templates(word)) AS b FROM small \gset

SELECT ok(is_split(format('SELECT %s FROM narrow', call)) AND NOT is_split(format('SELECT %s FROM small', call)),
          call || ': workers for a large table alone')
FROM unnest(ARRAY[
    $$rasfp.temporal_clusters(ts, '1 s')$$, $$rasfp.clusters_state(ts, '1 s')$$, 'rasfp.pearson_rank(r, abnormal)',
    'rasfp.info_gain_rank(r, abnormal)', 'rasfp.correlation_matrix(r)', 'rasfp.correlation_state(r)', 'rasfp.bn_learn(r)',
    'rasfp.mine_templates(word)', 'rasfp.event_features(ts, word, word, word)', 'max(rasfp.message_template(word))',
    $$max(rasfp.scope(word, 'rack'))$$, $$max(rasfp.template_id((SELECT rasfp.model('words')), word))$$,
    $$max(rasfp.bn_surprise((SELECT rasfp.model('bn')), r))$$]) AS call;
SELECT ok(NOT is_split('SELECT rasfp.kd_select(n, r, 10, 0.1) FROM narrow'), 'kd_select would spend more on sending its rows');

SELECT ok(greatest(pg_relation_size('wide'), pg_relation_size('windows')) < pg_size_bytes(current_setting('min_parallel_table_scan_size')),
          'two heaps that PostgreSQL would not share');
CREATE FUNCTION agrees(query text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    answers text[];
    answer text;
BEGIN
    FOR workers IN 0..2 BY 2 LOOP
        PERFORM set_config('max_parallel_workers_per_gather', workers::text, true);
        EXECUTE format('CREATE TEMP TABLE answer AS %s', query);
        EXECUTE 'SELECT string_agg(a::text, '''' ORDER BY a::text) FROM answer AS a' INTO answer;
        DROP TABLE answer;
        answers := answers || answer;
    END LOOP;
    RETURN answers[1] = answers[2];
END $$;
\set cnn 'rasfp.cnn_predict((SELECT rasfp.model(''cnn'')), features)'
SELECT ok(is_split(query) AND agrees(query), query) FROM unnest(ARRAY[
    'SELECT rasfp.info_gain_rank(r, abnormal) FROM wide',
    'SELECT n % 2 AS half, (rasfp.pearson_rank(r[:2], abnormal))[1].feature FROM wide WHERE n > 5 GROUP BY 1',
    'SELECT ' || :'cnn' || ' FROM windows', 'SELECT max(' || :'cnn' || ') FROM windows',
    'SELECT label FROM windows WHERE ' || :'cnn' || ' > 0']) AS query;
SELECT ok(agrees(query), query) FROM unnest(ARRAY[
    'SELECT unnest(ARRAY[1, 2]), (rasfp.pearson_rank(r, abnormal))[1].feature FROM wide GROUP BY 1',
    'SELECT generate_series(1, 2), ' || :'cnn' || ' FROM windows',
    'SELECT max(' || :'cnn' || ') FROM windows TABLESAMPLE SYSTEM (50) REPEATABLE (1)',
    'SELECT max(' || :'cnn' || ') FROM windows WHERE false',
    'SELECT max(' || :'cnn' || ') FROM windows JOIN small ON n = 1']) AS query;
ALTER TABLE wide SET (parallel_workers = 0);
SELECT ok(NOT is_split('SELECT rasfp.pearson_rank(r, abnormal) FROM wide'), 'a table''s own setting wins');

SELECT * FROM finish();
