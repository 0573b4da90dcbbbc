#!/usr/bin/env bash
# A site that is dumped and restored goes on as the original does, however that was done.
set -euo pipefail
. test/include/tap.sh
. test/include/site.sh

folder=$SERVER_HOME/dump
mkdir "$folder"
trap 'rm -rf "$folder"; dropdb --if-exists copy' EXIT

sql -c 'CREATE ROLE keeper LOGIN' -c "GRANT CREATE ON DATABASE $PGDATABASE TO keeper" -c 'DROP EXTENSION pgtap'
make_site -U keeper
own=(-U keeper --schema=site --schema=answers)
pg_dump --file="$folder/all.sql"
pg_dump --file="$folder/all" --format=directory --jobs=2
pg_dump "${own[@]}" --file="$folder/own.sql"
pg_dump "${own[@]}" --file="$folder/own" --format=directory --jobs=2
use_site -U keeper >"$folder/original"

check_copy() {
    use_site -U keeper -d copy >"$folder/copy"
    check_answers "$1" "$folder/original" "$folder/copy"
    dropdb copy
}

createdb copy
sql -d copy -f "$folder/all.sql" >/dev/null
check_copy "plain, by a superuser"

createdb copy
pg_restore --exit-on-error --jobs=2 -d copy "$folder/all"
check_copy "parallel, by a superuser"

createdb --owner=keeper --template=prepared copy
sql -U keeper -d copy -f "$folder/own.sql" >/dev/null
check_copy "plain, by an ordinary role"

createdb --owner=keeper --template=prepared copy
pg_restore -U keeper --exit-on-error --jobs=2 -d copy "$folder/own"
sql -d copy -c 'SET client_min_messages = warning' -c 'DROP EXTENSION rasfp CASCADE' -c 'CREATE EXTENSION rasfp'
sql -U keeper -d copy -c 'SET client_min_messages = warning' -c 'DROP SCHEMA answers CASCADE' \
    -c 'SELECT rasfp.refresh_history(relation) FROM rasfp.retention_policies' -f test/site/answers.sql >/dev/null
check_copy "parallel, by an ordinary role, with the extension then dropped and created again"
finish
