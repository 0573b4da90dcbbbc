\ir ../retention_helpers.sql
SELECT no_plan();

CREATE ROLE keeper;
CREATE ROLE analyst;
CREATE ROLE stranger;
CREATE ROLE bypasser BYPASSRLS;
CREATE SCHEMA site AUTHORIZATION keeper;
CREATE SCHEMA den AUTHORIZATION stranger;
GRANT USAGE ON SCHEMA site, den TO PUBLIC;
GRANT CREATE ON SCHEMA public TO analyst;
SET search_path = site, public;

SET ROLE keeper;
CREATE TABLE t AS SELECT *, fan % 50 = 0 AS failure FROM readings(2, 1);
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO stranger, bypasser;
SELECT rasfp.add_retention_policy('t', '1 day') \gset
ALTER DEFAULT PRIVILEGES REVOKE ALL ON TABLES FROM stranger, bypasser;

RESET ROLE;
CALL rasfp.run_retention();
SELECT is(rows_in('t'), 288::bigint, 'a superuser''s run leaves other roles'' tables');
SELECT throws_like($$SELECT rasfp.add_retention_policy('t', '1 hour')$$, '%belongs to keeper%', 'nor may it set their policies');
SELECT is(owner, 'keeper', 'but it sees them') FROM rasfp.retention_policies;

-- A hostile path changes nothing.
CREATE FUNCTION den.cardinality(rasfp._task[]) RETURNS integer LANGUAGE sql RETURN 0;
CREATE FUNCTION den.never(timestamptz, timestamptz) RETURNS boolean LANGUAGE sql RETURN false;
CREATE OPERATOR den.< (LEFTARG = timestamptz, RIGHTARG = timestamptz, FUNCTION = den.never);
SET ROLE keeper;
SET search_path = den, pg_catalog;
CALL rasfp.run_retention();
SELECT restored FROM rasfp.restore_rows('site.t', until => '2020-01-01 01:00Z') \gset
SET search_path = site, public;
SELECT is(ARRAY[:restored, rows_in('t'), rows_in('t_history')], '{12,12,288}', 'an ordinary role runs its own, on any path');

SET ROLE stranger;
SELECT throws_ok('TABLE ' || relation, '42501', NULL, 'default privileges do not open ' || relation)
FROM unnest('{t_history,t_archived,t_archive}'::text[]) AS relation;
SELECT throws_ok(statement, '42501', NULL, 'a stranger may not ' || statement)
FROM unnest(ARRAY[$$SELECT rasfp.restore_rows('t')$$, $$SELECT rasfp.remove_retention_policy('t', 'drop')$$,
                  $$SELECT rasfp.retention_preview('t')$$, $$SELECT rasfp.drop_column('t', 'fan')$$,
                  $$SELECT rasfp.pause_retention('t')$$,
                  $$SELECT rasfp._repack('t_archived', 'SELECT now() AS ts', 1, true, NULL, 0)$$]) AS statement;
CREATE FOREIGN TABLE den.peek (ts timestamptz OPTIONS (role 'time'), power float8,
                               CONSTRAINT rasfp_archive CHECK ('t_archive'::regclass IS NOT NULL)) SERVER rasfp_archive;
SELECT throws_like('TABLE den.peek', 'permission denied for the archived rows of site.t', 'nor read through a foreign table of its own');
CREATE TABLE den.mine (LIKE pg_catalog.pg_am, ts timestamptz);
SELECT throws_ok($$SELECT rasfp.add_retention_policy('den.mine', '1 day', archive => 't_archive')$$, NULL, NULL, 'nor adopt the archive');
SET ROLE bypasser;
SELECT throws_ok('TABLE t_archive', '42501', NULL, 'BYPASSRLS does not open it either');

SET ROLE keeper;
GRANT SELECT ON ALL TABLES IN SCHEMA site TO stranger;
REVOKE SELECT ON t FROM stranger;
GRANT SELECT (ts, node) ON t TO stranger;
GRANT SELECT ON t TO analyst;
SET ROLE stranger;
SELECT is(rows_in('t_archive'), 0::bigint, 'a later grant on all tables shows no chunk');
SELECT throws_ok('SELECT ts FROM t_history', '42501', NULL, 'a grant on some columns is not enough');
SET ROLE analyst;
SELECT is(rows_in('t_history'), 288::bigint, 'a grant on the table opens its history');
SELECT ok(rows_in($$rasfp.incidents('t', since => '2020-01-01 01:00Z')$$) > 0, 'to workflows too');
PREPARE counted AS SELECT count(*) FROM t_history;
SELECT lives_ok('EXECUTE counted', 'and to a prepared statement');

