#!/usr/bin/env bash
# Monitors beside other sessions: open transactions, a collector, a second run and a listener.
set -euo pipefail
. test/include/tap.sh
export PGOPTIONS='-c client_min_messages=warning'

folder=$SERVER_HOME/monitor_sessions
mkdir "$folder"
trap 'rm -rf "$folder"' EXIT

sql -f test/include/small_log.sql -f test/include/batch_alerts.sql -f - >/dev/null <<'SQL'
CREATE ROLE watcher LOGIN;
CREATE ROLE stranger LOGIN;
CREATE SCHEMA AUTHORIZATION watcher;
CREATE TABLE fed (LIKE log) PARTITION BY RANGE (ts);
CREATE TABLE fed_rest PARTITION OF fed DEFAULT;
CREATE INDEX ON fed (ts);
CREATE PROCEDURE feed(since timestamptz, until timestamptz)
BEGIN ATOMIC INSERT INTO fed_rest SELECT * FROM log WHERE ts >= since AND ts < until; END;
CALL feed('-infinity', '2025-02-12');
GRANT SELECT ON fed TO watcher;
SET ROLE watcher;
CREATE VIEW events AS TABLE fed;
SELECT train('racks', 'boosting', per => 'rack', events => 'events');
SELECT rasfp.add_monitor('m', 'racks', 'events', delay => '0');
SQL

as_watcher() { sql -U watcher -c "$1"; }
run() { as_watcher 'CALL rasfp.run_monitors()'; }
reached() { as_watcher "SELECT settled_until::date, state, late_rows FROM rasfp.monitors JOIN rasfp.status USING (name)"; }

# session NAME DESCRIPTOR ARGUMENTS: a psql that reads what is written to the descriptor.
session() {
    mkfifo "$folder/$1"
    PGAPPNAME=$1 sql "${@:3}" <"$folder/$1" >"$folder/$1.out" &
    eval "exec $2>\"\$folder/\$1\""
}
# tell NAME DESCRIPTOR SQL: returns when the session has done it.
told=0
tell() {
    told=$((told + 1))
    echo "$3; SELECT 'told $told';" >&"$2"
    wait_for "SELECT state LIKE 'idle%' AND query LIKE '%told $told%' FROM pg_stat_activity WHERE application_name = '$1'"
}
session listener 7 -U stranger
session slow 8
tell listener 7 'LISTEN rasfp_alerts'

run
tell slow 8 "BEGIN; CALL feed('2025-02-12', '2025-02-14')"
sql -c "CALL feed('2025-02-14', '2025-02-16')"
run
run
check "a monitor waits for another role's open transaction, on a partition under its view" "$(reached)" '2025-02-11|waiting|0'
tell slow 8 "COMMIT; BEGIN; CALL feed('2025-02-16', '2025-02-17')"
sql -c "CALL feed('2025-02-17', '2025-02-18')"
run
check "a writer that is always in a transaction holds it back by one run" "$(reached)" '2025-02-15|waiting|0'
tell slow 8 COMMIT
run
check "rows that commit out of order are all scored" "$(reached) $(as_watcher "SELECT wrong_alerts('m')")" '2025-02-17|ok|0 0'

# A run is stopped in its first batch, with the source open.
sql -c "CALL feed('2025-02-18', '2025-02-27')"
tell slow 8 'BEGIN; LOCK watcher.rasfp_scores'
run &
first=$!
wait_for "SELECT count(*) = 1 FROM pg_stat_activity WHERE usename = 'watcher' AND wait_event_type = 'Lock'"
check "a run takes no lock that stops an insert" \
    "$(sql -c "SET lock_timeout = '1s'" -c "CALL feed('2025-02-27', '2025-02-28')" -c 'SELECT count(*) FROM pg_trigger')" 0
check "a second run leaves the monitor to the first" "$(run && reached)" '2025-02-17|ok|0'
tell slow 8 COMMIT
runs=("$first")
for _ in 1 2 3; do
    run &
    runs+=($!)
done
for pid in "${runs[@]}"; do wait "$pid"; done
run
check "runs at the same time double nothing" \
    "$(as_watcher "SELECT wrong_alerts('m'), rows = (SELECT count(*) FROM fed WHERE ts >= since) FROM rasfp.monitors")" '0|t'

as_watcher "SELECT rasfp.add_monitor('m', 'racks', 'events', delay => '0', max_wait => '0')" >/dev/null
tell slow 8 "BEGIN; CALL feed('2025-02-28', '2025-03-01')"
sql -c "CALL feed('2025-03-01', '2025-03-02')"
run
tell slow 8 COMMIT
run
check "past max_wait it goes on, and counts the rows as late" "$(reached)" \
    "2025-03-01|late|$(sql -c "SELECT count(*) FROM log WHERE ts::date = '2025-02-28'")"

as_watcher 'SELECT rasfp.acknowledge_alert(id) FROM rasfp.alerts ORDER BY opened LIMIT 1' >/dev/null
tell listener 7 'SELECT 1'
exec 7>&- 8>&-
wait
check "each change is notified once, by its id alone" \
    "$(sed -n 's/^Asynchronous.*payload "\(.*\)" received.*/\1/p' "$folder/listener.out" | LC_ALL=C sort)" \
    "$(as_watcher "SELECT format('{\"alert\" : \"%s\", \"event\" : \"%s\"}', id, event)
                   FROM rasfp.alerts, LATERAL (VALUES ('opened', opened), ('closed', closed), ('acknowledged', acknowledged)) AS e (event, ts)
                   WHERE ts IS NOT NULL" | LC_ALL=C sort)"
check "and there were alerts" "$(as_watcher 'SELECT count(*) > 10 FROM rasfp.alerts')" t
finish
