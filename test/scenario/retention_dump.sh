#!/usr/bin/env bash
# Policies and archives survive pg_dump, as an ordinary role too, and a change of encoding.
set -euo pipefail
. test/include/tap.sh
export PGCLIENTENCODING=UTF8 PGOPTIONS='-c client_min_messages=error'

folder=$SERVER_HOME/retention_dump
mkdir "$folder"
trap 'rm -rf "$folder"; dropdb --if-exists origin; dropdb --if-exists copy' EXIT

new_database() {
    dropdb --if-exists "$1"
    createdb --template=template0 --owner=dumper --encoding="$2" "$1"
}

sql -c 'CREATE ROLE dumper LOGIN' -c 'CREATE ROLE backup LOGIN IN ROLE pg_read_all_data'
new_database origin WIN1252
sql -d origin -c 'CREATE EXTENSION rasfp'
sql -U dumper -d origin >/dev/null <<'SQL'
CREATE TYPE mood AS ENUM ('süß', 'ok');
CREATE TYPE state AS ENUM ('früh', 'spät');
CREATE TABLE events (ts timestamptz, failure boolean);
CREATE TABLE t (gone integer, ts timestamptz, node text, "größe" float8, moods mood[], state state DEFAULT 'früh');
INSERT INTO t SELECT i, timestamptz '2020-01-01' + i * interval '1 min', (ARRAY['a', '€', 'é'])[1 + i % 3], sin(i), '{süß}'
FROM generate_series(1, 500) AS i;
SELECT rasfp.add_retention_policy('t', '1 day', 0.01, events => 'events');
CALL rasfp.run_retention();
ALTER TYPE state RENAME VALUE 'früh' TO 'early';
SELECT rasfp.drop_column('t', 'gone');
ALTER TABLE t RENAME node TO host;
ALTER TABLE t ADD site text DEFAULT 'x';
SELECT rasfp.refresh_history('t');
ALTER TABLE t RENAME moods TO feelings;
INSERT INTO t (ts) VALUES ('2020-02-01');
SQL
digest="SELECT count(*), count(*) FILTER (WHERE host = 'é'), md5(string_agg(convert_to(h::text, 'UTF8')::text, '' ORDER BY ts))
        FROM t_history AS h"
wanted=$(sql -d origin -c "$digest")

check_copy() {
    check "$1: the history is the same" "$(sql -U dumper -d copy -c "$digest")" "$wanted"
    sql -U dumper -d copy -c 'CALL rasfp.run_retention()'
    check "$1: the policy goes on" \
        "$(sql -U dumper -d copy -c "$digest" -c 'SELECT count(feelings) FROM t_history' -c 'SELECT count(*) FROM t')" \
        "$wanted"$'\n500\n0'
}

new_database copy UTF8
sql -d copy -c 'CREATE EXTENSION rasfp'
pg_dump -U dumper --schema=public origin | grep -v 'SCHEMA public' | sql -U dumper -d copy >/dev/null
check_copy "plain, by the owner, into UTF8"

new_database copy WIN1252
pg_dump --format=directory --jobs=2 --file="$folder/parallel" origin
pg_restore --exit-on-error --jobs=2 -d copy "$folder/parallel"
check_copy "parallel"

new_database copy WIN1252
pg_dump -U backup --enable-row-security origin | sql -d copy >/dev/null
check_copy "by a role that only reads"
finish
