\ir ../retention_helpers.sql
SELECT no_plan();
SELECT setseed(0.5) \gset

CREATE TYPE mood AS ENUM ('ok', 'bad');
CREATE TYPE pair AS (a float8, b text, m mood);
CREATE DOMAIN percent AS real CHECK (VALUE <= 100);
CREATE TABLE kinds (
    ts timestamptz, node text, b boolean, i2 smallint, i4 integer, i8 bigint, f4 real, f8 float8,
    n numeric, fixed numeric(10, 3), mixed numeric, m money, d date, plain timestamp, t time, tz timetz,
    span interval, c char(5), v varchar(9), "odd ""name" text, nm name, ch "char", raw bytea, j json,
    jb jsonb, x xml, u uuid, ip inet, mac macaddr, bits varbit, p point, bx box, r tstzrange, fa float8[],
    ta text[], ma mood[], e mood, pr pair, dom percent, words tsvector, o oid, lsn pg_lsn, rel regclass,
    doubled integer GENERATED ALWAYS AS (i2 * 2) STORED, id bigint GENERATED ALWAYS AS IDENTITY);
INSERT INTO kinds
SELECT timestamptz '2020-01-01Z' + i * interval '1.000001 s', 'né' || i % 3, i % 2 = 0,
       (ARRAY[-32768, 32767, 0])[1 + i % 4], (ARRAY[-2147483648, 2147483647, i])[1 + i % 4],
       (ARRAY[-9223372036854775808, 9223372036854775807, 0, i])[1 + i % 5],
       ('{NaN,Infinity,-Infinity,-0,0,1e-45,3.4028235e38,0.1}'::real[])[1 + i % 9],
       (ARRAY['NaN', 'inf'::float8 - 'inf', '-inf', '-0', 5e-324, 1.7976931348623157e308, random()])[1 + i % 8],
       ('{NaN,1e-300,1.10,1.1,1e100,Infinity}'::numeric[])[1 + i % 7], i / 7.0 - 20,
       ('{0,0.00,-0.5,12,1.250,-3.000001,100}'::numeric[])[1 + i % 8], (i * 1.01)::money,
       ('{infinity,-infinity,4713-01-01 BC,2020-02-03,5874897-12-31}'::date[])[1 + i % 6],
       ('{infinity,0044-03-15 BC,2020-03-29 02:30:00.000001}'::timestamp[])[1 + i % 4],
       time '23:59:59.999999', timetz '01:02+05:45',
       ('{1 mon -1 day,30 days,-1 us,24 h}'::interval[])[1 + i % 5], 'ab', ' x ',
       CASE i % 5 WHEN 0 THEN '' WHEN 1 THEN E'a\n''\\日本' WHEN 2 THEN repeat(md5(i::text), i * 3) END,
       'name', chr(65 + i % 26), decode('00ff' || md5(i::text), 'hex'), '{"a":  1, "a": 2}',
       jsonb_build_object('k', i / 3.0), '<?xml version="1.0"?><a/>b', md5(i::text)::uuid, '10.0.0.1/8',
       '08:00:2b:01:02:03', B'101', point(random(), 'NaN'), box(point(0, 0), point(random(), 1)),
       tstzrange('2020-02-03 04:05Z', NULL), ARRAY[[random(), NULL], ['-0', 'inf'::float8 - 'inf']],
       '[2:4]={NULL,"NULL","a,b"}', '{ok,bad}', (enum_range(NULL::mood))[1 + i % 3],
       CASE WHEN i % 2 = 0 THEN (random(), NULL, 'ok')::pair ELSE (NULL, NULL, NULL)::pair END, i / 9.0,
       to_tsvector('simple', 'a b ' || i), 4294967295, 'A/B', 'pg_class'
FROM generate_series(1, 600) AS i;
INSERT INTO kinds (ts) VALUES ('2020-01-01Z'), ('-infinity'), ('infinity'), (NULL), (now());
CREATE TABLE kinds_before AS TABLE kinds;

SELECT is(rasfp.add_retention_policy('kinds', '1 day')::text, 'kinds_history', 'a policy gives its view');
SELECT results_eq($$SELECT rows, inexact_rows, bounds FROM rasfp.retention_preview('kinds')$$,
                  $$VALUES (602::bigint, 0::bigint, '{}'::jsonb)$$, 'the preview counts the due rows');
SELECT is(rows_in('kinds') + rows_in('kinds_archive'), 605::bigint, 'and changes nothing');

