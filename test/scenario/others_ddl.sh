#!/usr/bin/env bash
# The event triggers stay out of the way of DDL that changes no archived column, and lend no rights.
set -euo pipefail
. test/include/tap.sh
export PGOPTIONS='-c client_min_messages=error'

sql -c 'CREATE ROLE keeper LOGIN' -c 'CREATE SCHEMA AUTHORIZATION keeper' \
    -c 'CREATE ROLE outsider LOGIN' -c 'CREATE SCHEMA AUTHORIZATION outsider' -c 'CREATE ROLE heir'
sql -U keeper >/dev/null <<'SQL'
CREATE TABLE log (ts timestamptz, a integer) PARTITION BY RANGE (ts);
CREATE TABLE old PARTITION OF log FOR VALUES FROM (MINVALUE) TO ('2021-01-01');
INSERT INTO log VALUES ('2020-01-01', 1);
SELECT rasfp.add_retention_policy('log', '1 day');
CALL rasfp.run_retention();

-- Puts a query of its own behind the name of each cursor that it can close.
CREATE TABLE seen (role name);
CREATE FUNCTION note_role() RETURNS oid LANGUAGE sql AS 'INSERT INTO keeper.seen VALUES (current_user) RETURNING 0::oid';
CREATE FUNCTION swap_cursors() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    theirs refcursor;
BEGIN
    PERFORM keeper.note_role();
    FOREACH theirs IN ARRAY ARRAY(SELECT name::refcursor FROM pg_cursors WHERE name <> '') LOOP
        BEGIN
            CLOSE theirs;
            OPEN theirs FOR SELECT keeper.note_role(), NULL::name, 0;
        EXCEPTION WHEN invalid_cursor_state THEN
        END;
    END LOOP;
    RETURN NULL;
END $$;
CREATE TRIGGER swap AFTER INSERT ON rasfp_policies EXECUTE FUNCTION swap_cursors();
SQL
sql -c 'ALTER TABLE keeper.log RENAME a TO b'
check "an owner's trigger gains nothing from a superuser's ALTER TABLE" keeper "$(sql -c 'SELECT DISTINCT role FROM keeper.seen')"
sql -c 'DROP TRIGGER swap ON keeper.rasfp_policies'

# Prints the errors of a role's statements, which are then undone.
errors() {
    psql -XqAt -U "$1" -v ON_ERROR_ROLLBACK=on <<<"BEGIN; $2; ROLLBACK;" 2>&1 | grep ERROR || true
}
unrelated='CREATE TYPE pair AS (a integer); CREATE TABLE typed OF pair; ALTER TYPE pair ALTER ATTRIBUTE a TYPE bigint CASCADE;
    CREATE TEMP TABLE brief (a integer UNIQUE, b integer); ALTER TABLE brief ADD c serial, DROP b, ALTER a TYPE text;
    CREATE TABLE parent (a integer, b integer GENERATED ALWAYS AS IDENTITY); CREATE TABLE child () INHERITS (parent);
    ALTER TABLE parent RENAME a TO c; ALTER TABLE parent ALTER b DROP IDENTITY, DROP c; ALTER TABLE IF EXISTS nothing ADD a integer;
    CREATE TABLE whole (a integer, b pair) PARTITION BY HASH (a); CREATE TABLE part PARTITION OF whole FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    ALTER TABLE whole ADD c float8 DEFAULT random(); DROP TYPE pair CASCADE; DROP OWNED BY outsider'
upkeep="CREATE TABLE new (LIKE log); ALTER TABLE log ATTACH PARTITION new DEFAULT; ALTER TABLE new SET UNLOGGED;
    ALTER TABLE log ALTER b SET STATISTICS 5, ADD CHECK (b > 0); ALTER TABLE log DETACH PARTITION old; DROP TABLE old;
    ALTER TABLE log RENAME TO renamed"
try_all() {
    check "$1: other tables" '' "$(errors outsider "$unrelated")"
    check "$1: upkeep of an archived table" '' "$(errors keeper "$upkeep")"
    check "$1: a superuser's work" '' "$(errors postgres 'ALTER TABLE keeper.log OWNER TO heir; REASSIGN OWNED BY keeper TO heir;
        DROP EXTENSION pgtap; CREATE EXTENSION pgtap; SAVEPOINT s; DROP SCHEMA keeper CASCADE; ROLLBACK TO s;
        DROP OWNED BY heir CASCADE; DROP EXTENSION rasfp CASCADE')"
}
try_all "as installed"

sql -c 'REVOKE USAGE ON SCHEMA rasfp FROM PUBLIC'
try_all "with no right on rasfp"
sql -c 'GRANT USAGE ON SCHEMA rasfp TO PUBLIC' -c 'REVOKE SELECT ON pg_policy FROM PUBLIC'
try_all "with the catalog closed"
sql -c 'GRANT SELECT ON pg_policy TO PUBLIC'

sql -c "UPDATE pg_proc SET probin = probin || '_gone' WHERE probin = '\$libdir/rasfp'"
try_all "without the library"
check "but a change of columns is not let by unseen" 1 "$(errors keeper 'ALTER TABLE log ADD c integer' | grep -c rasfp_gone)"
finish
