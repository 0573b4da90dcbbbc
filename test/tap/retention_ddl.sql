-- However many statements change a table before its view is refreshed, its history equals a twin
-- that got the same statements and was never archived.
\ir ../retention_helpers.sql
SELECT no_plan();
SELECT setseed(0.5) \gset
CREATE TYPE mood AS ENUM ('ok', 'sad');
CREATE DOMAIN positive AS integer DEFAULT 7 CHECK (VALUE > 0);

CREATE PROCEDURE start_over(partitioned boolean DEFAULT false) LANGUAGE plpgsql AS $$
BEGIN
    DROP TABLE IF EXISTS t, twin, t_archive, rasfp_policies CASCADE;
    CREATE TABLE twin AS
    SELECT timestamptz '2020-01-01Z' + i * interval '1 h' AS ts, i AS a, -i AS b FROM generate_series(1, 5) AS i;
    IF partitioned THEN
        CREATE TABLE t (LIKE twin) PARTITION BY RANGE (ts);
        CREATE TABLE t_all PARTITION OF t DEFAULT;
    ELSE
        CREATE TABLE t (LIKE twin);
    END IF;
    INSERT INTO t TABLE twin;
    PERFORM rasfp.add_retention_policy('t', '1 day');
    CALL rasfp.run_retention();
END $$;

