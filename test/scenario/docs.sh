#!/usr/bin/env bash
# Runs the sql blocks of each page, in order, in a database of its own.
set -euo pipefail
. test/include/tap.sh

folder=$SERVER_HOME/docs
mkdir "$folder"
trap 'rm -rf "$folder"' EXIT
cp test/samples/logs/* "$folder"
sql -c "COPY (SELECT ts, location, severity, component, category, message
              FROM rasfp.simulate_events(20000, incidents => 100)) TO STDOUT CSV HEADER" >"$folder/events.csv"

for page in README.md docs/*.md; do
    page_sql "$page" >"$folder/page.sql"
    [ -s "$folder/page.sql" ] || continue
    createdb --template=prepared page
    errors=$(cd "$folder" && sql -d page -f page.sql 2>&1 >/dev/null) && errors=
    check "$page" "" "$errors"
    dropdb page
done
finish
