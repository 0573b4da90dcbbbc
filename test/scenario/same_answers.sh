#!/usr/bin/env bash
# Every workflow, from training on, gives the same rows in the same order whatever the session's
# settings and search_path, the database's encoding and collation, the order of rows and the plan.
set -euo pipefail
. test/include/tap.sh
. test/include/site.sh

folder=$SERVER_HOME/same_answers
mkdir "$folder"
trap 'rm -rf "$folder"; dropdb --if-exists variant' EXIT

make_site -d "$PGDATABASE"
ask_site -d "$PGDATABASE" >"$folder/usual"
check "every answer has rows" "$(cut -d '|' -f 1 "$folder/usual" | uniq | xargs)" \
    "$(sql -c "SELECT viewname FROM pg_views WHERE schemaname = 'answers' ORDER BY 1" | xargs)"

check "every function that reads a relation has an answer" '' "$(sql -c "
    SELECT proname FROM pg_proc AS p
    WHERE pronamespace = 'rasfp'::regnamespace AND proname !~ '^_' AND provolatile = 's'
      AND proargnames && '{events,telemetry,lines,monitor}' AND NOT EXISTS (
          SELECT FROM pg_depend WHERE classid = 'pg_rewrite'::regclass AND (refclassid, refobjid) = (p.tableoid, p.oid))
      AND proname <> 'fit_filter'")"

# variant NAME ORDER SETUP CREATEDB_OPTION...
variant() {
    local name=$1 order=$2 setup=$3
    shift 3
    createdb --template=template0 "$@" variant
    sql -d variant -c 'CREATE EXTENSION rasfp' -v order="$order" -f test/site/data.sql
    # The views need the relations that building makes, so a second session adds them midway.
    sql -d variant >"$folder/variant" <<SQL
SET search_path = site;
$setup
\\o /dev/null
\\i test/site/build.sql
\\! psql -Xq -v ON_ERROR_STOP=1 -d variant -f test/site/answers.sql
\\o
\\i test/site/ask.sql
SQL
    check_answers "$name" "$folder/usual" "$folder/variant"
    dropdb variant
}

variant "LATIN1, shuffled rows, and other styles of time and number" 'md5(rows::text)' "
    SET TimeZone = 'America/St_Johns'; SET DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard;
    SET extra_float_digits = -12; SET bytea_output = escape; SET standard_conforming_strings = off;
    SET array_nulls = off; SET transform_null_equals = on;" --encoding=LATIN1
icu=(--locale-provider=icu --icu-locale=de-u-kn-kf-upper)
if [ "$(sql -c "SELECT count(*) FROM pg_collation WHERE collname = 'de-x-icu'")" = 0 ]; then
    icu=()
    check "# skip this server has no ICU, so the next variant keeps the usual collation" '' ''
fi
variant "ICU, reversed rows and parallel plans" 'ts DESC' "
    SET TimeZone = 'Asia/Kolkata'; SET DateStyle = German; SET IntervalStyle = iso_8601;
    SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
    SET enable_hashagg = off; SET work_mem = '64kB';" "${icu[@]}"
variant "SQL_ASCII, and traps on search_path and in pg_temp" ts '\i test/site/traps.sql' --encoding=SQL_ASCII
check "the traps catch a name that is not qualified" 1 \
    "$(sql -f test/site/traps.sql -c 'SELECT 1 = 1' 2>&1 | grep -c 'ERROR:  trapped in int4eq')"
finish
