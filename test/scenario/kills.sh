#!/usr/bin/env bash
# No row, alert or model is lost or doubled when kill -9 or a cancel cuts a job short, with writers,
# a reader, retention and monitors at work. ROUNDS is how many calls must be cut short.
set -euo pipefail
. scripts/server.sh
. test/include/tap.sh
. test/include/busy.sh

SIGNALS=(KILL INT)
start_server "client_min_messages = error" "restart_after_crash = on"
sql -f test/include/busy.sql
RANDOM=1

# The signal comes at a random time within a job's span, in ms, which follows how long the job takes.
declare -A spans=([retention]=200 [monitors]=200 [training]=200) cuts=()

# Succeeds if the call did not reach its end.
disturb() {
    local job=$1 signal=$2 backend output
    add_work
    write >/dev/null 2>&1 &
    sql -c 'SELECT agrees()' >>"$SERVER_HOME/meanwhile" 2>/dev/null &
    run_job retention >/dev/null &
    # A second run of monitors would take the work from the first.
    if [ "$job" != monitors ]; then
        run_job monitors >/dev/null &
    fi
    {
        read -r backend
        sleep "$((RANDOM % spans[$job] + 1))e-3"
        kill "-$signal" "$backend" 2>/dev/null || true
        output=$(cat)
    } < <(run_job "$job")
    wait
    wait_for 'SELECT agrees()' || disagreements=$((disagreements + 1))
    [[ $output == *'canceling statement due to user request'* || $output == *'server closed the connection'* ]]
}

rounds=${ROUNDS:-6} done=0 disagreements=0
for ((tries = 0; done < rounds && tries < 3 * rounds + 20 && disagreements == 0; tries++)); do
    job=${JOBS[done % 3]} signal=${SIGNALS[done % 2]}
    if disturb "$job" "$signal"; then
        done=$((done + 1))
        [ $((done % 20)) != 0 ] || echo "# $done calls cut short, after $SECONDS s"
        cuts[$job $signal]=$((${cuts[$job $signal]:-0} + 1))
        spans[$job]=$((spans[$job] * 11 / 10))
    else
        spans[$job]=$((spans[$job] * 2 / 3 + 10))
    fi
done
for kind in "${!cuts[@]}"; do
    echo "# $kind: ${cuts[$kind]}"
done | sort
check "$done of $tries signals cut a call short" "$rounds" "$done"
check "every history agreed with the ledger after each" 0 "$disagreements"
check "and for $(grep -c t "$SERVER_HOME/meanwhile") readers meanwhile" 0 "$(grep -c f "$SERVER_HOME/meanwhile")"
check_outcome
finish