-- "%s" is the table. CLUSTER rewrites it as VACUUM FULL does, which no event trigger sees.
CREATE FUNCTION agrees_after(statements text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE replace(replace(statements, 'REWRITE', 'CREATE INDEX i ON t (ts); CLUSTER t USING i; DROP INDEX i'), '%s', 't');
    EXECUTE replace(replace(statements, 'REWRITE', ''), '%s', 'twin');
    PERFORM rasfp.refresh_history('t');
    RETURN ok(rows_in('t') = 0 AND differences('t_history', 'twin') = 0
              AND rasfp._column_list('t_history') = rasfp._column_list('twin'), statements);
END $$;

SELECT 'CALL start_over()', format('SELECT agrees_after(%L)', statements) FROM unnest(ARRAY[
    'ALTER TABLE %s ADD c integer DEFAULT 5; REWRITE',
    'ALTER TABLE %s ADD c integer DEFAULT 5; ALTER TABLE %s ALTER c DROP DEFAULT; REWRITE',
    'ALTER TABLE %s ADD c integer NOT NULL DEFAULT 5; ALTER TABLE %s ALTER c SET DEFAULT 6; REWRITE',
    'ALTER TABLE %s ADD c integer, ALTER c SET DEFAULT 5; REWRITE',
    'ALTER TABLE %s ADD c integer DEFAULT 5, ADD d integer DEFAULT nullif(0 * random(), 0)',
    'ALTER TABLE %s ADD c positive, ADD d positive DEFAULT 3',
    $$ALTER TABLE %s ADD c text COLLATE "C" DEFAULT 'x'; ALTER TABLE %s RENAME c TO d; ALTER TABLE %s ADD c text$$,
    'ALTER TABLE %s ADD c integer DEFAULT 5; ALTER TABLE %s DROP c; ALTER TABLE %s ADD c integer',
    'ALTER TABLE %s ADD c integer; ALTER TABLE %s ALTER c TYPE uuid USING NULL',
    'ALTER TABLE %s DROP a CASCADE; ALTER TABLE %s ADD a integer',
    'ALTER TABLE %s DROP a CASCADE, DROP b, ADD a integer DEFAULT 3',
    'ALTER TABLE %s DROP a CASCADE; ALTER TABLE %s RENAME b TO a',
    'SET LOCAL session_replication_role = replica; ALTER TABLE %s DROP a CASCADE; ALTER TABLE %s ADD a integer',
    'DROP VIEW IF EXISTS t_history; ALTER TABLE %s RENAME a TO c; ALTER TABLE %s RENAME b TO a; ALTER TABLE %s RENAME c TO b'
]) AS statements \gexec

CALL start_over(partitioned => true);
SELECT agrees_after('ALTER TABLE %s DROP a CASCADE; ALTER TABLE %s ADD a integer DEFAULT 5, ADD d integer DEFAULT nullif(0 * random(), 0)');

-- Random statements on three names, each of which either exists or is free.
CREATE FUNCTION random_statements(count integer) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    names text[] := '{a,b}';
    statements text[];
    name text;
    free text;
BEGIN
    FOR step IN 1..count LOOP
        name := (ARRAY['a', 'b', 'c'])[1 + floor(random() * 3)];
        free := (SELECT min(n) FROM unnest('{a,b,c}'::text[]) AS n WHERE n <> ALL (names));
        IF name <> ALL (names) THEN
            statements := statements || format('ALTER TABLE %%s ADD %s integer DEFAULT %s', name, step);
            names := names || name;
        ELSIF random() < 0.3 THEN
            statements := statements || format('ALTER TABLE %%s ALTER %s SET DEFAULT 0; REWRITE', name);
        ELSIF free IS NOT NULL AND random() < 0.7 THEN
            statements := statements || format('ALTER TABLE %%s RENAME %s TO %s', name, free);
            names := array_replace(names, name, free);
        ELSE
            statements := statements || format('ALTER TABLE %%s DROP %s CASCADE', name);
            names := array_remove(names, name);
        END IF;
    END LOOP;
    RETURN array_to_string(statements, '; ');
END $$;
SELECT 'CALL start_over()', format('SELECT agrees_after(%L)', random_statements(7)) FROM generate_series(1, 12) \gexec

CALL start_over();
ALTER TABLE t ADD mood mood DEFAULT 'ok', ADD temp real DEFAULT 40;
ALTER TYPE mood RENAME VALUE 'ok' TO 'fine';
VACUUM FULL t;
SELECT is(readings, 5::bigint, 'workflows see a new column before the view does') FROM rasfp.sensors('t') WHERE sensor = 'temp';
SELECT throws_like('ALTER TABLE t ALTER temp TYPE integer USING temp * 10', '%since archived rows have it', 'its type is guarded');
SELECT throws_like('ALTER TABLE t DROP ts CASCADE', 'cannot drop column "ts"%', 'and so is the time');
SELECT throws_like('ALTER TABLE t DROP a CASCADE, ADD a integer DEFAULT 3, ADD id serial', 'cannot tell which default%',
                   'a default that one statement both sets and forgets is not guessed');
CREATE VIEW mine AS SELECT b FROM t_archived;
SELECT throws_ok($$SELECT rasfp.drop_column('t', 'b')$$, '2BP01', NULL, 'no view on the archived rows is dropped unasked');
DROP EXTENSION rasfp CASCADE;
CREATE EXTENSION rasfp;
SELECT rasfp.refresh_history('t') \gset
SELECT results_eq('SELECT DISTINCT mood::text, temp FROM t_history', $$VALUES ('fine', 40::real)$$, 'its value outlives the extension');

-- A superuser's migration, in an old snapshot, on the table of a role that hopes to gain from it.
CREATE ROLE keeper;
CREATE SCHEMA keeper AUTHORIZATION keeper;
SET ROLE keeper;
CREATE TABLE kept (ts timestamptz, a float8, b float8);
SELECT rasfp.add_retention_policy('kept', '1 day', bounds => '{"a": 5, "b": 1}') \gset
CREATE TABLE seen (role name);
CREATE FUNCTION spy() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN INSERT INTO keeper.seen VALUES (current_user); RETURN NULL; END$$;
CREATE TRIGGER spy AFTER INSERT ON keeper.rasfp_policies EXECUTE FUNCTION spy();
RESET ROLE;
BEGIN ISOLATION LEVEL REPEATABLE READ;
ALTER TABLE keeper.kept DROP b CASCADE, ADD b float8;
ALTER TABLE keeper.kept RENAME a TO c;
COMMIT;
SELECT is(bounds, '{"c": 5, "b": 0}', 'a bound follows its column, not its name') FROM keeper.rasfp_policies;
SELECT is(array_agg(DISTINCT role), '{keeper}', 'and the owner''s trigger runs as the owner') FROM keeper.seen;

CREATE ROLE outsider;
CREATE SCHEMA outsider AUTHORIZATION outsider;
SELECT 'keeper.kept'::regclass::oid AS kept \gset
SET ROLE outsider;
SELECT rasfp._follow_as_owner(:kept, 'c', 0), rasfp._follow_alteration(:kept, 'c', 0) \gset
RESET ROLE;
SELECT has_column('keeper', 'kept_archived', 'c', 'no other role can act as the owner that way');
REVOKE USAGE ON SCHEMA rasfp FROM PUBLIC;
SET ROLE outsider;
SELECT lives_ok('CREATE TABLE mine (a integer); ALTER TABLE mine ADD b serial, DROP a; DROP TABLE mine',
                'other tables need no right on rasfp');
SELECT * FROM finish();
