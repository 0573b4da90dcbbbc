#!/usr/bin/env bash
# Models survive pg_dump and restore, and training goes on, for a superuser and an ordinary role.
set -euo pipefail
. test/include/tap.sh

trap 'dropdb --if-exists restored; sql -c "DROP OWNED BY analyst" -c "DROP ROLE analyst"' EXIT
sql -c 'CREATE ROLE analyst LOGIN' -c 'CREATE SCHEMA analyst AUTHORIZATION analyst'

scores="SELECT md5(string_agg(p::text, '')) FROM rasfp.predict('m', 'log') AS p"
for role in postgres analyst; do
    sql -U "$role" -f test/include/small_log.sql -c "SELECT train('m', 'blend')" \
        -c "SELECT train('m', 'event_count')" -c "SELECT rasfp.rollback_model('m')" >/dev/null
    before=$(sql -U "$role" -c "$scores")

    createdb restored
    if [ "$role" = postgres ]; then
        pg_dump | sql -d restored >/dev/null
    else
        sql -d restored -c 'CREATE EXTENSION rasfp' -c 'GRANT CREATE ON DATABASE restored TO analyst'
        pg_dump -U analyst --schema=analyst --format=custom | pg_restore -U analyst -d restored
    fi
    check "$role: the restored model gives the same predictions" \
        "$before" "$(sql -U "$role" -d restored -c "$scores")"
    check "$role: training again adds a version" 3 "$(sql -U "$role" -d restored \
        -c "SELECT version FROM rasfp.train_predictor('m', 'log', 'event_count')")"
    dropdb restored
done

before=$(sql -c "$scores")
sql -c 'SET client_min_messages = warning' -c 'DROP EXTENSION rasfp CASCADE' -c 'CREATE EXTENSION rasfp'
check "models outlive the extension" "$before" "$(sql -c "$scores")"
finish
