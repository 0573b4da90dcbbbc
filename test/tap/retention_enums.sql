\ir ../retention_helpers.sql
SELECT no_plan();

-- The twin has no policy.
CREATE TYPE host AS ENUM ('n001', 'n002', 'n003', 'NULL', '');
CREATE DOMAIN peer AS host;
CREATE TABLE t AS SELECT ts, node::host, node::host::peer AS peer, power FROM readings(3, 1);
CREATE TABLE twin AS TABLE t;
CREATE FUNCTION agrees(what text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN ok(differences('t_history', 'twin') = 0 AND bool_and(
                  rows_in(format('t_history WHERE node = %L', node)) = rows_in(format('twin WHERE node = %L', node))), what)
    FROM unnest(enum_range(NULL::host)) AS node;
END $$;
SELECT rasfp.add_retention_policy('t', '1 day') \gset
CALL rasfp.run_retention();

ALTER TYPE host RENAME VALUE 'n001' TO 'z';
SELECT agrees('archived rows follow a renamed value at once');
ALTER TYPE host RENAME VALUE 'n002' TO 'n001';
BEGIN;
ALTER TYPE host ADD VALUE 'n002';
SELECT lives_ok($$SELECT rasfp.refresh_history('t')$$, 'a value may be added in the transaction of a refresh');
COMMIT;
SELECT agrees('even when its name goes to another');

ALTER TABLE t ADD spare host DEFAULT 'n002', ADD other host DEFAULT 'z';
ALTER TABLE twin ADD spare host DEFAULT 'n002', ADD other host DEFAULT 'z';
INSERT INTO t SELECT '2020-02-01', node, node, 1, node, node FROM unnest(enum_range(NULL::host)) AS node;
INSERT INTO twin TABLE t;
CALL rasfp.run_retention();
SELECT is(rows_in('t'), 0::bigint, 'later rows move');
ALTER TYPE host RENAME VALUE 'n002' TO 'y';
SELECT agrees('and follow too, as new columns'' defaults do');
SELECT is(chunks_unpacked($$SELECT * FROM t_history WHERE node = ''$$), 1, 'a place still skips chunks');

SELECT rasfp.restore_rows('t', until => '2020-01-01 06:00Z') \gset
SELECT agrees('a chunk that is packed again keeps its values');
SELECT rasfp.retype_column('t', name, 'text') FROM unnest('{node,peer,spare,other}'::name[]) AS name \g /dev/null
SELECT is(differences('t_history', '(SELECT ts, node::text, peer::text, power, spare::text, other::text FROM twin)'),
          0::bigint, 'text gets the present names');
DROP TABLE twin;
SELECT lives_ok('ALTER TABLE t ALTER spare DROP DEFAULT, ALTER other DROP DEFAULT; DROP DOMAIN peer; DROP TYPE host',
                'and the archive lets the type go');
SELECT * FROM finish();