SET DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard; SET TimeZone = 'Asia/Kathmandu';
SET extra_float_digits = -5; SET bytea_output = escape;
CALL rasfp.run_retention();
SET DateStyle = 'Postgres, MDY'; SET TimeZone = 'America/St_Johns'; SET array_nulls = off; SET xmloption = document;
SELECT is(rows_in('kinds'), 3::bigint, 'recent rows, and those with no time, stay');
SELECT is(differences('kinds_history', 'kinds_before'), 0::bigint, 'every type comes back bit for bit');
SELECT is(current_setting('DateStyle'), 'Postgres, MDY', 'the session keeps its settings');
CREATE TABLE chunks_before AS TABLE kinds_archive;
CALL rasfp.run_retention();
SELECT is(differences('kinds_archive', 'chunks_before'), 0::bigint, 'a second run changes nothing');
SELECT results_eq('SELECT status, rows FROM rasfp.retention_log ORDER BY started',
                  $$VALUES ('done', 602::bigint), ('done', 0)$$, 'both runs are logged');
SELECT is(restored, 602::bigint, 'rows go back') FROM rasfp.restore_rows('kinds');
SELECT is(differences('kinds', 'kinds_before') + rows_in('kinds_archive'), 0::bigint, 'as they were');
RESET ALL;
SET client_min_messages = error;
SELECT rasfp.remove_retention_policy('kinds', 'drop') \gset

-- Each column takes another path through the coder. Rows are shuffled, and some are there twice.
CREATE TABLE shapes AS
SELECT timestamptz '2020-01-01Z' + (i / 7) * interval '1 min' + random() * interval '1 s' AS ts,
       CASE WHEN i % 101 > 0 THEN i % 7 END AS node, 42 AS constant, i::bigint * 1000003 AS line,
       i % 37 * 11 % 23 AS periodic, hashint8extended(i, 1) AS wild,
       hashint8extended(i, 2) >> (i % 64) AS any_length, (i::bigint % 2) << 63 AS extremes,
       round((random() * 100)::numeric, 2)::float8 AS decimals, floor(random() * 4000) / 45 AS means,
       random()::real::float8 AS widened, (random() - 0.5) * 10 ^ (i % 600 - 300)::float8 AS magnitudes,
       CASE WHEN random() < 0.01 THEN 'NaN' ELSE round(random() * 50) / 10 END::real AS with_nan,
       CASE WHEN random() < 0.5 THEN i END AS half_null, NULL::float8 AS all_null,
       CASE WHEN i % 1000 < 10 THEN random() END AS sparse, CASE WHEN i % 1000 < 10 THEN md5(i::text) END AS rare,
       'message ' || (random() * 900)::int AS message
FROM generate_series(1, 30000) AS i ORDER BY random();
INSERT INTO shapes SELECT * FROM shapes LIMIT 500;
CREATE TABLE shapes_before AS TABLE shapes;
CREATE TABLE small_batches AS TABLE shapes;
SELECT rasfp.add_retention_policy('shapes', '1 day'), rasfp.add_retention_policy('small_batches', '1 day') \gset
CALL rasfp.run_retention('shapes');
SELECT is(differences('shapes_history', 'shapes_before'), 0::bigint, 'numbers of every shape come back');
SET rasfp.memory_limit = '4MB';
CALL rasfp.run_retention('small_batches', max_time => '1 us');
SELECT results_eq($$SELECT status, rows BETWEEN 1 AND 3000 FROM rasfp.retention_log WHERE relation ~ 'small'$$,
                  $$VALUES ('unfinished', true)$$, 'a run out of time stops after one batch');
CALL rasfp.run_retention('small_batches');
RESET rasfp.memory_limit;
SELECT is(differences('small_batches_history', 'shapes_before') + rows_in('small_batches'), 0::bigint,
          'many small batches lose nothing');

CREATE TABLE instant AS SELECT date '2020-01-01' AS ts, i FROM generate_series(1, 40000) AS i;
SELECT rasfp.add_retention_policy('instant', '1 day') \gset
SET rasfp.memory_limit = '4MB';
CALL rasfp.run_retention('instant');
RESET rasfp.memory_limit;
SELECT results_eq('SELECT count(*), count(DISTINCT i), rows_in(''instant'') FROM instant_history',
                  'VALUES (40000::bigint, 40000::bigint, 0::bigint)', 'nor do more rows of one time than a batch takes');

-- Pruning.
CREATE TABLE fleet AS SELECT * FROM readings(100, 12);
CREATE TABLE fleet_before AS TABLE fleet;
CREATE TABLE naive AS SELECT ts AT TIME ZONE 'UTC' AS time, substr(node, 2)::int AS host FROM fleet;
CREATE TABLE naive_before AS TABLE naive;
SELECT rasfp.add_retention_policy('fleet', '1 day'), rasfp.add_retention_policy('naive', '1 day') \gset
CALL rasfp.run_retention();

