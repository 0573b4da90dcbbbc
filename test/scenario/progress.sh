#!/usr/bin/env bash
# A long call shows its phase to other sessions, gives notices, and answers a cancel.
set -euo pipefail
. test/include/tap.sh

output=$SERVER_HOME/progress.out
sql -f test/include/small_log.sql -c 'CREATE ROLE watcher LOGIN'
PGAPPNAME=trainer psql -XqAt -c "SET rasfp.progress_interval = '50 ms'" \
    -c "SELECT rasfp.train_predictor('m', 'log', 'mlp',
                                     options => '{\"epochs\": 100000, \"patience\": 100000}')" \
    -c 'SELECT application_name FROM pg_stat_activity WHERE pid = pg_backend_pid()' >"$output" 2>&1 &
trainer=$!

for _ in $(seq 600); do
    pid=$(sql -U watcher -c "SELECT pid FROM rasfp.progress WHERE phase LIKE 'training%' AND percent IS NOT NULL")
    [ -z "$pid" ] || break
    sleep 0.1
done
check "an ordinary role sees the phase" t "$(sql -c "SELECT pg_cancel_backend($pid)")"
wait "$trainer"

check "notices report it too" yes "$(grep -q '^NOTICE:  rasfp: .*%' "$output" && echo yes)"
check "a cancel ends the call" 1 "$(grep -c 'canceling statement due to user request' "$output")"
check "the session gets its name back" trainer "$(tail -n 1 "$output")"
check "no model is left" 0 "$(sql -c 'SELECT count(*) FROM rasfp.models')"
finish
