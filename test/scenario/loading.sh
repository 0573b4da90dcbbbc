#!/usr/bin/env bash
# The load command of docs/logs.md on awkward and on real files, and the demo on a user's own log.
set -euo pipefail
. test/include/tap.sh

root=$PWD
command=$(page_sql docs/logs.md | grep -m1 '^\\copy')
folder=$SERVER_HOME/loading
mkdir -m 755 "$folder"
trap 'rm -rf "$folder"' EXIT
cd "$folder"
export PGOPTIONS='-c client_min_messages=warning'

# Loads the file "messages".
load() {
    sql -c 'DROP TABLE IF EXISTS raw' -c 'CREATE TABLE raw (number bigserial, line text)' -c "$command ${1:-}"
}

printf '%s\n' $'Mar  1 00:00:00 a b: C:\\new "q\' \\N\ttab\\' '\.' '\N' '' $'mixed\r' $'in\rside' 'é,"' >messages
load
check "lines arrive byte for byte" "$(od -c messages)" "$(sql -c 'SELECT line FROM raw ORDER BY number' | od -c)"
check "and so does a message" $'C:\\new "q\' \\N\ttab\\' \
    "$(sql -c "SELECT message FROM rasfp.parse_events('raw', year => 2025) WHERE line = 1")"

program=${command#*PROGRAM }
check "file_fdw takes the same program" "$(sql -c "SELECT * FROM rasfp.parse_events('raw', year => 2025)")" "$(sql -c "
    CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
    CREATE FOREIGN TABLE outside (line text) SERVER files OPTIONS (program ${program/messages/$folder/messages})" \
    -c "SELECT * FROM rasfp.parse_events('outside', year => 2025)")"

printf 'a\n\0\0\0b\nc\377' >messages
load "(ENCODING 'LATIN1')"
check "NUL bytes, other bytes and a cut end lose no line" $'a\nb\ncÿ' "$(sql -c 'SELECT line FROM raw ORDER BY number')"

# demo NAME EXPECTED [VARIABLE=VALUE]...
demo() {
    local output
    dropdb --if-exists demo
    createdb --template=prepared demo
    output=$(env PGDATABASE=demo "${@:3}" "$root/scripts/demo/own_log.sh" report.html 2>&1) || output="failed: $output"
    check "$1" yes "$(grep -qE "$2" <<<"$output" && echo yes || echo "$output")"
}

# shellcheck disable=SC2016  # no shell or make may expand this name
name='-a b'\''"$(touch made)`touch made`;$(shell touch made).log'
sql -c "SELECT format('<%s>%s %s a: %s', CASE severity WHEN 'FATAL' THEN 2 ELSE 6 END, to_char(ts, 'Mon DD HH24:MI:SS'),
                      left(location, 6), message) FROM rasfp.simulate_events(4000, incidents => 30, duration => '20 days')" |
    gzip >"./$name"
demo "the demo backtests a gzipped log" '^ always +\|' RASFP_DEMO_LOG="$name"
check "and leaves its owner a report" "600 1" "$(stat -c %a report.html) $(grep -c '<section id="backtest">' report.html)"
printf '%s\n' 'Dec 31 23:00:00 a b: c' 'Jan  1 01:00:00 a b: c' >winter.log
touch -d 2026-01-02 winter.log
demo "dates a log that passes New Year" 'without a year from 2025 on' RASFP_DEMO_LOG=winter.log
printf 'Node,Event_Time,Message\na,2025-01-01 10:00,down\nb,2025-01-02 10:00,up\n' >plain.csv
demo "takes a CSV file and a pattern of failures" '^ incidents +\| +1 ' RASFP_DEMO_LOG=plain.csv RASFP_DEMO_FAILURE="^DOWN|'"
demo "says when nothing failed" '^No row is a failure' RASFP_DEMO_LOG=plain.csv
demo "lists the sensors of telemetry" '^ Inlet Temp +\| +3 ' RASFP_DEMO_LOG="$root/test/samples/logs/sdr.txt"
check "with their traces" 1 "$(grep -c '<div class="unit">Inlet Temp<' report.html)"
demo "and refuses other files" '^failed: .*no format that rasfp knows' RASFP_DEMO_LOG="$root/LICENSE"
check "make passes the name as typed" "LOG is not a file that can be read: $name" \
    "$(MAKEFLAGS='' make -s -C "$root" demo LOG="$name" 2>&1 | head -1)"
check "and nothing in it is run" "" "$(find . "$root" -maxdepth 1 -name made)"

while read -r file call expected; do
    if [ ! -f "${RASFP_DATA:-}/$file" ]; then
        check "# skip RASFP_DATA has no $file" "" ""
        continue
    fi
    gzip -cdf "$RASFP_DATA/$file" >messages
    load
    check "$file: lines, and those skipped" "$(grep -c '' messages) $expected" "$(sql -F ' ' -c "
        CREATE TABLE parsed AS SELECT * FROM rasfp.$call('raw');
        SELECT count(DISTINCT line), count(skipped) FROM parsed")"
    if [ "$file" = lanl/HPC.log.gz ]; then
        sql -c 'CREATE TABLE known (ts timestamptz, location text, component text, category text, message text)'
        gzip -cd "$RASFP_DATA/lanl/events.csv.gz" | sql -c 'COPY known FROM STDIN CSV HEADER'
        check "they are the events of its CSV copy" 0 "$(sql -c "
            SELECT count(*) FROM (SELECT ts, location, component, category, btrim(coalesce(message, '')) FROM known EXCEPT ALL
                                  SELECT ts, location, component, category, btrim(coalesce(message, '')) FROM parsed) AS lost")"
    fi
    sql -c 'DROP TABLE parsed'
done <<'END'
lanl/HPC.log.gz parse_events 59
bgl/sample.log.gz parse_events 0
bgl/head10k.log.gz parse_events 0
mira/alcf_sample.csv parse_events 1
formats/syslog_thunderbird.log parse_events 0
formats/dmesg_xid.log parse_events 0
formats/ipmitool_sel.txt parse_events 0
formats/ipmitool_sdr.txt parse_telemetry 1
formats/nvidia_smi_query_h100.csv parse_telemetry 1
formats/telegraf_ipmi_sensor.lineprotocol parse_telemetry 0
END
finish
