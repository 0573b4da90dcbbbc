#!/usr/bin/env bash
# Jobs that run out of disk, for tables or for the write-ahead log, lose nothing and go on later.
set -euo pipefail
. scripts/server.sh
. test/include/tap.sh
. test/include/busy.sh

if [ "${1:-}" != --in-own-namespace ]; then
    if unshare --mount true 2>/dev/null; then
        exec unshare --mount bash "$0" --in-own-namespace
    fi
    check "# skip a small disk can be mounted only by root" '' ''
    finish
    exit
fi

# PostgreSQL aborts on purpose when its log has no room, which is no finding of the sanitizers.
export ASAN_OPTIONS=${ASAN_OPTIONS:-}:handle_abort=0

make_server_home
disk=$SERVER_HOME/data
mkdir "$disk"
mount -t tmpfs -o size=300m none "$disk"
trap 'server_ctl stop --mode immediate || true; umount --lazy "$disk"; remove_server' EXIT
start_cluster "client_min_messages = error" "wal_recycle = off" "restart_after_crash = off"
# With small segments, a job can be the one that needs the next.
server_ctl stop
as_server_user "$SERVER_BIN/pg_resetwal" --wal-segsize=1 "$disk" >/dev/null
server_ctl start
sql -f test/include/busy.sql

errors=0 panics=0 disagreements=0
# "room" is the kB left for the job, and "log" the bytes already used of the write-ahead log's segment.
starve() {
    local job=$1 room=$2 log=$3 output
    add_work
    sql -c 'SELECT pg_switch_wal()' -c "SELECT pg_logical_emit_message(true, '', repeat('x', $log))" >/dev/null
    fallocate --length "$(($(df --output=avail -k "$disk" | tail -n 1) - room))k" "$disk/ballast"
    output=$(run_job "$job") || true
    rm "$disk/ballast"
    if [[ $output == *PANIC*'No space left'* ]]; then
        panics=$((panics + 1))
        while server_ctl status >/dev/null; do sleep 0.05; done
        server_ctl start
    elif [[ $output == *'No space left'* ]]; then
        errors=$((errors + 1))
    fi
    [ "$(sql -c 'SELECT agrees()')" = t ] || disagreements=$((disagreements + 1))
}

for job in "${JOBS[@]}"; do
    errors=0 panics=0
    starve "$job" 0 0
    starve "$job" 24 0
    starve "$job" 900 1040000
    check "$job ran out of room for a table, and for the log" '1 1' "$((errors > 0)) $((panics > 0))"
done
check "every history agreed with the ledger after each" 0 "$disagreements"
check_outcome
finish