CREATE FUNCTION reads_only_its_chunks(relation text, condition text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    holding integer;
    unpacked integer := chunks_unpacked(format('SELECT * FROM %s_history WHERE %s', relation, condition));
BEGIN
    EXECUTE format('SELECT count(DISTINCT archive_chunk) FROM (SELECT * FROM %s_archived OFFSET 0) AS r WHERE %s',
                   relation, condition) INTO holding;
    RETURN ok(unpacked = holding AND unpacked < rows_in(relation || '_archive'),
              format('%s unpacks %s chunks, and %s hold it', condition, unpacked, holding));
END $$;
SELECT reads_only_its_chunks(relation, condition) FROM (VALUES
    ('fleet', $$node = 'n042' AND ts >= '2020-01-05' AND ts < '2020-01-06'$$),
    ('fleet', $$node IN ('n001', 'n100')$$),
    ('fleet', $$node LIKE 'n00%'$$),
    ('fleet', $$'2020-01-02' > ts OR ts IS NULL$$),
    ('fleet', $$ts > now() - interval '1 day'$$),
    ('fleet', $$ts = (SELECT date '2020-01-12') AND node = (SELECT 'n007')$$),
    ('naive', $$host = 42::bigint AND time BETWEEN timestamptz '2020-01-11 12:00Z' AND now()$$)) AS c (relation, condition);

SET TimeZone = 'Pacific/Chatham';
CREATE TABLE conditions AS
SELECT relation, format('%s %s %s %L %s %s', time, ('{<,<=,=,>=,>}'::text[])[1 + i % 5],
                        ('{timestamptz,timestamp,date}'::text[])[1 + i % 3],
                        edge + (i % 7 / 5 * interval '13:45') + (i % 4 / 3 * interval '1 us'),
                        ('{AND,OR,AND NOT}'::text[])[1 + i / 3 % 3], place) AS condition
FROM generate_series(1, 30) AS i,
     LATERAL (SELECT CASE i % 2 WHEN 0 THEN first_time ELSE last_time END, first_place
              FROM fleet_archive ORDER BY hashint8(id + i) LIMIT 1) AS chunk (edge, node),
     LATERAL (VALUES ('fleet', 'ts', format('node = %L', node)),
                     ('naive', 'time', 'host = ' || substr(node, 2))) AS r (relation, time, place);
SELECT is_empty($$SELECT condition FROM conditions WHERE rows_in(relation || '_history WHERE ' || condition)
                                                     <> rows_in(relation || '_before WHERE ' || condition)$$,
                'conditions on the edges of chunks, in any time type, find every row');
RESET TimeZone;
SELECT results_eq($$SELECT (SELECT count(*) FROM fleet_history WHERE node = wanted)
                    FROM unnest('{n003,none,NULL,n099}'::text[]) AS wanted$$,
                  'VALUES (1728::bigint), (0), (0), (1728)', 'a scan starts again with each parameter');
SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
SELECT is(sum(fan), (SELECT sum(fan) FROM fleet_before), 'a parallel plan reads each row once') FROM fleet_history;
SET parallel_leader_participation = off;
SELECT is(chunks_unpacked('SELECT sum(fan) FROM fleet_history'), rows_in('fleet_archive')::integer,
          'and its EXPLAIN counts the chunks that workers unpack');
RESET parallel_leader_participation;

-- Workflows.
CREATE TABLE log AS SELECT ts, location, severity, message FROM rasfp.simulate_events(5000);
CREATE TABLE log_before AS TABLE log;
SELECT rasfp.add_retention_policy('log', '1 day') \gset
CALL rasfp.run_retention('log');
SELECT ok(rows_in('log') = 0 AND rows_in($$rasfp.incidents('log')$$) > 0, 'a workflow finds archived incidents');
SELECT is(differences($$rasfp.incidents('log')$$, $$rasfp.incidents('log_before')$$), 0::bigint, 'the same ones');
ALTER TABLE log RENAME location TO host;
ALTER TABLE log ADD failure boolean DEFAULT true;
ALTER TABLE log_before ADD failure boolean DEFAULT true;
SELECT is(differences($$rasfp.incidents('log', per => 'rack')$$, $$rasfp.incidents('log_before', per => 'rack')$$),
          0::bigint, 'even with columns that the view has yet to learn of');

CREATE TABLE misprinted AS SELECT timestamptz '2020-01-01' AS ts, tsquery 'a & (b & c)' AS query;
SELECT rasfp.add_retention_policy('misprinted', '1 day') \gset
SELECT throws_like($$SELECT rasfp.retention_preview('misprinted')$$, '%"query" would not come back as it is',
                   'a value that prints as another is refused');
SELECT * FROM finish();
