#!/usr/bin/env bash
# risk, a predictor's step, a report and a series on a streaming standby, as a role that may only read.
set -euo pipefail
. scripts/server.sh
. test/include/tap.sh

start_server "client_min_messages = warning"
standby=$SERVER_HOME/data/standby
standby_ctl() {
    as_server_user "$SERVER_BIN/pg_ctl" --silent --wait -D "$standby" -l "$standby/server.log" "$@"
}
trap '[ ! -f "$standby/postmaster.pid" ] || standby_ctl stop --mode immediate; remove_server' EXIT

sql >/dev/null <<'SQL'
CREATE EXTENSION rasfp;
CREATE TABLE simulated AS
SELECT * FROM rasfp.simulate_events(20000, 3, duration => '60 days', racks => 3, incidents => 150);
CREATE TABLE log AS SELECT * FROM simulated WHERE ts < '2025-02-10';
CREATE INDEX ON log (ts);
SELECT rasfp.train_predictor('m', 'log', 'blend', per => 'rack', options => '{"max_samples": 4000}');
CREATE TABLE raised AS SELECT min(ts) AS at FROM rasfp.predict('m', 'simulated', '2025-02-11') WHERE raised;
CREATE ROLE viewer LOGIN;
GRANT SELECT ON log, raised, rasfp_models TO viewer;
CREATE ROLE outsider LOGIN;
GRANT SELECT ON raised, rasfp_models TO outsider;
SQL

as_server_user "$SERVER_BIN/pg_basebackup" -D "$standby" --write-recovery-conf --checkpoint=fast --no-sync
standby_ctl start -o "-p 5433"
check "the second server is a standby" t "$(sql -p 5433 -c 'SELECT pg_is_in_recovery()')"

risk="FROM raised, rasfp.risk('m', 'log', at) AS r"
check "it says that its rows are stale" t "$(sql -p 5433 -U viewer -c "SELECT bool_and(staleness > '1 day') $risk")"

sql -c "INSERT INTO log SELECT * FROM simulated WHERE ts >= '2025-02-10'"
PGPORT=5433 wait_for "SELECT max(ts) > '2025-02-25' FROM log"
check "once they arrive, it has an alarm with reasons" t \
    "$(sql -p 5433 -U viewer -c "SELECT bool_or(alarm AND cardinality(reasons) > 0) $risk")"
check "and the primary's answer" "$(sql -c "SELECT r $risk")" "$(sql -p 5433 -U viewer -c "SELECT r $risk")"

step="SELECT md5(string_agg(s::text, ',')) FROM raised, rasfp._predict_step(rasfp.model('m'), 'log', NULL, at, at + '1 day') AS s"
check "a step gives the same there" "$(sql -c "$step")" "$(sql -p 5433 -U viewer -c "$step")"
for call in "report('log', predictor => 'm', since => '2025-02-20')" "event_series('log', '2025-02-01', '2025-03-01')"; do
    query="SELECT md5(string_agg(r::text, ',')) FROM rasfp.$call AS r"
    check "and so does ${call%%(*}" "$(sql -c "$query")" "$(sql -p 5433 -U viewer -c "$query")"
done
check "a role that may not read the log gets nothing from it" "ERROR:  permission denied for table log" \
    "$(sql -p 5433 -U outsider -c "SELECT r $risk" 2>&1 | head -1)"
finish