CREATE FOREIGN TABLE public.own (ts timestamptz OPTIONS (role 'time'),
                                 CONSTRAINT rasfp_archive CHECK ('t_archive'::regclass IS NOT NULL)) SERVER rasfp_archive;
SELECT throws_ok('TABLE own', '42501', NULL, 'but not to its own foreign table, which could name a dropped column');
DROP FOREIGN TABLE own;

RESET ROLE;
CREATE SCHEMA vault AUTHORIZATION keeper;
SET ROLE keeper;
GRANT SELECT ON t_archive TO analyst;
ALTER TABLE t SET SCHEMA vault;
SET ROLE analyst;
SELECT throws_ok('TABLE t_history', '42501', NULL, 'moving the table to a closed schema closes its history');
SELECT is(rows_in('t_archive'), 0::bigint, 'and its chunks');
SET ROLE keeper;
ALTER TABLE vault.t SET SCHEMA site;
ALTER TABLE t DROP temp CASCADE;
SET ROLE analyst;
SELECT throws_ok('SELECT temp FROM t_archived', '42703', NULL, 'a column dropped by hand is hidden at once');
SET ROLE keeper;
SELECT rasfp.refresh_history('t') \gset
SET ROLE analyst;
SELECT is(rows_in('t_archived'), 276::bigint, 'and the others return with the view');

SET ROLE keeper;
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE POLICY one_node ON t USING (node = 'n001');
CREATE VIEW first_node WITH (security_barrier) AS SELECT ts FROM t_archived WHERE node = 'n001';
GRANT SELECT ON t_archive, first_node TO analyst;
SET ROLE analyst;
SELECT is(rows_in('t'), 6::bigint, 'row security works on the table as before');
SELECT throws_ok('EXECUTE counted', '42501', NULL, 'its history gives an error, not fewer rows');
SELECT throws_ok($$SELECT rasfp.incidents('t')$$, '42501', NULL, 'and so does a workflow');
SELECT is(rows_in('t_archive'), 0::bigint, 'no chunk is visible');
SELECT is(rows_in('first_node'), 138::bigint, 'the owner can share archived rows through a view');
SET ROLE keeper;
ALTER TABLE t FORCE ROW LEVEL SECURITY;
SELECT throws_like($$SELECT rasfp.retention_preview('t')$$, '%row security that applies to its owner', 'a job must see every row');
ALTER TABLE t NO FORCE ROW LEVEL SECURITY, DISABLE ROW LEVEL SECURITY;

SET ROLE stranger;
CREATE VIEW den.events AS SELECT now() AS ts, true AS failure;
GRANT SELECT ON den.events TO keeper;
SET ROLE keeper;
SELECT throws_like($$SELECT rasfp.add_retention_policy('t', '1 day', 0.1, events => 'den.events')$$,
                   '%cannot take its failures from%', 'a job runs no other role''s view');
CREATE TABLE events (ts timestamptz, failure boolean);
SELECT rasfp.add_retention_policy('t', '1 day', 0.1, events => 'events') \gset
DROP TABLE events CASCADE;
SELECT throws_like($$SELECT rasfp.retention_preview('t')$$, '%lost the link%', 'nor rounds without its events');
RESET ROLE;
ALTER TABLE t OWNER TO analyst;
SET ROLE keeper;
SELECT matches((rasfp._retention_step((rasfp._retention_tasks(NULL, '1 h'))[1])).entry.error, 'belongs to analyst',
               'nor touches a table that was given away');
RESET ROLE;
DROP TABLE t CASCADE;
SET ROLE analyst;
SELECT throws_ok('TABLE t_archived', '42501', NULL, 'the archive of a dropped table is its owner''s alone');
SET ROLE keeper;
SELECT is(rows_in('t_archived'), 276::bigint, 'who can still read it');
SELECT * FROM finish();
