\ir ../retention_helpers.sql
SELECT no_plan();
SET check_function_bodies = off;

-- Each change is made to a twin as well, which has no policy.
CREATE TABLE t AS SELECT * FROM readings(4, 3);
CREATE TABLE twin AS TABLE t;
CREATE FUNCTION on_both(statement text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format(statement, 't');
    EXECUTE format(statement, 'twin');
END $$;
CREATE FUNCTION agrees(what text) RETURNS text LANGUAGE sql AS $$
    SELECT ok(differences('t_history', 'twin') = 0 AND rasfp._column_list('t_history') = rasfp._column_list('twin'), what)
$$;
SELECT rasfp.add_retention_policy('t', '1 day') \gset
CALL rasfp.run_retention();

SELECT on_both($$ALTER TABLE %1$s ADD note text, ADD site text NOT NULL DEFAULT 'o''hare';
                 INSERT INTO %1$s (ts, node, note, site) VALUES ('2020-01-02', 'n001', 'late', 'b')$$) \gset
CALL rasfp.run_retention();
SELECT agrees('a run takes up new columns, with the value that old rows got');

SELECT on_both($$ALTER TABLE %1$s RENAME temp TO x; ALTER TABLE %1$s RENAME power TO temp;
                 ALTER TABLE %1$s RENAME x TO power; ALTER TABLE %1$s RENAME ts TO at;
                 ALTER TABLE %1$s RENAME fan TO rpm; ALTER TABLE %1$s ADD fan integer$$) \gset
SELECT rasfp.refresh_history('t') \gset
SELECT agrees('renamed columns keep their values, even when names are swapped or used again');

CREATE ROLE retention_viewer;
REVOKE SELECT ON t_history FROM PUBLIC;
GRANT SELECT (node, note) ON t_history TO retention_viewer WITH GRANT OPTION;
SELECT rasfp.drop_column('t', 'note') \gset
ALTER TABLE twin DROP note;
SELECT on_both('ALTER TABLE %s ADD note text'), rasfp.refresh_history('t') \gset
SELECT agrees('a dropped column''s values do not return with its name');
SELECT ok(has_column_privilege('retention_viewer', 't_history', 'node', 'SELECT WITH GRANT OPTION')
          AND NOT has_table_privilege('retention_viewer', 't_history', 'SELECT'), 'a rebuilt view keeps its grants');

SET TimeZone = 'Asia/Tokyo';
SELECT on_both('ALTER TABLE %s ALTER site DROP DEFAULT') \gset
CREATE TYPE site AS ENUM ('o''hare', 'b');
SELECT rasfp.retype_column('t', 'temp', 'numeric(6, 1)', 'temp / 10 -- a comment'), rasfp.retype_column('t', 'rpm', 'bigint'),
       rasfp.retype_column('t', 'at', 'timestamp'), rasfp.retype_column('t', 'site', 'site', 'site::site'),
       rasfp.retype_column('t', 'node', 'integer', 'substr(node, 2)::integer') \gset
ALTER TABLE twin ALTER temp TYPE numeric(6, 1) USING temp / 10, ALTER rpm TYPE bigint, ALTER at TYPE timestamp;
ALTER TABLE twin ALTER site TYPE site USING site::site,
    ALTER node TYPE integer USING substr(node, 2)::integer;
RESET TimeZone;
SELECT agrees('archived rows are converted as live ones are');
SELECT is(rows_in(condition), rows_in(replace(condition, 't_history', 'twin')), 'and are found by their new time and place')
FROM (VALUES ($$t_history WHERE node = 2 AND at > '2020-01-04'$$)) AS c (condition);
SELECT throws_ok($$SELECT rasfp.retype_column('t', 'rpm', 'varchar(2)')$$, '22001', NULL, 'an archived value that does not fit stops it');
SELECT throws_ok($$SELECT rasfp.retype_column('t', 'rpm', 'int; DROP TABLE twin')$$, '42601', NULL, 'a type is only a type');
SELECT throws_like($$SELECT rasfp.retype_column('t', 'at', 'text')$$, '%must keep a time%', 'the time stays a time');
SELECT throws_like($$SELECT rasfp.drop_column('t', 'at')$$, 'cannot drop column "at"%', 'and stays');
SELECT throws_ok($$SELECT rasfp.drop_column('t', 'nothing')$$, '42703', NULL, 'an unknown column is refused');
SELECT agrees('none of which changed anything');

-- By hand, without the view.
SELECT on_both('ALTER TABLE %1$s DROP fan CASCADE; ALTER TABLE %1$s ALTER power TYPE float8') \gset
SELECT throws_like($$SELECT rasfp.rank_sensors('t')$$, '%no history view', 'a workflow never reads a shorter history');
CALL rasfp.run_retention();
SELECT agrees('a run makes a dropped view again');
DROP VIEW t_history;
SELECT on_both('ALTER TABLE %s ALTER rpm TYPE real USING rpm / 60') \gset
SELECT throws_like($$SELECT rasfp.refresh_history('t')$$, '%is real, but bigint in the archive', 'a conversion is not guessed');
SELECT rasfp.retype_column('t', 'rpm', 'real', 'rpm / 60') \gset
SELECT agrees('but can be given afterwards');
DROP EXTENSION rasfp CASCADE;
ALTER TABLE t RENAME rpm TO speed;
CREATE EXTENSION rasfp;
SELECT throws_like($$SELECT rasfp.refresh_history('t')$$, '%column "rpm", which the table lacks', 'nor is an unseen rename taken for a drop');
ALTER TABLE t RENAME speed TO rpm;
SELECT rasfp.refresh_history('t') \gset

CREATE SCHEMA elsewhere;
ALTER TABLE t RENAME TO moved;
ALTER TABLE moved SET SCHEMA elsewhere;
CREATE TABLE t (LIKE twin);
INSERT INTO t SELECT * FROM twin LIMIT 5;
INSERT INTO elsewhere.moved TABLE t;
INSERT INTO twin TABLE t;
CALL rasfp.run_retention();
SELECT agrees('a policy follows its table to a new name');
SELECT is(rows_in('t') - rows_in('elsewhere.moved'), 5::bigint, 'and leaves the table that took the old one');
SELECT throws_ok('DROP TABLE t_archive', '2BP01', NULL, 'an archive is not dropped by accident');
SELECT throws_ok('DROP EXTENSION rasfp', '2BP01', NULL, 'nor is the extension');

DROP TABLE elsewhere.moved CASCADE;
CALL rasfp.run_retention();
SELECT matches(error, 'archived rows stay in public.t_archive', 'the log says where a dropped table''s rows are')
FROM rasfp.retention_log WHERE status = 'removed';
TRUNCATE t;
SELECT throws_like($$SELECT rasfp.add_retention_policy('t', '1 day')$$, '%t_archive already exists', 'they are not taken unasked');
SELECT rasfp.add_retention_policy('t', '1 day', archive => 't_archive') \gset
SELECT agrees('a new table can take them over');

DROP EXTENSION rasfp CASCADE;
CREATE EXTENSION rasfp;
CALL rasfp.run_retention();
SELECT agrees('archive and policy outlive the extension');

SELECT rasfp.remove_retention_policy('t') \gset
SELECT is_empty('TABLE rasfp.retention_policies', 'a policy is removed');
SELECT agrees('and its rows stay readable');
SELECT rasfp.remove_retention_policy('t', 'restore') \gset
SELECT ok(differences('t', 'twin') = 0 AND to_regclass('t_archive') IS NULL
          AND NOT EXISTS (SELECT FROM pg_policy), 'or go back, leaving nothing behind');

SELECT rasfp.add_retention_policy('t', '1 day') \gset
DROP TABLE t_archive CASCADE;
SELECT throws_like('TABLE t_history', 'the archive that % reads is gone', 'a history without its archive is an error');
SELECT throws_like($$SELECT rasfp.retention_preview('t')$$, '%lost the link%', 'and so is the policy');
SELECT rasfp.remove_retention_policy('t') \gset
SELECT is_empty('TABLE rasfp.retention_policies', 'which can still be removed');

-- Putting rows back.
CREATE TABLE keyed AS SELECT * FROM readings(3, 2);
ALTER TABLE keyed ADD PRIMARY KEY (node, ts);
SELECT rasfp.add_retention_policy('keyed', '1 day') \gset
CALL rasfp.run_retention();
ALTER TABLE keyed ADD id serial;
INSERT INTO keyed (ts, node) VALUES ('2020-01-01 01:00Z', 'n001'), ('2020-01-01 02:00Z', 'n002');
CREATE TABLE keyed_before AS SELECT ts, node, power FROM keyed_history;
SELECT results_eq($$SELECT * FROM rasfp.restore_rows('keyed', '2020-01-01 01:00Z', '2020-01-01 03:00Z')$$,
                  'VALUES (34::bigint, 2::bigint)', 'a period goes back, and conflicts are counted');
SELECT is(differences('(SELECT ts, node, power FROM keyed_history)', 'keyed_before'), 0::bigint, 'they stay in the archive');
SELECT throws_like($$SELECT rasfp.remove_retention_policy('keyed', 'restore')$$, '2 rows cannot go back%', 'and keep it from being removed');
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.ts := now(); RETURN NEW; END$$;
CREATE TRIGGER stamp BEFORE INSERT ON keyed FOR EACH ROW EXECUTE FUNCTION stamp();
SELECT throws_like($$SELECT rasfp.restore_rows('keyed')$$, '%trigger stamp could change%', 'a trigger may not change them');
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT throws_like($$SELECT rasfp.remove_retention_policy('keyed', 'restore')$$, '%READ COMMITTED', 'an old snapshot may not move rows');
COMMIT;
SELECT rasfp.pause_retention('keyed') \gset
CALL rasfp.run_retention();
SELECT is(rows_in('keyed'), 36::bigint, 'a paused policy leaves them in the table');

CREATE TABLE checked AS SELECT timestamp '2020-01-01' AS ts, i FROM generate_series(1, 9) AS i;
SELECT rasfp.add_retention_policy('checked', '1 day') \gset
CALL rasfp.run_retention();
ALTER TABLE checked ADD CHECK (i > 4);
SELECT results_eq($$SELECT * FROM rasfp.restore_rows('checked')$$, 'VALUES (5::bigint, 4::bigint)',
                  'any constraint can keep rows in the archive');

-- Partitions.
CREATE TABLE parted (LIKE keyed_before) PARTITION BY RANGE (ts);
CREATE TABLE parted_old (power float8, node text, ts timestamptz) WITH (autovacuum_enabled = off);
ALTER TABLE parted ATTACH PARTITION parted_old FOR VALUES FROM (MINVALUE) TO ('2020-01-02Z');
CREATE TABLE parted_rest PARTITION OF parted DEFAULT;
INSERT INTO parted TABLE keyed_before UNION ALL SELECT now(), 'n001', 1;
CREATE TABLE parted_before AS TABLE parted;
SELECT rasfp.add_retention_policy('parted', '1 day') \gset
CALL rasfp.run_retention();
SELECT cmp_ok(pg_relation_size('parted_old'), '>', 0::bigint, 'a run only deletes');
CALL rasfp.run_retention();
SELECT ok(pg_relation_size('parted_old') = 0 AND max(released_bytes) > 0, 'a later one returns an empty partition''s space')
FROM rasfp.retention_log;
SELECT ok(differences('parted_history', 'parted_before') = 0 AND rows_in('parted') = 1, 'a partitioned table loses nothing');

-- Tables from which a delete does more, or less, than remove rows.
CREATE FUNCTION is_refused(change text, message text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN throws_like('CREATE TABLE s (ts timestamptz PRIMARY KEY); ' || change
                       || $sql$; SELECT rasfp.add_retention_policy('s', '1 day')$sql$, message, change);
END $$;
SELECT is_refused(change, message) FROM (VALUES
    ('CREATE TABLE c (ts timestamptz REFERENCES s ON DELETE CASCADE)', '%is referred to by foreign key%'),
    ('CREATE TRIGGER d AFTER DELETE ON s EXECUTE FUNCTION stamp()', '%has delete trigger d'),
    ('CREATE RULE r AS ON DELETE TO s DO INSTEAD NOTHING', '%has delete rule r'),
    ('CREATE PUBLICATION p FOR ALL TABLES', '%deletes published by p'),
    ('CREATE TABLE c (extra int) INHERITS (s)', '%inheritance'),
    ('DROP TABLE s; CREATE VIEW s AS TABLE twin', '%not a permanent table'),
    ('DROP TABLE s; ALTER TABLE parted_old RENAME TO s', '%is a partition'),
    ('ALTER TABLE s ADD "time" timestamptz', '%two columns that could be "ts"%')) AS c (change, message);
CREATE TRIGGER d AFTER DELETE ON parted_old EXECUTE FUNCTION stamp();
SELECT throws_like($$SELECT rasfp.retention_preview('parted')$$, '%its partition public.parted_old has delete trigger d',
                   'the checks hold after the policy was added');

CREATE TABLE "a ""b""; %s" ("when %I" timestamp, seen timestamp, "wh'ere" text);
INSERT INTO "a ""b""; %s" VALUES ('2020-01-01', now(), 'x');
SELECT rasfp.add_retention_policy('"a ""b""; %s"', '1 day', 0.1, time_column => 'when %I', place_column => 'wh''ere') \gset
CALL rasfp.run_retention('"a ""b""; %s"');
SELECT is(restored, 1::bigint, 'names stay names') FROM rasfp.restore_rows('"a ""b""; %s"');

CREATE TABLE rewritten AS SELECT * FROM readings(1, 1);
SELECT rasfp.add_retention_policy('rewritten', '1 day') \gset
CALL rasfp.run_retention('rewritten');
ALTER TABLE rewritten ADD site varchar(5) NOT NULL DEFAULT 'a', ADD id serial;
SELECT rasfp.refresh_history('rewritten') \gset
SELECT results_eq('SELECT DISTINCT site::text, id FROM rewritten_history', $$VALUES ('a', NULL::integer)$$,
                  'a required column has its constant default, even after a rewrite');
SELECT * FROM finish();
